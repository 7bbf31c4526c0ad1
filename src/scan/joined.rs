//! Volumes joined into one scan.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};

use super::arrangement::Placement;
use super::conventions::dectris_series;
use super::frame_list::FrameList;
use super::geometry::Geometry;
use super::markers::{Gaps, Markers};
use super::role::Role;
use super::series::Series;
use super::volume::Volume;
use crate::dtype::Dtype;
use crate::error::{Error, Result, ensure, error};
use crate::geometry::Span;
use crate::hdf5::file::{Context, Dataset};
use crate::hdf5::read::{Axis, Content, Reader, Region};
use crate::limits::{product, within};

/// Frames of one shape, numbered from 0, wherever they are stored.
pub struct Scan {
    pub context: Arc<Context>,
    /// There is at least one.
    pub volumes: Vec<Volume>,
    pub frame_shape: [u64; 2],
    /// The type that holds every volume's pixels without loss.
    pub dtype: Dtype,
    /// A hash of the options that chose its frames from the files.
    pub(super) options_hash: u64,
    /// What all its frames are, if it holds the darks or the flats of another scan.
    pub role: Option<Role>,
    /// Its place in a longer scan that is being written, if it is a snapshot of one.
    pub(super) followed: Option<Followed>,
    /// Its own darks and flats as scans, once they have been looked for.
    pub(super) darks: OnceLock<Option<Arc<Scan>>>,
    pub(super) flats: OnceLock<Option<Arc<Scan>>>,
    /// The gaps of its first frame, once they have been looked for. The thread that looks holds the lock.
    pub(super) gaps: OnceLock<Gaps>,
    pub(super) finding_gaps: Mutex<()>,
}

/// See [`Scan::followed`].
pub(super) struct Followed {
    /// The number that its frame 0 has in the longer scan.
    pub first: u64,
    /// How many of its own frames are known to be whole.
    pub whole: AtomicU64,
}

/// The frames that one volume has of some positions of a list.
pub struct Share<'a> {
    /// The volume's number in the scan.
    pub number: usize,
    pub volume: &'a Volume,
    /// The frames, counted from the volume's first.
    pub frames: Span,
    /// How many of the positions come before them.
    pub before: u64,
}

impl Scan {
    /// Numbers the frames of some volumes one after another, and checks that they go together.
    pub(super) fn join(context: &Arc<Context>, mut volumes: Vec<Volume>, options_hash: u64) -> Result<Self> {
        let limits = &context.access.limits;
        within!(limits, sources, volumes.len(), "the stack has {} datasets", volumes.len());
        let first = volumes.first().ok_or_else(|| error!(ObjectNotFound, "there are no frames"))?;
        let (frame_shape, mut dtype) = frame_format(first)?;
        let mut len = 0u64;
        for volume in &mut volumes {
            let (own_shape, own_dtype) = frame_format(volume)?;
            volume.frames = len..len.saturating_add(volume.len());
            len = volume.frames.end;
            let promote = || {
                ensure!(!own_shape.contains(&0), Damaged, "its frames are empty");
                check_same_shape(own_shape, frame_shape)?;
                within!(limits, frame_pixels, product(own_shape)?, "a frame of {own_shape:?} is huge");
                within!(limits, frames, len, "the stack has {len} frames");
                let promoted = dtype.promoted(own_dtype);
                promoted.ok_or_else(|| {
                    error!(Request, "no type holds both its {own_dtype} and the {dtype} before it")
                })
            };
            let place =
                volume.opened().map_or(&volume.series.holder().place, |dataset| &dataset.stored.place);
            dtype = promote().map_err(|error| place.blame(error))?;
        }
        for series in volumes.chunk_by_mut(Volume::is_of_same_series) {
            let frames = series[0].frames.start..series[series.len() - 1].frames.end;
            series.iter_mut().for_each(|volume| volume.series_frames = frames.clone());
        }
        Ok(Self {
            context: context.clone(),
            volumes,
            frame_shape,
            dtype,
            options_hash,
            role: None,
            followed: None,
            darks: OnceLock::new(),
            flats: OnceLock::new(),
            gaps: OnceLock::new(),
            finding_gaps: Mutex::default(),
        })
    }

