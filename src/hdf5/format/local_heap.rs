//! Local heaps, which hold the names of an old-style group (specification III.D).

use std::borrow::Cow;

use super::{Metadata, offset, until_nul};
use crate::error::{Result, ensure};

pub struct LocalHeap<'a> {
    metadata: &'a Metadata<'a>,
    address: u64,
    len: u64,
}

impl<'a> LocalHeap<'a> {
    pub fn read(metadata: &'a Metadata<'a>, address: u64) -> Result<Self> {
        let widths = metadata.widths;
        let header = metadata.signed("HEAP", address, (8 + 2 * widths.length + widths.address) as u64)?;
        let mut cursor = metadata.cursor(&header[8..]);
        let len = cursor.length()?;
        Ok(Self { metadata, len, address: cursor.skip(widths.length)?.address()? })
    }

    /// The string at `at`. It is fetched alone, since the heap of a large group runs to megabytes.
    pub fn get(&self, at: u64) -> Result<Cow<'a, [u8]>> {
        let left = self.len.saturating_sub(at);
        let mut guess = 128;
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
            guess = guess.saturating_mul(8);
        }
    }
}
