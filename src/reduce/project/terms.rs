//! Gathering the terms of some rows into tiles and groups.

use std::ops::Range;
use std::sync::OnceLock;

use super::arithmetic::{GROUP, SINGLE_PRECISION_WEIGHTS, Weight};
use super::strip::{AnyTerms, Group, NO_PIXEL, Strip, Terms, Tile, offset_of, pixel_at};
use crate::error::{Result, ensure};
use crate::limits::reserve;
use crate::simd::{TILE_COLUMNS, TILE_ROWS};

/// Each thread keeps 128 bytes for an output, so their number is bounded.
pub const MOST_OUTPUTS: usize = 1 << 22;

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
struct Survey {
    are_finite: bool,
    are_ones: bool,
    fit_single_precision: bool,
    first_offset: u16,
    last_offset: u16,
}

impl Survey {
    fn of(tiles: &[OpenTile]) -> Self {
        let mut survey = Self {
            are_finite: true,
            are_ones: true,
            fit_single_precision: true,
            first_offset: NO_PIXEL,
            last_offset: 0,
        };
        for tile in tiles {
            crate::simd::vectorised!(for group in tile.used_groups() {
                survey.first_offset = survey.first_offset.min(group.offsets[0]);
                for offset in group.offsets {
                    survey.last_offset = survey.last_offset.max(offset % NO_PIXEL);
                }
                // Only the filling of a short group has the weight 0.
                for weight in group.weights {
                    let size = weight.abs();
                    let is_in_range = (size >= *SINGLE_PRECISION_WEIGHTS.start())
                        & (size <= *SINGLE_PRECISION_WEIGHTS.end());
                    survey.are_finite &= size < f64::INFINITY;
                    survey.are_ones &= (weight == 1.0) | (weight == 0.0);
                    survey.fit_single_precision &= is_in_range | (weight == 0.0);
                }
            });
        }
        survey
    }
}

fn close(open: &[OpenTile], first_row: usize) -> Result<Strip> {
    let survey = Survey::of(open);
    let row_of = |offset| first_row + pixel_at(offset) / TILE_COLUMNS;
    ensure!(survey.are_finite, Request, "the weights must be finite, but one is NaN or infinite");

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
    let terms = if survey.are_ones {
        AnyTerms::Ones(narrowed(open, count)?)
    } else if survey.fit_single_precision {
        AnyTerms::Single(narrowed(open, count)?)
    } else {
        AnyTerms::Double(narrowed(open, count)?)
    };
    let rows = row_of(survey.first_offset)..row_of(survey.last_offset) + 1;
    Ok(Strip { first_row, rows, tiles, terms, is_being_sorted: false.into() })
}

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
