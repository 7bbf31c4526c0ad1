//! What to read, as a C struct.

use h5frames::{Center, FrameStack, Frames, Invalid, Missing, Result, Selection, Span};

use crate::dtype::{self, h5frames_dtype};
use crate::pointers::slice;
use crate::status::refusal;

/// The window lies about `frame_shape / 2`.
pub const H5FRAMES_AROUND_MIDDLE: u32 = 0;
/// The window starts at `pixel - size / 2`. It is zero where it leaves the frame; `pixel` must be inside.
pub const H5FRAMES_AROUND_PIXEL: u32 = 1;
/// The window lies about the pixel that holds the file's beam centre.
pub const H5FRAMES_AROUND_BEAM: u32 = 2;
/// The window lies about the centre of mass of the selected frames, which takes a pass over them.
pub const H5FRAMES_AROUND_MASS: u32 = 3;
/// The window starts at `pixel`, and must lie inside the frame.
pub const H5FRAMES_FROM_PIXEL: u32 = 4;

/// Swaps rows and columns. The first five flags apply in this order, after cropping and binning.
pub const H5FRAMES_TRANSPOSE: u32 = 1;
/// Reverses the order of the rows.
pub const H5FRAMES_FLIP_UD: u32 = 2;
/// Reverses the order of the columns.
pub const H5FRAMES_FLIP_LR: u32 = 4;
/// Takes the square root.
pub const H5FRAMES_SQRT: u32 = 8;
/// Rolls both axes by half their length.
pub const H5FRAMES_FFTSHIFT: u32 = 16;
/// Ignores the file's `pixel_mask`.
pub const H5FRAMES_NO_FILE_MASK: u32 = 32;

/// A plain read keeps the stored value of an invalid pixel, and a sum leaves it out.
pub const H5FRAMES_INVALID_KEEP: u32 = 0;
/// Invalid pixels become 0.
pub const H5FRAMES_INVALID_ZERO: u32 = 1;
/// Invalid pixels become NaN.
pub const H5FRAMES_INVALID_NAN: u32 = 2;

/// Reading a missing frame is an error.
pub const H5FRAMES_MISSING_ERROR: u32 = 0;
/// Missing frames are left out.
pub const H5FRAMES_MISSING_SKIP: u32 = 1;
/// Missing frames get the fill value, and are invalid.
pub const H5FRAMES_MISSING_FILL: u32 = 2;

/// The commonest options of a read; a request has them all.
///
/// Zero in any field is its default, so `{0}` selects every whole frame as it is stored.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct h5frames_selection {
    /// The first of `frame_count` consecutive frames, counted from 0.
    pub first_frame: u64,
    /// The default is all the frames from `first_frame` on.
    pub frame_count: u64,
    /// If not null, `frame_count` frame numbers in any order, which replace `first_frame`.
    pub frames: *const u64,
    /// Of the window, as {rows, columns}. The default is the frame's.
    pub size: [u64; 2],
    /// As {row, column}, for the two placements that name a pixel.
    pub pixel: [u64; 2],
    /// One of `H5FRAMES_AROUND_*`, or `H5FRAMES_FROM_PIXEL`.
    pub placement: u32,
    /// The default is the scan's type, at least 32 bits for sums, and a float for roots and NaN.
    pub dtype: h5frames_dtype,
    /// Sums squares of this many pixels a side.
    pub bin: u32,
    /// Sums this many consecutive frames.
    pub sum_frames: u32,
    /// Any of `H5FRAMES_TRANSPOSE` to `H5FRAMES_NO_FILE_MASK`, joined by `|`.
    pub flags: u32,
    /// One of `H5FRAMES_INVALID_*`.
    pub invalid: u32,
    /// One of `H5FRAMES_MISSING_*`.
    pub missing: u32,
    /// The default is that of the scan's options.
    pub threads: u32,
}

impl h5frames_selection {
    /// # Safety
    /// `frames` must be null or lead to `frame_count` numbers.
    pub(crate) unsafe fn to_rust(self, stack: &FrameStack) -> Result<Selection> {
        let unknown = |field: &str, value: u32| refusal(format!("`{field}` cannot be {value}"));
        if self.flags >= 2 * H5FRAMES_NO_FILE_MASK {
            return Err(unknown("flags", self.flags));
        }
        let frames: Frames = match (self.frames.is_null(), self.frame_count) {
            (true, 0) => (self.first_frame..).into(),
            (true, count) => (self.first_frame..self.first_frame.saturating_add(count)).into(),
            (false, count) => {
                // SAFETY: The caller vouches for the array.
                unsafe { slice(self.frames, count as usize, "frames") }?.iter().copied().collect()
            }
        };
        let has = |flag: u32| self.flags & flag != 0;
        let mut selection = stack
            .select()
            .frames(frames)
            .bin(self.bin.max(1))
            .sum_frames(self.sum_frames.max(1))
            .transpose(has(H5FRAMES_TRANSPOSE))
            .flip_ud(has(H5FRAMES_FLIP_UD))
            .flip_lr(has(H5FRAMES_FLIP_LR))
            .sqrt(has(H5FRAMES_SQRT))
            .fftshift(has(H5FRAMES_FFTSHIFT))
            .file_mask(!has(H5FRAMES_NO_FILE_MASK))
            .invalid(match self.invalid {
                H5FRAMES_INVALID_KEEP => Invalid::Keep,
                H5FRAMES_INVALID_ZERO => Invalid::Zero,
                H5FRAMES_INVALID_NAN => Invalid::Nan,
                other => return Err(unknown("invalid", other)),
            })
            .missing(match self.missing {
                H5FRAMES_MISSING_ERROR => Missing::Error,
                H5FRAMES_MISSING_SKIP => Missing::Skip,
                H5FRAMES_MISSING_FILL => Missing::Fill,
                other => return Err(unknown("missing", other)),
            });
        if self.dtype != 0 {
            selection = selection.dtype(dtype::from_code(self.dtype)?);
        }
        if self.threads != 0 {
            selection = selection.threads(self.threads as usize);
        }
        let size =
            [0, 1].map(|axis| if self.size[axis] == 0 { stack.frame_shape()[axis] } else { self.size[axis] });
        let side = |axis: usize| Span { start: self.pixel[axis], step: 1, count: size[axis] };
        Ok(match self.placement {
            H5FRAMES_AROUND_MIDDLE => selection.window(Center::Middle, size),
            H5FRAMES_AROUND_PIXEL => selection.window(self.pixel, size),
            H5FRAMES_AROUND_BEAM => selection.window(Center::Beam, size),
            H5FRAMES_AROUND_MASS => selection.window(Center::Auto, size),
            H5FRAMES_FROM_PIXEL => selection.roi(side(0), side(1)),
            other => return Err(unknown("placement", other)),
        })
    }
}
