//! Cutting a job into units for the threads, and a unit into bands that stay in cache.
//!
//! The cuts follow the chunks of the first frame. They bear on speed alone, and never depend on the number of
//! threads where that could change the order of a floating-point sum.

use std::ops::Range;

use super::frame_reader::first_leaf;
use super::job::Job;
use crate::codec::is_seekable;
use crate::geometry::cut;

/// The decoded bytes of a band, of a unit, and of the most that is held for the sake of deep chunks.
const BAND_BYTES: u64 = 128 << 10;
const UNIT_BYTES: u64 = 1 << 20;
pub const MOST_BYTES: u64 = 32 << 20;
/// How many frames a sum takes at a time, each with a chunk open.
const DEEP_BAND: u64 = 16;
const MOST_FRAMES: u64 = 1 << 12;

/// Some output frames, and some of their rows before any orientation.
#[derive(Clone, Debug)]
pub struct Unit {
    pub frames: Range<u64>,
    pub rows: Range<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// How many consecutive frames share their chunks.
    pub depth: u64,
    /// Whether a frame is several chunks high.
    pub is_tiled: bool,
    /// Whether different threads can take different rows of a frame without decoding anything twice.
    splits_rows: bool,
    /// Output rows in a band, and how many of them would come before the window in the first.
    band_rows: u64,
    phase: u64,
    /// Stored frames that are decoded together.
    pub band_frames: u64,
    /// Output frames in a unit.
    unit_frames: u64,
}

impl Default for Tiling {
    fn default() -> Self {
        Self {
            depth: 1,
            is_tiled: false,
            splits_rows: true,
            band_rows: 1,
            phase: 0,
            band_frames: 1,
            unit_frames: 1,
        }
    }
}

impl Tiling {
    pub fn of(job: &Job) -> Self {
        let ([rows, columns], [height, width]) = (job.window, job.stack().frame_shape);
        let (mut depth, mut chunk_rows, mut seeks, mut is_long) = (1, height, true, true);
        // Whatever is wrong with the frame is for the read to report.
        if let Some(leaf) = job
            .frames
            .numbers(0..1)
            .next()
            .filter(|_| job.cached.is_none())
            .and_then(|frame| first_leaf(job.stack(), frame))
        {
            let (shape, rank) = (leaf.shape(), leaf.shape().len());
            (seeks, is_long) = (
                is_seekable(leaf.filters()),
                leaf.len() >= DEEP_BAND * height * width / 64 && rank > 2 && shape[0] > 1,
            );
            if let Some(chunk @ [leading @ .., rows, _]) = leaf.chunk_shape() {
                let deep = leading.iter().position(|&len| len > 1);
                depth = deep
                    .map_or(1, |axis| {
                        chunk[axis].min(shape[axis]) * shape[axis + 1..rank - 2].iter().product::<u64>()
                    })
                    .max(1);
                chunk_rows = *rows;
            }
        }
        let is_tiled = chunk_rows < height;
        let size = job.decoded.size() as u64;
        let (row_bytes, frame_bytes) =
            ((columns.len * size * job.bin).max(1), (rows.len * columns.len * size).max(1));
        let all_rows = (job.shape[0] as u64).max(1);

        let deep_band = if job.needs.depth && seeks && is_long && depth == 1 { DEEP_BAND } else { 1 };
        let together = if job.group > 1 { job.group } else { deep_band };
        let mut band_rows =
            (BAND_BYTES / together.min(4) / row_bytes).max(if job.orientation.transpose { 32 } else { 1 });
        // Bands that start on a cache line keep the decoder's stores aligned.
        let aligned = 64 >> row_bytes.trailing_zeros().min(6);
        band_rows = if band_rows >= aligned / 2 { band_rows.next_multiple_of(aligned) } else { band_rows };
        let mut phase = 0;
        if is_tiled {
            band_rows = band_rows.next_multiple_of(chunk_rows.div_ceil(job.bin));
            phase = if job.bin == 1 && rows.before == 0 { rows.inside.start % chunk_rows } else { 0 };
        }
        // Each frame of a band keeps its place in its chunk for the next band, which only a few can.
        if band_rows >= all_rows
            || job.group > 1 && (job.group > DEEP_BAND || !seeks) && !(is_tiled && depth > 1)
        {
            (band_rows, phase) = (all_rows, 0);
        }
        let band_bytes = band_rows * row_bytes;
        let mut band_frames = (BAND_BYTES / band_bytes).max(deep_band.min(4 * BAND_BYTES / band_bytes));
        if band_rows < all_rows {
            band_frames = together.min(DEEP_BAND);
        }
        if is_tiled && depth > 1 {
            band_frames = band_frames.max(depth.min(MOST_BYTES / band_bytes));
        }
        let band_frames = band_frames.clamp(1, MOST_FRAMES);

        // A small window still costs its rows, and the hops or the decoding before them.
        let stored_bytes = height * width * job.stack().dtype.size() as u64;
        let cost = frame_bytes.max(
            if seeks { stored_bytes / height * rows.inside.count + stored_bytes / 32 } else { stored_bytes }
                / 4,
        );
        let unit_frames =
            ((UNIT_BYTES / cost).clamp(band_frames.min(deep_band), MOST_FRAMES) / job.group).max(1);
        Self { depth, is_tiled, splits_rows: seeks || is_tiled, band_rows, phase, band_frames, unit_frames }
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
}

impl Job {
    /// Runs of a unit's worth of output frames, and at least `least`.
    pub fn runs(&self, least: u64, most: u64) -> impl Iterator<Item = Range<u64>> + Send + '_ {
        self.runs_of(self.tiling.unit_frames.max(least), most)
    }

