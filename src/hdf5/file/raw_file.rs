//! A file of external storage, which holds values and nothing else.

use std::ops::Range;
use std::sync::Arc;

use super::handle::File;
use super::samples::{SAMPLE_BYTES, checksum};
use crate::error::{Error, Result, error};
use crate::hdf5::format::external::Segment;
use crate::storage::{StoredFile, View};

/// The file of one segment, with a sample of the segment as it first was.
pub struct RawFile {
    pub stored: Arc<StoredFile>,
    sampled: Range<u64>,
    checksum: u32,
}

impl RawFile {
    pub fn open(from: &File, segment: &Segment) -> Result<Self> {
        let stored = from.raw(&segment.name)?;
        let end = segment.offset.saturating_add(segment.len).min(stored.len());
        let start =
            segment.offset.min(end).midpoint(end.saturating_sub(SAMPLE_BYTES)).max(segment.offset.min(end));
        let mut raw = Self { stored, sampled: start..end.min(start + SAMPLE_BYTES), checksum: 0 };
        raw.checksum = raw.read_sample().map_err(|error| raw.blame(error))?;
        Ok(raw)
    }

    fn read_sample(&self) -> Result<u32> {
        let len = (self.sampled.end - self.sampled.start) as usize;
        Ok(checksum(&View::unchecked(&self.stored).read_values(self.sampled.start, len)?))
    }

    /// Fails if the file has been overwritten since it was opened.
    pub fn verify(&self) -> Result<()> {
        match self
            .stored
            .refresh()
            .and_then(|generation| Ok(generation == 0 || self.read_sample()? == self.checksum))
        {
            Ok(true) => Ok(()),
            Ok(false) => {
                Err(self
                    .blame(error!(Changed, "the file has changed since it was opened: it was overwritten")))
            }
            Err(error) => Err(self.blame(error)),
        }
    }

    pub fn blame(&self, error: Error) -> Error {
        error.in_file(self.stored.path().unwrap_or("".as_ref()))
    }
}
