//! Joining sources into one stack.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::detector::{Detector, Entries, Geometry};
use super::discover::{Found, discover};
use super::part::{Part, Series};
use super::selection::Selection;
use super::{dectris, sources};
use crate::dtype::Dtype;
use crate::error::{Result, ensure, error};
use crate::executor;
use crate::geometry::Span;
use crate::hdf5::file::{Context, File, Group, Object, OpenOptions};
use crate::limits::{product, within};
use crate::remedy::Remedy;

/// How many sources one thread opens at a time.
const OPENED_TOGETHER: usize = 32;

/// A scan's frames, numbered from 0, wherever they are stored. Clones share it.
///
/// ```
/// use h5frames::{Center, FrameStack};
///
/// let scan = FrameStack::open("fixtures/eiger/scan_master.h5")?;
/// assert_eq!((scan.len(), scan.frame_shape()), (16, [1062, 1028]));
/// let frames = scan.select().frames(0..10).window(Center::Beam, [256, 256]).read::<f32>()?;
/// assert_eq!(frames.dim(), (10, 256, 256));
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone)]
pub struct FrameStack(pub(super) Arc<Stack>);

pub struct Stack {
    pub context: Arc<Context>,
    pub parts: Vec<Part>,
    pub frame_shape: [u64; 2],
    pub dtype: Dtype,
    entries: Entries,
}

impl OpenOptions {
    /// Opens sources as one stack, in the order given.
    ///
    /// Each is `FILE` or `FILE::/path`, and either half may be a pattern. A path names a dataset, or a group
    /// to search in; without one, the frames are found.
    pub fn open_stack(&self, sources: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<FrameStack> {
        let (context, mut names) =
            (Context::new(self), sources.into_iter().map(|source| source.as_ref().to_owned()));
        context.pool.opening(|| FrameStack::of_names(&context, &mut names))
    }
}

impl FrameStack {
    /// Opens one source with the default options; see [`OpenOptions::open_stack`].
    pub fn open(source: impl AsRef<OsStr>) -> Result<Self> {
        OpenOptions::new().open_stack([source])
    }

    /// The frames of a file that is open already, such as one in memory, with the options that opened it.
    pub fn from_file(file: &File) -> Result<Self> {
        let (context, mut parts) = (file.context(), Vec::new());
        let paths = &context.options.datasets;
        for path in paths.iter().map(String::as_str).chain(paths.is_empty().then_some("/")) {
            parts.extend(parts_at(file.root()?, path, executor::threads(context.options.threads))?);
        }
        Self::join(context, parts)
    }

    fn of_names(context: &Arc<Context>, names: &mut dyn Iterator<Item = OsString>) -> Result<Self> {
        let (sources, threads) = (sources::pair(context, names)?, executor::threads(context.options.threads));
        let inner_threads = if sources.len() > OPENED_TOGETHER { 1 } else { threads };
        let open = |source: &sources::Source| {
            parts_at(
                context.open(&source.file)?.root()?,
                source.path.as_deref().unwrap_or("/"),
                inner_threads,
            )
        };
        Self::join(context, in_parallel(threads, &sources, open)?)
    }

    fn join(context: &Arc<Context>, mut parts: Vec<Part>) -> Result<Self> {
        let limits = &context.options.limits;
        within!(limits, sources, parts.len(), "the stack has {} datasets", parts.len());
        let (mut format, mut len) = (None, 0u64);
        for part in &mut parts {
            let (shape, dtype) = match part.opened().or(part.series.sample.as_ref()) {
                Some(dataset) => (part.series.frame_shape(dataset)?, dataset.dtype()?),
                None => dectris::frame_format(&part.series.holder)?
                    .ok_or_else(|| part.series.holder.lacks("data"))?,
            };
            let mut add = || {
                let (first_shape, so_far) = format.unwrap_or((shape, dtype));
                ensure!(!shape.contains(&0), Damaged, "its frames are empty");
                ensure!(
                    shape == first_shape,
                    Request,
                    "its frames are {shape:?}, but those before it are {first_shape:?}"
                );
                within!(limits, frame_pixels, product(shape)?, "a frame of {shape:?} is huge");
                let promoted = so_far.promoted(dtype).ok_or_else(|| {
                    error!(Request, "no type holds both its {dtype} and the {so_far} before it")
                })?;
                (format, part.frames) = (Some((shape, promoted)), len..len.saturating_add(part.len()));
                len = part.frames.end;
                within!(limits, frames, len, "the stack has {len} frames");
                Ok(())
            };
            add().map_err(|error| {
                part.opened().map_or(&part.series.holder.place, |dataset| &dataset.stored.place).blame(error)
            })?;
        }
        let (frame_shape, dtype) = format.ok_or_else(|| error!(ObjectNotFound, "there are no frames"))?;
        Ok(Self(
            Stack { context: context.clone(), parts, frame_shape, dtype, entries: Entries::default() }.into(),
        ))
    }

    /// The number of frames, the missing ones included.
    pub fn len(&self) -> u64 {
        self.0.parts.last().map_or(0, |part| part.frames.end)
    }

    /// Whether there are no frames.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The `[rows, columns]` of a frame.
    pub fn frame_shape(&self) -> [u64; 2] {
        self.0.frame_shape
    }

