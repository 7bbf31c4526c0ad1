//! A dark or a flat image, seen through a window.

use std::sync::Arc;

use bytemuck::cast_slice;

use crate::buffer::Values;
use crate::dtype::{Real, with_real};
use crate::error::{Result, ensure};
use crate::geometry::Span;
use crate::simd::vectorised;

/// Some rows and columns of an image, or of the mean of several. NaN stands for an invalid pixel.
pub struct ReferenceImage {
    images: Arc<Values>,
    /// The rows and the columns of each image.
    shape: [usize; 2],
    pixels: [Span; 2],
}

impl ReferenceImage {
    /// Takes a part of the one or more images in an array, which must have this shape.
    pub fn new(images: Arc<Values>, frame_shape: [u64; 2], pixels: [Span; 2]) -> Result<Self> {
        let shape = frame_shape.map(|len| len as usize);
        let found = images.shape();
        ensure!(
            found.ends_with(&shape) && !found[..found.len() - 2].contains(&0),
            Request,
            "the array has the shape {found:?}, but the frames have {frame_shape:?}"
        );
        ensure!(!images.dtype().is_complex(), Request, "the array holds complex numbers");
        Ok(Self { images, shape, pixels })
    }

    /// Fills `out` with one of its rows.
    pub fn read_row(&self, row: u64, out: &mut [f64]) {
        with_real!(self.images.dtype(), T => self.read_typed::<T>(row, out));
    }

    fn read_typed<T: Real>(&self, row: u64, out: &mut [f64]) {
        let [height, width] = self.shape;
        let [rows, columns] = self.pixels;
        let values = cast_slice::<u8, T>(self.images.as_bytes());
        let row_start = rows.at(row) as usize * width;
        if values.len() == height * width && columns.step == 1 {
            let values = &values[row_start + columns.start as usize..];
            return vectorised!(for (out, value) in out.iter_mut().zip(values) {
                *out = value.to_f64();
            });
        }
        for (column, out) in (0..columns.count).zip(out) {
            let in_each_image =
                values[row_start + columns.at(column) as usize..].iter().step_by(height * width);
            *out = mean_of_numbers(in_each_image.map(|value| value.to_f64()));
        }
    }
}

fn mean_of_numbers(values: impl Iterator<Item = f64>) -> f64 {
    let mut sum = 0.0;
    let mut count = 0.0;
    for value in values.filter(|value| !value.is_nan()) {
        sum += value;
        count += 1.0;
    }
    sum / count
}
