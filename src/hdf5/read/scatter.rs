//! Copying a piece of many short runs, as a small tile has, into the output as it is.

use std::ops::Range;

use super::chunk_bytes::ChunkBytes;
use super::piece::Piece;
use crate::buffer::Buffer;
use crate::error::Result;
use crate::short_copies::{copy_short, copy_spaced};

/// Runs that start within this many bytes of each other are worth fetching together.
const LONGEST_STEP: u64 = 512;
/// How many bytes are fetched together. They stay in the first-level cache.
const FETCHED_BYTES: usize = 16 << 10;

/// The most bytes that runs side by side have together.
pub const WOVEN_BYTES: usize = 128;

/// Whether a piece of elements of this size has short runs that lie close together.
pub fn has_short_runs(piece: &Piece, size: usize) -> bool {
    let is_close = |step: u64| step.saturating_mul(size as u64) <= LONGEST_STEP;
    piece.run.from_step == 1
        && piece.step_between_runs().is_some_and(|step| is_close(step.max(piece.run.count)))
}

/// Copies a piece into slices of equal length, with `fetched` as scratch.
pub fn scatter(
    piece: &Piece,
    size: usize,
    bytes: &mut ChunkBytes,
    slices: &mut [&mut [u8]],
    fetched: &mut Buffer,
) -> Result<()> {
    let run_bytes = piece.run.count as usize * size;
    let end = piece.end() as usize * size;
    let mut output = Output::new(slices);
    if let ChunkBytes::Memory(bytes) = bytes {
        return piece.for_each_run(|from, at| {
            output.put(at as usize * size, &bytes[from as usize * size..][..run_bytes]);
            Ok(())
        });
    }
    let fetched = fetched.resize(FETCHED_BYTES)?;
    let mut held = 0..0;
    piece.for_each_run(|from, at| {
        let from = from as usize * size;
        if from < held.start || from + run_bytes > held.end {
            held = from..end.min(from + FETCHED_BYTES / size * size);
            bytes.copy(from, &mut fetched[..held.len()])?;
        }
        output.put(at as usize * size, &fetched[from - held.start..][..run_bytes]);
        Ok(())
    })
}

/// Writes pieces that lie side by side, each [packed](Piece::packed) in its `stride` bytes of `packed`.
///
/// `first` is the leftmost. Together their runs fill cache lines, which each alone would visit again and again.
pub fn weave(
    first: &Piece,
    size: usize,
    packed: &[u8],
    stride: usize,
    slices: &mut [&mut [u8]],
) -> Result<()> {
    let run_bytes = first.run.count as usize * size;
    let mut woven = [0; WOVEN_BYTES];
    let woven = &mut woven[..packed.len() / stride * run_bytes];
    let mut output = Output::new(slices);
    let mut done = 0;
    first.for_each_run(|_, at| {
        copy_spaced(&packed[done..], stride, woven, run_bytes, run_bytes);
        output.put(at as usize * size, woven);
        done += run_bytes;
        Ok(())
    })
}

/// Slices whose bytes count on from one to the next.
struct Output<'a, 'b> {
    slices: &'a mut [&'b mut [u8]],
    slice_bytes: usize,
    /// The slice that was written last, and the bytes that it covers. That spares most runs a division.
    current: usize,
    covered: Range<usize>,
}

impl<'a, 'b> Output<'a, 'b> {
    #[inline(always)]
    fn new(slices: &'a mut [&'b mut [u8]]) -> Self {
        Self { slice_bytes: slices[0].len(), slices, current: 0, covered: 0..0 }
    }

    /// Writes a run, `at` bytes into the output.
    #[inline(always)]
    fn put(&mut self, at: usize, run: &[u8]) {
        if at < self.covered.start || at + run.len() > self.covered.end {
            return self.put_elsewhere(at, run);
        }
        copy_short(run, &mut self.slices[self.current][at - self.covered.start..][..run.len()]);
    }

    /// The same for a run that does not lie within the current slice.
    fn put_elsewhere(&mut self, mut at: usize, mut run: &[u8]) {
        while !run.is_empty() {
            self.current = at / self.slice_bytes;
            self.covered = self.current * self.slice_bytes..(self.current + 1) * self.slice_bytes;
            let (now, later) = run.split_at(run.len().min(self.covered.end - at));
            copy_short(now, &mut self.slices[self.current][at - self.covered.start..][..now.len()]);
            at += now.len();
            run = later;
        }
    }
}
