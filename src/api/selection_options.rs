//! One builder method of a selection for each option of its request.

use std::path::PathBuf;
use std::sync::Arc;

use ndarray::{Array2, ArrayView3, ArrayViewD};

use super::selection::Selection;
use crate::buffer::Values;
use crate::dtype::Dtype;
use crate::geometry::Index;
use crate::request::{ArrayInput, AxisRange, Center, Invalid, Missing, Reference, ScanShape};

fn flags_in_memory(flags: ArrayViewD<bool>) -> ArrayInput {
    ArrayInput::Memory(Values::of_flags(flags).into())
}

/// The options.
impl Selection {
    /// Keeps part `index`, counted from 0, of `count` contiguous and near-equal parts of the frames.
    pub fn shard(self, index: impl Index, count: impl Index) -> Self {
        self.choose(|request| request.shard = [index.to_u64(), count.to_u64()])
    }

    /// Gives the frame axis of a whole scan's results a shape; see [`scan_shape`](Self::scan_shape).
    pub fn with_scan_shape(self, shape: impl Into<ScanShape>) -> Self {
        self.prepare(|request| request.scan_shape = Some(shape.into()))
    }

    /// Chooses a rectangle inside the frame, such as `.roi(5..60, ..)`.
    pub fn roi(self, rows: impl Into<AxisRange>, columns: impl Into<AxisRange>) -> Self {
        self.choose(|request| {
            request.roi = Some([rows.into(), columns.into()]);
            request.size = None;
            request.center = None;
        })
    }

    /// Chooses a window that starts at `center - size / 2`, and is zero where it leaves the frame.
    pub fn window(self, center: impl Into<Center>, size: [impl Index; 2]) -> Self {
        self.choose(|request| {
            request.roi = None;
            request.size = Some(size.map(Index::to_u64));
            request.center = Some(center.into());
        })
    }

    /// Chooses the pixels where a mask with the shape of a stored frame is true.
    ///
    /// Each frame then is one row of them, in row-major order. They can be read, streamed and batched.
    ///
    /// ```
    /// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
    /// let diagonal = ndarray::Array2::from_shape_fn((1062, 1028), |(row, column)| row == column);
    /// assert_eq!(scan.select().pixels(diagonal).read::<u32>()?.dim(), (16, 1, 1028));
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn pixels(self, mask: impl Into<Arc<Array2<bool>>>) -> Self {
        self.choose(|request| request.pixels = Some(flags_in_memory(mask.into().view().into_dyn())))
    }

    /// Subtracts a dark image before every other step. The frames become `float32`, and 0 where invalid.
    pub fn dark(self, image: impl Into<Reference>) -> Self {
        self.choose(|request| request.dark = Some(image.into().0))
    }

    /// Divides by a flat image less any [`dark`](Self::dark) one. A pixel is invalid unless that is positive.
    pub fn flat(self, image: impl Into<Reference>) -> Self {
        self.choose(|request| request.flat = Some(image.into().0))
    }

    /// Sets the output type of the methods that do not name one.
    ///
    /// A value that does not fit is an error, except that a marker becomes the new type's marker.
    pub fn dtype(self, dtype: Dtype) -> Self {
        self.prepare(|request| request.dtype = Some(dtype))
    }

    /// Sums squares of `side` by `side` pixels. A bin is valid only if all its pixels are.
    pub fn bin(self, side: impl Index) -> Self {
        self.prepare(|request| request.bin = side.to_u64())
    }

    /// Sums every `count` consecutive frames of the selection.
    pub fn sum_frames(self, count: impl Index) -> Self {
        self.choose(|request| request.sum_frames = count.to_u64())
    }

    /// Swaps rows and columns.
    pub fn transpose(self, on: bool) -> Self {
        self.prepare(|request| request.orientation.transpose = on)
    }

    /// Reverses the order of the rows, after any transpose.
    pub fn flip_ud(self, on: bool) -> Self {
        self.prepare(|request| request.orientation.flips[0] = on)
    }

    /// Reverses the order of the columns, after any transpose.
    pub fn flip_lr(self, on: bool) -> Self {
        self.prepare(|request| request.orientation.flips[1] = on)
    }

    /// Takes the square root, which turns intensities into amplitudes.
    pub fn sqrt(self, on: bool) -> Self {
        self.prepare(|request| request.sqrt = on)
    }

    /// Rolls both axes by half their length, as NumPy's `fftshift` does.
    pub fn fftshift(self, on: bool) -> Self {
        self.prepare(|request| request.orientation.fftshift = on)
    }

    /// Overwrites the invalid pixels of the output.
    pub fn invalid(self, invalid: Invalid) -> Self {
        self.prepare(|request| request.invalid = invalid)
    }

    /// Overrides what [`OpenOptions::missing`](crate::OpenOptions::missing) says.
    pub fn missing(self, missing: Missing) -> Self {
        self.choose(|request| request.missing = missing)
    }

    /// Treats the highest values of unsigned types and all negative values as markers, or none at all.
    ///
    /// Otherwise the file decides; see [`Info::markers`](crate::Info::markers).
    pub fn markers(self, on: bool) -> Self {
        self.choose(|request| request.markers = Some(on))
    }

    /// Lets the values above the detector's `saturation_value` be valid, for a program that judges overloads itself.
    pub fn keep_overloads(self, on: bool) -> Self {
        self.choose(|request| request.keep_overloads = on)
    }

    /// Adds a mask with a plane for each frame of the stack, in place of any [`mask`](Self::mask).
    pub fn frame_masks(self, masks: ArrayView3<bool>) -> Self {
        self.masked_by(masks.into_dyn())
    }

    /// Adds a mask with the shape of a stored frame, which is true for invalid pixels.
    pub fn mask(self, mask: impl Into<Arc<Array2<bool>>>) -> Self {
        self.masked_by(mask.into().view().into_dyn())
    }

    fn masked_by(self, flags: ArrayViewD<bool>) -> Self {
        self.choose(|request| {
            request.mask = Some(flags_in_memory(flags));
            request.invert_mask = false;
        })
    }

    /// Whether the file's masks apply, as they do by default.
    pub fn file_mask(self, on: bool) -> Self {
        self.choose(|request| request.no_file_mask = !on)
    }

    /// Overrides what [`OpenOptions::threads`](crate::OpenOptions::threads) says.
    pub fn threads(self, threads: usize) -> Self {
        self.prepare(|request| request.access.threads = threads)
    }

    /// Keeps the prepared frames in this folder, and reads them from there while the sources are unchanged.
    pub fn cache(self, folder: impl Into<PathBuf>) -> Self {
        self.prepare(|request| request.cache = Some(folder.into()))
    }
}
