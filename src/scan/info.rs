//! What a scan is made of, as one record for every interface.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::ser::{SerializeMap, SerializeStruct};
use serde::{Serialize, Serializer};

use super::by_role::RoleFrames;
use super::conventions::dectris_series;
use super::fault::Fault;
use super::file_mask::{FileMask, is_flagged};
use super::frame_list::FrameList;
use super::geometry::Geometry;
use super::joined::Scan;
use super::markers::Doubt;
use super::presence::SURVEYED;
use super::role::Role;
use super::volume::Volume;
use crate::dtype::Dtype;
use crate::error::Result;
use crate::executor;
use crate::geometry::cut;
use crate::hdf5::file::Dataset;
use crate::hdf5::read::{Content, Reader};

/// How many runs of missing frames are listed. All are counted.
const MOST_LISTED: usize = 1000;

/// What a stack is made of. See [`FrameStack::info`](crate::FrameStack::info).
///
/// It serialises as what `h5frames info --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Info {
    /// How many frames there are, the missing ones included.
    pub frames: u64,
    /// How many of them are missing.
    pub missing_frames: u64,
    /// How many frames the Dectris masters announce. More than the stack has means that it was ended early.
    pub planned_frames: Option<u64>,
    /// The `[rows, columns]` of a frame.
    pub frame_shape: [u64; 2],
    /// The type that holds every source's pixels.
    #[serde(serialize_with = "dtype_name")]
    pub dtype: Dtype,
    /// The path by which the first source's frames were reached.
    pub dataset: String,
    /// Why those are taken for the frames.
    pub dataset_reason: String,
    /// A letter for each of their axes: `f` frame, `c` channel, `m` module, `y` row and `x` column.
    pub axes: String,
    /// What says so.
    pub axes_reason: String,
    /// The lengths of the first source's frame axes, if it has several.
    pub scan_shape: Option<Vec<u64>>,
    /// How many frames each role has if the files say, or why that cannot be read.
    #[serde(serialize_with = "roles_record")]
    pub roles: Result<Option<RoleCounts>>,
    /// Each pipeline of filters that stores some of the frames, such as `shuffle+deflate` or `none`.
    pub codecs: Vec<String>,
    /// The size of the datasets that store the frames, as stored.
    pub stored_bytes: u64,
    /// Their decoded size over that, unless nothing is stored.
    pub compression_ratio: Option<f64>,
    /// The channel that is read and all the channels, where there are any.
    #[serde(flatten, serialize_with = "channel_fields")]
    pub channel: Option<(String, Vec<String>)>,
    /// What the first source says of the set-up.
    #[serde(flatten)]
    pub geometry: Geometry,
    /// The path of the first source's first mask and how many pixels it flags, or why it cannot be read.
    #[serde(serialize_with = "mask_record")]
    pub mask: Result<Option<(String, u64)>>,
    /// Every mask of the first source, unless one cannot be read.
    pub masks: Vec<MaskInfo>,
    /// Which stored values count as markers, and why.
    pub markers: String,
    /// The highest `underload_value` that any source states. Values below it are markers.
    #[serde(skip)]
    pub underload: Option<f64>,
    /// The datasets that were joined.
    #[serde(rename = "sources")]
    pub origins: Vec<Origin>,
    /// The first thousand runs of missing frames.
    pub missing: Vec<Fault>,
}

/// One of the masks that a file has for its frames.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MaskInfo {
    /// The file that stores it.
    #[serde(serialize_with = "lossy_path")]
    pub file: PathBuf,
    /// Its path in that file.
    pub dataset: String,
    /// Which of its values make a pixel invalid.
    pub rule: String,
    /// Whether it has a plane for each frame.
    pub per_frame: bool,
    /// How many pixels it makes invalid in the first frame.
    pub flagged_pixels: u64,
}

/// How many frames each [`Role`] has. Darks and flats may be in datasets of their own, outside the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RoleCounts {
    /// The images of the sample.
    pub projections: u64,
    /// The images without the beam.
    pub darks: u64,
    /// The images of the beam without the sample.
    pub flats: u64,
}