    /// Runs of `len` output frames, each lengthened to end between chunks unless that takes over `most`.
    pub fn runs_of(&self, len: u64, most: u64) -> impl Iterator<Item = Range<u64>> + Send + '_ {
        let depth = self.tiling.depth;
        let chunk_of = move |position: u64| {
            let frame = self.frames.at(position * self.group);
            let first = self.stack().part_of(frame).frames.start;
            (first, (frame - first) / depth)
        };
        let next = move |start: u64| {
            let mut end = self.len().min(start.saturating_add(len));
            while depth > 1 && end < self.len() && end - start < most && chunk_of(end) == chunk_of(end - 1) {
                end += 1;
            }
            (start < end && self.pixels() > 0).then_some(start..end)
        };
        std::iter::successors(next(0), move |run| next(run.end))
    }

    /// Units of whole frames.
    pub fn units(&self, most: u64) -> impl Iterator<Item = Unit> + Send + '_ {
        self.runs(1, most).map(|frames| Unit { frames, rows: 0..self.shape[0] })
    }

    /// Units of whole frames or, where those are too few, of some of their rows.
    pub fn split_units(&self) -> impl Iterator<Item = Unit> + Send + '_ {
        self.runs(1, u64::MAX)
            .flat_map(|run| self.row_split(&run).map(move |rows| Unit { frames: run.clone(), rows }))
    }

    /// The rows of the units that share one run, when there are too few runs to occupy the threads.
    pub fn row_split(&self, run: &Range<u64>) -> impl Iterator<Item = Range<usize>> + Send + use<> {
        let frames = run.end - run.start;
        let bytes = (frames * self.group)
            .saturating_mul(self.window[0].len * self.window[1].len * self.decoded.size() as u64);
        let wanted = if self.tiling.is_tiled { 4 } else { 1 } * self.threads() as u64 * frames
            / (self.len() - run.start);
        let can_split = self.threads() > 1 && self.tiling.splits_rows && self.orientation.keeps_rows();
        let parts = wanted.min(bytes / UNIT_BYTES).clamp(1, if can_split { u64::MAX } else { 1 });
        let len = (self.shape[0] as u64 + self.tiling.phase)
            .div_ceil(parts)
            .next_multiple_of(self.tiling.band_rows);
        self.tiling.cut_rows(&(0..self.shape[0]), len)
    }
}
