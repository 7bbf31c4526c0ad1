//! What a user asks of a stack, and settling it into frames and a window.

use std::fmt;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use ndarray::Array2;

use super::list::{FrameList, Frames};
use super::orientation::Orientation;
use super::stack::FrameStack;
use super::window::{Center, Side, pixel_in};
use crate::dtype::Dtype;
use crate::error::{Error, Result, bail, ensure, error};
use crate::executor;
use crate::geometry::Span;
use crate::hdf5::file::Missing;
use crate::limits::{product, within};
use crate::remedy::Remedy;

/// What the invalid pixels of the output become.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Invalid {
    /// A plain read keeps the stored value. A computation gives what the valid pixels add up to.
    #[default]
    Keep,
    /// 0.
    Zero,
    /// NaN. The default type is then a float.
    Nan,
}

impl FromStr for Invalid {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "keep" => Ok(Self::Keep),
            "zero" => Ok(Self::Zero),
            "nan" => Ok(Self::Nan),
            _ => bail!(Request, "invalid is keep, zero or nan, not {name:?}"),
        }
    }
}

/// How far a pass over the frames has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Stored frames that are done.
    pub done: u64,
    /// Stored frames in this pass.
    pub total: u64,
    /// The bytes of one frame's window in the stored type.
    pub bytes_per_frame: u64,
}

pub type Observer = Arc<dyn Fn(Progress) -> ControlFlow<()> + Send + Sync>;

/// Some frames of a [`FrameStack`], a part of each, and how to prepare it.
///
/// Coordinates are 0-based, `[row, column]`, half-open and those of the stored frame. Whatever the order of
/// the calls, the steps are: crop, bin and sum frames, transpose, flip, take the square root, shift, convert.
/// Nothing is checked until the selection is used.
///
/// A pixel is *invalid* outside the frame, in a filled-in missing frame, where no virtual mapping reaches,
/// where a mask flags it, and where it is NaN or a detector's marker. Anything that computes leaves it out.
///
/// ```
/// use h5frames::{Center, FrameStack};
///
/// let scan = FrameStack::open("fixtures/eiger/scan_master.h5")?;
/// let amplitudes = scan.select().window(Center::Beam, [256, 256]).bin(2).sqrt(true).fftshift(true);
/// assert_eq!(amplitudes.read::<f32>()?.dim(), (16, 128, 128));
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Selection {
    pub(super) stack: FrameStack,
    pub(super) request: Request,
    pub(super) threads: usize,
    pub(super) observer: Option<Observer>,
    pub(super) cache: Option<PathBuf>,
    settled: Arc<OnceLock<Settled>>,
}

/// Everything that decides the result.
#[derive(Clone, Debug)]
pub struct Request {
    frames: Frames,
    shard: (u64, u64),
    area: Area,
    pub dtype: Option<Dtype>,
    pub bin: u64,
    pub sum_frames: u64,
    pub orientation: Orientation,
    pub sqrt: bool,
    pub invalid: Invalid,
    pub missing: Missing,
    pub markers: Option<bool>,
    pub mask: Option<Arc<Array2<bool>>>,
    pub uses_file_mask: bool,
}

#[derive(Clone, Copy, Debug)]
enum Area {
    Rectangle([Span; 2]),
    Window(Center, [u64; 2]),
}

/// The part of a request that may take a pass over the files to work out.
pub struct Settled {
    pub frames: Arc<FrameList>,
    pub window: [Side; 2],
    center: Option<[u64; 2]>,
}

impl Selection {
    pub(super) fn new(stack: &FrameStack) -> Self {
        let options = &stack.0.context.options;
        let request = Request {
            frames: (..).into(),
            shard: (0, 1),
            area: Area::Rectangle(stack.frame_shape().map(|len| (0..len).into())),
            dtype: None,
            bin: 1,
            sum_frames: 1,
            orientation: Orientation::default(),
            sqrt: false,
            invalid: Invalid::Keep,
            missing: options.missing,
            markers: None,
            mask: None,
            uses_file_mask: true,
        };
        Self {
            stack: stack.clone(),
            request,
            threads: executor::threads(options.threads),
            observer: None,
            cache: None,
            settled: Arc::default(),
        }
    }

    /// For a change that bears on which frames or pixels are read.
    fn unsettle(mut self, change: impl FnOnce(&mut Request)) -> Self {
        change(&mut self.request);
        Self { settled: Arc::default(), ..self }
    }

    /// Chooses the frames.
    pub fn frames(self, frames: impl Into<Frames>) -> Self {
        self.unsettle(|request| request.frames = frames.into())
    }

    /// Keeps part `index`, counted from 0, of `count` contiguous and near-equal parts of the frames.
    pub fn shard(self, index: u64, count: u64) -> Self {
        self.unsettle(|request| request.shard = (index, count))
    }

    /// Chooses a rectangle inside the frame.
    pub fn roi(self, rows: impl Into<Span>, columns: impl Into<Span>) -> Self {
        self.unsettle(|request| request.area = Area::Rectangle([rows.into(), columns.into()]))
    }

