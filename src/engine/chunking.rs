//! How a plan's frames are stored, as far as its first shows.

use crate::codec::{has_bit_planes, is_seekable};
use crate::hdf5::file::Store;
use crate::hdf5::read::{BYTES_PER_MAPPING, decoder_bytes};
use crate::prepare::suits_planes;
use crate::request::Plan;
use crate::scan::AxisKind;

/// A dataset is worth deep bands if it holds at least a frame divided by this, as a few frames of one module do.
const LEAST_SHARE_OF_A_FRAME: u64 = 4;
/// Where a frame has more virtual mappings than this, and small ones, each is followed for many frames at once.
const MANY_STRETCHES: u64 = 8;

/// What the cuts into units and bands need to know of the storage.
pub struct Chunking {
    /// How many consecutive frames share their chunks.
    pub frames: u64,
    /// How many of a frame's rows share their chunks.
    pub rows: u64,
    /// Whether a frame is several chunks high.
    pub is_tiled: bool,
    /// Whether a frame is several compressed chunks wide.
    pub has_columns: bool,
    /// Whether its chunks are compressed, or go through any other filter.
    pub is_filtered: bool,
    /// Whether the prepared frames are there as bit planes.
    pub has_planes: bool,
    /// The memory that it takes to have one chunk open.
    pub decoder_bytes: u64,
    /// How many virtual mappings the frame's dataset has.
    pub mappings: u64,
    /// Whether a part of a chunk costs much less than the whole.
    pub is_seekable: bool,
    /// Whether its dataset holds many more frames.
    pub is_long: bool,
    /// Whether a chunk holds each row of all its frames before the next row, so that frames are best read together.
    pub is_interleaved: bool,
    /// Whether a chunk holds a column at a time, so that any row takes all of it.
    pub is_by_columns: bool,
}

impl Chunking {
    pub fn of(plan: &Plan) -> Self {
        let [height, width] = plan.scan.frame_shape;
        let mut chunking = Self {
            frames: 1,
            rows: height,
            is_tiled: false,
            has_columns: false,
            is_filtered: false,
            has_planes: false,
            decoder_bytes: 0,
            mappings: 0,
            is_seekable: true,
            is_long: true,
            is_interleaved: false,
            is_by_columns: false,
        };
        // Whatever is wrong with the frame is for the read to report.
        let Some(frame) = plan.frames.numbers(0..1).next() else { return chunking };
        let Some((leaf, stretches)) = plan.scan.first_leaf(frame) else { return chunking };
        if let Some(Store::Virtual(all)) =
            plan.scan.volume_of(frame).opened().map(|dataset| &dataset.stored.store)
        {
            chunking.mappings = all.mappings.len() as u64;
        }
        let stretch_bytes = (height * width * plan.scan.dtype.size() as u64).div_ceil(stretches).max(1);
        if stretches > MANY_STRETCHES && stretch_bytes < BYTES_PER_MAPPING / 2 && is_seekable(leaf.filters())
        {
            // Many small mappings are best read as one interleaved chunk of enough frames would be.
            return Self { frames: BYTES_PER_MAPPING / stretch_bytes, is_interleaved: true, ..chunking };
        }
        let shape = leaf.shape();
        chunking.is_seekable = is_seekable(leaf.filters());
        chunking.is_filtered = !leaf.filters().is_empty();
        chunking.has_planes = has_bit_planes(leaf.filters()) && suits_planes(plan, frame, &leaf);
        chunking.decoder_bytes = decoder_bytes(&leaf);
        if shape.len() < 2 {
            chunking.is_long = false;
            return chunking;
        }
        let order = plan.scan.volume_of(frame).series.order_of(&leaf);
        let [row_axis, column_axis] = order.pixel_axes();
        chunking.is_long = order.frame_axes().next().is_some_and(|axis| shape[axis] > 1)
            && leaf.len() >= height * width / LEAST_SHARE_OF_A_FRAME;

        // Values without chunks are as good as one chunk for each frame, unless the frames are interleaved.
        let chunk = leaf.chunk_shape().unwrap_or(shape);
        let is_deep = |axis: &usize| chunk[*axis].min(shape[*axis]) > 1;
        chunking.is_interleaved =
            order.frame_axes().filter(is_deep).any(|axis| axis > row_axis.min(column_axis));
        chunking.is_by_columns = column_axis < row_axis;
        chunking.has_columns = chunking.is_filtered && chunk[column_axis] < width;
        if leaf.chunk_shape().is_none() && !chunking.is_interleaved {
            return chunking;
        }
        if let Some(deep) = order.frame_axes().find(is_deep) {
            let inner: u64 = order.frame_axes().filter(|&axis| axis > deep).map(|axis| shape[axis]).product();
            chunking.frames = (chunk[deep].min(shape[deep]) * inner).max(1);
        }
        chunking.rows = match order.position(AxisKind::Module) {
            // A band has to take whole modules if a chunk reaches into the next, or would end elsewhere in each.
            Some(axis) if is_deep(&axis) => chunk[axis].min(shape[axis]) * shape[row_axis],
            Some(_) if !shape[row_axis].is_multiple_of(chunk[row_axis]) => shape[row_axis],
            _ => chunk[row_axis],
        }
        .max(1);
        chunking.is_tiled = chunking.rows < height;
        chunking
    }

    /// Whether a frame has several chunks, and shares each with other frames.
    pub fn has_deep_tiles(&self) -> bool {
        (self.is_tiled || self.has_columns) && self.frames > 1
    }

    /// Whether a band should have many frames whatever the result is.
    pub fn is_read_in_depth(&self) -> bool {
        self.has_deep_tiles() || self.is_interleaved
    }
}
