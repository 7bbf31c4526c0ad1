//! Keeping the mapped pages of a long scan from piling up in resident memory.
//!
//! A map is divided into regions. A reader holds a lease on the region that it is in, and the last few leases
//! linger. When a lease ends, its pages go back to being page cache only.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use memmap2::Mmap;

use super::pages;
use crate::lock;

const REGION: usize = 8 << 20;
const LINGERING: usize = 3;

/// The leases on the maps of one pool.
#[derive(Default)]
pub struct Leases {
    /// By the map's address and the region's number.
    held: HashMap<(usize, usize), Weak<Lease>>,
    lingering: VecDeque<Arc<Lease>>,
}

pub struct Lease {
    map: Arc<Mmap>,
    bytes: Range<usize>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        pages::release(&self.map, self.bytes.clone());
    }
}

/// Replaces `own` with leases that cover some bytes of a map, and returns all that they cover.
pub fn lease(
    leases: &Mutex<Leases>,
    map: &Arc<Mmap>,
    bytes: Range<usize>,
    own: &mut Vec<Arc<Lease>>,
) -> Range<usize> {
    let (regions, ended) = (bytes.start / REGION..bytes.end / REGION + 1, own.len());
    let mut guard = lock(leases);
    let Leases { held, lingering } = &mut *guard;
    held.retain(|_, lease| lease.strong_count() > 0);
    for region in regions.clone() {
        let known = held.entry((Arc::as_ptr(map).addr(), region)).or_default();
        own.push(known.upgrade().unwrap_or_else(|| {
            let new = Arc::new(Lease { map: map.clone(), bytes: region * REGION..(region + 1) * REGION });
            *known = Arc::downgrade(&new);
            lingering.push_back(new.clone());
            new
        }));
    }
    let expired: Vec<_> = lingering.drain(..lingering.len().saturating_sub(LINGERING)).collect();
    // Releasing pages is slow, so it waits until the lock is free.
    drop(guard);
    drop((expired, own.drain(..ended)));
    regions.start * REGION..regions.end * REGION
}
