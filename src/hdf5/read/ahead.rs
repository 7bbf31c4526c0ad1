//! Fetching the bytes of the coming units from distant storage, while earlier ones are decoded.
//!
//! A unit goes through two queues. In the first, an errand locates its bytes, which may open files and read chunk
//! indexes. Then it joins a group of neighbouring units, whose ranges are merged and claimed, and waits in the second
//! while other errands fetch them. On near storage both queues stay empty, and no thread is started.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::Scope;

use super::locator::{Locator, Need};
use crate::errands::Errands;
use crate::error::Result;
use crate::lock::lock;
use crate::storage::{Claim, MOST_IN_FLIGHT, Pool, REQUEST_BYTES, StoredFile};

/// How many units are located ahead, and how many wait for their turn.
const MOST_LOCATING: usize = 2 * MOST_IN_FLIGHT;
const MOST_WAITING: usize = 1 << 12;
/// No new group starts while this many bytes are in flight or wait to be decoded. No group has more either.
const MOST_HELD_BYTES: u64 = 64 << 20;
/// What is added to the guess of a chunk's front, since a guess that is short costs a round trip.
const FRONT_MARGIN: f32 = 0.03;
/// An atomic holds integers, so the excess is kept in thousandths, and has this value until a reader has reported one.
const NO_EXCESS_YET: i32 = i32::MIN;
const THOUSANDTHS: f32 = 1000.0;

/// Lists the bytes that a unit needs.
pub type Locate<'a, U> = dyn Fn(&mut Locator, &U) -> Result<()> + Sync + 'a;

/// A unit's needs, once it has been located.
type Needs = OnceLock<Vec<Need>>;

/// What the errands of one pass share with its readers.
pub struct Fetching {
    /// The bytes of all the groups that are in flight or in memory.
    held_bytes: AtomicU64,
    /// The most by which the share of a chunk's stored bytes that was read has passed the share of its decoded
    /// bytes.
    excess: AtomicI32,
    idle_locators: Mutex<Vec<Locator>>,
}

impl Fetching {
    pub fn new() -> Self {
        Self { held_bytes: 0.into(), excess: NO_EXCESS_YET.into(), idle_locators: Mutex::default() }
    }

    pub fn learn_excess(&self, excess: f32) {
        self.excess.fetch_max((THOUSANDTHS * excess) as i32, Relaxed);
    }

    /// The bytes of a need that are worth fetching: of a chunk's front, as much as the chunks before it suggest.
    fn guess(&self, need: &Need) -> Range<u64> {
        let Some(front) = need.front else { return need.bytes.clone() };
        let share = match self.excess.load(Relaxed) {
            // A window mostly lies where the counts are, and those take the most bytes.
            NO_EXCESS_YET => front.midpoint(1.0).min(2.0 * front + FRONT_MARGIN),
            excess => front + excess as f32 / THOUSANDTHS + FRONT_MARGIN,
        };
        let len = (need.bytes.end - need.bytes.start) as f64 * f64::from(share.clamp(0.0, 1.0));
        need.bytes.start..need.bytes.end.min(need.bytes.start.saturating_add(len as u64))
    }
}

/// The bytes of some neighbouring units. They stay in memory until the last of those units drops this.
pub struct Held<'a> {
    claims: Vec<Claim>,
    fetching: &'a Fetching,
}

impl Held<'_> {
    fn len(&self) -> u64 {
        self.claims.iter().map(Claim::len).sum()
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.fetching.held_bytes.fetch_sub(self.len(), Relaxed);
    }
}

