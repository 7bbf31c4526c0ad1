//! What the readers of one pass answer to: its caller's wish to go on, and the limit on fill values.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::error::Result;
use crate::limits::{Limits, within};

/// A reader reports after about this many bytes of work, which take a few milliseconds.
const BYTES_BETWEEN_REPORTS: u64 = 8 << 20;
/// Looking up a chunk takes about as long as producing this many bytes.
const LEAST_COST_OF_A_CHUNK: u64 = 1 << 10;
/// Each byte that a pass takes from a file lets it produce this many more from fill values.
const FILL_PER_STORED_BYTE: u64 = 1 << 10;
/// A fill value that the caller has asked for counts this many times less.
const ASKED_FOR_DISCOUNT: u64 = 16;

/// Fails if the work is to be given up.
pub type Proceed<'a> = dyn Fn() -> Result<()> + Sync + 'a;

/// Which chunks are likely to be wanted again by another unit of work, or by a later pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reuse {
    /// Those that hold several planes, if some were left.
    #[default]
    Deep,
    /// Any of which some planes were left, since the units cut through chunks.
    Cut,
    /// Any at all, since the pass has one unit, as in a loop over the rows or the frames of a dataset.
    Any,
}

/// The terms of one pass, with the bytes that its readers have reported so far.
pub struct Terms<'a> {
    pub reuse: Reuse,
    proceed: &'a Proceed<'a>,
    limits: &'a Limits,
    stored_bytes: AtomicU64,
    fill_bytes: AtomicU64,
}

impl<'a> Terms<'a> {
    pub fn new(reuse: Reuse, proceed: &'a Proceed<'a>, limits: &'a Limits) -> Self {
        Self { reuse, proceed, limits, stored_bytes: 0.into(), fill_bytes: 0.into() }
    }
}

/// One reader's work since its last report. A reader outside any pass answers to no one.
#[derive(Default)]
pub struct Meter<'a> {
    pub terms: Option<&'a Terms<'a>>,
    stored_bytes: u64,
    fill_bytes: u64,
    cost: u64,
}

impl Meter<'_> {
    pub fn reuse(&self) -> Reuse {
        self.terms.map(|terms| terms.reuse).unwrap_or_default()
    }

    /// Counts some bytes from a chunk, for which `decoded` bytes had to be decoded.
    pub fn count_stored(&mut self, bytes: u64, decoded: u64) -> Result<()> {
        self.stored_bytes += bytes;
        self.spend(bytes.max(decoded))
    }

    /// Counts some bytes of a fill value.
    pub fn count_fill(&mut self, bytes: u64, is_asked_for: bool) -> Result<()> {
        self.fill_bytes +=
            bytes.max(LEAST_COST_OF_A_CHUNK) / if is_asked_for { ASKED_FOR_DISCOUNT } else { 1 };
        self.spend(bytes)
    }

    /// Counts work, and reports once there has been enough: that checks the limit, and asks whether to go on.
    fn spend(&mut self, bytes: u64) -> Result<()> {
        self.cost += bytes.max(LEAST_COST_OF_A_CHUNK);
        if self.cost < BYTES_BETWEEN_REPORTS {
            return Ok(());
        }
        let Self { terms, stored_bytes, fill_bytes, .. } = *self;
        *self = Self { terms, ..Self::default() };
        let Some(terms) = terms else { return Ok(()) };
        let stored_bytes = terms.stored_bytes.fetch_add(stored_bytes, Relaxed) + stored_bytes;
        let fill_bytes = terms.fill_bytes.fetch_add(fill_bytes, Relaxed) + fill_bytes;
        let unearned = fill_bytes.saturating_sub(stored_bytes.saturating_mul(FILL_PER_STORED_BYTE));
        within!(
            terms.limits,
            fill_bytes,
            unearned,
            "nearly all that is read is the fill value, not stored data"
        );
        (terms.proceed)()
    }
}
