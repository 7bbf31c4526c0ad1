//! One dataset's share of a scan.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::conventions::dectris_series::{self, DataFile, Slot};
use super::file_mask::FileMask;
use super::found::{Found, Stored};
use super::series::{Opening, Series};
use crate::error::{ErrorKind, Result, error};
use crate::hdf5::file::{Dataset, File, Link, Store};

/// Consecutive frames of a scan that one dataset holds, or should hold.
pub struct Volume {
    /// Its frames' numbers in the scan.
    pub frames: Range<u64>,
    /// Those of its whole series.
    pub series_frames: Range<u64>,
    pub series: Arc<Series>,
    dataset: OnceLock<Dataset>,
    /// The way to a data file of a Dectris series, which is opened only when it is needed.
    data_link: Option<DataLink>,
}

struct DataLink {
    link: Link,
    /// The image number that its place in the series implies.
    first_image: u64,
}

impl Volume {
    /// The volumes of one source. Each numbers its frames from 0, until the scan joins them.
    pub fn all(file: &File, found: &Found, opening: &Arc<Opening>, threads: usize) -> Result<Vec<Self>> {
        match &found.store {
            Stored::Dataset(dataset) => {
                let series = Series::new(file, found, Some(dataset.clone()), opening)?;
                Ok(vec![Self::of_dataset(series, dataset.clone())?])
            }
            Stored::Series(links) => {
                let holder = found.way.group();
                let slots = dectris_series::slots(holder, links.clone(), threads)
                    .map_err(|error| holder.place.blame(error))?;
                let sample = slots.iter().find_map(|slot| slot.dataset.clone());
                let series = Series::new(file, found, sample, opening)?;
                slots.into_iter().map(|slot| Self::of_slot(&series, slot)).collect()
            }
        }
    }

    /// The only volume of a series.
    pub(super) fn of_dataset(series: Arc<Series>, dataset: Dataset) -> Result<Self> {
        series.frame_shape(&dataset)?;
        if let Store::Virtual(mappings) = &dataset.stored.store
            && let Some(reason) = &mappings.absent
            && dataset.len() == 0
        {
            return Err(reason
                .clone()
                .with_kind(ErrorKind::Missing)
                .with_note("without it the scan has no frames"));
        }
        dataset.keep_short_index();
        let frames = 0..series.frames_in(&dataset);
        Ok(Self { series_frames: frames.clone(), frames, series, dataset: dataset.into(), data_link: None })
    }

    fn of_slot(series: &Arc<Series>, slot: Slot) -> Result<Self> {
        let Slot { link, mut len, dataset, first_image } = slot;
        if let Some(dataset) = &dataset {
            series.frame_shape(dataset)?;
            len = len.max(series.frames_in(dataset));
        }
        Ok(Self {
            frames: 0..len,
            series_frames: 0..len,
            series: series.clone(),
            dataset: dataset.map_or_else(OnceLock::new, OnceLock::from),
            data_link: Some(DataLink { link, first_image }),
        })
    }

    pub fn len(&self) -> u64 {
        self.frames.end - self.frames.start
    }

    /// How many frames its whole series has.
    pub fn series_len(&self) -> u64 {
        self.series_frames.end - self.series_frames.start
    }

    pub(super) fn is_of_same_series(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.series, &other.series)
    }

    /// The masks that the file has for its series.
    pub fn masks(&self, frame_shape: [u64; 2]) -> Result<&[FileMask]> {
        self.series.masks(frame_shape, self.series_len())
    }

    /// The master's link to it, if it is a data file of a Dectris series.
    pub fn link(&self) -> Option<&Link> {
        self.data_link.as_ref().map(|data| &data.link)
    }

    /// Its dataset, unless that is a data file that is absent or has not been needed yet.
    pub fn opened(&self) -> Option<&Dataset> {
        self.dataset.get()
    }

    /// Its dataset, which may hold fewer frames than it should. A failure is not remembered.
    pub fn open(&self, frame_shape: [u64; 2]) -> Result<&Dataset> {
        if let Some(dataset) = self.opened() {
            return Ok(dataset);
        }
        let expected = self.data_link.as_ref().expect("a volume has a dataset or a link");
        let DataFile { dataset, seen } = DataFile::open(self.series.holder(), &expected.link)?;
        let suits = self.series.frame_shape(&dataset)? == frame_shape
            && self.series.frames_in(&dataset) <= self.len()
            && seen.first_image.is_none_or(|image| image == expected.first_image);
        if !suits {
            let implied =
                format!("{} frames of {frame_shape:?} from image {}", self.len(), expected.first_image);
            let stated = seen.first_image.map(|image| format!(" from image {image}")).unwrap_or_default();
            let shape = dataset.shape();
            return Err(dataset.blame(error!(
                Damaged,
                "the master implies {implied}, but the file holds {shape:?}{stated}"
            )));
        }
        Ok(self.dataset.get_or_init(|| dataset))
    }
}
