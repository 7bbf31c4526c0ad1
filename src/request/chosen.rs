//! The pixels that a mask chooses from each frame.

use std::ops::Range;

use super::array_input::ArrayInput;
use super::user_mask::UserMask;
use crate::error::{Result, ensure};
use crate::geometry::Span;
use crate::hdf5::file::Access;
use crate::limits::{reserve, zeroed};

/// Some pixels of a frame, in row-major order. They are read through the smallest rectangle that holds them.
#[derive(Hash)]
pub struct ChosenPixels {
    /// The rows and the columns of that rectangle.
    pub rectangle: [Span; 2],
    /// For each pixel of the rectangle, 0 unless it is chosen.
    pub flags: Vec<u8>,
    /// Where each chosen pixel is in the rectangle.
    positions: Vec<usize>,
}

impl ChosenPixels {
    pub fn load(input: &ArrayInput, access: &Access, frame_shape: [u64; 2]) -> Result<Self> {
        let mask = UserMask::flags(input, access)?;
        let [height, width] = frame_shape.map(|len| len as usize);
        ensure!(
            mask.shape().ends_with(&[height, width]) && mask.as_bytes().len() == height * width,
            Request,
            "the mask of pixels has the shape {:?}, but the frames have {frame_shape:?}",
            mask.shape()
        );
        let [rows, columns] = bounds(mask.as_bytes(), width);

        let mut flags = zeroed(rows.len() * columns.len())?;
        for (i, row) in rows.clone().enumerate() {
            let from = &mask.as_bytes()[row * width..][columns.clone()];
            flags[i * from.len()..][..from.len()].copy_from_slice(from);
        }
        let mut positions = Vec::new();
        reserve(&mut positions, flags.iter().filter(|&&flag| flag != 0).count())?;
        positions.extend((0..flags.len()).filter(|&at| flags[at] != 0));
        Ok(Self { rectangle: [rows.into(), columns.into()], flags, positions })
    }

    /// How many pixels are chosen.
    pub fn count(&self) -> usize {
        self.positions.len()
    }

    /// The length of a row of the rectangle.
    pub fn width(&self) -> usize {
        self.rectangle[1].count as usize
    }

    /// How many chosen pixels come before a row of the rectangle.
    pub fn count_before(&self, row: usize) -> usize {
        self.positions.partition_point(|&at| at < row * self.width())
    }

    /// Where the chosen pixels of some rows are in the rectangle.
    pub fn positions_in(&self, rows: &Range<usize>) -> &[usize] {
        &self.positions[self.count_before(rows.start)..self.count_before(rows.end)]
    }

    /// The same rows from the first to the last that has a chosen pixel, or None if none has.
    pub fn needed_rows(&self, rows: &Range<usize>) -> Option<Range<usize>> {
        let positions = self.positions_in(rows);
        Some(positions.first()? / self.width()..positions.last()? / self.width() + 1)
    }
}

/// The rows and the columns between which a mask has all its flags.
fn bounds(mask: &[u8], width: usize) -> [Range<usize>; 2] {
    let is_set = |flag: &u8| *flag != 0;
    let mut found = None;
    for (row, flags) in mask.chunks_exact(width).enumerate() {
        let Some(first) = flags.iter().position(is_set) else { continue };
        let last = flags.iter().rposition(is_set).unwrap_or(first);
        let [rows, columns] = found.get_or_insert([row..row, first..last]);
        rows.end = row + 1;
        columns.start = columns.start.min(first);
        columns.end = columns.end.max(last + 1);
    }
    found.unwrap_or([0..0, 0..0])
}
