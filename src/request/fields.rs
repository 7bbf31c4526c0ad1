//! The request itself: every option, its default, and what follows from the options alone.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::array_input::ArrayInput;
use super::choices::{Invalid, Missing};
use super::correction::Reference;
use super::frames::{AxisRange, Frames};
use super::orientation::Orientation;
use super::scan_shape::ScanShape;
use super::window::Center;
use crate::dtype::Dtype;
use crate::error::{Result, ensure};
use crate::executor;
use crate::hdf5::file::{Access, File};
use crate::remedy::Remedy;
use crate::scan::ScanOptions;
use crate::storage::Io;

/// Every option of h5frames, for a program that gets them as text: from a command line, a file or another language.
///
/// Rust code mostly sets the same options through [`OpenOptions`](crate::OpenOptions) and
/// [`Selection`](crate::Selection).
///
/// ```
/// let mut request = h5frames::Request::new();
/// request.set("size", "64x32")?;
/// request.set("center", "beam")?;
/// let scan = h5frames::OpenOptions::from(request).open_stack(["fixtures/eiger/scan_master.h5"])?;
/// assert_eq!(scan.select().shape()?, [16, 64, 32]);
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone)]
pub struct Request {
    pub(crate) access: Access,
    pub(crate) scan: ScanOptions,
    pub(crate) frames: Frames,
    /// The number of the part that is kept, and how many parts there are.
    pub(crate) shard: [u64; 2],
    pub(crate) missing: Missing,
    pub(crate) scan_shape: Option<ScanShape>,
    pub(crate) roi: Option<[AxisRange; 2]>,
    pub(crate) size: Option<[u64; 2]>,
    pub(crate) center: Option<Center>,
    pub(crate) pixels: Option<ArrayInput>,
    pub(crate) dark: Option<ArrayInput>,
    pub(crate) flat: Option<ArrayInput>,
    pub(crate) bin: u64,
    pub(crate) sum_frames: u64,
    pub(crate) orientation: Orientation,
    pub(crate) sqrt: bool,
    pub(crate) dtype: Option<Dtype>,
    pub(crate) cache: Option<PathBuf>,
    pub(crate) invalid: Invalid,
    pub(crate) mask: Option<ArrayInput>,
    pub(crate) invert_mask: bool,
    pub(crate) no_file_mask: bool,
    /// None leaves it to the file.
    pub(crate) markers: Option<bool>,
    pub(crate) keep_overloads: bool,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            access: Access::default(),
            scan: ScanOptions::default(),
            frames: Frames::default(),
            shard: [0, 1],
            missing: Missing::Error,
            scan_shape: None,
            roi: None,
            size: None,
            center: None,
            pixels: None,
            dark: None,
            flat: None,
            bin: 1,
            sum_frames: 1,
            orientation: Orientation::default(),
            sqrt: false,
            dtype: None,
            cache: None,
            invalid: Invalid::Keep,
            mask: None,
            invert_mask: false,
            no_file_mask: false,
            markers: None,
            keep_overloads: false,
        }
    }
}

impl Request {
    /// The defaults: every whole frame, as it is stored.
    pub fn new() -> Self {
        Self::default()
    }

    /// Refuses options that are wrong whatever the data. Every read does this too.
    pub fn check(&self) -> Result<()> {
        let [shard, shards] = self.shard;
        ensure!(shard < shards, Request, "there is no shard {shard}/{shards}: shards are numbered from 0");
        ensure!(self.bin > 0, Request, "pixels cannot be binned by 0");
        ensure!(self.sum_frames > 0, Request, "frames cannot be summed in groups of 0");
        ensure!(self.roi.is_none() || self.size.is_none(), Request, "roi and size cannot be used together");
        if let Some([rows, columns]) = self.size {
            ensure!(rows > 0 && columns > 0, Request, "the window of {rows}x{columns} is empty");
        }
        let center_has_a_size = self.center.is_none() || self.size.is_some();
        ensure!(center_has_a_size, Request, [Remedy::choose("size", "gives one")], "center needs a size");
        let is_rearranged =
            self.roi.is_some() || self.size.is_some() || self.bin > 1 || !self.orientation.is_as_stored();
        ensure!(
            self.pixels.is_none() || !is_rearranged,
            Request,
            "chosen pixels cannot also be cropped, binned, transposed, flipped or shifted"
        );
        let inversion_has_a_mask = !self.invert_mask || self.mask.is_some();
        ensure!(
            inversion_has_a_mask,
            Request,
            [Remedy::choose("mask", "gives one")],
            "there is no mask to invert"
        );
        Ok(())
    }

    /// The sources that its options name, beside those of the frames.
    pub fn inputs(&self) -> Vec<&OsStr> {
        let mut names: Vec<_> = self.references().filter(|name| !Reference::is_auto(name)).collect();
        names.extend(self.mask.iter().chain(&self.pixels).filter_map(ArrayInput::source));
        names
    }