    /// The number of frames, the missing ones included.
    pub fn len(&self) -> u64 {
        self.volumes.last().map_or(0, |volume| volume.frames.end)
    }

    /// The number by which users know its frame 0. Only a snapshot of a longer scan has another than 0.
    pub fn first_number(&self) -> u64 {
        self.followed.as_ref().map_or(0, |followed| followed.first)
    }

    /// The number by which users know the first of each `group` frames of a list.
    pub fn numbers_of(&self, list: &FrameList, group: u64) -> Vec<u64> {
        list.numbers(0..list.len()).step_by(group as usize).map(|frame| frame + self.first_number()).collect()
    }

    /// The series of the first source, which speaks for the scan where only one can.
    pub fn first_series(&self) -> &Series {
        &self.volumes[0].series
    }

    /// The volumes of each series.
    pub fn by_series(&self) -> impl Iterator<Item = &[Volume]> {
        self.volumes.chunk_by(Volume::is_of_same_series)
    }

    /// For each series, the leading axes that were flattened into its frames.
    pub fn scan_shapes(&self) -> Vec<Vec<u64>> {
        let shape = |volumes: &[Volume]| match (volumes[0].link(), volumes[0].opened()) {
            (None, Some(dataset)) => volumes[0].series.scan_shape(dataset),
            _ => vec![volumes.iter().map(Volume::len).sum()],
        };
        self.by_series().map(shape).collect()
    }

    /// Names the first file in an error that names none.
    pub fn blame(&self, error: Error) -> Error {
        error.in_file(self.first_series().file.path())
    }

    fn number_of_volume(&self, frame: u64) -> usize {
        self.volumes.partition_point(|volume| volume.frames.end <= frame)
    }

    /// The volume that holds a frame.
    pub fn volume_of(&self, frame: u64) -> &Volume {
        &self.volumes[self.number_of_volume(frame)]
    }

