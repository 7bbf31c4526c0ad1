//! What a dataset's header and values say of a writer who is still at work on it.

use super::dataset::{Dataset, Store};
use crate::error::Result;
use crate::hdf5::format::fill;
use crate::hdf5::format::object_header::{ObjectHeader, kind};

impl Dataset {
    /// Whether all its storage is set aside at once, so that having some does not show that a value was written.
    pub(crate) fn is_set_aside(&self) -> Result<bool> {
        if !matches!(self.stored.store, Store::Chunked(_)) {
            return Ok(true);
        }
        let view = self.file().view()?;
        let metadata = self.file().metadata(&view);
        let header = ObjectHeader::read(&metadata, self.stored.place.address)?;
        Ok(header.parse(kind::FILL, fill::is_allocated_at_once)?.unwrap_or(false))
    }

    /// How many of some stored bytes come before those that may never have been written.
    ///
    /// Zeros, and any byte that the fill value has, count as blank.
    pub(crate) fn len_before_blanks(&self, bytes: &[u8]) -> usize {
        let fill = self.declared_fill();
        bytes.iter().rposition(|byte| *byte != 0 && !fill.contains(byte)).map_or(0, |last| last + 1)
    }
}
