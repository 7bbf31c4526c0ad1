//! Cutting a plan into units for the threads, and a unit into bands that stay in cache.
//!
//! The cuts follow the chunks of the first frame. They bear on speed alone, and never depend on the number of
//! threads where that could change the order of a floating-point sum.

use std::ops::Range;

use crate::codec::{has_bit_planes, is_seekable};
use crate::executor::MOST_HELD_BYTES;
use crate::geometry::cut;
use crate::hdf5::read::{BYTES_PER_MAPPING, decoder_bytes};
use crate::prepare::suits_planes;
use crate::request::Plan;
use crate::scan::AxisKind;

/// The decoded bytes of a band, of a unit, and of the most that is held for the sake of deep chunks.
const BAND_BYTES: u64 = 128 << 10;
pub const UNIT_BYTES: u64 = 1 << 20;
pub const MOST_BYTES: u64 = 32 << 20;
/// How many frames a deep band has, each with a chunk open, and how many times larger than others it may be.
const DEEP_BAND_FRAMES: u64 = 16;
const DEEP_BAND_GROWTH: u64 = 4;
/// How many frames a band of bit planes has. Only their sum has to stay in cache.
const PLANE_BAND_FRAMES: u64 = 32;
/// A dataset is worth deep bands if it holds at least this share of one, as each module of a large detector does.
const LEAST_SHARE_OF_A_DEEP_BAND: u64 = 64;
const MOST_FRAMES: u64 = 1 << 14;
/// Where a frame has more virtual mappings than this, and small ones, each is followed for many frames at once.
const MANY_STRETCHES: u64 = 8;
/// A band that is to be transposed has at least this many rows, so that whole cache lines are written.
const TRANSPOSED_ROWS: u64 = 32;
const CACHE_LINE: u64 = 64;
/// A band's validity, and what the steps make of it, take about as much memory again as its values.
const BUFFERS_OF_A_BAND: u64 = 2;
/// Hopping over a chunk's blocks, and decoding stored bytes, cost this many times less than writing as many bytes.
const HOP_DISCOUNT: u64 = 32;
const DECODING_DISCOUNT: u64 = 4;
/// Frames of several chunks' height are split among this many times more units than there are threads.
const TILED_UNITS_PER_THREAD: u64 = 4;

/// Some prepared frames, and some of their rows before any orientation.
#[derive(Clone, Debug)]
pub struct Unit {
    pub frames: Range<u64>,
    pub rows: Range<usize>,
}

/// Which bands a result is quickest with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Many rows of few frames.
    Shallow,
    /// Few rows of many frames, which suits work across frames.
    Deep,
    /// Deeper and taller still, if the frames are bit planes that need not be turned into values.
    DeepPlanes,
}

/// How the first frame is stored.
struct Chunking {
    /// How many consecutive frames share their chunks.
    frames: u64,
    rows: u64,
    /// Whether a frame is several compressed chunks wide.
    has_columns: bool,
    /// Whether its chunks are compressed, or go through any other filter.
    is_filtered: bool,
    has_planes: bool,
    /// The memory that it takes to have one chunk open.
    decoder_bytes: u64,
    /// Whether a part of a chunk costs much less than the whole.
    is_seekable: bool,
    /// Whether its dataset holds many more frames.
    is_long: bool,
    /// Whether a chunk holds each row of all its frames before the next row, so that frames are best read together.
    is_interleaved: bool,
    /// Whether a chunk holds a column at a time, so that any row takes all of it.
    is_by_columns: bool,
}