    /// The type that it asks for, if it does.
    pub fn dtype(&self) -> Option<Dtype> {
        self.dtype
    }

    /// The folder of its cache, if it has one.
    pub fn cache_folder(&self) -> Option<&Path> {
        self.cache.as_deref()
    }

    /// How many threads it decodes with.
    pub fn threads(&self) -> usize {
        executor::threads(self.access.threads)
    }

    /// Says that this process survives `SIGBUS`, so that files on a local disk may be mapped by default.
    pub fn allow_maps(&mut self) {
        if self.access.io == Io::Auto {
            self.access.io = Io::MmapLocal;
        }
    }

    /// See [`OpenOptions::store`](crate::OpenOptions::store).
    pub fn set_store(&mut self, store: impl crate::storage::Store + 'static) {
        self.access.store = Some(Arc::new(store));
    }

    /// Whether it has been given a client for URLs.
    pub fn has_store(&self) -> bool {
        self.access.store.is_some()
    }

    /// The settings for its files. They carry the request, so that a stack can be made of such a file later.
    pub(crate) fn file_access(&self) -> Access {
        let fills_absent = self.missing == Missing::Fill;
        Access { fills_absent, attachment: Some(Arc::new(self.clone())), ..self.access.clone() }
    }

    /// The request that a file was opened with.
    pub(crate) fn of_file(file: &File) -> Self {
        let attached =
            file.context().access.attachment.as_ref().and_then(|request| request.downcast_ref::<Self>());
        attached.cloned().unwrap_or_default()
    }

    /// The same frames, correction, masks and marker rule, with the whole of each frame as it lies in the file.
    pub(crate) fn unprepared(&self) -> Self {
        Self {
            roi: None,
            size: None,
            center: None,
            pixels: None,
            bin: 1,
            orientation: Orientation::default(),
            sqrt: false,
            dtype: None,
            invalid: Invalid::Keep,
            ..self.clone()
        }
    }

    /// The names that the dark and the flat image are given by.
    fn references(&self) -> impl Iterator<Item = &OsStr> {
        self.dark.iter().chain(&self.flat).filter_map(ArrayInput::source)
    }

    /// What carries over to the frames whose mean is a dark or a flat image.
    pub(crate) fn for_reference(&self) -> Self {
        Self {
            access: self.access.clone(),
            missing: self.missing,
            no_file_mask: self.no_file_mask,
            markers: self.markers,
            keep_overloads: self.keep_overloads,
            ..Self::default()
        }
    }

    /// Whether a dark or a flat image corrects the frames.
    pub(crate) fn corrects(&self) -> bool {
        self.dark.is_some() || self.flat.is_some()
    }

    /// Whether one of those images is the mean of the scan's own frames.
    pub(crate) fn corrects_itself(&self) -> bool {
        self.references().any(Reference::is_auto)
    }

    /// The type of the frames after any correction.
    fn corrected_dtype(&self, stored: Dtype) -> Dtype {
        if self.corrects() { Dtype::F32 } else { stored }
    }

    /// Whether pixels or frames are added up.
    pub(crate) fn sums(&self) -> bool {
        self.bin > 1 || self.sum_frames > 1
    }

    /// The type of frames that are read, where the caller names none.
    pub(crate) fn output_dtype(&self, stored: Dtype) -> Dtype {
        let stored = self.corrected_dtype(stored);
        let at_least_32_bits = Dtype::of(stored.kind(), stored.size().max(4)).unwrap_or(stored);
        let summed = if self.sums() { at_least_32_bits } else { stored };
        if let Some(wanted) = self.dtype {
            wanted
        } else if self.sqrt {
            Dtype::F32
        } else if self.invalid == Invalid::Nan && summed.is_integer() {
            summed.promoted(Dtype::F32).unwrap_or(Dtype::F64)
        } else {
            summed
        }
    }

    /// The type in which prepared frames lose nothing, for results that are computed from them.
    pub(crate) fn exact_dtype(&self, stored: Dtype) -> Dtype {
        let stored = self.corrected_dtype(stored);
        if self.sqrt {
            let is_wide = stored == Dtype::F64 || self.dtype == Some(Dtype::F64);
            return if is_wide { Dtype::F64 } else { Dtype::F32 };
        }
        if self.sums() { stored.wide() } else { stored }
    }
}

/// Shows the options that choose and prepare frames.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("scan", &self.scan)
            .field("frames", &self.frames)
            .field("roi", &self.roi)
            .field("size", &self.size)
            .field("center", &self.center)
            .field("bin", &self.bin)
            .field("sum_frames", &self.sum_frames)
            .finish_non_exhaustive()
    }
}