/// One dataset of a stack.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Origin {
    /// Where it was found or, if it is absent, what its link names.
    pub file: PathBuf,
    /// Its path in that file.
    pub dataset: String,
    /// Its frames' numbers in the stack.
    pub frames: Range<u64>,
}

impl Scan {
    /// Describes the scan. This opens every file, but decodes at most the first frame.
    pub fn info(&self) -> Result<Info> {
        let absences = self.absences(MOST_LISTED)?;
        let leaves = self.leaves()?;
        let sizes = executor::map(self.context.pool.waiting_threads(1), leaves.iter(), Dataset::sizes)?;
        let stored_bytes = sizes.iter().fold(0u64, |sum, sizes| sum.saturating_add(sizes.stored));
        let decoded_bytes: f64 = sizes.iter().map(|sizes| sizes.decoded as f64).sum();
        let mut codecs: Vec<String> = leaves.iter().map(codec).collect();
        let mut seen = HashSet::new();
        codecs.retain(|codec| seen.insert(codec.clone()));

        let series = self.first_series();
        let has_first_frame = absences.listed.0.first().is_none_or(|fault| fault.frames.start > 0);
        let masks = self.mask_infos();
        let first_mask =
            |masks: &Vec<MaskInfo>| masks.first().map(|mask| (mask.dataset.clone(), mask.flagged_pixels));
        Ok(Info {
            frames: self.len(),
            missing_frames: absences.count,
            planned_frames: self.planned_frames()?,
            frame_shape: self.frame_shape,
            dtype: self.dtype,
            dataset: match self.volumes[0].link() {
                Some(link) => series.way.path_of(link.name()),
                None => series.way.path_of(&series.name),
            },
            dataset_reason: series.reason.into(),
            axes: series.axes.order.to_string(),
            axes_reason: series.axes.reason.into(),
            scan_shape: self.scan_shapes().into_iter().next().filter(|lengths| lengths.len() > 1),
            roles: self.role_counts(),
            codecs,
            stored_bytes,
            compression_ratio: (stored_bytes > 0).then(|| decoded_bytes / stored_bytes as f64),
            channel: series
                .channel
                .as_ref()
                .map(|channel| (channel.name().to_owned(), channel.names.clone())),
            geometry: self.geometry()?,
            mask: masks.as_ref().map(first_mask).map_err(Clone::clone),
            masks: masks.unwrap_or_default(),
            markers: self.marker_rule(leaves.first(), has_first_frame)?,
            underload: self.highest_underload()?,
            origins: self.volumes.iter().map(Origin::of).collect(),
            missing: absences.listed.0,
        })
    }

    /// The datasets that store the frames of the volumes that are open.
    fn leaves(&self) -> Result<Vec<Dataset>> {
        let all = FrameList::up_to(self.len());
        let mut reader = Reader::default();
        let mut leaves = Vec::new();
        let mut seen = HashSet::new();
        let mut add = |leaf: &Dataset, content: Content| {
            if matches!(content, Content::Stored) && seen.insert(leaf.stored.place.id()) {
                leaves.push(leaf.clone());
            }
        };
        for frames in cut(0..self.len(), SURVEYED) {
            self.for_each_region(&all, frames, self.by_frame(), |_, dataset, region| {
                reader.leaves(dataset, region, &mut add)
            })?;
        }
        Ok(leaves)
    }

    /// The frames that the masters announce, if every source is one that does.
    fn planned_frames(&self) -> Result<Option<u64>> {
        let mut total = 0u64;
        for volumes in self.by_series() {
            let is_master = volumes[0].link().is_some();
            let planned = if is_master { dectris_series::planned(volumes[0].series.holder())? } else { None };
            let Some(sum) = planned.and_then(|planned| total.checked_add(planned)) else { return Ok(None) };
            total = sum;
        }
        Ok(Some(total))
    }

    fn mask_infos(&self) -> Result<Vec<MaskInfo>> {
        let describe = |mask: &FileMask| {
            let is_empty = mask.dataset.len() == 0;
            let flags = if is_empty { Vec::new() } else { mask.plane(0, self.whole_frame())? };
            Ok(MaskInfo {
                file: mask.dataset.file().path().to_owned(),
                dataset: mask.dataset.path().to_owned(),
                rule: mask.rule.describe(),
                per_frame: mask.is_per_frame,
                flagged_pixels: flags.into_iter().filter(|&flags| is_flagged(flags)).count() as u64,
            })
        };
        self.volumes[0].masks(self.frame_shape)?.iter().map(describe).collect()
    }

