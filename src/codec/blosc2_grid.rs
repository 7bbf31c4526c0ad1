//! Where each byte of an array lies in the chunks and blocks of a Blosc 2 frame.
//!
//! The array is cut into chunks of one shape, and each chunk into blocks of one shape. Chunks, the blocks in a
//! chunk and the values in a block are all in row-major order. Those at the edges are padded to full size.

use smallvec::SmallVec;

/// How one axis is cut. No length is zero, and along the last axis they all count bytes.
#[derive(Clone, Copy)]
pub struct Axis {
    pub len: usize,
    pub chunk: usize,
    pub block: usize,
}

impl Axis {
    fn chunks(&self) -> usize {
        self.len.div_ceil(self.chunk)
    }

    fn blocks_in_chunk(&self) -> usize {
        self.chunk.div_ceil(self.block)
    }
}

/// A stretch of bytes that is contiguous both in the array and in one chunk.
#[derive(Debug, PartialEq, Eq)]
pub struct Run {
    pub chunk: usize,
    /// Where it starts in the decoded chunk.
    pub offset: usize,
    pub len: usize,
}

/// The sizes that it gives saturate, so that the caller can refuse those of a hostile file.
#[derive(Default)]
pub struct Grid {
    /// There is at least one.
    pub axes: SmallVec<[Axis; 4]>,
}

impl Grid {
    /// The bytes in the array.
    pub fn total(&self) -> usize {
        product(&self.axes, |axis| axis.len)
    }

    pub fn chunks(&self) -> usize {
        product(&self.axes, Axis::chunks)
    }

    /// The bytes in a chunk, with its padding.
    pub fn chunk_len(&self) -> usize {
        product(&self.axes, Axis::blocks_in_chunk).saturating_mul(self.block_len())
    }

    pub fn block_len(&self) -> usize {
        product(&self.axes, |axis| axis.block)
    }

    /// How many consecutive blocks a pass through a chunk in row-major order keeps coming back to.
    pub fn blocks_in_use(&self) -> usize {
        match self.axes.iter().position(|axis| axis.block > 1) {
            Some(first_thick) => product(&self.axes[first_thick + 1..], Axis::blocks_in_chunk),
            None => 1,
        }
    }

    /// The longest run that starts at a byte of the array.
    pub fn run_at(&self, at: usize) -> Run {
        // Each of the three indices is built up from the last axis to the first.
        let mut chunk = Index::new();
        let mut block = Index::new();
        let mut byte = Index::new();
        let mut rest = at;
        let mut len = None;
        for axis in self.axes.iter().rev() {
            let in_array = rest % axis.len;
            let in_chunk = in_array % axis.chunk;
            let in_block = in_chunk % axis.block;
            rest /= axis.len;
            chunk.prepend(in_array / axis.chunk, axis.chunks());
            block.prepend(in_chunk / axis.block, axis.blocks_in_chunk());
            byte.prepend(in_block, axis.block);
            len.get_or_insert((axis.len - in_array).min(axis.chunk - in_chunk).min(axis.block - in_block));
        }
        Run { chunk: chunk.value, offset: block.value * byte.count + byte.value, len: len.unwrap_or(1) }
    }
}

/// A row-major index among `count` things.
struct Index {
    value: usize,
    count: usize,
}

impl Index {
    fn new() -> Self {
        Self { value: 0, count: 1 }
    }

    /// Adds an axis of length `len` in front of the others.
    fn prepend(&mut self, position: usize, len: usize) {
        self.value += position * self.count;
        self.count *= len;
    }
}

fn product(axes: &[Axis], factor: impl Fn(&Axis) -> usize) -> usize {
    axes.iter().map(factor).fold(1, usize::saturating_mul)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_ends_with_its_block_its_chunk_or_its_row() {
        // Five rows of 11 bytes, in 2 x 2 chunks of 2 x 2 blocks of 2 x 4 bytes.
        let axes = [Axis { len: 5, chunk: 3, block: 2 }, Axis { len: 11, chunk: 6, block: 4 }];
        let grid = Grid { axes: axes.into_iter().collect() };
        assert_eq!([grid.total(), grid.chunks(), grid.chunk_len(), grid.blocks_in_use()], [55, 4, 32, 2]);
        assert_eq!(grid.run_at(1), Run { chunk: 0, offset: 1, len: 3 });
        assert_eq!(grid.run_at(11 + 4), Run { chunk: 0, offset: 8 + 4, len: 2 });
        assert_eq!(grid.run_at(2 * 11 + 10), Run { chunk: 1, offset: 3 * 8, len: 1 });
        assert_eq!(grid.run_at(4 * 11), Run { chunk: 2, offset: 4, len: 4 });
    }
}
