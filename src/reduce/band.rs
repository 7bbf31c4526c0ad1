//! What a reducer gets.

use std::ops::Range;

use ndarray::ArrayView3;

use crate::engine::RawBand;

/// The same rows of some consecutive prepared frames. Invalid pixels are 0.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Band<'a, T> {
    /// The frames' positions in the result.
    pub frames: Range<usize>,
    /// The rows within a prepared frame.
    pub rows: Range<usize>,
    /// The length of a row.
    pub columns: usize,
    /// The pixels of one frame after another, in row-major order.
    pub values: &'a [T],
    /// 1 for each valid pixel and 0 for the others. It may be empty if the reducer does not need validity.
    pub valid: &'a [u8],
    /// The positions of all the frames of its run, which one thread takes in order.
    pub(super) run: Range<usize>,
}

/// One frame's share of a band.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Rows<'a, T = u8> {
    /// The frame's position in the result.
    pub frame: u64,
    /// The row-major position in the frame of the first value.
    pub first: usize,
    /// The pixels, or their aligned bytes where the type is only known at run time.
    pub values: &'a [T],
    /// 1 for each valid pixel and 0 for the others, if that was asked for.
    pub valid: &'a [u8],
}

impl<'a, T: bytemuck::Pod> Band<'a, T> {
    /// A band that is a run of its own.
    pub(crate) fn of(raw: RawBand<'a>, columns: usize) -> Self {
        let frames = raw.frames.start as usize..raw.frames.end as usize;
        let values = bytemuck::cast_slice(raw.values);
        Self { run: frames.clone(), frames, rows: raw.rows, columns, values, valid: raw.valid }
    }

    /// How many pixels each frame has in the band.
    pub fn frame_len(&self) -> usize {
        self.rows.len() * self.columns
    }

    /// Cuts it into bands of at most `frames` frames.
    pub(super) fn cut(&self, frames: usize) -> impl Iterator<Item = Self> {
        let mut valid = self.valid.chunks(frames * self.frame_len());
        let values = self.values.chunks(frames * self.frame_len());
        self.frames.clone().step_by(frames).zip(values).map(move |(first, values)| Self {
            frames: first..self.frames.end.min(first + frames),
            values,
            valid: valid.next().unwrap_or_default(),
            ..self.clone()
        })
    }

    /// Its pixels as an array of `(frames, rows, columns)`.
    pub fn view(&self) -> ArrayView3<'a, T> {
        let shape = [self.frames.len(), self.rows.len(), self.columns];
        ArrayView3::from_shape(shape, self.values).expect("the band has its own shape")
    }

    /// Each frame's share of it.
    pub fn each_frame(&self) -> impl Iterator<Item = Rows<'a, T>> + use<'a, T> {
        let first = self.rows.start * self.columns;
        let mut valid = self.valid.chunks_exact(self.frame_len());
        let frames = self.frames.clone().zip(self.values.chunks_exact(self.values.len() / self.frames.len()));
        frames.map(move |(frame, values)| Rows {
            frame: frame as u64,
            first,
            values,
            valid: valid.next().unwrap_or_default(),
        })
    }
}
