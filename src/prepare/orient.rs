//! Turning and shifting frames, while a band is written out.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::request::Orientation;
use crate::simd::vectorised;

/// A band is transposed in blocks of this many columns and rows.
const BLOCK_COLUMNS: usize = 16;
const BLOCK_ROWS: usize = 64;

impl Orientation {
    /// Writes some rows of a frame of this shape into the output frame. Values have `size` bytes.
    pub fn place(&self, band: &[u8], size: usize, rows: Range<usize>, shape: [usize; 2], out: &mut [u8]) {
        // A complex number is only as aligned as one of its parts.
        match size {
            1 => self.place_as::<u8>(band, rows, shape, out),
            2 => self.place_as::<u16>(band, rows, shape, out),
            4 => self.place_as::<u32>(band, rows, shape, out),
            8 => self.place_as::<[u32; 2]>(band, rows, shape, out),
            _ => self.place_as::<[u64; 2]>(band, rows, shape, out),
        }
    }

    fn place_as<T: Pod>(&self, band: &[u8], rows: Range<usize>, shape: [usize; 2], out: &mut [u8]) {
        let band: &[T] = cast_slice(band);
        let out: &mut [T] = cast_slice_mut(out);
        let [height, width] = self.shape(shape);
        let mut write = |row: usize, first: usize, values: &[T]| {
            self.write(&mut out[self.moved(0, row, height) * width..][..width], first, values)
        };
        if !self.transpose {
            return rows.zip(band.chunks_exact(width)).for_each(|(row, values)| write(row, 0, values));
        }
        // The band's rows are as long as the output is high. Each line is part of a column, and so of an output row.
        let mut lines = [[T::zeroed(); BLOCK_ROWS]; BLOCK_COLUMNS];
        for (first_row, band) in rows.step_by(BLOCK_ROWS).zip(band.chunks(BLOCK_ROWS * height)) {
            for first in (0..height).step_by(BLOCK_COLUMNS) {
                let lines = &mut lines[..BLOCK_COLUMNS.min(height - first)];
                for (i, row) in band.chunks_exact(height).take(BLOCK_ROWS).enumerate() {
                    lines.iter_mut().zip(&row[first..]).for_each(|(line, value)| line[i] = *value);
                }
                (first..)
                    .zip(&*lines)
                    .for_each(|(row, line)| write(row, first_row, &line[..band.len() / height]));
            }
        }
    }

    /// Writes the values of consecutive columns from `first` on, in two stretches where the shift wraps them.
    fn write<T: Pod>(&self, row: &mut [T], first: usize, values: &[T]) {
        let start = self.moved(1, first, row.len());
        if !self.flips[1] {
            let (front, back) = values.split_at(values.len().min(row.len() - start));
            row[start..][..front.len()].copy_from_slice(front);
            return row[..back.len()].copy_from_slice(back);
        }
        let (front, back) = values.split_at(values.len().min(start + 1));
        for (end, values) in [(start + 1, front), (row.len(), back)] {
            let out = &mut row[end - values.len()..end];
            vectorised!(for (out, value) in out.iter_mut().zip(values.iter().rev()) {
                *out = *value;
            });
        }
    }
}
