//! What a filter reads: the stored chunk, or what the filters that were undone before it have made of that.

use crate::buffer::Buffer;
use crate::error::{Result, ensure};
use crate::simd::SLACK;
use crate::storage::{Extent, View};

#[derive(Default)]
pub struct Input {
    stored: Extent,
    replacement: Buffer,
    /// How much of `replacement` stands in for the stored bytes, if it does.
    replacement_len: Option<usize>,
    /// A copy of a block that had no slack after it.
    padded: Buffer,
}

impl Input {
    /// Makes `len` bytes of a file the input.
    pub fn point(&mut self, view: &View, offset: u64, len: u64) -> Result<()> {
        self.replacement_len = None;
        self.stored.point(view, offset, len)
    }

    /// Makes the first `len` bytes of `buffer` the input, and leaves a spare buffer in its place.
    pub fn replace(&mut self, buffer: &mut Buffer, len: usize) {
        std::mem::swap(&mut self.replacement, buffer);
        self.replacement_len = Some(len);
    }

    /// Gives all its bytes away.
    pub fn take(&mut self) -> Result<Buffer> {
        let Some(len) = self.replacement_len.take() else { return Buffer::copied(self.all()?) };
        self.replacement.resize(len)?;
        Ok(std::mem::take(&mut self.replacement))
    }

    /// Says that the next stored bytes are going to be copied in bursts of this length, up to `end`.
    pub fn expect(&mut self, burst: usize, end: usize) {
        self.stored.expect(burst, end);
    }

    /// How far into the stored bytes it has had to look.
    pub fn stored_reached(&self) -> usize {
        self.stored.reached()
    }

    pub fn len(&self) -> usize {
        self.replacement_len.unwrap_or(self.stored.len())
    }

    /// Leaves a trailer out.
    pub fn shorten(&mut self, len: usize) {
        match &mut self.replacement_len {
            Some(current) => *current = len.min(*current),
            None => self.stored.shorten(len),
        }
    }

    /// The bytes from `at` on: at least `len`, and whatever follows at no cost, even beyond the input.
    #[inline]
    pub fn get(&mut self, at: usize, len: usize) -> Result<&[u8]> {
        let Some(end) = self.replacement_len else { return self.stored.get(at, len) };
        ensure!(at <= end && len <= end - at, Damaged, "the chunk ends early");
        Ok(&self.replacement.get()[at..])
    }

    /// The same, followed by the spare bytes without which LZ4 takes its slow decoder.
    #[inline]
    pub fn get_with_slack(&mut self, at: usize, len: usize) -> Result<&[u8]> {
        let remaining = self.len().saturating_sub(at);
        if len + SLACK <= remaining {
            return self.get(at, len + SLACK);
        }
        if self.get(at, len)?.len() >= len + SLACK {
            return self.get(at, len);
        }
        // Nothing follows the last block of a chunk that was fetched, and that block may be the only one.
        let mut padded = std::mem::take(&mut self.padded);
        padded.resize(len + SLACK)?[..len].copy_from_slice(self.exactly(at, len)?);
        self.padded = padded;
        Ok(self.padded.get())
    }

    /// Fetches everything at once, for a reader that would otherwise jump back and forth in small steps.
    pub fn fetch_all(&mut self) -> Result<()> {
        self.all().map(drop)
    }

    /// Exactly `len` bytes from `at` on.
    #[inline]
    pub fn exactly(&mut self, at: usize, len: usize) -> Result<&[u8]> {
        Ok(&self.get(at, len)?[..len])
    }

    /// A copy of a few bytes, such as a number or a header.
    #[inline]
    pub fn array<const N: usize>(&mut self, at: usize) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        bytes.copy_from_slice(self.exactly(at, N)?);
        Ok(bytes)
    }

    pub fn all(&mut self) -> Result<&[u8]> {
        self.exactly(0, self.len())
    }

    /// Fills `out` with the bytes from `at` on.
    pub fn copy(&mut self, at: usize, out: &mut [u8]) -> Result<()> {
        if self.replacement_len.is_none() {
            return self.stored.copy(at, out);
        }
        out.copy_from_slice(self.exactly(at, out.len())?);
        Ok(())
    }
}
