//! A file of external storage, which holds values and nothing else.

use std::ops::Range;
use std::sync::Arc;

use super::handle::File;
use super::samples::{SAMPLE_BYTES, checksum, overwritten};
use crate::error::{Error, Result};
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
        let first = segment.offset.min(end);
        // The sample lies in the middle of what the file has of the segment.
        let len = SAMPLE_BYTES.min(end - first);
        let start = first.midpoint(end - len);
        let mut raw = Self { stored, sampled: start..start + len, checksum: 0 };
        raw.checksum = raw.read_sample().map_err(|error| raw.blame(error))?;
        Ok(raw)
    }

    fn read_sample(&self) -> Result<u32> {
        let len = (self.sampled.end - self.sampled.start) as usize;
        Ok(checksum(&View::unchecked(&self.stored).read_values(self.sampled.start, len)?))
    }

    /// Fails if the file has been overwritten since it was opened.
    pub fn verify(&self) -> Result<()> {
        let generation = self.stored.refresh().map_err(|error| self.blame(error))?;
        let was_written_to = generation > 0;
        if was_written_to && self.read_sample().map_err(|error| self.blame(error))? != self.checksum {
            return Err(self.blame(overwritten()));
        }
        Ok(())
    }

    /// Names the file in an error.
    pub fn blame(&self, error: Error) -> Error {
        error.in_file(self.stored.path().unwrap_or("".as_ref()))
    }
}
