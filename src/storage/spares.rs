//! The memory of blocks that are no longer needed. Filling it again is cheaper than touching new pages.

use std::sync::{Arc, Mutex};

use crate::error::Result;
use crate::limits::zeroed;
use crate::lock::lock;

/// Smaller buffers are left to the allocator, which reuses them well.
const LEAST_KEPT: usize = 128 << 10;
const MOST_KEPT_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Spares(Mutex<Vec<Vec<u8>>>);

/// Bytes whose memory becomes a spare when they are dropped.
pub struct Borrowed {
    memory: Vec<u8>,
    len: usize,
    spares: Arc<Spares>,
}

impl Spares {
    /// Room for `len` bytes, with arbitrary contents. It takes at most a quarter more than that.
    pub fn borrow(self: &Arc<Self>, len: usize) -> Result<Borrowed> {
        let memory = if len < LEAST_KEPT {
            zeroed(len)?
        } else {
            // There are only four sizes from one power of two to the next, so that a spare is likely to fit.
            let size = len.next_multiple_of((1 << len.ilog2()) / 4);
            self.take(size).map_or_else(|| zeroed(size), Ok)?
        };
        Ok(Borrowed { memory, len, spares: self.clone() })
    }

    fn take(&self, size: usize) -> Option<Vec<u8>> {
        let mut spares = lock(&self.0);
        let index = spares.iter().rposition(|spare| spare.len() == size)?;
        Some(spares.remove(index))
    }
}

impl Borrowed {
    pub fn get(&self) -> &[u8] {
        &self.memory[..self.len]
    }

    pub fn get_mut(&mut self) -> &mut [u8] {
        &mut self.memory[..self.len]
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        if self.memory.len() < LEAST_KEPT {
            return;
        }
        let mut spares = lock(&self.spares.0);
        spares.push(std::mem::take(&mut self.memory));
        while spares.iter().map(Vec::len).sum::<usize>() > MOST_KEPT_BYTES {
            spares.remove(0);
        }
    }
}

#[test]
fn memory_is_reused_and_bounded() {
    let spares = Arc::new(Spares::default());
    spares.borrow(1_000_000).unwrap().get_mut()[0] = 7;
    assert_eq!(spares.borrow(1_010_000).unwrap().get()[0], 7);
    drop(Vec::from_iter((0..20).map(|_| spares.borrow(1 << 20).unwrap())));
    assert_eq!(lock(&spares.0).len(), 16);
}