/// Gives the items of `units` in their order, each with its bytes on their way. `U` describes a unit, and `P` is
/// whatever goes with it.
pub struct Ahead<'scope, 'env, I, U, P> {
    units: std::iter::Fuse<I>,
    pool: &'env Pool,
    locate: &'env Locate<'env, U>,
    fetching: &'env Fetching,
    errands: Errands<'scope, 'env>,
    locating: VecDeque<((U, P), Arc<Needs>)>,
    waiting: VecDeque<((U, P), Arc<Held<'env>>)>,
    /// The bytes of the groups that have units in `waiting`.
    waiting_bytes: u64,
    is_first_group: bool,
}

impl<'scope, 'env, I, U, P> Ahead<'scope, 'env, I, U, P>
where
    I: Iterator<Item = (U, P)>,
    U: Clone + Send + 'env,
{
    pub fn new(
        scope: &'scope Scope<'scope, 'env>,
        units: I,
        pool: &'env Pool,
        locate: &'env Locate<'env, U>,
        fetching: &'env Fetching,
    ) -> Self {
        Self {
            units: units.fuse(),
            pool,
            locate,
            fetching,
            errands: Errands::new(scope, MOST_IN_FLIGHT),
            locating: VecDeque::new(),
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            is_first_group: true,
        }
    }

    /// Starts as many groups as there is room for.
    fn top_up(&mut self) {
        loop {
            self.start_locating();
            let Some((_, needs)) = self.locating.front() else { return };
            if let Some((_, next)) = self.waiting.front() {
                let is_far_ahead = self.waiting.len() >= MOST_WAITING
                    || self.waiting_bytes - next.len() >= self.pool.distance.bytes_in_flight();
                let is_full = is_far_ahead || self.is_memory_full();
                // Waiting for a unit to be located is free only while there is nothing to decode.
                let would_stall = needs.get().is_none() && next.claims.iter().all(Claim::has_come);
                if is_full || would_stall {
                    return;
                }
            }
            self.start_group();
        }
    }

    fn is_memory_full(&self) -> bool {
        self.fetching.held_bytes.load(Relaxed) >= MOST_HELD_BYTES
    }

    /// Fills the first queue, and sends an errand for each unit that joins it.
    fn start_locating(&mut self) {
        while self.locating.len() < MOST_LOCATING
            && self.pool.distance.is_distant()
            && let Some((unit, payload)) = self.units.next()
        {
            let needs = Arc::new(OnceLock::new());
            self.locating.push_back(((unit.clone(), payload), needs.clone()));
            let Self { locate, fetching, .. } = *self;
            let needs = Located(needs);
            self.errands.send(move || {
                let mut locator = lock(&fetching.idle_locators).pop().unwrap_or_default();
                // Whatever is wrong with the unit is for its reader to report.
                let _ = locate(&mut locator, &unit);
                needs.set(locator.take_needs());
                lock(&fetching.idle_locators).push(locator);
            });
        }
    }

    /// Takes located units until they need a request's worth of bytes, and has those fetched.
    fn start_group(&mut self) {
        // When the readers themselves hold all the memory, there are enough of them to do their own waiting.
        let most = if self.is_memory_full() { 0 } else { MOST_HELD_BYTES };
        let mut units = Vec::new();
        let mut by_file: HashMap<usize, (Arc<StoredFile>, Vec<Range<u64>>)> = HashMap::new();
        // The files are claimed in the order in which they are first needed.
        let mut order = Vec::new();
        let mut bytes = 0u64;
        // Even with no room for bytes, a group takes one unit.
        while bytes < REQUEST_BYTES.min(most + 1)
            && let Some((unit, needs)) = self.locating.pop_front()
        {
            units.push(unit);
            for need in needs.wait() {
                let mut range = self.fetching.guess(need);
                range.end = range.end.min(range.start.saturating_add(most.saturating_sub(bytes)));
                // The gap before a range may be fetched with it.
                let gap = self.pool.distance.worth_of_a_request().min(range.end - range.start);
                let id = Arc::as_ptr(&need.file).addr();
                let (_, ranges) = by_file.entry(id).or_insert_with(|| {
                    order.push(id);
                    (need.file.clone(), Vec::new())
                });
                if !range.is_empty() && ranges.last() != Some(&range) {
                    bytes += range.end - range.start + if need.front.is_some() { gap } else { 0 };
                    ranges.push(range);
                }
            }
        }

        // A read that is one group is probably one of many, such as a frame of a loop.
        self.start_locating();
        let is_short_read = std::mem::take(&mut self.is_first_group) && self.locating.is_empty();
        let claim = if is_short_read { Claim::with_read_ahead } else { Claim::of_ranges };
        let claims =
            order.iter().filter_map(|id| by_file.remove(id)).map(|(file, ranges)| claim(&file, ranges));
        let held = Arc::new(Held { claims: claims.collect(), fetching: self.fetching });
        self.fetching.held_bytes.fetch_add(held.len(), Relaxed);
        self.waiting_bytes += held.len();
        for claim in &held.claims {
            claim.batches().into_iter().for_each(|batch| self.errands.send(batch));
        }
        self.waiting.extend(units.into_iter().map(|unit| (unit, held.clone())));
    }
}

impl<'env, I, U, P> Iterator for Ahead<'_, 'env, I, U, P>
where
    I: Iterator<Item = (U, P)>,
    U: Clone + Send + 'env,
{
    type Item = ((U, P), Option<Arc<Held<'env>>>);

    fn next(&mut self) -> Option<Self::Item> {
        self.top_up();
        let Some((unit, held)) = self.waiting.pop_front() else { return Some((self.units.next()?, None)) };
        let ends_its_group = self.waiting.front().is_none_or(|(_, next)| !Arc::ptr_eq(next, &held));
        if ends_its_group {
            self.waiting_bytes -= held.len();
        }
        Some((unit, Some(held)))
    }
}

/// Where an errand leaves a unit's needs. If it panics there are none, so that nobody waits for them.
struct Located(Arc<Needs>);

impl Located {
    fn set(self, needs: Vec<Need>) {
        let _ = self.0.set(needs);
    }
}

impl Drop for Located {
    fn drop(&mut self) {
        self.0.get_or_init(Vec::new);
    }
}
