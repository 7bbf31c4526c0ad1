//! One dataset's share of a stack.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::dectris::{self, DataFile};
use super::detector::{Detector, Entries};
use super::discover::Found;
use super::nexus;
use crate::error::{Result, bail, ensure, error};
use crate::geometry::{Axes, Span, unravel};
use crate::hdf5::file::{Dataset, File, Group, Link, Store, Virtual};
use crate::hdf5::read::{Axis, Region};

/// One source's frames, in one dataset or in a Dectris series, and the metadata that they share.
pub struct Series {
    /// The file that the user named.
    pub file: File,
    pub holder: Group,
    pub sample: Option<Dataset>,
    pub channel: Option<Channel>,
    detector: OnceLock<Detector>,
}

pub struct Channel {
    axis: usize,
    pub index: u64,
    /// Numbers, where the file gives no names.
    pub names: Vec<String>,
}

impl Series {
    pub fn detector(&self, entries: &Entries) -> Result<&Detector> {
        if let Some(detector) = self.detector.get() {
            return Ok(detector);
        }
        let detector = Detector::of(&self.holder, self.sample.as_ref(), entries)?;
        Ok(self.detector.get_or_init(|| detector))
    }

    pub fn channel_name(&self) -> Option<&str> {
        self.channel.as_ref().map(|channel| &*channel.names[channel.index as usize])
    }

    /// The axes that number the frames.
    fn frame_axes(&self, dataset: &Dataset) -> impl DoubleEndedIterator<Item = usize> {
        (0..dataset.shape().len() - 2)
            .filter(|axis| self.channel.as_ref().is_none_or(|channel| channel.axis != *axis))
    }

    /// How many frames a dataset holds.
    pub fn frames_in(&self, dataset: &Dataset) -> u64 {
        self.frame_axes(dataset).map(|axis| dataset.shape()[axis]).product()
    }

    /// The lengths of the axes that number a dataset's frames.
    pub fn scan_shape(&self, dataset: &Dataset) -> Vec<u64> {
        self.frame_axes(dataset).map(|axis| dataset.shape()[axis]).collect()
    }

    /// Checks that a dataset holds frames, and gives their shape.
    pub fn frame_shape(&self, dataset: &Dataset) -> Result<[u64; 2]> {
        dataset.dtype()?;
        let shape = dataset.shape();
        let has_channel = self
            .channel
            .as_ref()
            .is_none_or(|channel| channel.axis + 2 < shape.len() && channel.index < shape[channel.axis]);
        let frame_shape = shape.last_chunk().filter(|frame| has_channel && !frame.contains(&0));
        frame_shape
            .copied()
            .ok_or_else(|| dataset.blame(error!(Request, "the shape {shape:?} is not that of frames")))
    }

    /// Gives the regions that hold evenly spaced frames of a dataset.
    ///
    /// The frames go `stride` apart from `at` on, and `pixels` are the two axes within a frame.
    pub fn regions(
        &self,
        dataset: &Dataset,
        mut frames: Span,
        (mut at, stride): (u64, u64),
        pixels: [Axis; 2],
        mut emit: impl FnMut(&Region) -> Result<()>,
    ) -> Result<()> {
        let single =
            Axis { span: Span::single(self.channel.as_ref().map_or(0, |channel| channel.index)), stride: 0 };
        let axes: Axes<usize> = self.frame_axes(dataset).collect();
        let lens: Axes<u64> = axes.iter().map(|&axis| dataset.shape()[axis]).collect();
        let mut region = Region {
            axes: std::iter::repeat_n(single, dataset.shape().len() - 2).chain(pixels).collect(),
            at,
        };
        loop {
            let mut count = 1;
            for (&axis, start) in axes.iter().zip(unravel(frames.start, &lens)) {
                region.axes[axis].span.start = start;
                if Some(&axis) == axes.last() {
                    count = Span { start, ..frames }.below(dataset.shape()[axis]);
                    region.axes[axis] = Axis { span: Span { start, ..frames }.part(0..count), stride };
                }
            }
            region.at = at;
            emit(&region)?;
            if count == frames.count {
                return Ok(());
            }
            (frames, at) = (frames.part(count..frames.count), at + count * stride);
        }
    }
}

