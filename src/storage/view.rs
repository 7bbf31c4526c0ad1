//! Reading a file's bytes.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use super::backend::{Io, Storage};
use super::blocks::Block;
use super::distance::MOST_IN_FLIGHT;
use super::fetch::{Claim, REQUEST_BYTES, read_failure};
use super::handle::Handle;
use super::pool::Pool;
use super::stored_file::StoredFile;
use crate::error::{Result, ensure};
use crate::limits::zeroed;
use crate::lock::lock;

#[cfg(fuzzing)]
thread_local! {
    /// Has metadata read past the blocks, so that the maker of seeds can record just the bytes that matter.
    pub static READS_EXACTLY: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// One reader's access to a file, which it keeps open once it has had to read from it.
#[derive(Clone)]
pub struct View(Arc<Inner>);

struct Inner {
    file: Arc<StoredFile>,
    handle: OnceLock<Arc<Handle>>,
    /// Whether metadata may change at any moment, and so is never read through blocks.
    is_volatile: bool,
    /// The block of metadata that was read last. The next read is mostly in it, and then needs no shared lock.
    last_block: Mutex<Option<Arc<Block>>>,
}

impl View {
    /// Starts to read a file as it is now.
    pub fn new(file: &Arc<StoredFile>) -> Result<Self> {
        file.glance()?;
        Ok(Self::unchecked(file))
    }

    /// The same for a file that has just been opened or refreshed.
    pub fn unchecked(file: &Arc<StoredFile>) -> Self {
        Self(Arc::new(Inner {
            file: file.clone(),
            handle: file.open_handle().map_or_else(OnceLock::new, OnceLock::from),
            #[cfg(not(fuzzing))]
            is_volatile: file.is_volatile(),
            #[cfg(fuzzing)]
            is_volatile: file.is_volatile() || READS_EXACTLY.get(),
            last_block: Mutex::default(),
        }))
    }

    /// A view of bytes that belong to no scan.
    #[cfg_attr(not(fuzzing), allow(dead_code, reason = "for tests and fuzz targets"))]
    pub fn of(storage: impl Storage + 'static) -> Result<Self> {
        Self::new(&StoredFile::pinned(&Pool::new(Io::Read, None).into(), storage)?)
    }

    pub fn file(&self) -> &Arc<StoredFile> {
        &self.0.file
    }

    pub fn len(&self) -> u64 {
        self.0.file.len()
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn open_handle(&self) -> Option<&Handle> {
        self.0.handle.get().map(|handle| &**handle)
    }

    pub(super) fn handle(&self) -> Result<&Handle> {
        if let Some(handle) = self.open_handle() {
            return Ok(handle);
        }
        let handle = self.0.file.handle()?;
        Ok(self.0.handle.get_or_init(|| handle))
    }

    /// The whole file, if it is mapped or in memory.
    #[inline]
    pub(super) fn in_memory(&self) -> Option<&[u8]> {
        self.open_handle()?.in_memory()
    }

    /// Checks that the file holds these bytes, before anything is allocated for them.
    pub fn check(&self, offset: u64, len: u64) -> Result<()> {
        let end = offset.saturating_add(len);
        if end > self.in_memory().map_or(self.len(), |bytes| bytes.len() as u64) {
            // A writer may have added them since the file was last looked at.
            let size = self.handle()?.storage().size()?;
            ensure!(
                end <= size,
                Damaged,
                "the file is truncated: it has {size} bytes, but its contents reach byte {end}"
            );
        }
        Ok(())
    }

    /// Reads metadata, through blocks that make the next small read nearby free.
    #[inline]
    pub fn read(&self, offset: u64, len: usize) -> Result<Cow<'_, [u8]>> {
        self.borrow_or_read(offset, len, |out| match self.0.is_volatile {
            true => self.read_directly(offset, out),
            false => self.read_through_blocks(offset, out),
        })
    }

    /// Reads values, which are not kept.
    pub fn read_values(&self, offset: u64, len: usize) -> Result<Cow<'_, [u8]>> {
        self.borrow_or_read(offset, len, |out| self.read_at_least(offset, out, len).map(drop))
    }

    /// Reads past any block that is held.
    pub fn read_again(&self, offset: u64, len: usize) -> Result<Cow<'_, [u8]>> {
        self.borrow_or_read(offset, len, |out| self.read_directly(offset, out))
    }

    #[inline]
    fn borrow_or_read(
        &self,
        offset: u64,
        len: usize,
        read: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Cow<'_, [u8]>> {
        if let Some(bytes) = self.in_memory().and_then(|all| all.get(offset as usize..)?.get(..len)) {
            self.0.file.note_read();
            return Ok(bytes.into());
        }
        self.check(offset, len as u64)?;
        let mut bytes = zeroed(len)?;
        read(&mut bytes)?;
        Ok(bytes.into())
    }

    fn read_through_blocks(&self, mut offset: u64, mut out: &mut [u8]) -> Result<()> {
        let file = &self.0.file;
        let mut last = lock(&self.0.last_block);
        while !out.is_empty() {
            let known = last.take().filter(|block| block.range.contains(&offset));
            let block = known.unwrap_or_else(|| file.metadata_block(offset..offset + out.len() as u64));
            let copied = self.copy_from(&block, offset, out)?;
            offset += copied as u64;
            out = &mut out[copied..];
            *last = Some(block);
        }
        Ok(())
    }

    /// Copies as much as the block holds, and says how much that was.
    fn copy_from(&self, block: &Arc<Block>, offset: u64, out: &mut [u8]) -> Result<usize> {
        let bytes = &self.0.file.bytes_of(block)?[(offset - block.range.start) as usize..];
        let len = bytes.len().min(out.len());
        out[..len].copy_from_slice(&bytes[..len]);
        Ok(len)
    }

    /// Fills at least `least` bytes of `out`, and the rest unless that takes a request of its own. Says how many.
    pub(super) fn read_at_least(&self, offset: u64, out: &mut [u8], least: usize) -> Result<usize> {
        let mut done = 0;
        while done < least
            && let Some(block) = self.fetched(offset + done as u64)
        {
            done += self.copy_from(&block, offset + done as u64, &mut out[done..])?;
        }
        if done >= least {
            return Ok(done);
        }
        self.read_directly(offset + done as u64, &mut out[done..])?;
        Ok(out.len())
    }

    /// The block that was fetched ahead for these values, if there is one.
    pub(super) fn fetched(&self, offset: u64) -> Option<Arc<Block>> {
        let file = &self.0.file;
        file.pool.distance.was_ever_distant().then(|| lock(&file.blocks).holding(offset))?
    }

    fn read_directly(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let file = &self.0.file;
        let storage = self.handle()?.storage();
        if file.pool.distance.is_distant() {
            let starts = (offset..).step_by(REQUEST_BYTES as usize);
            let mut requests: Vec<_> = starts.zip(out.chunks_mut(REQUEST_BYTES as usize)).collect();
            return file.read_ranges(&mut requests);
        }
        file.note_read();
        file.pool.distance.time(out.len(), || storage.read_exact_at(out, offset)).map_err(read_failure)
    }

    /// Whether it pays to fetch bytes before they are needed.
    pub fn is_distant(&self) -> bool {
        self.0.file.pool.distance.is_distant() && self.in_memory().is_none()
    }

    /// Fetches ranges of metadata that are about to be read, all at once. Failures are left for those reads to meet.
    pub fn prefetch(&self, ranges: &[Range<u64>]) {
        /// Any more would push the first ranges out of the pool before they are read.
        const MOST_BYTES: u64 = 48 << 20;
        /// Each range may bring a gap with it, so the bytes are counted again after this many.
        const RANGES_AT_A_TIME: usize = 4 * MOST_IN_FLIGHT;
        if !self.is_distant() || self.0.is_volatile {
            return;
        }
        let mut sorted = ranges.to_vec();
        sorted.sort_unstable_by_key(|range| range.start);
        let mut left = MOST_BYTES;
        for ranges in sorted.chunks(RANGES_AT_A_TIME) {
            let is_small = |range: &&Range<u64>| {
                range.end.saturating_sub(range.start) <= MOST_BYTES / ranges.len() as u64
            };
            let claim = Claim::kept(&self.0.file, ranges.iter().filter(is_small).cloned().collect());
            claim.fetch();
            left = left.saturating_sub(claim.len());
            if left == 0 {
                break;
            }
        }
    }
}