    /// Chooses a window that starts at `center - size / 2`, and is zero where it leaves the frame.
    pub fn window(self, center: impl Into<Center>, size: [u64; 2]) -> Self {
        self.unsettle(|request| request.area = Area::Window(center.into(), size))
    }

    /// Sets the output type of the methods that do not name one.
    ///
    /// A value that does not fit is an error, except that a marker becomes the new type's marker.
    pub fn dtype(mut self, dtype: Dtype) -> Self {
        self.request.dtype = Some(dtype);
        self
    }

    /// Sums squares of `side` by `side` pixels. A bin is valid only if all its pixels are.
    pub fn bin(mut self, side: u64) -> Self {
        self.request.bin = side;
        self
    }

    /// Sums every `count` consecutive frames of the selection.
    pub fn sum_frames(self, count: u64) -> Self {
        self.unsettle(|request| request.sum_frames = count)
    }

    /// Swaps rows and columns.
    pub fn transpose(mut self, on: bool) -> Self {
        self.request.orientation.transpose = on;
        self
    }

    /// Reverses the order of the rows, after any transpose.
    pub fn flip_ud(mut self, on: bool) -> Self {
        self.request.orientation.flips[0] = on;
        self
    }

    /// Reverses the order of the columns, after any transpose.
    pub fn flip_lr(mut self, on: bool) -> Self {
        self.request.orientation.flips[1] = on;
        self
    }

    /// Takes the square root, which turns intensities into amplitudes.
    pub fn sqrt(mut self, on: bool) -> Self {
        self.request.sqrt = on;
        self
    }

    /// Rolls both axes by half their length, as NumPy's `fftshift` does.
    pub fn fftshift(mut self, on: bool) -> Self {
        self.request.orientation.fftshift = on;
        self
    }

    /// Overwrites the invalid pixels of the output.
    pub fn invalid(mut self, invalid: Invalid) -> Self {
        self.request.invalid = invalid;
        self
    }

    /// Overrides what [`OpenOptions::missing`](crate::OpenOptions::missing) says.
    pub fn missing(self, missing: Missing) -> Self {
        self.unsettle(|request| request.missing = missing)
    }

    /// Treats the maximum of every unsigned type and all negative values as markers, or none at all.
    ///
    /// Otherwise the file decides; see [`Info::markers`](crate::Info::markers).
    pub fn markers(self, on: bool) -> Self {
        self.unsettle(|request| request.markers = Some(on))
    }

    /// Adds a mask with the shape of a stored frame, which is true for invalid pixels.
    pub fn mask(self, mask: impl Into<Arc<Array2<bool>>>) -> Self {
        self.unsettle(|request| request.mask = Some(mask.into()))
    }

    /// Whether the file's `pixel_mask` applies, as it does by default.
    pub fn file_mask(self, on: bool) -> Self {
        self.unsettle(|request| request.uses_file_mask = on)
    }