impl Channel {
    fn of(holder: &Group, dataset: &Dataset, wanted: Option<&str>) -> Result<Option<Self>> {
        let (shape, mut axis) = (dataset.shape(), None);
        let mut names = Vec::new();
        if shape.len() >= 4 {
            let listed = nexus::dataset(holder, "channel")?
                .filter(|names| names.datatype().is_string() && names.len() <= 1024);
            names = listed.map(|names| names.read_strings(&[])).transpose()?.unwrap_or_default();
            let is_dectris = shape.len() == 4
                && (names.len() as u64 == shape[1] || dataset.attribute("image_nr_low")?.is_some());
            axis = nexus::count(holder.attribute("channel_indices")?).map(|axis| axis as usize);
            axis = axis
                .or(nexus::texts(holder.attribute("axes")?)?.iter().position(|name| name == "channel"))
                .or(is_dectris.then_some(1));
        }
        let Some(axis) = axis.filter(|axis| *axis < shape.len() - 2 && (1..=1024).contains(&shape[*axis]))
        else {
            ensure!(
                wanted.is_none(),
                ObjectNotFound,
                "there is no channel {}: the frames have no channel axis",
                wanted.unwrap_or_default()
            );
            return Ok(None);
        };
        if names.len() as u64 != shape[axis] {
            names = (0..shape[axis]).map(|index| index.to_string()).collect();
        }
        let find = |name: &str| {
            names
                .iter()
                .position(|known| known == name)
                .or(name.parse().ok().filter(|index| *index < names.len()))
        };
        let index = match wanted {
            Some(name) => match find(name) {
                Some(index) => index,
                None => {
                    bail!(ObjectNotFound, "there is no channel {name}; the channels are {}", names.join(", "))
                }
            },
            None => nexus::texts(holder.attribute("default_slice")?)?
                .get(axis)
                .and_then(|name| find(name))
                .unwrap_or(0),
        };
        Ok(Some(Self { axis, index: index as u64, names }))
    }
}

pub struct Part {
    /// Its frames' numbers in the stack.
    pub frames: Range<u64>,
    pub series: Arc<Series>,
    dataset: OnceLock<Dataset>,
    /// For a Dectris data file: its link, and the `image_nr_low` that its place implies.
    link: Option<(Link, u64)>,
}

impl Part {
    /// The parts of one source. Each numbers its frames from 0, until the stack joins them.
    pub fn all(file: &File, found: Found, threads: usize) -> Result<Vec<Self>> {
        let channel = file.context().options.channel.as_deref();
        let series = |holder: Group, sample: Option<Dataset>| -> Result<Arc<Series>> {
            let of = |dataset: &Dataset| {
                Channel::of(&holder, dataset, channel).map_err(|error| dataset.blame(error))
            };
            let channel = sample.as_ref().map(of).transpose()?.flatten();
            Ok(Series { file: file.clone(), holder, sample, channel, detector: OnceLock::new() }.into())
        };
        match found {
            Found::Dataset(holder, dataset) => {
                let series = series(holder, Some(dataset.clone()))?;
                series.frame_shape(&dataset)?;
                if let (Store::Virtual(Virtual { absent: Some(reason), .. }), 0) =
                    (&dataset.stored.store, dataset.len())
                {
                    return Err(reason
                        .clone()
                        .with_kind(crate::ErrorKind::Missing)
                        .with_note("without it the scan has no frames"));
                }
                Ok(vec![Self {
                    frames: 0..series.frames_in(&dataset),
                    series,
                    dataset: dataset.into(),
                    link: None,
                }])
            }
            Found::Series(holder, links) => {
                let slots =
                    dectris::slots(&holder, links, threads).map_err(|error| holder.place.blame(error))?;
                let series = series(holder, slots.iter().find_map(|slot| slot.dataset.clone()))?;
                let part = |slot: dectris::Slot| {
                    let held = slot
                        .dataset
                        .as_ref()
                        .map(|dataset| series.frame_shape(dataset).map(|_| series.frames_in(dataset)))
                        .transpose()?;
                    let dataset = slot.dataset.map_or_else(OnceLock::new, OnceLock::from);
                    Ok(Self {
                        frames: 0..slot.len.max(held.unwrap_or(0)),
                        series: series.clone(),
                        dataset,
                        link: Some((slot.link, slot.low)),
                    })
                };
                slots.into_iter().map(part).collect()
            }
        }
    }

    pub fn len(&self) -> u64 {
        self.frames.end - self.frames.start
    }

    pub fn link(&self) -> Option<&Link> {
        self.link.as_ref().map(|(link, _)| link)
    }

    pub fn opened(&self) -> Option<&Dataset> {
        self.dataset.get()
    }

    /// Its dataset, which may hold fewer frames than it should. A failure is not remembered.
    pub fn open(&self, frame_shape: [u64; 2]) -> Result<&Dataset> {
        let (link, expected) = match (self.opened(), &self.link) {
            (Some(dataset), _) => return Ok(dataset),
            (None, link) => link.as_ref().expect("a part has a dataset or a link"),
        };
        let DataFile { dataset, low, .. } = DataFile::open(&self.series.holder, link)?;
        let suits = self.series.frame_shape(&dataset)? == frame_shape
            && self.series.frames_in(&dataset) <= self.len();
        if !suits || low.is_some_and(|low| low != *expected) {
            let (len, shape) = (self.len(), dataset.shape());
            let found = low.map(|low| format!(" from image {low}")).unwrap_or_default();
            return Err(dataset.blame(error!(Damaged, "the master implies {len} frames of {frame_shape:?} from image {expected}, but the file holds {shape:?}{found}")));
        }
        Ok(self.dataset.get_or_init(|| dataset))
    }
}