impl Chunking {
    fn of(plan: &Plan) -> Self {
        let [height, width] = plan.scan.frame_shape;
        let mut chunking = Self {
            frames: 1,
            rows: height,
            has_columns: false,
            is_filtered: false,
            has_planes: false,
            decoder_bytes: 0,
            is_seekable: true,
            is_long: true,
            is_interleaved: false,
            is_by_columns: false,
        };
        // Whatever is wrong with the frame is for the read to report.
        let Some(frame) = plan.frames.numbers(0..1).next() else { return chunking };
        let Some((leaf, stretches)) = plan.scan.first_leaf(frame) else { return chunking };
        let stretch_bytes = (height * width * plan.scan.dtype.size() as u64).div_ceil(stretches).max(1);
        if stretches > MANY_STRETCHES && stretch_bytes < BYTES_PER_MAPPING / 2 && is_seekable(leaf.filters())
        {
            return Self { frames: BYTES_PER_MAPPING / stretch_bytes, is_interleaved: true, ..chunking };
        }
        let shape = leaf.shape();
        chunking.is_seekable = is_seekable(leaf.filters());
        chunking.is_filtered = !leaf.filters().is_empty();
        chunking.has_planes = has_bit_planes(leaf.filters());
        chunking.decoder_bytes = decoder_bytes(&leaf);
        if shape.len() < 2 {
            chunking.is_long = false;
            return chunking;
        }
        let order = plan.scan.volume_of(frame).series.order_of(&leaf);
        let [row_axis, column_axis] = order.pixel_axes();
        chunking.is_long = order.frame_axes().next().is_some_and(|axis| shape[axis] > 1)
            && leaf.len() >= DEEP_BAND_FRAMES * height * width / LEAST_SHARE_OF_A_DEEP_BAND;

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
        chunking
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// How many consecutive frames share their chunks.
    pub chunk_frames: u64,
    /// Whether a frame is several chunks high.
    is_tiled: bool,
    /// Whether a frame has several chunks, and shares each with other frames.
    pub has_deep_tiles: bool,
    /// About how much memory a worker takes for its band and its open chunks.
    pub worker_bytes: u64,
    /// Whether the prepared frames are stored as bit planes.
    pub has_planes: bool,
    /// Whether different threads can take different rows of a frame without decoding anything twice.
    splits_rows: bool,
    /// The prepared rows in a band.
    band_rows: u64,
    /// How many of the first band's rows would lie before the window, so that bands end where chunks do.
    phase: u64,
    /// The stored frames that are decoded together.
    pub band_frames: u64,
    /// How many frames of a band that was meant to stay bit planes are turned into values at a time.
    pub frames_as_values: u64,
    /// The prepared frames in a unit.
    unit_frames: u64,
}

impl Tiling {
    pub fn of(plan: &Plan, depth: Depth) -> Self {
        let chunking = Chunking::of(plan);
        let [rows, columns] = plan.window;
        let is_tiled = chunking.rows < plan.scan.frame_shape[0];
        let has_deep_tiles = (is_tiled || chunking.has_columns) && chunking.frames > 1;
        let is_read_in_depth = has_deep_tiles || chunking.is_interleaved;
        let has_planes = chunking.has_planes && suits_planes(plan);
        let goes_deep =
            depth != Depth::Shallow && chunking.is_seekable && chunking.is_long && chunking.frames == 1;
        let adds_planes = goes_deep && has_planes && depth == Depth::DeepPlanes;
        let wanted_frames = match (adds_planes, goes_deep) {
            (true, _) => PLANE_BAND_FRAMES,
            (false, true) => DEEP_BAND_FRAMES,
            (false, false) => 1,
        };
        let together = if plan.group > 1 { plan.group } else { wanted_frames };

        let row_bytes = (columns.len * plan.decoded.size() as u64 * plan.bin).max(1);
        let mut band_rows = rows_in_cache(plan, row_bytes, if adds_planes { 1 } else { together });
        if chunking.is_interleaved || is_tiled && has_deep_tiles {
            band_rows = band_rows.min(UNIT_BYTES / row_bytes / chunking.frames).max(1);
        }
        let mut phase = 0;
        if is_tiled {
            band_rows = band_rows.next_multiple_of(chunking.rows.div_ceil(plan.bin));
            if plan.bin == 1 && rows.before == 0 {
                phase = rows.inside.start % chunking.rows;
            }
        }
        // Each frame of a band keeps its place in its chunk for the next band, which only a few can.
        let all_rows = (plan.shape[0] as u64).max(1);
        let has_too_many_chunks = plan.group > DEEP_BAND_FRAMES || plan.group > 1 && !chunking.is_seekable;
        let needs_all_rows = (chunking.is_by_columns || chunking.has_columns) && !is_tiled;
        if band_rows >= all_rows || needs_all_rows || has_too_many_chunks && !is_read_in_depth {
            band_rows = all_rows;
            phase = 0;
        }

        let band_bytes = band_rows * row_bytes;
        let mut band_frames = if adds_planes {
            wanted_frames.max(UNIT_BYTES / band_bytes)
        } else if band_rows < all_rows {
            together.min(DEEP_BAND_FRAMES)
        } else {
            (BAND_BYTES / band_bytes).max(wanted_frames.min(DEEP_BAND_GROWTH * BAND_BYTES / band_bytes))
        };
        band_frames = band_frames.clamp(1, MOST_FRAMES);
        if has_deep_tiles && chunking.is_filtered {
            // A band takes whole layers of chunks, so that each chunk is decoded once.
            let layers = (band_frames / chunking.frames).max(1);
            band_frames = (layers * chunking.frames).min(MOST_HELD_BYTES / band_bytes).max(1);
        } else if is_read_in_depth {
            band_frames = band_frames.max(chunking.frames.min(MOST_BYTES / band_bytes).min(MOST_FRAMES));
        }
        let open_chunks = if goes_deep && band_rows < all_rows { band_frames } else { 1 };
        let held_frames = if adds_planes { DEEP_BAND_GROWTH } else { band_frames.min(plan.frames.len()) };
        let stored_frames =
            (UNIT_BYTES / frame_cost(plan, &chunking)).clamp(band_frames.min(wanted_frames), MOST_FRAMES);
        Self {
            chunk_frames: chunking.frames,
            frames_as_values: if adds_planes {
                DEEP_BAND_GROWTH.max(BAND_BYTES / band_bytes)
            } else {
                u64::MAX
            },
            is_tiled,
            has_deep_tiles,
            has_planes,
            worker_bytes: BUFFERS_OF_A_BAND * held_frames * band_bytes + open_chunks * chunking.decoder_bytes,
            splits_rows: chunking.is_seekable || is_tiled,
            band_rows,
            phase,
            band_frames,
            unit_frames: (stored_frames / plan.group).max(1),
        }
    }

