//! The mask that a request adds to the file's own.

use std::sync::Arc;

use bytemuck::cast_slice;

use super::array_input::ArrayInput;
use crate::buffer::Values;
use crate::dtype::{Dtype, with_real};
use crate::error::{Result, ensure};
use crate::geometry::Span;
use crate::hdf5::file::Access;
use crate::scan::Scan;

#[derive(Clone, Hash)]
pub struct UserMask {
    /// One byte for each pixel of a stored frame, or of every stored frame.
    flags: Arc<Values>,
    frame_shape: [u64; 2],
    is_inverted: bool,
    /// Whether it has a plane for each frame of the scan.
    pub is_per_frame: bool,
}

impl UserMask {
    pub(super) fn load(input: &ArrayInput, is_inverted: bool, access: &Access, scan: &Scan) -> Result<Self> {
        let flags = Self::flags(input, access)?;
        let shape: Vec<u64> = flags.shape().iter().map(|&len| len as u64).collect();
        let frame_shape = scan.frame_shape;
        // The modules of a detector may have an axis of their own, as they have in the file.
        let is_by_modules =
            scan.first_series().module_shape().is_some_and(|modules| shape.ends_with(&modules));
        let planes = flags.as_bytes().len() as u64 / (frame_shape[0] * frame_shape[1]);
        ensure!(
            (shape.ends_with(&frame_shape) || is_by_modules) && (planes == 1 || planes == scan.len()),
            Request,
            "the mask has the shape {shape:?}, but there are {} frames of {frame_shape:?}",
            scan.len()
        );
        Ok(Self { flags, frame_shape, is_inverted, is_per_frame: planes != 1 })
    }

    /// An array as bytes that are 0 exactly where it is.
    pub fn flags(input: &ArrayInput, access: &Access) -> Result<Arc<Values>> {
        let values = input.load(access)?;
        ensure!(!values.dtype().is_complex(), Request, "a mask holds real numbers or booleans");
        if values.dtype() == Dtype::U8 {
            return Ok(values);
        }
        let mut flags = Values::zeroed(Dtype::U8, values.shape())?;
        with_real!(values.dtype(), T => {
            for (flag, value) in flags.as_bytes_mut().iter_mut().zip(cast_slice::<u8, T>(values.as_bytes())) {
                *flag = u8::from(*value != T::default());
            }
        });
        Ok(flags.into())
    }

    /// Whether it makes each of some pixels of one row of one plane invalid.
    pub fn row(&self, plane: u64, row: u64, columns: Span) -> impl Iterator<Item = bool> {
        let [height, width] = self.frame_shape;
        let flags = &self.flags.as_bytes()[((plane * height + row) * width) as usize..][..width as usize];
        flags
            .iter()
            .skip(columns.start as usize)
            .step_by(columns.step as usize)
            .map(|flag| (*flag != 0) != self.is_inverted)
    }
}
