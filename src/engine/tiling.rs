//! Cutting a plan into units for the threads, and a unit into bands that stay in cache.
//!
//! The cuts follow the chunks of the first frame. They bear on speed alone, and never depend on the number of
//! threads where that could change the order of a floating-point sum.

use std::ops::Range;

use super::chunking::Chunking;
use crate::executor::MOST_HELD_BYTES;
use crate::geometry::cut;
use crate::request::Plan;

/// The decoded bytes of a band, which stay in cache.
const BAND_BYTES: u64 = 128 << 10;
/// The decoded bytes of a unit.
const UNIT_BYTES: u64 = 1 << 20;
/// A band, or a unit of a stream, may grow to this for the sake of deep chunks.
pub const MOST_BYTES: u64 = 32 << 20;
/// How many frames a deep band has, each with a chunk open, and how many times larger than others it may be.
const DEEP_BAND_FRAMES: u64 = 16;
const DEEP_BAND_GROWTH: u64 = 4;
/// How many frames a band of bit planes has. Only their sum has to stay in cache.
const PLANE_BAND_FRAMES: u64 = 32;
/// However small the frames are, a band or a unit has no more, unless its chunks or mappings call for that.
const MOST_FRAMES: u64 = 1 << 14;
/// A band that is to be transposed has at least this many rows, so that whole cache lines are written.
const TRANSPOSED_ROWS: u64 = 32;
/// Frames this small cost less than following a mapping does. In case the mappings are interleaved, a unit is long
/// enough to take several frames from each, within a bound.
const TINY_FRAME_BYTES: u64 = 256;
const FRAMES_PER_MAPPING: u64 = 16;
const MOST_MAPPED_FRAMES: u64 = 1 << 16;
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

/// The sizes of one plan's units and bands.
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
    /// The prepared frames in a unit.
    unit_frames: u64,
}

impl Tiling {
    pub fn of(plan: &Plan, depth: Depth) -> Self {
        let chunking = Chunking::of(plan);
        let may_go_deep = chunking.is_seekable && chunking.is_long && chunking.frames == 1;
        let depth = match depth {
            _ if !may_go_deep => Depth::Shallow,
            Depth::DeepPlanes if !chunking.has_planes => Depth::Deep,
            _ => depth,
        };
        let wanted_frames = match depth {
            Depth::Shallow => 1,
            // On distant storage, units that deep would leave no room to fetch the next ones meanwhile.
            Depth::DeepPlanes if !plan.scan.context.pool.distance.is_distant() => PLANE_BAND_FRAMES,
            Depth::Deep | Depth::DeepPlanes => DEEP_BAND_FRAMES,
        };
        let shape = BandShape { plan, chunking: &chunking, depth, wanted_frames };
        let band_rows = shape.rows();
        let band_frames = shape.frames(band_rows);
        let has_one_band = band_rows == shape.all_rows();

        let rows = plan.window[0];
        let follows_tiles = chunking.is_tiled && !has_one_band && plan.bin == 1 && rows.before == 0;
        let band_bytes = band_frames.min(plan.frames.len()) * band_rows * shape.row_bytes();
        let buffers = if depth == Depth::DeepPlanes { 1 } else { BUFFERS_OF_A_BAND };
        let open_chunks = if depth == Depth::Shallow || has_one_band { 1 } else { band_frames };
        let cost = frame_cost(plan, &chunking);
        let mut stored_frames = (UNIT_BYTES / cost).clamp(band_frames.min(wanted_frames), MOST_FRAMES);
        if cost <= TINY_FRAME_BYTES {
            stored_frames =
                stored_frames.max((chunking.mappings * FRAMES_PER_MAPPING).min(MOST_MAPPED_FRAMES));
        }
        Self {
            chunk_frames: chunking.frames,
            is_tiled: chunking.is_tiled,
            has_deep_tiles: chunking.has_deep_tiles(),
            has_planes: chunking.has_planes,
            worker_bytes: buffers * band_bytes + open_chunks * chunking.decoder_bytes,
            splits_rows: chunking.is_seekable || chunking.is_tiled,
            band_rows,
            phase: if follows_tiles { rows.inside.start % chunking.rows } else { 0 },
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

/// What decides the rows and the frames of a band.
struct BandShape<'a> {
    plan: &'a Plan,
    chunking: &'a Chunking,
    depth: Depth,
    /// How many frames the result would like in a band.
    wanted_frames: u64,
}

impl BandShape<'_> {
    /// The decoded bytes of one prepared row.
    fn row_bytes(&self) -> u64 {
        (self.plan.window[1].len * self.plan.decoded.size() as u64 * self.plan.bin).max(1)
    }

    fn all_rows(&self) -> u64 {
        (self.plan.shape[0] as u64).max(1)
    }

    /// How many stored frames are added up, or would like to be together.
    fn together(&self) -> u64 {
        if self.plan.group > 1 { self.plan.group } else { self.wanted_frames }
    }

    /// The prepared rows in a band.
    fn rows(&self) -> u64 {
        let Self { plan, chunking, .. } = *self;
        // Each frame of a band keeps its place in its chunk for the next band, which only a few can.
        let has_too_many_chunks = plan.group > DEEP_BAND_FRAMES || plan.group > 1 && !chunking.is_seekable;
        let needs_all_rows = (chunking.is_by_columns || chunking.has_columns) && !chunking.is_tiled;
        if needs_all_rows || has_too_many_chunks && !chunking.is_read_in_depth() {
            return self.all_rows();
        }
        let frames_in_cache = if self.depth == Depth::DeepPlanes { 1 } else { self.together() };
        let mut rows = rows_in_cache(plan, self.row_bytes(), frames_in_cache);
        if chunking.is_read_in_depth() {
            rows = rows.min(UNIT_BYTES / self.row_bytes() / chunking.frames).max(1);
        }
        if chunking.is_tiled {
            rows = rows.next_multiple_of(chunking.rows.div_ceil(plan.bin));
        }
        rows.min(self.all_rows())
    }

    /// The stored frames in a band of so many rows.
    fn frames(&self, rows: u64) -> u64 {
        let chunking = self.chunking;
        let fitting = |bytes: u64| bytes / (rows * self.row_bytes());
        let frames = if self.depth == Depth::DeepPlanes {
            self.wanted_frames.max(fitting(UNIT_BYTES))
        } else if rows < self.all_rows() {
            self.together().min(DEEP_BAND_FRAMES)
        } else {
            fitting(BAND_BYTES).max(self.wanted_frames.min(fitting(DEEP_BAND_GROWTH * BAND_BYTES)))
        };
        let frames = frames.clamp(1, MOST_FRAMES);
        if chunking.has_deep_tiles() && chunking.is_filtered {
            // A band takes whole layers of chunks, so that each chunk is decoded once.
            let layers = (frames / chunking.frames).max(1);
            (layers * chunking.frames).min(fitting(MOST_HELD_BYTES)).max(1)
        } else if chunking.is_read_in_depth() {
            frames.max(chunking.frames.min(fitting(MOST_BYTES)).min(MOST_FRAMES))
        } else {
            frames
        }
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
