//! One stretch of a file, such as a chunk, read mostly from front to back.

use std::ops::Range;
use std::sync::Arc;

use super::resident::Tenant;
use super::{Bytes, View};
use crate::buffer::Buffer;
use crate::error::{Result, ensure};

/// How much one positional read fetches when less is asked for.
const READ_AHEAD: usize = 128 << 10;
/// What the kernel maps around one page fault, and half of that.
const NEAR: u64 = 64 << 10;
const FAULTED: usize = 32 << 10;

/// It is pointed at one stretch after another, and keeps its buffer.
#[derive(Default)]
pub struct Extent {
    view: Option<View>,
    start: u64,
    len: usize,
    /// For positional reads: the bytes of the extent that `buffer` holds.
    buffered: Range<usize>,
    buffer: Buffer,
    tenant: Tenant,
    /// If it follows the last extent closely: how much of the one after it has been fetched ahead.
    ahead: Option<usize>,
}

impl Extent {
    pub fn point(&mut self, view: &View, start: u64, len: u64) -> Result<()> {
        view.check(start, len)?;
        let is_same_file = self.view.as_ref().is_some_and(|old| Arc::ptr_eq(&old.0, &view.0));
        if !is_same_file {
            self.view = Some(view.clone());
            self.tenant.leave();
        }
        self.ahead = (is_same_file && start.wrapping_sub(self.start) < self.len as u64 + NEAR).then_some(0);
        self.tenant.read += len as usize + NEAR as usize;
        (self.start, self.len, self.buffered) = (start, len as usize, 0..0);
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Leaves a trailer out.
    pub fn shorten(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// The bytes from `at` on: at least `len`, and whatever follows at no cost, even beyond the extent.
    #[inline]
    pub fn get(&mut self, at: usize, len: usize) -> Result<&[u8]> {
        ensure!(at <= self.len && len <= self.len - at, Damaged, "the chunk ends early");
        let offset = self.start as usize + at;
        let Some(view) = &self.view else { return Ok(&[]) };
        if let Bytes::Mapped(map, leases) = &view.0.bytes {
            self.tenant.touch(leases, map, offset..offset + len);
        }
        if let Some(bytes) = view.in_memory() {
            return Ok(&bytes[offset..]);
        }
        if at < self.buffered.start || at + len > self.buffered.end {
            let len = len.max(READ_AHEAD).min(self.len - at);
            self.buffered = 0..0;
            view.read_into(offset as u64, self.buffer.resize(len)?)?;
            self.buffered = at..at + len;
        }
        Ok(&self.buffer.get()[(at - self.buffered.start).min(self.buffered.len())..self.buffered.len()])
    }

    /// Starts to fetch another `len` of the first `most` bytes after the extent, if reading runs that way.
    ///
    /// A decoder calls this as it goes, so that the next chunk arrives in cache while this one is decoded.
    #[inline]
    pub fn look_ahead(&mut self, len: usize, most: usize) {
        let (Some(done), Some(Bytes::Mapped(map, _))) =
            (self.ahead, self.view.as_ref().map(|view| &view.0.bytes))
        else {
            return;
        };
        let (next, end) = (&map[self.start as usize + self.len..], most.min(done + len));
        // A prefetch cannot fault a page in, so a real load does that now and then.
        if done == 0 || done / FAULTED != end / FAULTED {
            std::hint::black_box(next.get(end).copied());
        }
        (done..end).step_by(64).for_each(|at| crate::simd::prefetch(next, at));
        self.ahead = (end < most).then_some(end);
    }

    pub fn copy(&mut self, at: usize, out: &mut [u8]) -> Result<()> {
        let direct =
            self.view.as_ref().filter(|view| view.in_memory().is_none() && out.len() >= READ_AHEAD / 4);
        match direct {
            Some(view) if at + out.len() <= self.len => view.read_into(self.start + at as u64, out),
            _ => self.get(at, out.len()).map(|bytes| out.copy_from_slice(&bytes[..out.len()])),
        }
    }
}
