//! A scan as one stack of frames.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use ndarray::Array2;

use crate::dtype::Dtype;
use crate::error::{Result, ensure};
use crate::hdf5::file::File;
use crate::limits::within;
use crate::request::{Frames, Request};
use crate::scan::{Fault, Geometry, Info, Scan, Volume, is_flagged};

/// A scan's frames, numbered from 0, wherever they are stored. Clones share it.
///
/// ```
/// use h5frames::{Center, FrameStack};
///
/// let scan = FrameStack::open("fixtures/eiger/scan_master.h5")?;
/// assert_eq!(scan.dim(), (16, 1062, 1028));
/// let frames = scan.select().frames(0..10).window(Center::Beam, [256, 256]).read::<u32>()?;
/// assert_eq!(frames.dim(), (10, 256, 256));
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone)]
pub struct FrameStack {
    pub(crate) scan: Arc<Scan>,
    request: Arc<Request>,
    /// The sources as they were given, with their patterns. A file in memory has none.
    pub(super) names: Arc<[OsString]>,
}

impl FrameStack {
    /// Opens one source with the default options; see [`OpenOptions::open_stack`](crate::OpenOptions::open_stack).
    pub fn open(source: impl AsRef<OsStr>) -> Result<Self> {
        Self::open_for(&[source.as_ref().to_owned()], Request::new())
    }

    pub(super) fn open_for(sources: &[OsString], request: Request) -> Result<Self> {
        let scan = Scan::open(sources, request.file_access(), &request.scan)?;
        Ok(Self { scan: scan.into(), request: request.into(), names: sources.into() })
    }

    pub(super) fn of_scan(scan: Arc<Scan>, request: &Request) -> Self {
        Self { scan, request: request.clone().into(), names: Arc::default() }
    }

    /// The frames of a file that is open already, such as one in memory, with the options that opened it.
    pub fn from_file(file: &File) -> Result<Self> {
        let request = Request::of_file(file);
        let names = file.stored().path().into_iter().map(OsString::from).collect();
        Ok(Self { scan: Scan::in_file(file, &request.scan)?.into(), request: request.into(), names })
    }

    /// The stack that holds some frames: this one, unless they are darks or flats in datasets of their own.
    pub(super) fn holding(&self, frames: &Frames) -> Self {
        // A failure is met again, and reported, when the frames are worked out.
        let apart = frames.role().and_then(|role| self.scan.scan_apart(role).ok().flatten());
        Self { scan: apart.unwrap_or_else(|| self.scan.clone()), ..self.clone() }
    }

    /// The options that it was opened with, from which each selection starts.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// The number of frames, the missing ones included.
    pub fn len(&self) -> u64 {
        self.scan.len()
    }

    /// Whether there are no frames.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The `[rows, columns]` of a frame.
    pub fn frame_shape(&self) -> [u64; 2] {
        self.scan.frame_shape
    }

    /// Its `(frames, rows, columns)`, as ndarray takes a shape.
    pub fn dim(&self) -> (usize, usize, usize) {
        let [rows, columns] = self.frame_shape();
        (self.len() as usize, rows as usize, columns as usize)
    }

    /// The type that holds every source's pixels without loss.
    pub fn dtype(&self) -> Dtype {
        self.scan.dtype
    }

    /// The geometry that the first source states.
    pub fn geometry(&self) -> Result<Geometry> {
        self.scan.geometry()
    }

    /// The masks that hold for every frame of the first source, joined, as the flags of a NeXus `pixel_mask`.
    ///
    /// A mask of another convention sets bit 8, which stands for a pixel that a user has masked.
    pub fn pixel_mask(&self) -> Result<Option<Array2<u32>>> {
        self.mask_flags(&self.scan.volumes[0], None)
    }

    /// The same for one frame: the masks of its own source, with those that have a plane for each frame.
    pub fn pixel_mask_of(&self, frame: u64) -> Result<Option<Array2<u32>>> {
        ensure!(frame < self.len(), OutOfRange, "frame {frame} is out of range: there are {}", self.len());
        self.mask_flags(self.scan.volume_of(frame), Some(frame))
    }

    /// Whether a source has a mask with a plane for each frame, which only [`pixel_mask_of`](Self::pixel_mask_of) shows.
    pub fn has_frame_masks(&self) -> Result<bool> {
        for volumes in self.scan.by_series() {
            if volumes[0].masks(self.frame_shape())?.iter().any(|mask| mask.is_per_frame) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn mask_flags(&self, volume: &Volume, frame: Option<u64>) -> Result<Option<Array2<u32>>> {
        let (_, rows, columns) = self.dim();
        let flags = self.scan.mask_flags(volume, frame, self.scan.whole_frame())?;
        Ok(flags.and_then(|flags| Array2::from_shape_vec((rows, columns), flags).ok()))
    }

    /// The [`pixel_mask`](Self::pixel_mask) as true for the pixels that it makes invalid: those with one of the lower 16 bits set.
    pub fn mask(&self) -> Result<Option<Array2<bool>>> {
        Ok(self.pixel_mask()?.map(|mask| mask.mapv(is_flagged)))
    }

    /// For each source, the leading axes that were flattened into its frames; none for a 2-D dataset.
    pub fn scan_shapes(&self) -> Vec<Vec<u64>> {
        self.scan.scan_shapes()
    }

    /// The frames that are missing. This opens every file, but decodes nothing.
    ///
    /// ```
    /// assert!(h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?.missing_frames()?.is_empty());
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn missing_frames(&self) -> Result<Vec<Fault>> {
        let limits = &self.scan.context.access.limits;
        let faults = self.scan.absences(limits.sources.saturating_add(1) as usize)?.listed.0;
        within!(limits, sources, faults.len(), "there are very many runs of missing frames");
        Ok(faults)
    }

    /// Describes the stack. This opens every file, and decodes the first frame if the markers depend on it.
    ///
    /// ```
    /// let info = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?.info()?;
    /// assert_eq!((info.origins.len(), &info.codecs[..]), (3, &["bitshuffle/lz4".to_owned()][..]));
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn info(&self) -> Result<Info> {
        self.scan.info()
    }

    /// Whether a path leads to a file that this stack has opened, so that writing there would destroy data.
    pub fn has_opened(&self, path: impl AsRef<Path>) -> bool {
        // The files of external raw storage count too, although no read may have reached them.
        for dataset in self.scan.volumes.iter().filter_map(Volume::opened) {
            dataset.touch_raw_files();
        }
        self.scan.context.has_opened(path.as_ref())
    }
}

impl fmt::Debug for FrameStack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FrameStack")
            .field("file", &self.scan.first_series().file.path())
            .field("dim", &self.dim())
            .field("dtype", &self.dtype())
            .finish()
    }
}