    fn role_counts(&self) -> Result<Option<RoleCounts>> {
        let count = |role| {
            self.frames_of(role).map(|frames| match frames {
                Some(RoleFrames::Among(list)) => list.len(),
                Some(RoleFrames::Apart(scan)) => scan.len(),
                None => 0,
            })
        };
        let counts = RoleCounts {
            projections: count(Role::Projections)?,
            darks: count(Role::Darks)?,
            flats: count(Role::Flats)?,
        };
        Ok((counts.projections + counts.darks + counts.flats > 0).then_some(counts))
    }

    fn highest_underload(&self) -> Result<Option<f64>> {
        let detectors =
            self.by_series().map(|volumes| volumes[0].series.detector()).collect::<Result<Vec<_>>>()?;
        Ok(detectors.iter().filter_map(|detector| detector.underload).reduce(f64::max))
    }

    /// The rule for the markers of the first dataset that stores frames, in words.
    fn marker_rule(&self, leaf: Option<&Dataset>, has_first_frame: bool) -> Result<String> {
        let series = self.first_series();
        let stored = leaf.map_or(Ok(self.dtype), Dataset::dtype)?;
        if has_first_frame && self.markers(series)?.counts(stored, leaf).doubt == Some(Doubt::GapsUnknown) {
            // If the first frame is damaged, the words still say what the rule depends on.
            drop(self.find_gaps());
        }
        Ok(self.markers(series)?.describe(stored, leaf))
    }
}

fn codec(leaf: &Dataset) -> String {
    let names: Vec<String> = leaf.filters().iter().map(ToString::to_string).collect();
    if names.is_empty() { "none".into() } else { names.join("+") }
}

impl Origin {
    fn of(volume: &Volume) -> Self {
        let frames = volume.frames.clone();
        match (volume.opened(), volume.link()) {
            (Some(dataset), _) => {
                Self { file: dataset.file().path().to_owned(), dataset: dataset.path().to_owned(), frames }
            }
            (None, link) => Self {
                file: link.and_then(|link| link.target_file()).unwrap_or_default(),
                dataset: link.and_then(|link| link.target_path()).unwrap_or_default().to_owned(),
                frames,
            },
        }
    }
}

impl Serialize for Origin {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut record = serializer.serialize_struct("Origin", 4)?;
        record.serialize_field("file", &self.file.to_string_lossy())?;
        record.serialize_field("dataset", &self.dataset)?;
        record.serialize_field("start", &self.frames.start)?;
        record.serialize_field("stop", &self.frames.end)?;
        record.end()
    }
}

fn dtype_name<S: Serializer>(dtype: &Dtype, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(dtype.name())
}

fn lossy_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

fn roles_record<S: Serializer>(roles: &Result<Option<RoleCounts>>, serializer: S) -> Result<S::Ok, S::Error> {
    match roles {
        Ok(counts) => counts.serialize(serializer),
        Err(error) => serializer.collect_map([("error", error.to_string())]),
    }
}

fn channel_fields<S: Serializer>(
    channel: &Option<(String, Vec<String>)>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut fields = serializer.serialize_map(Some(2))?;
    fields.serialize_entry("channel", &channel.as_ref().map(|(chosen, _)| chosen))?;
    fields.serialize_entry("channels", &channel.as_ref().map(|(_, all)| all))?;
    fields.end()
}

fn mask_record<S: Serializer>(
    mask: &Result<Option<(String, u64)>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    #[serde(untagged)]
    enum Record<'a> {
        Read { dataset: &'a str, flagged_pixels: u64 },
        Unreadable { error: String },
    }
    let record = match mask {
        Ok(mask) => {
            mask.as_ref().map(|(dataset, flagged)| Record::Read { dataset, flagged_pixels: *flagged })
        }
        Err(error) => Some(Record::Unreadable { error: error.to_string() }),
    };
    record.serialize(serializer)
}
