//! The arithmetic of selections that have no end along one axis.

use crate::error::Result;
use crate::hdf5::format::selection::{Blocks, Selection};
use crate::hdf5::format::{UNLIMITED, offset};

/// A selection that repeats without end along one axis.
#[derive(Clone)]
pub struct Endless {
    pub axis: usize,
    axes: Vec<Blocks>,
}

impl Endless {
    pub fn of(selection: &Selection) -> Option<Self> {
        let Selection::Regular(axes) = selection else { return None };
        let axis = axes.iter().position(|axis| axis.count == UNLIMITED || axis.block == UNLIMITED)?;
        Some(Self { axis, axes: axes.to_vec() })
    }

    /// The blocks along the endless axis.
    pub fn pattern(&self) -> Blocks {
        self.axes[self.axis]
    }

    /// The size of the blocks, if there are gaps between them.
    fn gapped_block(&self) -> Option<u64> {
        let Blocks { count, stride, block, .. } = self.pattern();
        (count == UNLIMITED && (1..stride).contains(&block)).then_some(block)
    }

    /// How many of its indices are below a bound.
    pub fn count_below(&self, bound: u64) -> u64 {
        let Blocks { start, stride, .. } = self.pattern();
        let distance = bound.saturating_sub(start);
        match self.gapped_block() {
            Some(block) => distance / stride * block + (distance % stride).min(block),
            None => distance,
        }
    }

    /// The index that has `count` of its indices before it.
    fn index_after(&self, count: u64) -> Result<u64> {
        let Blocks { start, stride, .. } = self.pattern();
        match self.gapped_block() {
            Some(block) => Ok(offset(start, count / block, stride)?.saturating_add(count % block)),
            None => offset(start, count, 1),
        }
    }

    /// How long the axis must be to hold its first `count` indices.
    pub fn end_of(&self, count: u64) -> Result<u64> {
        count.checked_sub(1).map_or(Ok(0), |before| Ok(self.index_after(before)?.saturating_add(1)))
    }

    /// The `count` indices after the first `done`, which must be whole blocks or lie within one.
    pub fn take(&self, done: u64, count: u64) -> Result<Selection> {
        let (block, stride) = self.gapped_block().map_or((1, 1), |block| (block, self.pattern().stride));
        let start = self.index_after(done)?;
        Ok(self.with(Blocks { start, stride, count: count.div_ceil(block), block: block.min(count) }))
    }

    /// One block alone.
    pub fn block(&self, number: u64) -> Result<Selection> {
        let pattern = self.pattern();
        Ok(self.with(Blocks { start: offset(pattern.start, number, pattern.stride)?, count: 1, ..pattern }))
    }

    /// How many blocks start below a bound.
    pub fn blocks_below(&self, bound: u64) -> u64 {
        bound.saturating_sub(self.pattern().start).div_ceil(self.pattern().stride.max(1))
    }

    fn with(&self, blocks: Blocks) -> Selection {
        let mut axes = self.axes.clone();
        axes[self.axis] = blocks;
        Selection::Regular(axes)
    }
}

/// How many of the `left` indices after the first `done` are whole blocks, or within one block, on both sides.
pub fn regular_count(sides: [&Endless; 2], done: u64, left: u64) -> u64 {
    let blocks = sides.map(Endless::gapped_block).into_iter().flatten();
    let largest = blocks.clone().max().unwrap_or(1);
    if left >= largest
        && blocks.clone().all(|block| largest.is_multiple_of(block) && done.is_multiple_of(block))
    {
        return left - left % largest;
    }
    blocks.filter(|&block| block > 1).map(|block| block - done % block).fold(left, u64::min)
}
