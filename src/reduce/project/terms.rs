//! Gathering the terms of some rows into tiles and groups.

use std::ops::Range;
use std::sync::OnceLock;

use super::arithmetic::{GROUP, SINGLE_PRECISION_WEIGHTS, Weight};
use super::strip::{AnyTerms, Group, NO_PIXEL, Strip, Terms, Tile, offset_of, pixel_at};
use crate::error::{Result, ensure};
use crate::limits::reserve;
use crate::simd::{TILE_COLUMNS, TILE_ROWS, vectorised};

/// Each thread keeps 128 bytes for an output, so their number is bounded.
const MOST_OUTPUTS: usize = 1 << 22;

pub fn check_outputs(count: u64) -> Result<usize> {
    ensure!(
        count <= MOST_OUTPUTS as u64,
        Limit,
        "the weights ask for {count} sums of each frame: that passes the fixed limit of {MOST_OUTPUTS}"
    );
    Ok(count as usize)
}

/// The terms of one tile so far.
#[derive(Default)]
struct OpenTile {
    /// There are spare ones at the end, which are empty.
    groups: Vec<Group<f64>>,
    /// How many places in the groups are taken, or were skipped at the end of an output.
    len: usize,
    output: u32,
}

impl OpenTile {
    fn used_groups(&self) -> &[Group<f64>] {
        &self.groups[..self.len.div_ceil(GROUP)]
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        let more = self.groups.len() / 2 + 1;
        reserve(&mut self.groups, more)?;
        self.groups.resize(self.groups.len() + more, Group::empty());
        Ok(())
    }
}

/// Takes the terms of some whole strips. Within a strip they must come by output, and then by pixel.
#[derive(Default)]
pub struct Gatherer {
    first_row: usize,
    tiles_across: usize,
    tiles: Vec<OpenTile>,
    /// How many tiles the present rows have.
    tile_count: usize,
}

impl Gatherer {
    pub fn start(&mut self, rows: &Range<usize>, columns: usize) -> Result<()> {
        self.first_row = rows.start;
        self.tiles_across = columns.div_ceil(TILE_COLUMNS);
        self.tile_count = self.tiles_across * rows.len().div_ceil(TILE_ROWS);
        reserve(&mut self.tiles, self.tile_count)?;
        self.tiles.resize_with(self.tile_count, OpenTile::default);
        Ok(())
    }

    /// Takes a term whose weight is not zero.
    #[inline(always)]
    pub fn add(&mut self, output: u32, [row, column]: [usize; 2], weight: f64) -> Result<()> {
        let row = row - self.first_row;
        let tile = &mut self.tiles[row / TILE_ROWS * self.tiles_across + column / TILE_COLUMNS];
        // Another output starts another group.
        let rounding = if tile.output == output { 0 } else { GROUP - 1 };
        let place = (tile.len + rounding) & !rounding;
        if place / GROUP == tile.groups.len() {
            tile.grow()?;
        }
        let group = &mut tile.groups[place / GROUP];
        group.weights[place % GROUP] = weight;
        group.offsets[place % GROUP] = offset_of(row % TILE_ROWS * TILE_COLUMNS + column % TILE_COLUMNS);
        group.output = output;
        tile.output = output;
        tile.len = place + 1;
        Ok(())
    }

    /// Appends the strips that have weights, and empties itself.
    pub fn finish(&mut self, strips: &mut Vec<Strip>) -> Result<()> {
        for (number, open) in self.tiles[..self.tile_count].chunks_mut(self.tiles_across).enumerate() {
            if open.iter().any(|tile| tile.len > 0) {
                strips.push(close(open, self.first_row + number * TILE_ROWS)?);
            }
            for tile in open {
                tile.groups[..tile.len.div_ceil(GROUP)].fill(Group::empty());
                tile.len = 0;
            }
        }
        Ok(())
    }
}

/// What some weights are like, and where they lie in their tiles.
///
/// Each place in a group has its own extremes, and sizes are compared by their bits, so that vectors can do it.
struct Survey {
    /// The bits of the smallest size that is not 0, less one.
    below_smallest: [i64; GROUP],
    /// The bits of the largest size. NaN is larger than any other.
    largest: [i64; GROUP],
    /// It is negative if a weight is.
    signs: [i64; GROUP],
    first_offset: [u16; GROUP],
    last_offset: [u16; GROUP],
}

