//! Finding a strip's pixels in bands, whose borders may fall anywhere.

use std::ops::Range;

use bytemuck::{Pod, cast_slice};

use super::strip::Strip;
use crate::buffer::Buffer;
use crate::dtype::Dtype;
use crate::error::Result;
use crate::simd::{TILE_COLUMNS, TILE_ROWS};

/// The same rectangle of some frames, one frame after another.
#[derive(Clone)]
pub struct Block<'a> {
    pub dtype: Dtype,
    pub bytes: &'a [u8],
    pub frames: usize,
    /// Where it lies in a stored frame.
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl<'a> Block<'a> {
    pub fn values<T: Pod>(&self) -> &'a [T] {
        cast_slice(self.bytes)
    }

    /// How many values each frame has.
    pub fn frame_len(&self) -> usize {
        self.rows.len() * self.columns.len()
    }

    /// The same for some of its frames.
    pub fn of_frames(&self, frames: Range<usize>) -> Self {
        let frame_bytes = self.frame_len() * self.dtype.size();
        let bytes = &self.bytes[frames.start * frame_bytes..frames.end * frame_bytes];
        Self { bytes, frames: frames.len(), ..self.clone() }
    }

    /// Some of the rows of one frame.
    pub fn bytes_of(&self, frame: usize, rows: &Range<usize>) -> &'a [u8] {
        let row_bytes = self.columns.len() * self.dtype.size();
        let first_row = frame * self.rows.len() + rows.start - self.rows.start;
        &self.bytes[first_row * row_bytes..][..rows.len() * row_bytes]
    }

    /// Where each row of one of a strip's tiles starts within a frame's values.
    ///
    /// A row without weights may be absent, so its neighbour stands in for it.
    pub fn row_starts(&self, strip: &Strip, first_column: usize) -> [usize; TILE_ROWS] {
        std::array::from_fn(|row| {
            let row = (strip.first_row + row).clamp(strip.rows.start, strip.rows.end - 1);
            (row - self.rows.start) * self.columns.len() + first_column - self.columns.start
        })
    }
}

/// Holds a copy of a strip that no single band has whole.
#[derive(Default)]
pub struct Carrier {
    bytes: Buffer,
}

impl Carrier {
    /// Takes a band that overlaps a strip. If that completes the strip, it returns a block with all its tiles.
    pub fn complete<'a>(&'a mut self, strip: &Strip, band: &Block<'a>) -> Result<Option<Block<'a>>> {
        let tiles_end = strip.tiles.last().map_or(0, |tile| tile.first_column + TILE_COLUMNS);
        let shared_rows = strip.rows.start.max(band.rows.start)..strip.rows.end.min(band.rows.end);
        if shared_rows == strip.rows && tiles_end <= band.columns.end {
            return Ok(Some(band.clone()));
        }

        let columns = band.columns.start..band.columns.end.max(tiles_end);
        let row_bytes = columns.len() * band.dtype.size();
        let frame_bytes = strip.rows.len() * row_bytes;
        // The length stays the same from one band of a strip to the next, so the earlier rows are kept.
        let copy = self.bytes.resize(band.frames * frame_bytes)?;
        for (frame, copy) in copy.chunks_exact_mut(frame_bytes).enumerate() {
            let copied_rows = copy.chunks_exact_mut(row_bytes).skip(shared_rows.start - strip.rows.start);
            for (row, copy) in shared_rows.clone().zip(copied_rows) {
                let pixels = band.bytes_of(frame, &(row..row + 1));
                copy[..pixels.len()].copy_from_slice(pixels);
                copy[pixels.len()..].fill(0);
            }
        }
        let is_complete = shared_rows.end == strip.rows.end;
        Ok(is_complete.then(|| Block { bytes: copy, rows: strip.rows.clone(), columns, ..band.clone() }))
    }
}
