//! Getting blocks from the storage: for a reader who waits, or ahead of one.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::backend::truncated_in_mid_read;
use super::blocks::{Block, Cover};
use super::spares::Borrowed;
use super::stored_file::StoredFile;
use crate::error::{Error, ErrorKind, Result, error};
use crate::lock::lock;

/// The most that one request asks for. It takes an object store about as long as a round trip does.
pub const REQUEST_BYTES: u64 = 2 << 20;

/// How far a reader who goes through a file in order is read ahead of. Readers who wait at the same time share it.
const MOST_READ_AHEAD: u64 = 32 << 20;

/// The size of a block of metadata on near storage.
const PAGE: u64 = 4 << 10;

/// Blocks of one file that stay in memory for as long as this does.
pub struct Claim {
    file: Arc<StoredFile>,
    cover: Cover,
}

impl Claim {
    /// Claims some ranges, and the gaps between them that are not worth a request. Nothing is fetched yet.
    pub fn of_ranges(file: &Arc<StoredFile>, ranges: Vec<Range<u64>>) -> Self {
        Self::with(file, ranges, |range| lock(&file.blocks).cover(range, REQUEST_BYTES, 0))
    }

    /// The same, and the pool keeps the blocks.
    pub fn kept(file: &Arc<StoredFile>, ranges: Vec<Range<u64>>) -> Self {
        let claim = Self::of_ranges(file, ranges);
        file.pool.keep(&claim.cover.new);
        claim
    }

    /// The same for a short read. The pool keeps its blocks, and reads ahead if they follow those of earlier ones.
    pub fn with_read_ahead(file: &Arc<StoredFile>, ranges: Vec<Range<u64>>) -> Self {
        Self::with(file, ranges, |range| file.cover_and_keep(range))
    }

    fn with(file: &Arc<StoredFile>, ranges: Vec<Range<u64>>, cover: impl Fn(Range<u64>) -> Cover) -> Self {
        let mut claim = Self { file: file.clone(), cover: Cover::default() };
        for range in merged(ranges, file.pool.distance.worth_of_a_request()) {
            let Cover { all, new } = cover(range.start..range.end.min(file.len()));
            claim.cover.all.extend(all);
            claim.cover.new.extend(new);
        }
        claim
    }

    /// The bytes that it adds to memory.
    pub fn len(&self) -> u64 {
        self.cover.new.iter().map(|block| block.len()).sum()
    }

    /// Whether none of it is still on its way.
    pub fn has_come(&self) -> bool {
        self.cover.all.iter().all(|block| block.bytes.get().is_some())
    }

    /// Fetches all of it now.
    pub fn fetch(&self) {
        self.file.load(&self.cover.new);
    }

    /// The same work as batches of about one request's bytes, for separate threads.
    pub fn batches(&self) -> Vec<impl FnOnce() + Send + use<>> {
        let mut batches: Vec<Vec<Arc<Block>>> = Vec::new();
        let mut room = 0;
        for block in &self.cover.new {
            match batches.last_mut() {
                Some(batch) if block.len() <= room => batch.push(block.clone()),
                _ => {
                    batches.push(vec![block.clone()]);
                    room = REQUEST_BYTES;
                }
            }
            room = room.saturating_sub(block.len());
        }
        let errand = |batch: Vec<Arc<Block>>| {
            let file = self.file.clone();
            move || file.load(&batch)
        };
        batches.into_iter().map(errand).collect()
    }
}

/// Sorts ranges, and joins those that are at most `gap` apart.
fn merged(mut ranges: Vec<Range<u64>>, gap: u64) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let is_close = next.start <= kept.end.saturating_add(gap);
        if is_close {
            kept.end = kept.end.max(next.end);
        }
        is_close
    });
    ranges
}

impl StoredFile {
    /// The block that holds the start of some metadata. If there is none, its surroundings are fetched with it.
    pub(super) fn metadata_block(&self, wanted: Range<u64>) -> Arc<Block> {
        let distance = &self.pool.distance;
        let start = wanted.start - wanted.start % PAGE;
        let least_end = if distance.is_distant() { start + distance.worth_of_a_request() } else { 0 };
        let end = wanted.end.max(least_end).next_multiple_of(PAGE).min(self.len()).max(wanted.end);
        loop {
            if let Some(block) = lock(&self.blocks).holding(wanted.start) {
                return block;
            }
            let cover = self.cover_and_keep(start..end);
            self.load(&cover.new);
            if let Some(block) = cover.all.into_iter().find(|block| block.range.contains(&wanted.start)) {
                return block;
            }
        }
    }

