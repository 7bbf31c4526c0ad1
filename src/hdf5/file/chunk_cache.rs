//! Decoded chunks that threads share, and that serve one read after another.
//!
//! Each dataset has its own, which go when it does. The files that were opened together have one budget for them.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use crate::buffer::Buffer;
use crate::error::Result;
use crate::hdf5::format::layout::ChunkEntry;
use crate::lock::{lock, remembered};

/// The budget in decoded bytes. The newest chunk stays whatever its size.
pub const CACHE_BYTES: u64 = 128 << 20;
/// A smaller chunk counts for this much, which covers the records of it.
const LEAST_CHARGE: u64 = 512;

type ByKey = Mutex<HashMap<u64, Arc<CachedChunk>>>;

/// The chunks of one dataset.
#[derive(Default)]
pub struct ChunkCache(OnceLock<Arc<ByKey>>);

/// Tells a chunk from whatever stood in its place before the file was written to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ChunkVersion {
    pub entry: ChunkEntry,
    /// The generation of its file.
    pub generation: u64,
}

/// The place of one chunk, which is empty until a reader decodes it.
pub struct CachedChunk {
    version: ChunkVersion,
    /// The process that made the place.
    process: u32,
    /// How many reads have come to it.
    visits: AtomicU64,
    /// How many elements they have taken from it.
    taken: AtomicU64,
    decoding: Mutex<()>,
    decoded: OnceLock<Buffer>,
}

impl CachedChunk {
    /// Counts a read of it, and says how many there have been.
    pub fn visit(&self) -> u64 {
        self.visits.fetch_add(1, Relaxed) + 1
    }

    /// Counts elements that a read has taken from it.
    pub fn count_taken(&self, elements: u64) {
        self.taken.fetch_add(elements, Relaxed);
    }

    pub fn taken(&self) -> u64 {
        self.taken.load(Relaxed)
    }

    /// Decodes it, unless that is done. Of several threads one does the work, and the others wait for it.
    pub fn fill(&self, decode: impl FnOnce() -> Result<Buffer>) -> Result<()> {
        if self.decoded.get().is_some() {
            return Ok(());
        }
        let _alone = lock(&self.decoding);
        remembered(&self.decoded, decode).map(drop)
    }

    /// Its decoded bytes, or none before it is filled.
    pub fn bytes(&self) -> &[u8] {
        self.decoded.get().map_or(&[], Buffer::get)
    }
}

impl ChunkCache {
    /// The place of a chunk of so many decoded bytes. A new one pushes the oldest out of the budget.
    pub fn place(
        &self,
        key: u64,
        version: ChunkVersion,
        bytes: u64,
        budget: &CacheBudget,
    ) -> Arc<CachedChunk> {
        let by_key = self.0.get_or_init(Arc::default);
        let mut chunks = lock(by_key);
        // A forked child must not wait for a chunk that a thread of its parent was decoding.
        let is_usable =
            |known: &CachedChunk| known.decoded.get().is_some() || known.process == std::process::id();
        if let Some(known) = chunks.get(&key).filter(|known| known.version == version && is_usable(known)) {
            return known.clone();
        }
        let chunk = Arc::new(CachedChunk {
            version,
            process: std::process::id(),
            visits: 0.into(),
            taken: 0.into(),
            decoding: Mutex::default(),
            decoded: OnceLock::new(),
        });
        chunks.insert(key, chunk.clone());
        drop(chunks);
        budget.charge(Charge {
            owner: Arc::downgrade(by_key),
            key,
            chunk: Arc::downgrade(&chunk),
            bytes: bytes.max(LEAST_CHARGE),
        });
        chunk
    }

    /// Whether it has a chunk decoded.
    pub fn holds(&self, key: u64, version: ChunkVersion) -> bool {
        let is_it = |known: &Arc<CachedChunk>| known.version == version && known.decoded.get().is_some();
        self.0.get().is_some_and(|by_key| lock(by_key).get(&key).is_some_and(is_it))
    }

    /// Lets go of a chunk that is not likely to be wanted again.
    pub fn release(&self, key: u64) {
        if let Some(by_key) = self.0.get() {
            lock(by_key).remove(&key);
        }
    }
}

/// What the caches of some datasets have taken in, from the oldest chunk to the newest.
#[derive(Default)]
pub struct CacheBudget(Mutex<Charges>);

#[derive(Default)]
struct Charges {
    list: VecDeque<Charge>,
    bytes: u64,
}

/// What one chunk counts for against a budget. It goes on counting after an early release, until it is the oldest.
struct Charge {
    owner: Weak<ByKey>,
    key: u64,
    chunk: Weak<CachedChunk>,
    bytes: u64,
}

impl CacheBudget {
    fn charge(&self, newest: Charge) {
        let mut charges = lock(&self.0);
        charges.bytes += newest.bytes;
        while charges.bytes > CACHE_BYTES
            && let Some(oldest) = charges.list.pop_front()
        {
            charges.bytes -= oldest.bytes;
            oldest.evict();
        }
        charges.list.push_back(newest);
    }
}

impl Charge {
    /// Removes its chunk, but not one that has taken the same key since.
    fn evict(self) {
        let Some(owner) = self.owner.upgrade() else { return };
        let mut chunks = lock(&owner);
        if chunks.get(&self.key).is_some_and(|known| Arc::as_ptr(known) == self.chunk.as_ptr()) {
            chunks.remove(&self.key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(generation: u64) -> ChunkVersion {
        ChunkVersion { entry: ChunkEntry { address: 8, size: 1, filter_mask: 0 }, generation }
    }

    fn put(cache: &ChunkCache, key: u64, bytes: u64, budget: &CacheBudget) {
        cache.place(key, version(0), bytes, budget).fill(|| Buffer::copied(&[7])).unwrap();
    }

    #[test]
    fn datasets_share_one_budget_and_the_oldest_chunk_goes_first() {
        let budget = CacheBudget::default();
        let caches = [ChunkCache::default(), ChunkCache::default()];
        let held = || [0, 1, 2].map(|key| caches[key % 2].holds(key as u64, version(0)));
        for key in 0..3 {
            put(&caches[key % 2], key as u64, CACHE_BYTES / 2, &budget);
        }
        assert_eq!(held(), [false, true, true]);
        put(&caches[0], 0, 2 * CACHE_BYTES, &budget);
        assert_eq!(held(), [true, false, false]);
    }

    #[test]
    fn threads_decode_a_chunk_once_for_each_version() {
        let budget = CacheBudget::default();
        let cache = ChunkCache::default();
        let decodings = AtomicU64::new(0);
        for generation in [0, 0, 1] {
            let read = || {
                let chunk = cache.place(3, version(generation), 1, &budget);
                let decode = || {
                    decodings.fetch_add(1, Relaxed);
                    Buffer::copied(&[generation as u8])
                };
                chunk.fill(decode).unwrap();
                assert_eq!(chunk.bytes(), [generation as u8]);
            };
            std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(read))));
        }
        assert_eq!(decodings.into_inner(), 2);
    }
}
