//! Moving a piece whose neighbours in the output lie far apart in the chunk, as where frames are on the last axis.
//!
//! Taken in the chunk's order, every value would be a run of its own. So a tile of the chunk is fetched once and
//! transposed, and then moved as usual.

use super::piece::{Loop, Piece};
use crate::buffer::Buffer;
use crate::error::Result;

/// How many bytes of a chunk a tile spans at most, so that it stays in the second-level cache.
const TILE_BYTES: usize = 256 << 10;
/// A tile with shorter runs than this would gain nothing.
const SHORTEST_RUN: usize = 8;

/// A piece whose last loop but one steps through neighbours in the output.
pub struct Crosswise {
    /// Each of its runs is one value, from which the two loops start.
    corners: Piece,
    /// The loop whose steps are neighbours in the output.
    along: Loop,
    /// The loop inside it, whose steps are close together in the chunk.
    across: Loop,
    /// The bytes of one element.
    size: usize,
}

/// Scratch for one tile, before and after it is transposed.
#[derive(Default)]
pub struct Tiles {
    fetched: Buffer,
    transposed: Buffer,
}

impl Crosswise {
    /// None unless the piece is crosswise, and gains by tiles. Its elements have `size` bytes.
    pub fn of(piece: &Piece, size: usize) -> Option<Self> {
        let (corners, [along, across]) = piece.split_crosswise()?;
        let step_bytes = (along.from_step as usize).saturating_mul(size);
        (1..=TILE_BYTES / SHORTEST_RUN).contains(&step_bytes).then_some(Self { corners, along, across, size })
    }

    /// Gives `emit` each transposed tile, with the piece that says where its elements go.
    pub fn for_each_tile(
        &self,
        tiles: &mut Tiles,
        mut fetch: impl FnMut(usize, &mut [u8]) -> Result<()>,
        mut emit: impl FnMut(&Piece, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let Self { along, across, size, .. } = *self;
        let steps = [along.from_step as usize * size, across.from_step as usize * size];
        let longest_run = TILE_BYTES / steps[0];
        self.corners.for_each_run(|from, at| {
            for done in (0..along.count as usize).step_by(longest_run) {
                let count = longest_run.min(along.count as usize - done);
                let span = (count - 1) * steps[0] + (across.count as usize - 1) * steps[1] + size;
                fetch(from as usize * size + done * steps[0], tiles.fetched.resize(span)?)?;
                let out = tiles.transposed.resize(count * across.count as usize * size)?;
                transpose(tiles.fetched.get(), steps, out, count, size);

                let runs = Loop { from_step: count as u64, ..across };
                let run = Loop { count: count as u64, from_step: 1, at_step: 1 };
                emit(&Piece::new(0, 0, at + done as u64, &[runs, run]), tiles.transposed.get())?;
            }
            Ok(())
        })
    }
}

/// Fills `out` with runs of `count` elements. `steps` are the bytes between a run's elements, and between runs.
fn transpose(tile: &[u8], steps: [usize; 2], out: &mut [u8], count: usize, size: usize) {
    #[inline(always)]
    fn sized(tile: &[u8], [along, across]: [usize; 2], out: &mut [u8], count: usize, size: usize) {
        for (number, run) in out.chunks_exact_mut(count * size).enumerate() {
            for (out, element) in run.chunks_exact_mut(size).zip(tile[number * across..].chunks(along)) {
                out.copy_from_slice(&element[..size]);
            }
        }
    }
    // A size that the compiler knows turns each copy into one move.
    match size {
        1 => sized(tile, steps, out, count, 1),
        2 => sized(tile, steps, out, count, 2),
        4 => sized(tile, steps, out, count, 4),
        8 => sized(tile, steps, out, count, 8),
        _ => sized(tile, steps, out, count, size),
    }
}