    /// Cuts the frames at some positions of a list along the volumes.
    pub fn shares<'a>(
        &'a self,
        list: &'a FrameList,
        positions: Range<u64>,
    ) -> impl Iterator<Item = Share<'a>> {
        list.spans(positions.clone()).flat_map(move |(position, span)| {
            let mut done = 0;
            std::iter::from_fn(move || {
                let number = (done < span.count).then(|| self.number_of_volume(span.at(done)))?;
                let volume = &self.volumes[number];
                let own = span.part(done..span.below(volume.frames.end));
                let before = position - positions.start + done;
                done += own.count;
                Some(Share {
                    number,
                    volume,
                    frames: Span { start: own.start - volume.frames.start, ..own },
                    before,
                })
            })
        })
    }

    /// Gives the regions that hold the frames at some positions of a list, each with its volume's number.
    ///
    /// Frames that their volume does not have, and volumes that are absent, are passed over.
    pub fn for_each_region(
        &self,
        list: &FrameList,
        positions: Range<u64>,
        placement: Placement,
        mut visit: impl FnMut(usize, &Dataset, &Region) -> Result<()>,
    ) -> Result<()> {
        for Share { number, volume, frames, before } in self.shares(list, positions) {
            let Some(dataset) = volume.opened() else { continue };
            let frames = frames.part(0..frames.below(volume.series.frames_in(dataset)));
            let own = Placement { at: placement.at + before * placement.frame_stride, ..placement };
            volume.series.regions(dataset, frames, own, |region| visit(number, dataset, region))?;
        }
        Ok(())
    }

    /// Opens the volumes of some frames. What goes wrong is left for a survey to report.
    pub fn open_volumes(&self, list: &FrameList, positions: Range<u64>) {
        self.shares(list, positions).for_each(|share| drop(share.volume.open(self.frame_shape)));
    }

    /// Whole frames, for regions whose output positions count frames.
    pub fn by_frame(&self) -> Placement {
        Placement {
            pixels: self.frame_shape.map(|len| Axis { span: (0..len).into(), stride: 0 }),
            at: 0,
            frame_stride: 1,
        }
    }

    /// A dataset that stores some of a frame or, if its volume is absent, of one like it. It comes with the number
    /// of stretches that the frame is put together from.
    pub fn first_leaf(&self, frame: u64) -> Option<(Dataset, u64)> {
        let volume = self.volume_of(frame);
        let dataset = volume.open(self.frame_shape).ok().or(volume.series.sample.as_ref())?;
        let last = volume.series.frames_in(dataset).checked_sub(1)?;
        let frames = Span::single(last.min(frame - volume.frames.start));
        let mut first = None;
        let mut stretches = 0;
        let mut note = |leaf: &Dataset, content: Content| {
            stretches += 1;
            if first.is_none() && matches!(content, Content::Stored) {
                first = Some(leaf.clone());
            }
        };
        let visit = |region: &Region| Reader::default().leaves(dataset, region, &mut note);
        volume.series.regions(dataset, frames, self.by_frame(), visit).ok()?;
        Some((first?, stretches))
    }

    /// The geometry that the first source states.
    pub fn geometry(&self) -> Result<Geometry> {
        self.first_series().geometry(self.frame_shape)
    }

    /// The rule for markers that a series' file implies, with what is known of the first frame so far.
    pub fn markers(&self, series: &Series) -> Result<Markers> {
        Ok(Markers::ByFile(series.detector()?, self.gaps.get().copied()))
    }

    /// Some rows and columns of the masks of a volume, joined as NeXus flags. None if it has none.
    ///
    /// Masks that have a plane for each frame are left out, unless a frame of the volume is given.
    pub fn mask_flags(
        &self,
        volume: &Volume,
        frame: Option<u64>,
        pixels: [Span; 2],
    ) -> Result<Option<Vec<u32>>> {
        let mut joined: Option<Vec<u32>> = None;
        for mask in volume.masks(self.frame_shape)? {
            let plane = match frame {
                _ if !mask.is_per_frame => 0,
                Some(frame) => frame - volume.series_frames.start,
                None => continue,
            };
            let flags = mask.plane(plane, pixels)?;
            match &mut joined {
                Some(joined) => joined.iter_mut().zip(flags).for_each(|(joined, flags)| *joined |= flags),
                None => joined = Some(flags),
            }
        }
        Ok(joined)
    }

    /// Every row and every column.
    pub fn whole_frame(&self) -> [Span; 2] {
        self.frame_shape.map(|len| (0..len).into())
    }
}

/// Refuses frames that have another shape than those before them in the scan.
pub(super) fn check_same_shape(own: [u64; 2], before: [u64; 2]) -> Result<()> {
    ensure!(own == before, Request, "its frames are {own:?}, but those before it are {before:?}");
    Ok(())
}

/// The shape and the type of a volume's frames, as far as they are known without opening it.
fn frame_format(volume: &Volume) -> Result<([u64; 2], Dtype)> {
    let series = &volume.series;
    match volume.opened().or(series.sample.as_ref()) {
        Some(dataset) => Ok((series.frame_shape(dataset)?, dataset.dtype()?)),
        None => dectris_series::frame_format(series.holder())?.ok_or_else(|| series.holder().lacks("data")),
    }
}

/// Two scans hash alike if they name the same frames of the same files. What the files hold plays no part.
impl Hash for Scan {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.options_hash.hash(hasher);
        for volume in &self.volumes {
            let series = &volume.series;
            (series.file.stored().path(), series.way.path_of(&series.name), &volume.frames).hash(hasher);
            match volume.link() {
                Some(link) => link.name().hash(hasher),
                None => volume
                    .opened()
                    .map(|dataset| (dataset.file().stored().path(), dataset.path()))
                    .hash(hasher),
            }
        }
        // The permitted folders decide which files the names inside a file lead to.
        let first_file = self.first_series().file.stored().path();
        first_file.map(|file| self.context.permitted_folders(file)).hash(hasher);
    }
}
