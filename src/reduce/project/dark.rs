//! Applying only the weights of the pixels that are not zero, which suits frames with few counts.

use super::arithmetic::{Lane, Times};
use super::by_pixel::GROUP_BITS;
use super::strip::{ByPixel, Strip};
use super::strip_pixels::Block;
use crate::dtype::with_real;
use crate::error::Result;
use crate::limits::reserve;
use crate::simd::{LANES, Level, LitRow, TILE_COLUMNS, TILE_PIXELS, TILE_ROWS, prefetch};

/// A pixel that is looked up costs about as much as this many in the bright way.
const COST_OF_A_HIT: usize = 50;
/// The terms of the hit that comes this much later are fetched into the nearest cache.
const HITS_AHEAD: usize = 12;

/// A pixel that is not zero.
struct Hit<L> {
    value: L,
    frame: u32,
    /// Its position among the pixels of all the strip's tiles.
    pixel: u32,
}

/// The group that an output had its latest term from.
///
/// A group is added to a total only as a whole. So the total is worked out afresh after each of its terms.
#[derive(Clone, Copy, Default)]
struct OpenGroup<L: Lane> {
    /// Tells the group from any other, and from itself in any other frame.
    stamp: u64,
    total_before: L::Total,
    sum: L,
}

/// One thread's means of working in the dark way.
#[derive(Default)]
pub struct Dark<L: Lane> {
    row_starts: Vec<usize>,
    lit_rows: Vec<LitRow>,
    hits: Vec<Hit<L>>,
    open_groups: Vec<OpenGroup<L>>,
    /// How many tiles of single frames there have been.
    tiles_so_far: u64,
}

impl<L: Lane> Dark<L> {
    /// Finds the hits in a strip of up to [`LANES`] frames. It gives up and returns false if they are too many.
    ///
    /// The bright way would cost as much as `bright_frames` frames that fill their lanes.
    pub fn find_hits<W>(
        &mut self,
        strip: &Strip,
        weights: Option<&ByPixel<W>>,
        block: &Block,
        bright_frames: usize,
    ) -> bool {
        self.row_starts.clear();
        for tile in &strip.tiles {
            self.row_starts.extend(block.row_starts(strip, tile.first_column));
        }
        self.lit_rows.resize(self.row_starts.len(), LitRow::default());
        self.hits.clear();
        let most_hits = bright_frames * strip.tiles.len() * TILE_PIXELS / COST_OF_A_HIT;
        let mut previous = 0..0;
        for frame in 0..block.frames {
            // The first frames may have twice their share, since counts vary.
            let allowed = most_hits.min(2 * most_hits * (frame + 1) / block.frames);
            if !self.find_in_frame(block, frame, allowed) {
                return false;
            }
            // The weights are too many for any cache. They are fetched in two steps while later frames are searched.
            let Some(weights) = weights else { continue };
            let latest = previous.end..self.hits.len();
            for hit in &self.hits[previous] {
                prefetch(&weights.terms, weights.starts[hit.pixel as usize] as usize);
            }
            for hit in &self.hits[latest.clone()] {
                prefetch(&weights.starts, hit.pixel as usize);
            }
            previous = latest;
        }
        true
    }

    /// Returns false as soon as there are more hits in all than are `allowed`.
    #[inline(never)]
    fn find_in_frame(&mut self, block: &Block, frame: usize, allowed: usize) -> bool {
        let pixels = block.of_frames(frame..frame + 1);
        let count = find_lit_rows(&pixels, &self.row_starts, &mut self.lit_rows);
        with_real!(block.dtype, T => {
            let values = pixels.values::<T>();
            for row in &self.lit_rows[..count] {
                let mut bits = row.pixels;
                while bits != 0 {
                    let column = bits.trailing_zeros() as usize;
                    bits &= bits - 1;
                    self.hits.push(Hit {
                        value: L::of(values[self.row_starts[row.number] + column]),
                        frame: frame as u32,
                        pixel: (row.number * TILE_COLUMNS + column) as u32,
                    });
                }
                if self.hits.len() > allowed {
                    return false;
                }
            }
        });
        true
    }

    /// Adds the hits that were found last to the frames' totals.
    pub fn add_hits<W: Times<L>>(
        &mut self,
        weights: &ByPixel<W>,
        totals: &mut [[L::Total; LANES]],
    ) -> Result<()> {
        if self.open_groups.len() < totals.len() {
            reserve(&mut self.open_groups, totals.len())?;
            self.open_groups.resize(totals.len(), OpenGroup::default());
        }
        let tiles = (self.row_starts.len() / TILE_ROWS) as u64;
        for (number, hit) in self.hits.iter().enumerate() {
            if let Some(later) = self.hits.get(number + HITS_AHEAD) {
                prefetch(&weights.terms, weights.starts[later.pixel as usize] as usize);
            }
            let starts = &weights.starts[hit.pixel as usize..];
            // Tiles count from 1, so that no stamp is that of a group that was never opened.
            let tile = 1
                + self.tiles_so_far
                + u64::from(hit.frame) * tiles
                + u64::from(hit.pixel) / TILE_PIXELS as u64;
            for term in &weights.terms[starts[0] as usize..starts[1] as usize] {
                let output = (term.output_and_group >> GROUP_BITS) as usize;
                let group = u64::from(term.output_and_group) % (1 << GROUP_BITS);
                let stamp = (tile << GROUP_BITS) + group;
                let total = &mut totals[output][hit.frame as usize % LANES];
                let open = &mut self.open_groups[output];
                if open.stamp != stamp {
                    *open = OpenGroup { stamp, total_before: *total, sum: L::default() };
                }
                open.sum = open.sum + term.weight.times(hit.value);
                *total = open.total_before + open.sum.widened();
            }
        }
        self.tiles_so_far += LANES as u64 * tiles;
        Ok(())
    }
}

/// A value of any type is zero if its bits are. A negative zero is taken for a hit, which does no harm.
fn find_lit_rows(frame: &Block, starts: &[usize], found: &mut [LitRow]) -> usize {
    let level = Level::current();
    match frame.dtype.size() {
        1 => level.lit_rows::<u8>(frame.values(), starts, found),
        2 => level.lit_rows::<u16>(frame.values(), starts, found),
        4 => level.lit_rows::<u32>(frame.values(), starts, found),
        _ => level.lit_rows::<u64>(frame.values(), starts, found),
    }
}
