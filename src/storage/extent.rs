//! One stretch of a file, such as a chunk, read mostly from front to back.

use std::ops::Range;
use std::sync::Arc;

use super::resident::Tenant;
use super::{Bytes, View};
use crate::buffer::Buffer;
use crate::error::{Result, ensure};

/// How much one positional read fetches when less is asked for.
const READ_AHEAD: usize = 128 << 10;
/// What the kernel maps around one page fault.
const FAULT_AROUND: usize = 64 << 10;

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
}

impl Extent {
    pub fn point(&mut self, view: &View, start: u64, len: u64) -> Result<()> {
        view.check(start, len)?;
        if !self.view.as_ref().is_some_and(|old| Arc::ptr_eq(&old.0, &view.0)) {
            self.view = Some(view.clone());
            self.tenant.leave();
        }
        self.tenant.read += len as usize + FAULT_AROUND;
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

    pub fn copy(&mut self, at: usize, out: &mut [u8]) -> Result<()> {
        let direct =
            self.view.as_ref().filter(|view| view.in_memory().is_none() && out.len() >= READ_AHEAD / 4);
        match direct {
            Some(view) if at + out.len() <= self.len => view.read_into(self.start + at as u64, out),
            _ => self.get(at, out.len()).map(|bytes| out.copy_from_slice(&bytes[..out.len()])),
        }
    }
}