impl Survey {
    #[inline(always)]
    fn of(tiles: &[OpenTile]) -> Self {
        let mut survey = Self {
            below_smallest: [i64::MAX; GROUP],
            largest: [0; GROUP],
            signs: [0; GROUP],
            first_offset: [NO_PIXEL; GROUP],
            last_offset: [0; GROUP],
        };
        for tile in tiles {
            for group in tile.used_groups() {
                for at in 0..GROUP {
                    let bits = group.weights[at].to_bits().cast_signed();
                    let size = bits & i64::MAX;
                    // The filling of a short group, whose weight is 0, wraps around to the top.
                    survey.below_smallest[at] = survey.below_smallest[at].min((size - 1) & i64::MAX);
                    survey.largest[at] = survey.largest[at].max(size);
                    survey.signs[at] |= bits;
                    survey.first_offset[at] = survey.first_offset[at].min(group.offsets[at]);
                    // The remainder makes the filling's offset 0.
                    survey.last_offset[at] = survey.last_offset[at].max(group.offsets[at] % NO_PIXEL);
                }
            }
        }
        survey
    }

    /// The smallest and the largest size of a weight.
    fn sizes(&self) -> [f64; 2] {
        let smallest = self.below_smallest.into_iter().fold(i64::MAX, i64::min) + 1;
        let largest = self.largest.into_iter().fold(0, i64::max);
        [smallest, largest].map(|bits| f64::from_bits(bits.cast_unsigned()))
    }

    fn are_ones(&self) -> bool {
        self.sizes() == [1.0, 1.0] && self.signs.iter().all(|&sign| sign >= 0)
    }

    /// The rows of a tile from the first that has a weight to the last.
    fn rows(&self) -> Range<usize> {
        let first = self.first_offset.into_iter().fold(NO_PIXEL, u16::min);
        let last = self.last_offset.into_iter().fold(0, u16::max);
        pixel_at(first) / TILE_COLUMNS..pixel_at(last) / TILE_COLUMNS + 1
    }
}

/// Makes a strip of a row of tiles, with its weights in the smallest type that holds them.
fn close(open: &[OpenTile], first_row: usize) -> Result<Strip> {
    let survey = vectorised!(Survey::of(open));
    let sizes = survey.sizes();
    ensure!(sizes[1].is_finite(), Request, "the weights must be finite, but one is NaN or infinite");

    let mut tiles = Vec::new();
    let mut count = 0;
    for (number, tile) in open.iter().enumerate().filter(|(_, tile)| tile.len > 0) {
        let groups = count..count + tile.used_groups().len();
        count = groups.end;
        tiles.push(Tile { first_column: number * TILE_COLUMNS, groups });
    }
    ensure!(
        count * GROUP <= u32::MAX as usize,
        Limit,
        "{TILE_ROWS} rows pass the fixed limit of 2^32 weights"
    );
    let terms = if survey.are_ones() {
        AnyTerms::Ones(narrowed(open, count)?)
    } else if sizes.iter().all(|size| SINGLE_PRECISION_WEIGHTS.contains(size)) {
        AnyTerms::Single(narrowed(open, count)?)
    } else {
        AnyTerms::Double(narrowed(open, count)?)
    };
    let rows = first_row + survey.rows().start..first_row + survey.rows().end;
    Ok(Strip { first_row, rows, tiles, terms, is_being_sorted: false.into() })
}

/// The `count` groups of some tiles, with their weights as `W`.
fn narrowed<W: Weight>(open: &[OpenTile], count: usize) -> Result<Terms<W>> {
    let mut groups = Vec::new();
    reserve(&mut groups, count)?;
    for tile in open {
        groups.extend(tile.used_groups().iter().map(|&Group { weights, offsets, output }| Group {
            weights: weights.map(W::of),
            offsets,
            output,
        }));
    }
    Ok(Terms { groups, by_pixel: OnceLock::new() })
}
