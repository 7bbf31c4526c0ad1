//! Telling storage that keeps its readers waiting from storage that does not, by timing what it does.
//!
//! A network file system with a warm cache is near, and a cold local disk may be distant.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How many requests wait for distant storage at a time.
pub const MOST_IN_FLIGHT: usize = 64;

/// A request is slow if it waits this long.
pub const SLOW: Duration = Duration::from_micros(150);
const VERY_SLOW: Duration = Duration::from_millis(2);

/// A slow request adds to the score, a very slow one twice as much, and a quick one takes 1 away. So two slow
/// requests make storage distant, and it stays so while one in five is slow.
const SLOW_SCORE: u32 = 4;
const DISTANT_SCORE: u32 = 2 * SLOW_SCORE;
const MOST_SCORE: u32 = 64;

/// A round trip is taken to be worth this many bytes for each microsecond that it lasts, within bounds.
const BYTES_PER_MICROSECOND: u64 = 16;
const LEAST_WORTH: u64 = 16 << 10;
const MOST_WORTH: u64 = 256 << 10;
/// However near a server is, a request to it takes the processor as long as receiving this many bytes.
const LEAST_WORTH_OF_A_SERVER: u64 = 64 << 10;

/// Enough bytes are in flight to bring this many in each microsecond, within bounds.
const FLOW_PER_MICROSECOND: u64 = 8 << 10;
const LEAST_IN_FLIGHT_BYTES: u64 = 8 << 20;
const MOST_IN_FLIGHT_BYTES: u64 = 64 << 20;

/// How much longer a request has taken than copying its bytes, at a nanosecond each, would.
pub fn wait_since(start: Instant, bytes: usize) -> Duration {
    start.elapsed().saturating_sub(Duration::from_nanos(bytes as u64))
}

/// What the recent requests say of a storage.
pub struct Distance {
    score: AtomicU32,
    was_distant: AtomicBool,
    /// A server is distant, however quickly the start of a file comes from memory.
    is_remote: AtomicBool,
    /// A running estimate of how long a slow request waits, in microseconds; 0 before the first.
    round_trip: AtomicU64,
}

impl Distance {
    pub const fn unknown() -> Self {
        Self {
            score: AtomicU32::new(0),
            was_distant: AtomicBool::new(false),
            is_remote: AtomicBool::new(false),
            round_trip: AtomicU64::new(0),
        }
    }

    /// Times a request for so many bytes.
    pub fn time<T>(&self, bytes: usize, request: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let answer = request();
        self.note(wait_since(start, bytes), bytes as u64);
        answer
    }

    /// Takes in how long a request waited. Threads may overwrite each other's updates, which only loses a vote.
    fn note(&self, wait: Duration, bytes: u64) {
        let score = self.score.load(Relaxed);
        if wait < SLOW {
            // Near storage writes nothing here, so that its threads share no cache line.
            if score > 0 {
                self.score.store(score - 1, Relaxed);
            }
            return;
        }
        let score = score + if wait < VERY_SLOW { SLOW_SCORE } else { 2 * SLOW_SCORE };
        self.score.store(score.min(MOST_SCORE), Relaxed);
        self.was_distant.fetch_or(score >= DISTANT_SCORE, Relaxed);

        // A request that stood in a queue took longer than a round trip, so the estimate rises slowly.
        let wait = wait.as_micros() as u64;
        let estimate = match self.round_trip.load(Relaxed) {
            0 => wait,
            // A large request shows the bandwidth instead.
            known if bytes > MOST_WORTH => known.min(wait),
            // It falls a quarter of the way to a shorter wait, and rises by at most a sixteenth.
            known if wait < known => (3 * known + wait) / 4,
            known => wait.min(known + known / 16),
        };
        self.round_trip.store(estimate, Relaxed);
    }

    pub fn mark_remote(&self) {
        self.is_remote.store(true, Relaxed);
        self.was_distant.store(true, Relaxed);
    }

    pub fn is_distant(&self) -> bool {
        self.score.load(Relaxed) >= DISTANT_SCORE || self.is_remote.load(Relaxed)
    }

    pub fn was_ever_distant(&self) -> bool {
        self.was_distant.load(Relaxed)
    }

    /// How many bytes to ask for ahead of their readers. More would only crowd the storage and the processor's cache.
    pub fn bytes_in_flight(&self) -> u64 {
        (self.round_trip.load(Relaxed) * FLOW_PER_MICROSECOND)
            .clamp(LEAST_IN_FLIGHT_BYTES, MOST_IN_FLIGHT_BYTES)
    }

    /// How many unwanted bytes are cheaper to fetch than one more request is to make.
    pub fn worth_of_a_request(&self) -> u64 {
        let least = if self.is_remote.load(Relaxed) { LEAST_WORTH_OF_A_SERVER } else { LEAST_WORTH };
        (self.round_trip.load(Relaxed) * BYTES_PER_MICROSECOND).clamp(least, MOST_WORTH)
    }
}

#[test]
fn one_hiccup_is_not_distance_and_a_warm_cache_ends_it() {
    let distance = Distance::unknown();
    distance.note(Duration::from_micros(900), 100);
    assert!(!distance.is_distant());
    distance.note(Duration::from_micros(1900), 100);
    assert!(distance.is_distant());
    assert!((900 * 16..1900 * 16).contains(&distance.worth_of_a_request()));
    distance.note(Duration::from_micros(3), 100);
    assert!(!distance.is_distant() && distance.was_ever_distant());
}
