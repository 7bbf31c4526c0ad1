//! Local heaps, which hold the names of an old-style group (specification III.D).

use std::borrow::Cow;

use super::cursor::offset;
use super::metadata::Metadata;
use super::text::until_nul;
use crate::error::{Result, ensure};

/// The header starts with a signature, a version and reserved bytes.
const PREFIX_LEN: usize = 8;

/// A string does not say how long it is. This much is read first, and then several times more until it ends.
const FIRST_GUESS: u64 = 128;
const GUESS_GROWTH: u64 = 8;

pub struct LocalHeap<'a> {
    metadata: &'a Metadata<'a>,
    /// Where the strings are.
    address: u64,
    len: u64,
}

impl<'a> LocalHeap<'a> {
    pub fn read(metadata: &'a Metadata<'a>, address: u64) -> Result<Self> {
        let widths = metadata.widths;
        let header =
            metadata.signed("HEAP", address, (PREFIX_LEN + 2 * widths.length + widths.address) as u64)?;
        let mut cursor = metadata.cursor(&header[PREFIX_LEN..]);
        let len = cursor.length()?;
        let _free_list = cursor.length()?;
        Ok(Self { metadata, len, address: cursor.address()? })
    }

    /// Hints that every string is about to be read.
    pub fn prefetch(&self) {
        self.metadata.prefetch([self.address], self.len);
    }

    /// The string at `at`. It is fetched alone, since the heap of a large group runs to megabytes.
    pub fn get(&self, at: u64) -> Result<Cow<'a, [u8]>> {
        let left = self.len.saturating_sub(at);
        let mut guess = FIRST_GUESS;
        loop {
            let bytes = self.metadata.read(offset(self.address, at, 1)?, left.min(guess))?;
            let len = until_nul(&bytes).len();
            if len < bytes.len() {
                return Ok(match bytes {
                    Cow::Borrowed(bytes) => bytes[..len].into(),
                    Cow::Owned(bytes) => bytes[..len].to_vec().into(),
                });
            }
            ensure!(guess < left, Damaged, "a name runs off its heap");
            guess = guess.saturating_mul(GUESS_GROWTH);
        }
    }
}
