//! What the parsers need of a file.

use std::borrow::Cow;
use std::ops::Range;

use crate::error::Result;

/// The bytes of a file.
pub trait ReadAt {
    /// Exactly `len` bytes from `offset`, counted from the start of the file.
    fn read_at(&self, offset: u64, len: usize) -> Result<Cow<'_, [u8]>>;

    /// Hints that these ranges are about to be read, so that distant storage can fetch them together.
    ///
    /// The ranges come from the file, so they may overlap, be vast, or lie beyond its end.
    fn prefetch(&self, _ranges: &[Range<u64>]) {}

    /// The same as [`Self::read_at`], past any cache.
    fn read_again(&self, offset: u64, len: usize) -> Result<Cow<'_, [u8]>> {
        self.read_at(offset, len)
    }

    /// Whether the bytes are known to have been written to lately.
    fn is_fresh(&self) -> bool {
        false
    }
}
