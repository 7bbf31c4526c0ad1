//! The open arrays of one entry of the cache.

use std::fs;
use std::ops::Range;
use std::sync::Arc;

use crate::error::Result;
use crate::geometry::cut;
use crate::storage::{Extent, Io, Pool, StoredFile, View};

/// How many bytes are read at a time for a checksum.
const CHECKED_AT_A_TIME: u64 = 1 << 18;

/// Prepared frames, and perhaps their validity. It holds its files open, so that it outlives their names.
pub struct CacheEntry {
    pub arrays: Vec<CachedArray>,
    /// The rows of a frame.
    pub rows: usize,
}

/// One open npy file.
pub struct CachedArray {
    view: View,
    header_len: usize,
    row_bytes: usize,
}

impl CachedArray {
    pub fn new(file: fs::File, header_len: usize, row_bytes: usize) -> Result<Self> {
        let stored = StoredFile::of_descriptor(&Arc::new(Pool::new(Io::Read, None)), file)?;
        Ok(Self { view: View::new(&stored)?, header_len, row_bytes })
    }

    /// The CRC-32 of the whole file.
    pub fn checksum(&self) -> Result<u32> {
        let mut extent = Extent::default();
        extent.point(&self.view, 0, self.view.len())?;
        cut(0..self.view.len(), CHECKED_AT_A_TIME).try_fold(0, |checksum, range| {
            let len = (range.end - range.start) as usize;
            Ok(zlib_rs::crc32::crc32(checksum, &extent.get(range.start as usize, len)?[..len]))
        })
    }
}

impl CacheEntry {
    /// Copies some rows of some frames of each array.
    pub fn read(
        &self,
        extents: &mut [Extent; 2],
        frames: impl Iterator<Item = u64>,
        rows: &Range<usize>,
        mut out: [&mut [u8]; 2],
    ) -> Result<()> {
        for (i, frame) in frames.enumerate() {
            for ((array, extent), out) in self.arrays.iter().zip(&mut *extents).zip(&mut out) {
                let start = array.header_len + (frame as usize * self.rows + rows.start) * array.row_bytes;
                let len = rows.len() * array.row_bytes;
                extent.point(&array.view, start as u64, len as u64)?;
                extent.copy(0, &mut out[i * len..][..len])?;
            }
        }
        Ok(())
    }
}