    /// Covers a range with blocks that the pool keeps. Each miss in a streak reads as far ahead as the streak is long.
    fn cover_and_keep(&self, range: Range<u64>) -> Cover {
        let distance = &self.pool.distance;
        let mut blocks = lock(&self.blocks);
        let mut first_miss = range.start;
        while first_miss < range.end
            && let Some(block) = blocks.holding(first_miss)
        {
            first_miss = block.range.end;
        }
        let mut cover = blocks.cover(range.start..first_miss.min(range.end), REQUEST_BYTES, 0);
        if first_miss < range.end {
            let gap = distance.worth_of_a_request().max(range.end - range.start);
            let is_followed =
                |block: &Arc<Block>| distance.is_distant() && first_miss <= block.range.end + gap;
            let streak = blocks.before(first_miss).filter(is_followed).map_or(0, |block| block.streak);
            let share = MOST_READ_AHEAD / (1 + self.pool.loads.load(Relaxed));
            let end = (range.end + streak.min(share)).min(self.len()).max(range.end);
            let missed = blocks.cover(first_miss..end, REQUEST_BYTES, streak);
            cover.all.extend(missed.all);
            cover.new = missed.new;
        }
        drop(blocks);
        self.pool.keep(&cover.new);
        cover
    }

    /// A block's bytes. Whoever needs them first fetches them, so nobody waits for a request that stands in a queue.
    pub(super) fn bytes_of<'a>(&self, block: &'a Arc<Block>) -> Result<&'a [u8]> {
        if block.bytes.get().is_none() {
            self.load(std::slice::from_ref(block));
        }
        block.bytes.wait().as_ref().map(Borrowed::get).map_err(Error::clone)
    }

    /// Fetches those of the blocks that nobody else has begun to, as one batch.
    fn load(&self, blocks: &[Arc<Block>]) {
        let taken = Taken(blocks.iter().filter(|block| block.take()).collect());
        let fetch = || -> Result<Vec<Borrowed>> {
            let room_for = |block: &&Arc<Block>| self.pool.spares.borrow(block.len() as usize);
            let mut buffers = taken.0.iter().map(room_for).collect::<Result<Vec<_>>>()?;
            let starts = taken.0.iter().map(|block| block.range.start);
            let mut ranges: Vec<_> = starts.zip(buffers.iter_mut().map(Borrowed::get_mut)).collect();
            if !ranges.is_empty() {
                self.read_ranges(&mut ranges)?;
            }
            Ok(buffers)
        };
        self.pool.loads.fetch_add(1, Relaxed);
        let fetched = fetch();
        self.pool.loads.fetch_sub(1, Relaxed);
        match fetched {
            Ok(buffers) => {
                for (block, bytes) in taken.0.iter().zip(buffers) {
                    block.bytes.get_or_init(|| Ok(bytes));
                }
            }
            Err(error) => {
                for block in &taken.0 {
                    block.bytes.get_or_init(|| Err(error.clone()));
                }
            }
        }
    }

    /// Reads past the blocks, straight from the storage.
    pub(super) fn read_ranges(&self, ranges: &mut [(u64, &mut [u8])]) -> Result<()> {
        let handle = self.handle()?;
        let distance = &self.pool.distance;
        let longest = ranges.iter().map(|(_, buffer)| buffer.len()).max().unwrap_or(0);
        self.note_read();
        let read = distance.time(longest, || match ranges {
            [(offset, buffer)] if !distance.is_distant() => handle.storage().read_exact_at(buffer, *offset),
            _ => handle.storage().read_ranges(ranges),
        });
        read.map_err(read_failure)
    }
}

/// Whatever keeps an open file from being read, it is not that the file is missing.
pub(super) fn read_failure(error: io::Error) -> Error {
    if error.kind() == io::ErrorKind::UnexpectedEof {
        return truncated_in_mid_read();
    }
    match Error::from(error) {
        error if error.is_absence() => error.with_kind(ErrorKind::Changed),
        error => error,
    }
}

/// Blocks that this thread must fill. If a storage panics, their other readers get an error instead of waiting.
struct Taken<'a>(Vec<&'a Arc<Block>>);

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        for block in &self.0 {
            block.bytes.get_or_init(|| Err(error!(Io, "the thread that was fetching these bytes panicked")));
        }
    }
}

#[test]
fn ranges_are_merged_in_file_order_across_small_gaps() {
    assert_eq!(merged(vec![50..60, 0..10, 14..20, 2..4], 4), [0..20, 50..60]);
}
