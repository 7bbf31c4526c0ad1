//! Keeping the mapped pages of a long scan from piling up in resident memory.
//!
//! A map is divided into regions. A reader holds a lease on the region that it is in, and a lease lingers
//! until a good deal more has been read. When it ends, its pages go back to being page cache only.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use memmap2::Mmap;

use crate::lock::lock;
use crate::pages;

const REGION: usize = 8 << 20;
/// How many bytes are read while a lease lingers.
const LINGERING_BYTES: usize = 24 << 20;
const MOST_LINGERING: usize = 64;
/// The pool's bound on open files is enough for maps below this size.
const SMALL: usize = 1 << 20;

/// The leases on the maps of one pool.
#[derive(Default)]
pub struct Leases {
    /// Every lease, by its map's address and its region's number.
    held: HashMap<(usize, usize), Weak<Lease>>,
    /// The leases that outlive their readers, each with the value of `read` when it began.
    lingering: VecDeque<(usize, Arc<Lease>)>,
    /// About how many bytes all readers have read.
    read: usize,
}

struct Lease {
    map: Arc<Mmap>,
    bytes: Range<usize>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        pages::release(&self.map, self.bytes.clone());
    }
}

/// One reader's leases.
#[derive(Default)]
pub struct Leaseholder {
    leases: Vec<Arc<Lease>>,
    /// The bytes of the map that they cover.
    covered: Range<usize>,
    /// About how much has been read under them.
    pub read: usize,
}

impl Leaseholder {
    /// Notes that the next access is to another map.
    pub fn leave(&mut self) {
        self.covered = 0..0;
    }

    /// Makes sure that its leases cover these bytes.
    #[inline]
    pub fn touch(&mut self, all: &Mutex<Leases>, map: &Arc<Mmap>, bytes: Range<usize>) {
        if (bytes.start < self.covered.start || bytes.end > self.covered.end) && map.len() >= SMALL {
            self.lease(all, map, bytes.start / REGION..bytes.end / REGION + 1);
        }
    }

    /// Takes leases on some regions in place of those that it has.
    fn lease(&mut self, all: &Mutex<Leases>, map: &Arc<Mmap>, regions: Range<usize>) {
        let ended = self.leases.len();
        let mut guard = lock(all);
        let Leases { held, lingering, read } = &mut *guard;
        *read += std::mem::take(&mut self.read).min(ended * REGION);
        self.covered = regions.start * REGION..regions.end * REGION;
        for region in regions {
            let known = held.entry((Arc::as_ptr(map).addr(), region)).or_default();
            self.leases.push(known.upgrade().unwrap_or_else(|| {
                let new = Arc::new(Lease { map: map.clone(), bytes: region * REGION..(region + 1) * REGION });
                *known = Arc::downgrade(&new);
                lingering.push_back((*read, new.clone()));
                new
            }));
        }
        let old = lingering.partition_point(|(began, _)| *read - began > LINGERING_BYTES);
        let surplus = lingering.len().saturating_sub(MOST_LINGERING);
        let expired: Vec<_> = lingering.drain(..old.max(surplus)).collect();
        if !expired.is_empty() {
            held.retain(|_, lease| lease.strong_count() > 0);
        }
        // Releasing pages is slow, so it waits until the lock is free.
        drop(guard);
        drop((expired, self.leases.drain(..ended)));
    }
}
