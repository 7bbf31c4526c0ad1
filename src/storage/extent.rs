//! One stretch of a file, such as a chunk, read mostly from front to back.

use std::ops::Range;
use std::sync::Arc;

use super::backend::truncated_in_mid_read;
use super::handle::Handle;
use super::resident::Leaseholder;
use super::view::View;
use crate::buffer::Buffer;
use crate::error::{Result, ensure};

/// How much one positional read fetches when less is asked for. It stays in the processor's cache.
const READ_AHEAD: usize = 128 << 10;
/// The same for bytes that take a round trip, because nothing fetched them ahead.
const DISTANT_READ_AHEAD: usize = 1 << 20;
/// Only so many extents read that far, since many threads may each have many chunks open.
const MOST_LONG_READERS: usize = 32;
/// A copy of this many bytes is read straight into its place.
const DIRECT_COPY: usize = READ_AHEAD / 4;
/// Stretches that start this close behind each other are taken to be a sequence.
const SEQUENCE_GAP: u64 = 8 << 10;
/// What the kernel maps around one page fault.
const FAULT_AROUND: usize = 64 << 10;

/// A reader that is pointed at one stretch after another, and keeps its buffer from one to the next.
#[derive(Default)]
pub struct Extent {
    view: Option<View>,
    start: u64,
    len: usize,
    /// How far into the stretch bytes have been asked for.
    reached: usize,
    /// How far into it the next bytes are going to be asked for.
    expected: usize,
    /// How many of those bytes lie close together, and so are worth one read.
    burst: usize,
    /// How many bytes of the stretches before this one lay right before it in the file.
    sequence: usize,
    /// For positional reads: the bytes of the file that `buffer` holds.
    buffered: Range<u64>,
    buffer: Buffer,
    /// Counts it among the extents whose buffer may be long.
    permit: Option<Arc<()>>,
    leases: Leaseholder,
}

impl Extent {
    /// Moves on to the `len` bytes from `start` on, which the file must hold.
    pub fn point(&mut self, view: &View, start: u64, len: u64) -> Result<()> {
        view.check(start, len)?;
        let is_same_view = self.view.as_ref().is_some_and(|old| old.is_same(view));
        if !is_same_view {
            self.view = Some(view.clone());
            self.buffered = 0..0;
            self.leases.leave();
        }
        // Near storage is opened now, since that may map it. Distant storage may have been fetched already.
        if !view.is_distant() {
            view.handle()?;
        }
        let gap = start.checked_sub(self.start + self.len as u64);
        let follows = is_same_view && gap.is_some_and(|gap| gap <= SEQUENCE_GAP);
        self.sequence = if follows { self.sequence + self.len } else { 0 };
        self.leases.read += len as usize + FAULT_AROUND;
        self.start = start;
        self.len = len as usize;
        self.reached = 0;
        self.expect(self.len, self.len);
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// How far into the stretch bytes have been asked for.
    pub fn reached(&self) -> usize {
        self.reached
    }

    /// Says that the next bytes are going to be read in bursts of this length, up to `end`. That bounds the reading ahead.
    pub fn expect(&mut self, burst: usize, end: usize) {
        self.burst = burst;
        self.expected = end;
    }

    /// Leaves a trailer out.
    pub fn shorten(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// The bytes from `at` on: at least `len`, and whatever follows at no cost, even beyond the extent.
    #[inline]
    pub fn get(&mut self, at: usize, len: usize) -> Result<&[u8]> {
        ensure!(at <= self.len && len <= self.len - at, Damaged, "the chunk ends early");
        self.reached = self.reached.max(at + len);
        let offset = self.start + at as u64;
        let is_buffered = offset >= self.buffered.start && offset + len as u64 <= self.buffered.end;
        if !is_buffered && self.view.as_ref().is_some_and(|view| view.in_memory().is_none()) {
            self.refill(at, len)?;
        }
        let Some(view) = &self.view else { return Ok(&[]) };
        if let Some(Handle::Mapped(map)) = view.open_handle() {
            self.leases.touch(&view.file().pool.leases, map, offset as usize..offset as usize + len);
        }
        if let Some(bytes) = view.in_memory() {
            let bytes = bytes.get(offset as usize..).unwrap_or_default();
            if len > bytes.len() {
                return Err(truncated_in_mid_read());
            }
            return Ok(bytes);
        }
        let buffered = &self.buffer.get()[..(self.buffered.end - self.buffered.start) as usize];
        Ok(&buffered[(offset - self.buffered.start) as usize..])
    }

    /// Reads at least `len` bytes from `at` on into the buffer.
    fn refill(&mut self, at: usize, len: usize) -> Result<()> {
        let Some(view) = &self.view else { return Ok(()) };
        let offset = self.start + at as u64;
        let takes_a_round_trip = view.is_distant() && view.fetched(offset).is_none();
        let permits = &view.file().pool.long_reads;
        if takes_a_round_trip && self.permit.is_none() && Arc::strong_count(permits) <= MOST_LONG_READERS {
            self.permit = Some(permits.clone());
        }
        let most = if takes_a_round_trip && self.permit.is_some() { DISTANT_READ_AHEAD } else { READ_AHEAD };
        // Small stretches in a sequence are read several at a time.
        let beyond = if self.len < READ_AHEAD { self.sequence } else { 0 };
        let in_file = view.len().saturating_sub(offset) as usize;
        let expected = self.expected.saturating_sub(at).min(self.burst);
        // Where bytes are cheap to come back for, reading stops with those that are expected.
        let ends_early = !takes_a_round_trip && at + expected + (SEQUENCE_GAP as usize) < self.len;
        let useful = if ends_early { expected } else { self.len - at + beyond };
        let wanted = useful.min(most).min(in_file).max(len);
        self.buffered = 0..0;
        let read = view.read_at_least(offset, self.buffer.resize(wanted)?, len)?;
        self.buffered = offset..offset + read as u64;
        Ok(())
    }

    /// Fills `out` with the bytes from `at` on.
    pub fn copy(&mut self, at: usize, out: &mut [u8]) -> Result<()> {
        let end = at + out.len();
        match &self.view {
            Some(view) if view.in_memory().is_none() && out.len() >= DIRECT_COPY && end <= self.len => {
                self.reached = self.reached.max(end);
                view.read_at_least(self.start + at as u64, out, end - at).map(drop)
            }
            _ => self.get(at, out.len()).map(|bytes| out.copy_from_slice(&bytes[..out.len()])),
        }
    }
}