    /// The type that holds every source's pixels without loss.
    pub fn dtype(&self) -> Dtype {
        self.0.dtype
    }

    /// Starts a selection, of every whole frame.
    pub fn select(&self) -> Selection {
        Selection::new(self)
    }

    /// The geometry that the first source states.
    pub fn geometry(&self) -> Result<Geometry> {
        self.0.detector(&self.0.parts[0].series)?.geometry()
    }

    /// The first source's `pixel_mask` with all its flags, if it has one.
    pub fn pixel_mask(&self) -> Result<Option<ndarray::Array2<u32>>> {
        let shape = self.frame_shape().map(|len| len as usize);
        let whole = self.frame_shape().map(|len| (0..len).into());
        let flags = self.0.mask_flags(&self.0.parts[0].series, whole)?;
        Ok(flags.and_then(|flags| ndarray::Array2::from_shape_vec(shape, flags).ok()))
    }

    /// The same mask as true for the pixels that it makes invalid: those with one of the lower 16 bits set.
    pub fn mask(&self) -> Result<Option<ndarray::Array2<bool>>> {
        Ok(self.pixel_mask()?.map(|mask| mask.mapv(is_flagged)))
    }

    /// For each source, the leading axes that were flattened into its frames; none for a 2-D dataset.
    pub fn scan_shapes(&self) -> Vec<Vec<u64>> {
        let shape = |parts: &[Part]| match (parts[0].link(), parts[0].opened()) {
            (None, Some(dataset)) => parts[0].series.scan_shape(dataset),
            _ => vec![parts.iter().map(Part::len).sum()],
        };
        self.0.parts.chunk_by(|a, b| Arc::ptr_eq(&a.series, &b.series)).map(shape).collect()
    }

    /// Whether a path leads to a file that this stack has opened, so that writing there would destroy data.
    pub fn has_opened(&self, path: impl AsRef<Path>) -> bool {
        self.0.parts.iter().filter_map(Part::opened).for_each(|dataset| dataset.touch_raw_files());
        self.0.context.has_opened(path.as_ref())
    }
}

impl Stack {
    pub fn detector<'a>(&self, series: &'a Series) -> Result<&'a Detector> {
        series.detector(&self.entries)
    }

    pub fn mask(&self, series: &Series) -> Result<Option<crate::hdf5::file::Dataset>> {
        self.detector(series)?.mask(series.channel_name(), self.frame_shape)
    }

    /// Part of a series' mask.
    pub fn mask_flags(&self, series: &Series, pixels: [Span; 2]) -> Result<Option<Vec<u32>>> {
        let read = || {
            let Some(mask) = self.mask(series)? else { return Ok(None) };
            let spans: Vec<_> =
                std::iter::repeat_n(Span::single(0), mask.shape().len() - 2).chain(pixels).collect();
            Ok(Some(match mask.dtype()? {
                Dtype::U8 | Dtype::U16 | Dtype::U32 => {
                    mask.read_slice::<u32>(&spans)?.into_raw_vec_and_offset().0
                }
                _ => mask.read_slice::<i64>(&spans)?.iter().map(|&flags| flags as u32).collect(),
            }))
        };
        read().map_err(|error: crate::Error| {
            error
                .with_note("that is the pixel mask")
                .with_remedy(Remedy::switch("no_file_mask", "does without it"))
        })
    }

    /// The part that holds a frame.
    pub fn part_of(&self, frame: u64) -> &Part {
        &self.parts[self.parts.partition_point(|part| part.frames.end <= frame)]
    }
}

/// The upper bits of a NeXus mask only describe a pixel, as virtual for instance.
#[inline(always)]
pub fn is_flagged(flags: u32) -> bool {
    flags & 0xffff != 0
}

fn parts_at(root: Group, path: &str, threads: usize) -> Result<Vec<Part>> {
    let leads = sources::expand(root.clone(), path)?;
    let parts = in_parallel(threads, &leads, |lead| {
        let found = match lead.follow()? {
            Some((holder, Object::Dataset(dataset))) => Found::Dataset(holder, dataset),
            Some((_, Object::Group(group))) => discover(&group)?,
            _ => return Ok(Vec::new()),
        };
        Part::all(root.file(), found, if leads.len() > 1 { 1 } else { threads })
    })?;
    if parts.is_empty() {
        return Err(error!(ObjectNotFound, "no dataset has the name or matches the pattern {path}")
            .in_file(root.file().path()));
    }
    Ok(parts)
}

fn in_parallel<T: Sync>(
    threads: usize,
    items: &[T],
    open: impl Fn(&T) -> Result<Vec<Part>> + Sync,
) -> Result<Vec<Part>> {
    let opened = executor::map(threads, items.chunks(OPENED_TOGETHER), |items| {
        items.iter().map(&open).collect::<Result<Vec<_>>>()
    })?;
    Ok(opened.into_iter().flatten().flatten().collect())
}

impl fmt::Debug for FrameStack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut f = f.debug_struct("FrameStack");
        f.field("file", &self.0.parts[0].series.file.path()).field("len", &self.len());
        f.field("frame_shape", &self.frame_shape()).field("dtype", &self.dtype()).finish()
    }
}
