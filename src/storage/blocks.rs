//! Stretches of a file that are held in memory, or are on their way there.
//!
//! A file's [`Blocks`] only know of them. A block lives for as long as a read holds it or the pool keeps it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use super::spares::Borrowed;
use crate::error::Result;
use crate::geometry::cut;

/// What one request fetches.
pub struct Block {
    pub range: Range<u64>,
    /// How many bytes were asked for in order up to its end, which says how far to read ahead of it.
    pub streak: u64,
    is_taken: AtomicBool,
    pub bytes: OnceLock<Result<Borrowed>>,
}

impl Block {
    pub fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// True for the first caller alone, who must then set `bytes`.
    pub fn take(&self) -> bool {
        !self.is_taken.swap(true, Relaxed)
    }

    /// A failure is not remembered: the next reader makes a new block.
    fn has_failed(&self) -> bool {
        matches!(self.bytes.get(), Some(Err(_)))
    }
}

/// The blocks of one file, by their start. No two that are alive overlap.
#[derive(Default)]
pub struct Blocks {
    by_start: BTreeMap<u64, Weak<Block>>,
    /// How many entries there were after the dead ones were last removed.
    swept_len: usize,
}

fn alive(block: &Weak<Block>) -> Option<Arc<Block>> {
    block.upgrade().filter(|block| !block.has_failed())
}

impl Blocks {
    /// The block that starts nearest before an offset, or at it.
    pub fn before(&self, offset: u64) -> Option<Arc<Block>> {
        alive(self.by_start.range(..=offset).next_back()?.1)
    }

    pub fn holding(&self, offset: u64) -> Option<Arc<Block>> {
        self.before(offset).filter(|block| block.range.contains(&offset))
    }

    /// The blocks that cover a range, in order, and those of them that had to be made.
    ///
    /// New ones have at most `most` bytes, and carry on a streak of that many bytes.
    pub fn cover(&mut self, range: Range<u64>, most: u64, streak: u64) -> Cover {
        self.sweep();
        let mut cover = Cover::default();
        let mut at = range.start;
        while at < range.end {
            if let Some(block) = self.holding(at) {
                at = block.range.end;
                cover.all.push(block);
                continue;
            }
            let end = self.clear_from(at, range.end);
            // The hole is cut into as few blocks as may be, of about equal lengths.
            let hole_len = end - at;
            let count = hole_len.div_ceil(most);
            for piece in cut(0..hole_len, hole_len.div_ceil(count)) {
                let piece = at + piece.start..at + piece.end;
                let streak = streak + (piece.end - range.start);
                let block =
                    Arc::new(Block { range: piece, streak, is_taken: false.into(), bytes: OnceLock::new() });
                self.by_start.insert(block.range.start, Arc::downgrade(&block));
                cover.new.push(block.clone());
                cover.all.push(block);
            }
            at = end;
        }
        cover
    }

    /// Removes the dead entries from `start` on, and returns where the next live block starts, or else `end`.
    fn clear_from(&mut self, start: u64, end: u64) -> u64 {
        while let Some((&next, block)) = self.by_start.range(start..end).next() {
            if alive(block).is_some() {
                return next;
            }
            self.by_start.remove(&next);
        }
        end
    }

    /// Keeps the dead entries from outnumbering the live ones, at a constant cost for each.
    fn sweep(&mut self) {
        const LEAST_SWEPT: usize = 64;
        if self.by_start.len() > LEAST_SWEPT + 2 * self.swept_len {
            self.by_start.retain(|_, block| block.strong_count() > 0);
            self.swept_len = self.by_start.len();
        }
    }
}

/// The blocks that cover a range, in order.
#[derive(Default)]
pub struct Cover {
    pub all: Vec<Arc<Block>>,
    /// Those of them that did not exist before, and so are yet to be fetched.
    pub new: Vec<Arc<Block>>,
}

#[test]
fn only_what_no_live_block_holds_is_covered_anew() {
    let ranges = |blocks: &[Arc<Block>]| blocks.iter().map(|block| block.range.clone()).collect::<Vec<_>>();
    let mut blocks = Blocks::default();
    let held = blocks.cover(40..50, 100, 0);
    drop(blocks.cover(60..70, 100, 0));
    let cover = blocks.cover(0..80, 20, 0);
    assert_eq!(ranges(&cover.new), [0..20, 20..40, 50..65, 65..80]);
    assert!(Arc::ptr_eq(&cover.all[2], &held.all[0]));
}