    /// The bands of some rows. Their borders are the same in every unit.
    pub fn bands(&self, rows: &Range<usize>) -> impl Iterator<Item = Range<usize>> + Clone + use<> {
        self.cut_rows(rows, self.band_rows)
    }

    fn cut_rows(&self, rows: &Range<usize>, len: u64) -> impl Iterator<Item = Range<usize>> + Clone + use<> {
        let phase = self.phase;
        cut(rows.start as u64 + phase..rows.end as u64 + phase, len)
            .map(move |band| (band.start - phase) as usize..(band.end - phase) as usize)
    }

    /// Runs of a unit's worth of prepared frames, and at least `least`. See [`Self::runs_of`] for `most`.
    pub fn runs<'a>(
        &self,
        plan: &'a Plan,
        least: u64,
        most: u64,
    ) -> impl Iterator<Item = Range<u64>> + Send + use<'a> {
        self.runs_of(plan, self.unit_frames.max(least), most)
    }

    /// About how many frames the longest of the [runs](Self::runs) of at least one frame has.
    pub fn longest_run(&self, most: u64) -> u64 {
        self.unit_frames.next_multiple_of(self.chunk_frames).min(most).max(self.unit_frames)
    }

    /// Runs of `len` prepared frames, each lengthened to end between chunks unless that takes over `most`.
    pub fn runs_of<'a>(
        &self,
        plan: &'a Plan,
        len: u64,
        most: u64,
    ) -> impl Iterator<Item = Range<u64>> + Send + use<'a> {
        let chunk_frames = self.chunk_frames;
        let chunk_of = move |position: u64| {
            let frame = plan.frames.at(position * plan.group);
            let first = plan.scan.volume_of(frame).frames.start;
            (first, (frame - first) / chunk_frames)
        };
        let next = move |start: u64| {
            let mut end = plan.len().min(start.saturating_add(len));
            while chunk_frames > 1
                && end < plan.len()
                && end - start < most
                && chunk_of(end) == chunk_of(end - 1)
            {
                end += 1;
            }
            (start < end && plan.pixels() > 0).then_some(start..end)
        };
        std::iter::successors(next(0), move |run| next(run.end))
    }

    /// The rows of the units that share one run. There are several if too few runs are left to occupy the threads.
    pub fn row_split(
        &self,
        plan: &Plan,
        threads: usize,
        run: &Range<u64>,
    ) -> impl Iterator<Item = Range<usize>> + Send + use<> {
        let frames = run.end - run.start;
        let frame_bytes = plan.window[0].len * plan.window[1].len * plan.decoded.size() as u64;
        let bytes = (frames * plan.group).saturating_mul(frame_bytes);
        let wanted_units = threads as u64 * if self.is_tiled { TILED_UNITS_PER_THREAD } else { 1 };
        let can_split = threads > 1 && self.splits_rows && plan.orientation.keeps_rows();
        let parts = if can_split {
            (wanted_units * frames / (plan.len() - run.start)).min(bytes / UNIT_BYTES)
        } else {
            1
        };
        let len = (plan.shape[0] as u64 + self.phase).div_ceil(parts.max(1)).next_multiple_of(self.band_rows);
        self.cut_rows(&(0..plan.shape[0]), len)
    }
}

/// How many rows of so many frames fit in the cache together.
fn rows_in_cache(plan: &Plan, row_bytes: u64, frames: u64) -> u64 {
    let least = if plan.orientation.transpose { TRANSPOSED_ROWS } else { 1 };
    let rows = (BAND_BYTES / frames.min(DEEP_BAND_GROWTH) / row_bytes).max(least);
    // Bands that start on a cache line keep the decoder's stores aligned.
    let aligned = CACHE_LINE >> row_bytes.trailing_zeros().min(CACHE_LINE.ilog2());
    if rows >= aligned / 2 { rows.next_multiple_of(aligned) } else { rows }
}

/// What one stored frame costs, as bytes of output. A small window still costs its rows, and what lies before them.
fn frame_cost(plan: &Plan, chunking: &Chunking) -> u64 {
    let [rows, columns] = plan.window;
    let [height, width] = plan.scan.frame_shape;
    let stored = height * width * plan.scan.dtype.size() as u64;
    let decoded = if chunking.is_seekable {
        stored / height * rows.inside.count + stored / HOP_DISCOUNT
    } else {
        stored
    };
    (rows.len * columns.len * plan.decoded.size() as u64).max(decoded / DECODING_DISCOUNT).max(1)
}
