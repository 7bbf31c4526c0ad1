//! The six chunk indexes behind one lookup.
//!
//! Each chunk has a key, its number in the order in which its index stores it. An index hands out pages:
//! the written chunks in a range of keys.

use std::cmp::Ordering;
use std::ops::Range;

use crate::error::{ErrorKind, Result, bail, ensure, error};
use crate::geometry::{Axes, strides, unravel};
use crate::hdf5::format::btree2::BTree2;
use crate::hdf5::format::dataspace::Dataspace;
use crate::hdf5::format::layout::{ChunkEntry, Chunked, IndexKind};
use crate::hdf5::format::{Cursor, Metadata, UNLIMITED, btree1, chunk_array, offset};
use crate::limits::product;

/// How many written chunks a page holds at most.
pub const PAGE_LEN: usize = 128;
/// What a record that is passed over counts for against the limit on metadata.
const SKIPPED_RECORD_COST: u64 = 64;
/// A page starts at a multiple of this, which is short enough for the page to reach the key that was asked for.
const PAGE_ALIGNMENT: u64 = PAGE_LEN as u64 / 2;

/// The type of the nodes of a version 1 B-tree that lists chunks.
const CHUNK_NODES: u8 = 1;
/// In a record of such a tree, the coordinates come after the stored size and the filter mask.
const COORDINATES_AT: usize = 2 * size_of::<u32>();
const COORDINATE_LEN: usize = size_of::<u64>();

/// One stored chunk of a dataset. See [`Dataset::chunks`](crate::Dataset::chunks).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chunk {
    /// The dataset coordinates of its first element.
    pub start: Vec<u64>,
    /// Where its bytes are, counted from the start of the file.
    pub address: u64,
    /// How many bytes are stored.
    pub size: u64,
    /// Bit `i` is set if filter `i` was not applied to it.
    pub filter_mask: u32,
}

/// How the chunks of one dataset are numbered, and where their index is.
pub struct ChunkIndex {
    layout: Chunked,
    /// The shape of the dataset.
    extent: Axes<u64>,
    /// How many chunks cover each axis of the dataset as it is now.
    grid: Axes<u64>,
    /// What one step along each axis of the grid adds to the key.
    pub key_strides: Axes<u64>,
    /// The size of a decoded chunk.
    pub bytes: u64,
    /// Whether no chunk reaches past the dataset's shape.
    has_whole_chunks: bool,
}

/// All the written chunks in a range of keys, in order.
#[derive(Clone, Default)]
pub struct Page {
    /// The last page ends at `u64::MAX`.
    pub keys: Range<u64>,
    pub entries: Vec<(u64, ChunkEntry)>,
}

impl Page {
    /// The chunk with a key, if it was written.
    pub fn entry(&self, key: u64) -> Option<ChunkEntry> {
        self.from(key).first().filter(|(first, _)| *first == key).map(|(_, entry)| *entry)
    }

    /// The written chunks from a key on, as far as the page goes.
    pub fn from(&self, key: u64) -> &[(u64, ChunkEntry)] {
        &self.entries[self.entries.partition_point(|entry| entry.0 < key)..]
    }
}

impl ChunkIndex {
    pub fn new(layout: Chunked, space: &Dataspace) -> Result<Self> {
        ensure!(
            layout.shape.len() == space.shape.len(),
            Damaged,
            "chunks of {:?} do not suit the shape {:?}",
            layout.shape,
            space.shape
        );
        let cover = |shape: &[u64]| -> Axes<u64> {
            shape.iter().zip(&layout.shape).map(|(len, chunk)| len.div_ceil(*chunk)).collect()
        };
        let grid = cover(&space.shape);
        // Arrays number their slots over the maximum shape, with the unlimited axis as the slowest.
        let is_array =
            matches!(layout.index, IndexKind::Implicit | IndexKind::FixedArray | IndexKind::ExtensibleArray);
        let mut slots = if is_array { cover(&space.max_shape) } else { grid.clone() };
        let slowest = space.max_shape.iter().position(|&max| is_array && max == UNLIMITED).unwrap_or(0);
        slots[slowest] = grid[slowest];
        slots[..=slowest].rotate_right(1);
        product(slots.iter().copied())?;
        let mut key_strides = strides(&slots);
        key_strides[..=slowest].rotate_left(1);
        let bytes = product(layout.shape.iter().copied().chain([layout.element_size]))?;
        let has_whole_chunks =
            space.shape.iter().zip(&layout.shape).all(|(len, chunk)| len.is_multiple_of(*chunk));
        Ok(Self { layout, extent: space.shape.clone(), grid, key_strides, bytes, has_whole_chunks })
    }

    pub fn shape(&self) -> &[u64] {
        &self.layout.shape
    }