    /// Overrides what [`OpenOptions::threads`](crate::OpenOptions::threads) says.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: executor::threads(threads), ..self }
    }

    /// Keeps the prepared frames in this folder, and reads them from there while the sources are unchanged.
    pub fn cache(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Some(folder.into()), ..self }
    }

    /// Calls a function after each unit of work, on any of the threads. It can cancel the work by breaking.
    pub fn on_progress(self, observer: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// The stack that it selects from.
    pub fn stack(&self) -> &FrameStack {
        &self.stack
    }

    /// The type that [`dtype`](Self::dtype) asked for, if it was called.
    pub fn requested_dtype(&self) -> Option<Dtype> {
        self.request.dtype
    }

    /// The number in the stack of each output frame; with [`sum_frames`](Self::sum_frames), of its first.
    pub fn frame_numbers(&self) -> Result<Vec<u64>> {
        let frames = &self.settle()?.frames;
        Ok(frames.numbers(0..frames.len()).step_by(self.request.sum_frames as usize).collect())
    }

    /// The pixel about which the [`window`](Self::window) lies, if there is one.
    pub fn center(&self) -> Result<Option<[u64; 2]>> {
        Ok(self.settle()?.center)
    }

    /// The same frames, masks and marker rule, with the whole of each stored frame as it is.
    pub(super) fn unprepared(&self) -> Self {
        let Request { frames, shard, sum_frames, missing, markers, mask, uses_file_mask, .. } =
            self.request.clone();
        let request = Request {
            frames,
            shard,
            sum_frames,
            missing,
            markers,
            mask,
            uses_file_mask,
            ..self.stack.select().request
        };
        self.clone().unsettle(|own| *own = request)
    }

    /// The whole frame with the same bins and flips, and the rows and columns of it that are selected.
    #[cfg(feature = "export")]
    pub(crate) fn overview(&self) -> Result<(Self, [std::ops::Range<u64>; 2])> {
        self.shape()?;
        let (bin, orientation) =
            (self.request.bin, Orientation { fftshift: false, ..self.request.orientation });
        let bin = bin.min(self.stack.frame_shape().into_iter().min().unwrap_or(1));
        let (shape, window) = (self.stack.frame_shape().map(|len| len / bin), self.settle()?.window);
        let mut whole = self.unprepared().roi(0..shape[0] * bin, 0..shape[1] * bin).bin(bin);
        whole.request.orientation = orientation;
        let bounds = [0, 1].map(|axis| {
            let own = if orientation.transpose { 1 - axis } else { axis };
            let (inside, len) = (window[own].inside, shape[own]);
            let (start, end) =
                ((inside.start / bin).min(len), (inside.at(inside.count.max(1) - 1) / bin + 1).min(len));
            if orientation.flips[axis] { len - end..len - start } else { start..end }
        });
        Ok((whole, bounds))
    }

    pub(super) fn settle(&self) -> Result<&Settled> {
        if let Some(settled) = self.settled.get() {
            return Ok(settled);
        }
        let settle = || {
            let frames = self.settle_frames()?.into();
            let (window, center) = self.settle_area()?;
            Ok(Settled { frames, window, center })
        };
        let settled = settle().map_err(|error| self.blame(error))?;
        Ok(self.settled.get_or_init(|| settled))
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        error.in_file(self.stack.0.parts[0].series.file.path())
    }

    fn settle_frames(&self) -> Result<FrameList> {
        let Request { shard: (index, count), sum_frames, .. } = self.request;
        let spans = self
            .request
            .frames
            .spans(self.stack.len())
            .map_err(|error| Error::new(error.kind(), format!("frame {}", error.reason())))?;
        let mut frames: FrameList = spans.into_iter().collect();
        if self.request.missing == Missing::Skip {
            frames = self.stack.0.present(&frames, self.threads)?;
        }
        ensure!(
            sum_frames > 0 && frames.len().is_multiple_of(sum_frames),
            Request,
            "{} frames cannot be summed in groups of {sum_frames}",
            frames.len()
        );
        ensure!(index < count, Request, "there is no shard {index}/{count}: shards are numbered from 0");
        let start = |index: u64| {
            (u128::from(frames.len() / sum_frames) * u128::from(index) / u128::from(count)) as u64
                * sum_frames
        };
        Ok(if count == 1 { frames } else { frames.pick(Some(start(index)..start(index + 1))) })
    }

    fn center_of_mass(&self) -> Result<[u64; 2]> {
        // The cache keeps the answer, and not the whole frames that it takes.
        let whole = Self { cache: None, ..self.unprepared().shard(0, 1).sum_frames(1) };
        let find = || {
            let mass = whole.stats()?.overall_center()?;
            let mass =
                mass.ok_or_else(|| error!(Request, "the frames hold no counts to find a centre in"))?;
            pixel_in(mass.map(f64::round_ties_even), self.stack.frame_shape(), "centre of mass")
        };
        match &self.cache {
            Some(folder) => whole.dense_job(self.stack.dtype(), false)?.cached_center(folder, find),
            None => find(),
        }
    }

    fn settle_area(&self) -> Result<([Side; 2], Option<[u64; 2]>)> {
        let shape @ [rows, columns] = self.stack.frame_shape();
        match self.request.area {
            Area::Rectangle(spans) => {
                let is_inside = spans[0].lies_in(rows) && spans[1].lies_in(columns);
                let [a, b] = spans.map(|span| {
                    format!(
                        "{}:{}",
                        span.start,
                        span.start.saturating_add(span.count.saturating_mul(span.step))
                    )
                });
                ensure!(
                    is_inside,
                    OutOfRange,
                    [Remedy::choose("size", "pads with zeros")],
                    "the rectangle {a},{b} leaves the frame of {rows}x{columns}"
                );
                Ok((spans.map(Side::of), None))
            }
            Area::Window(center, size) => {
                ensure!(!size.contains(&0), Request, "the window of {}x{} is empty", size[0], size[1]);
                within!(
                    self.stack.0.context.options.limits,
                    frame_pixels,
                    product(size)?,
                    "a window of {}x{} is huge",
                    size[0],
                    size[1]
                );
                let center = match center {
                    Center::Middle => [rows / 2, columns / 2],
                    Center::At(pixel) => pixel_in(pixel.map(|at| at as f64), shape, "centre")?,
                    Center::Beam => {
                        let beam = self.stack.geometry()?.beam_center;
                        pixel_in(
                            beam.ok_or_else(|| {
                                error!(
                                    Request,
                                    [
                                        Remedy::choose("center", "takes a pixel"),
                                        Remedy::set("center", "auto", "finds one")
                                    ],
                                    "the file has no beam centre"
                                )
                            })?,
                            shape,
                            "beam centre",
                        )?
                    }
                    Center::Auto => self.center_of_mass()?,
                };
                Ok(([0, 1].map(|axis| Side::about(center[axis], size[axis], shape[axis])), Some(center)))
            }
        }
    }
}

impl fmt::Debug for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Selection")
            .field("stack", &self.stack)
            .field("request", &self.request)
            .finish_non_exhaustive()
    }
}
