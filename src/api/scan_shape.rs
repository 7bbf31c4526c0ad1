//! The shape that a selection gives to the frame axis of its results.

use std::ops::Range;

use super::selection::Selection;
use crate::buffer::Values;
use crate::dtype::Dtype;
use crate::error::Result;
use crate::geometry::unravel;
use crate::request::{FrameCounts, Frames};

impl Selection {
    /// The shape that the frame axis of a result takes, if [`with_scan_shape`](Self::with_scan_shape) gives it one.
    ///
    /// That needs as many prepared frames as the shape has positions. A shard or any other part of a scan that the
    /// shape fits keeps its one frame axis, and a shape that fits neither is an error. Files are written with these
    /// axes. Arrays in memory always have one frame axis, and can be reshaped at no cost.
    ///
    /// ```
    /// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
    /// let raster = scan.select().with_scan_shape([2, 8]);
    /// assert_eq!(raster.scan_shape()?, Some(vec![2, 8]));
    /// assert_eq!(raster.frames(0..5).scan_shape()?, None);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn scan_shape(&self) -> Result<Option<Vec<u64>>> {
        let request = self.request();
        let Some(shape) = &request.scan_shape else { return Ok(None) };
        let scan = &self.stack().scan;
        let read = self.frame_list()?.len();
        let counts = FrameCounts {
            named: request.chosen_frames(scan)?.len(),
            read,
            group: request.sum_frames,
            is_sharded: request.shard[1] > 1,
        };
        shape.of_result(scan, counts).map_err(|error| scan.blame(error))
    }

    /// The leading axes of a result: the [`scan_shape`](Self::scan_shape), or else the number of prepared frames.
    pub fn frame_axes(&self) -> Result<Vec<u64>> {
        match self.scan_shape()? {
            Some(lengths) => Ok(lengths),
            None => Ok(vec![self.frame_list()?.len() / self.request().sum_frames]),
        }
    }

    /// The axes of the frames as an array: the [`frame_axes`](Self::frame_axes), and then the rows and the columns,
    /// or one axis for chosen [`pixels`](Self::pixels).
    pub fn array_shape(&self) -> Result<Vec<u64>> {
        let [_, rows, columns] = self.shape()?;
        let mut shape = self.frame_axes()?;
        if self.request().pixels.is_none() {
            shape.push(rows);
        }
        shape.push(columns);
        Ok(shape)
    }

    /// The stored frames that make the prepared frames at some positions, for a worker that reads only those.
    pub fn frames_at(&self, positions: Range<u64>) -> Result<Frames> {
        let group = self.request().sum_frames;
        let stored = positions.start.saturating_mul(group)..positions.end.saturating_mul(group);
        Ok(Frames::of_spans(&self.stack().scan, self.frame_list()?.spans(stored).map(|(_, span)| span)))
    }

    /// Each prepared frame's index along each axis of the [`scan_shape`](Self::scan_shape), as `[frames, axes]`.
    pub fn scan_indices(&self) -> Result<Option<Values>> {
        let Some(lengths) = self.scan_shape()? else { return Ok(None) };
        let frames: u64 = lengths.iter().product();
        let mut indices = Values::zeroed(Dtype::U64, &[frames as usize, lengths.len()])?;
        let rows =
            bytemuck::cast_slice_mut::<u8, u64>(indices.as_bytes_mut()).chunks_exact_mut(lengths.len());
        for (frame, row) in rows.enumerate() {
            row.copy_from_slice(&unravel(frame as u64, &lengths));
        }
        Ok(Some(indices))
    }
}
