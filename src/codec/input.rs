//! What a filter reads: the stored chunk, or what the filters after it have made of that.

use crate::buffer::Buffer;
use crate::error::{Result, ensure};
use crate::storage::Extent;

#[derive(Default)]
pub struct Input {
    pub stored: Extent,
    staged: Buffer,
    /// How much of `staged` stands in for the stored bytes, if it does.
    staged_len: Option<usize>,
}

impl Input {
    pub fn reset(&mut self) {
        self.staged_len = None;
    }

    /// Makes the first `len` bytes of `buffer` the input, and leaves a spare buffer in its place.
    pub fn replace(&mut self, buffer: &mut Buffer, len: usize) {
        std::mem::swap(&mut self.staged, buffer);
        self.staged_len = Some(len);
    }

    pub fn len(&self) -> usize {
        self.staged_len.unwrap_or(self.stored.len())
    }

    pub fn shorten(&mut self, len: usize) {
        match &mut self.staged_len {
            Some(staged) => *staged = len.min(*staged),
            None => self.stored.shorten(len),
        }
    }

    /// The bytes from `at` on: at least `len`, and whatever follows at no cost, even beyond the input.
    #[inline]
    pub fn get(&mut self, at: usize, len: usize) -> Result<&[u8]> {
        let Some(staged) = self.staged_len else { return self.stored.get(at, len) };
        ensure!(at <= staged && len <= staged - at, Damaged, "the chunk ends early");
        Ok(&self.staged.get()[at..])
    }

    pub fn all(&mut self) -> Result<&[u8]> {
        let len = self.len();
        Ok(&self.get(0, len)?[..len])
    }

    pub fn copy(&mut self, at: usize, out: &mut [u8]) -> Result<()> {
        match self.staged_len {
            None => self.stored.copy(at, out),
            Some(_) => self.get(at, out.len()).map(|bytes| out.copy_from_slice(&bytes[..out.len()])),
        }
    }
}
