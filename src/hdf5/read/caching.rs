//! Which chunks go into the shared cache, and when they leave it.
//!
//! A cached chunk takes a lock and fresh memory, and is decoded whole. So only those go in that are wanted again.

use std::sync::Arc;

use super::filled::{Filled, is_deep};
use super::piece::Usage;
use super::terms::Reuse;
use crate::codec::{has_bit_planes, is_seekable};
use crate::hdf5::file::{CACHE_BYTES, CachedChunk, Dataset};
use crate::hdf5::format::layout::ChunkEntry;

/// Any part of a seekable chunk costs about as much as this many bytes of it: without filters or with bitshuffle's
/// small blocks, and with the large blocks of the others.
const SMALL_PART_BYTES: u64 = 16 << 10;
const LARGE_PART_BYTES: u64 = 1 << 20;
/// A dataset of up to this many bytes is likely to be gone through again.
const SMALL_DATASET_BYTES: u64 = 8 << 20;

/// The place of a chunk of which some is about to be used, if it is worth decoding whole and keeping.
pub fn place_in_cache(
    dataset: &Dataset,
    entry: ChunkEntry,
    usage: &Usage,
    reuse: Reuse,
) -> Option<Arc<CachedChunk>> {
    let filters = dataset.filters();
    // A SWMR writer may fill a chunk in where it lies, sooner than a network file system tells of the write.
    let index = dataset.index().filter(|_| !dataset.file().stored().is_volatile())?;
    let place = || dataset.place_in_cache(usage.key, entry, index.bytes);
    // The place counts its visits even while it is empty.
    let after_visits = |visits: u64| Some(place()).filter(|cached| cached.visit() > visits);
    if is_seekable(filters) {
        let part_bytes =
            if filters.is_empty() || has_bit_planes(filters) { SMALL_PART_BYTES } else { LARGE_PART_BYTES };
        let is_thin = usage.len * (dataset.stored.datatype.size as u64) <= part_bytes.min(index.bytes) / 2;
        let may_come_again = reuse == Reuse::Any || part_bytes == LARGE_PART_BYTES && is_deep(index);
        let is_candidate = may_come_again && is_thin && index.bytes <= CACHE_BYTES;
        // Its parts are read on their own until they have cost about as much as the whole would have.
        return if is_candidate { after_visits(index.bytes.div_ceil(part_bytes)) } else { None };
    }
    let filled = Filled::of(index, usage.key);
    // Another read is likely to want the planes before or after those that are used.
    let leaves_planes = usage.start >= filled.plane_len || !filled.is_in_last_plane(usage.end);
    match reuse {
        Reuse::Deep => (leaves_planes && is_deep(index)).then(place),
        Reuse::Cut | Reuse::Any if leaves_planes => Some(place()),
        Reuse::Any if index.bytes <= CACHE_BYTES => after_visits(1),
        Reuse::Cut | Reuse::Any => None,
    }
}

/// Reads go from front to back, so they are done with a chunk at its last plane. Its memory then serves the next.
pub fn release_if_done(dataset: &Dataset, cached: &CachedChunk, usage: &Usage, reuse: Reuse) {
    let Some(index) = dataset.index() else { return };
    let filled = Filled::of(index, usage.key);
    // Brief reads may come in any order, so their chunk stays until they have taken as much as it holds.
    let is_used_up = || {
        let is_small = dataset.decoded_bytes() <= SMALL_DATASET_BYTES;
        !is_small && usage.len < filled.len && cached.taken() >= filled.len
    };
    cached.count_taken(usage.len);
    if filled.is_in_last_plane(usage.end)
        && (reuse != Reuse::Any || index.bytes > CACHE_BYTES || is_used_up())
    {
        dataset.stored.cache.release(usage.key);
    }
}