    /// Whether no chunk had been written when its header was read.
    pub fn is_unwritten(&self) -> bool {
        self.layout.address.is_none()
    }

    /// One more than the key of the last chunk.
    pub fn key_count(&self) -> u64 {
        let axes = self.grid.iter().zip(&self.key_strides);
        let last_key: u64 = axes.map(|(len, stride)| len.saturating_sub(1) * stride).sum();
        last_key + 1
    }

    /// The grid coordinates of a key, unless it is a slot beyond the present shape.
    pub fn coordinates(&self, key: u64) -> Option<Axes<u64>> {
        let mut axes: Axes<usize> = (0..self.grid.len()).collect();
        axes.sort_by_key(|&axis| std::cmp::Reverse(self.key_strides[axis]));
        let mut coordinates = Axes::from_elem(0, self.grid.len());
        let mut rest = key;
        for axis in axes.into_iter().filter(|&axis| self.grid[axis] > 1) {
            let stride = self.key_strides[axis].max(1);
            coordinates[axis] = rest / stride;
            rest %= stride;
        }
        (rest == 0 && coordinates.iter().zip(&self.grid).all(|(at, len)| at < len)).then_some(coordinates)
    }

    /// The page around a key.
    pub fn page(&self, metadata: &Metadata, key: u64) -> Result<Page> {
        let mut page = Page { keys: key - key % PAGE_ALIGNMENT..u64::MAX, entries: Vec::new() };
        let mut is_full = false;
        let visited = self.visit(metadata, page.keys.start, &mut |key, mut entry| {
            ensure!(
                page.entries.last().is_none_or(|last| last.0 < key),
                Damaged,
                "the chunk index is out of order"
            );
            if page.entries.len() == PAGE_LEN {
                page.keys.end = key;
                is_full = true;
                // Only an error ends a visit early. This one goes no further than this function.
                return Err(error!(Cancelled, "the page is full"));
            }
            if self.layout.has_raw_edges && self.is_edge(key) {
                entry.filter_mask = u32::MAX;
            }
            page.entries.push((key, entry));
            Ok(())
        });
        let Err(error) = visited else { return Ok(page) };
        match page.entries.last() {
            _ if is_full => Ok(page),
            // Damage further on in the index spares the chunks before it.
            Some(&(last, _)) if last >= key && error.kind() != ErrorKind::Cancelled => {
                Ok(Page { keys: page.keys.start..last + 1, ..page })
            }
            _ => Err(error),
        }
    }

    /// How much of a chunk lies inside the dataset along each axis.
    pub fn filled_shape(&self, key: u64) -> Option<Axes<u64>> {
        if self.has_whole_chunks {
            return Some(self.shape().into());
        }
        let coordinates = self.coordinates(key)?;
        let filled = |(axis, len): (usize, &u64)| (self.extent[axis] - coordinates[axis] * len).min(*len);
        Some(self.shape().iter().enumerate().map(filled).collect())
    }

    /// Whether a chunk reaches past the dataset's shape.
    fn is_edge(&self, key: u64) -> bool {
        self.filled_shape(key).is_some_and(|filled| *filled != *self.shape())
    }

    /// Visits the written chunks from a key on, in order.
    fn visit(
        &self,
        metadata: &Metadata,
        from: u64,
        found: &mut dyn FnMut(u64, ChunkEntry) -> Result<()>,
    ) -> Result<()> {
        let Some(address) = self.layout.address.filter(|_| !self.grid.contains(&0)) else { return Ok(()) };
        let end = self.key_count();
        let mut element = |key, cursor: Cursor| match ChunkEntry::parse(cursor, self.bytes)? {
            Some(entry) => found(key, entry),
            None => Ok(()),
        };
        match self.layout.index {
            IndexKind::Single(_) if end > 1 => bail!(Damaged, "an index for one chunk serves {end}"),
            IndexKind::Single(filtered) => {
                let (size, filter_mask) = filtered.unwrap_or((self.bytes, 0));
                (from..1).try_for_each(|key| found(key, ChunkEntry { address, size, filter_mask }))
            }
            IndexKind::Implicit => {
                // Nothing else ties the number of chunks to the size of the file.
                metadata.read(offset(address, end, self.bytes)?, 0)?;
                (from..end).try_for_each(|key| {
                    let address = address + key * self.bytes;
                    found(key, ChunkEntry { address, size: self.bytes, filter_mask: 0 })
                })
            }
            IndexKind::FixedArray => chunk_array::visit_fixed(metadata, address, from..end, &mut element),
            IndexKind::ExtensibleArray => {
                chunk_array::visit_extensible(metadata, address, from..end, &mut element)
            }
            IndexKind::BTree1 => self.visit_btree1(metadata, address, from, found),
            IndexKind::BTree2 => self.visit_btree2(metadata, address, from, found),
        }
    }

