//! A bounded sample of the values that have been read from a file, as checksums of their stored bytes.
//!
//! A file's size and time show that it was written to. Only its earlier contents can show whether it was added
//! to or overwritten.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use crate::error::{Error, error};
use crate::hdf5::format::layout::ChunkEntry;
use crate::lock::lock;

/// The most bytes that one sample covers.
pub const SAMPLE_BYTES: u64 = 4 << 10;
/// How many of a file's datasets are sampled when they are opened, and how many samples its reads leave.
const MOST_AT_OPENING: usize = 16;
const MOST_FROM_READS: usize = 64;

/// Some stored bytes of one dataset, as they were when they were read.
#[derive(Clone)]
pub struct Sample {
    /// The address of the dataset's header.
    pub owner: u64,
    /// The key and the index entry of the chunk that holds the bytes, if the dataset has chunks.
    pub chunk: Option<(u64, ChunkEntry)>,
    /// Whether appending to the dataset would rewrite that chunk.
    pub is_unfinished: bool,
    pub bytes: Range<u64>,
    pub checksum: u32,
}

impl Sample {
    /// How many bytes it covers.
    pub fn len(&self) -> usize {
        (self.bytes.end - self.bytes.start) as usize
    }
}

/// The samples of one file.
#[derive(Default)]
pub struct Samples {
    at_opening: Mutex<Vec<Sample>>,
    /// How many datasets have asked to be sampled as they were opened.
    openings: AtomicUsize,
    /// Each comes with the [`rank`] of its place.
    from_reads: Mutex<Vec<(u32, Sample)>>,
    /// Only places of this rank or above are sampled. It rises to keep their number bounded.
    least_rank: AtomicU32,
}

pub fn checksum(bytes: &[u8]) -> u32 {
    zlib_rs::crc32::crc32(0, bytes)
}

/// The error for a file that no longer holds what was read from it.
pub fn overwritten() -> Error {
    error!(Changed, "the file has changed since it was opened: it was overwritten")
}

/// Ranks the places of a file at random, but always alike. Each rank is half as common as the one below.
fn rank(offset: u64) -> u32 {
    fastrand::Rng::with_seed(offset).u64(..).leading_zeros()
}

impl Samples {
    /// Whether the dataset that is being opened is one of the first, which are sampled at once.
    pub fn wants_opening(&self) -> bool {
        self.openings.fetch_add(1, Relaxed) < MOST_AT_OPENING
    }

    pub fn add_opening(&self, sample: Sample) {
        lock(&self.at_opening).push(sample);
    }

    /// Whether values that were read at this offset should be sampled. This takes no lock.
    pub fn wants_read(&self, offset: u64) -> bool {
        rank(offset) >= self.least_rank.load(Relaxed)
    }

    /// Adds a sample of what was read at an offset, unless there is an earlier one.
    pub fn add_read(&self, offset: u64, sample: Sample) {
        let mut samples = lock(&self.from_reads);
        let is_same_place = |known: &Sample| match (known.chunk, sample.chunk) {
            (Some((known_key, _)), Some((key, _))) => known.owner == sample.owner && known_key == key,
            _ => known.bytes == sample.bytes,
        };
        if samples.iter().any(|(_, known)| is_same_place(known)) {
            return;
        }
        samples.push((rank(offset), sample));
        if samples.len() > MOST_FROM_READS {
            let least_rank = self.least_rank.fetch_add(1, Relaxed) + 1;
            samples.retain(|(rank, _)| *rank >= least_rank);
        }
    }

    pub fn all(&self) -> Vec<Sample> {
        let mut all = lock(&self.at_opening).clone();
        all.extend(lock(&self.from_reads).iter().map(|(_, sample)| sample.clone()));
        all
    }
}