    /// The key of grid coordinates, unless they lie beyond the present shape.
    fn key(&self, coordinates: impl Iterator<Item = u64>) -> Option<u64> {
        coordinates
            .enumerate()
            .map(|(axis, at)| (at < self.grid[axis]).then(|| at * self.key_strides[axis]))
            .sum()
    }

    /// A record is the stored size, the filter mask, and the coordinates of the first element.
    fn visit_btree1(
        &self,
        metadata: &Metadata,
        root: u64,
        from: u64,
        found: &mut dyn FnMut(u64, ChunkEntry) -> Result<()>,
    ) -> Result<()> {
        let rank = self.grid.len();
        let first: Axes<u64> = unravel(from, &self.grid)
            .iter()
            .zip(self.shape())
            .map(|(at, len)| at.saturating_mul(*len))
            .collect();
        let is_early = |record: &[u8]| Ok(words(&record[COORDINATES_AT..], rank).le(first.iter().copied()));
        let search = btree1::Search {
            node_type: CHUNK_NODES,
            // One more coordinate, which is always 0, counts the bytes within an element.
            key_len: COORDINATES_AT + COORDINATE_LEN * (rank + 1),
            is_early: &is_early,
            is_in_time: &|_| Ok(true),
        };
        search.visit(metadata, root, &mut |record, address| {
            let start = || words(&record[COORDINATES_AT..], rank).zip(self.shape());
            ensure!(start().all(|(at, len)| at % len == 0), Damaged, "a chunk starts off the chunk grid");
            let mut cursor = metadata.cursor(record);
            match self.key(start().map(|(at, len)| at / len)) {
                Some(key) if key >= from => {
                    let size = cursor.u32()?.into();
                    found(key, ChunkEntry { address, size, filter_mask: cursor.u32()? })
                }
                _ => metadata.spend(SKIPPED_RECORD_COST),
            }
        })
    }

    /// A record is a [`ChunkEntry`] and the grid coordinates.
    fn visit_btree2(
        &self,
        metadata: &Metadata,
        header: u64,
        from: u64,
        found: &mut dyn FnMut(u64, ChunkEntry) -> Result<()>,
    ) -> Result<()> {
        let rank = self.grid.len();
        let first = unravel(from, &self.grid);
        let entry_len = |record: &[u8]| {
            let len = record.len().checked_sub(COORDINATE_LEN * rank);
            len.ok_or_else(|| error!(Damaged, "a chunk record is too short"))
        };
        // Every record from the first on counts as a match.
        let order = |record: &[u8]| {
            Ok(words(&record[entry_len(record)?..], rank).cmp(first.iter().copied()).min(Ordering::Equal))
        };
        BTree2::read(metadata, header)?.visit(&order, &mut |record| {
            let (entry, coordinates) = record.split_at(entry_len(record)?);
            match (self.key(words(coordinates, rank)), ChunkEntry::parse(metadata.cursor(entry), self.bytes)?)
            {
                (Some(key), Some(entry)) => found(key, entry),
                _ => metadata.spend(SKIPPED_RECORD_COST),
            }
        })
    }
}

/// The first `count` numbers of eight bytes.
fn words(bytes: &[u8], count: usize) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().take(count).map(|word| u64::from_le_bytes(*word))
}

#[cfg(test)]
mod tests {
    use std::borrow::Cow;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;
    use crate::hdf5::format::ReadAt;

    /// Storage that is interrupted after some reads.
    struct Interrupted {
        bytes: Vec<u8>,
        reads: AtomicUsize,
        most_reads: usize,
    }

    impl ReadAt for Interrupted {
        fn read_at(&self, offset: u64, len: usize) -> Result<Cow<'_, [u8]>> {
            ensure!(self.reads.fetch_add(1, Relaxed) < self.most_reads, Cancelled, "it was interrupted");
            Ok(self.bytes[offset as usize..][..len].into())
        }
    }

    #[test]
    fn an_interrupted_lookup_fails_instead_of_finding_chunks_unwritten() {
        let path = "fixtures/eiger/scan_data_000001.h5";
        let file = crate::File::open(path).unwrap();
        let dataset = file.dataset("entry/data/data").unwrap();
        for most_reads in 0.. {
            let storage = Interrupted { bytes: std::fs::read(path).unwrap(), reads: 0.into(), most_reads };
            let metadata = Metadata::new(&storage, file.superblock(), file.limits());
            match dataset.index().unwrap().page(&metadata, 0) {
                Ok(page) => return assert_eq!(page.entries.len(), 6),
                Err(error) => assert_eq!(error.kind(), ErrorKind::Cancelled),
            }
        }
    }
}
