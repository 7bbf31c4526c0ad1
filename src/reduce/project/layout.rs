//! Laying weights out as strips, on several threads.

use std::ops::Range;

use super::strip::{Group, NO_PIXEL, Strip, Tile, offset_of, pixel_at, with_terms};
use super::terms::Gatherer;
use crate::error::Result;
use crate::executor;
use crate::simd::{TILE_COLUMNS, TILE_ROWS};

/// A thread gathers about this many terms at a time, which stay in its cache.
const TERMS_IN_A_SLAB: usize = 1 << 17;

/// Cuts a frame's rows into slabs of whole strips, which are laid out independently.
#[derive(Clone, Copy)]
pub struct Slabs {
    pub frame_shape: [usize; 2],
    rows_in_a_slab: usize,
}

impl Slabs {
    /// Slabs for weights that have so many terms. There are at most `most`, and at least one.
    pub fn new(frame_shape: [usize; 2], terms: usize, most: usize) -> Self {
        let count = (terms / TERMS_IN_A_SLAB).min(most).max(1);
        Self { frame_shape, rows_in_a_slab: frame_shape[0].div_ceil(count).next_multiple_of(TILE_ROWS) }
    }

    pub fn count(self) -> usize {
        self.frame_shape[0].div_ceil(self.rows_in_a_slab)
    }

    pub fn rows(self, slab: usize) -> Range<usize> {
        slab * self.rows_in_a_slab..self.frame_shape[0].min((slab + 1) * self.rows_in_a_slab)
    }
}

/// Weights in the form in which they are applied.
pub struct Layout {
    pub frame_shape: [usize; 2],
    pub outputs: usize,
    /// Whether the weights are labels or booleans, whose sums of integers are exact.
    pub is_membership: bool,
    pub strips: Vec<Strip>,
    /// The smallest rectangle that holds every weight, or the first pixel if there is none.
    pub bounds: [Range<usize>; 2],
}

impl Layout {
    /// `gather` gives all the terms of the slab with some number to a gatherer.
    pub fn new(
        slabs: Slabs,
        outputs: usize,
        is_membership: bool,
        threads: usize,
        gather: &(dyn Fn(usize, &mut Gatherer) -> Result<()> + Sync),
    ) -> Result<Self> {
        let mut strips = Vec::new();
        let work = |gatherer: &mut Gatherer, slab: usize, strips: &mut Vec<Strip>| {
            gatherer.start(&slabs.rows(slab), slabs.frame_shape[1])?;
            let gathered = gather(slab, gatherer).and_then(|()| gatherer.finish(strips));
            // A failure leaves terms behind, which the next slab must not find.
            gathered.inspect_err(|_| *gatherer = Gatherer::default())
        };
        executor::in_order(
            threads,
            0..slabs.count(),
            work,
            |_| usize::MAX,
            |more| {
                strips.append(more);
                Ok(())
            },
        )?;

        let mut bounds = [0..1, 0..1];
        if let (Some(first), Some(last)) = (strips.first(), strips.last()) {
            bounds = [first.rows.start..last.rows.end, columns_of(&strips)];
        }
        for strip in &mut strips {
            with_terms!(&mut strip.terms, terms => for tile in &mut strip.tiles {
                move_inside(tile, &mut terms.groups[tile.groups.clone()], &bounds[1]);
            });
        }
        Ok(Self { frame_shape: slabs.frame_shape, outputs, is_membership, strips, bounds })
    }

    /// The frame's rows that have weights, as ranges in order.
    pub fn weighted_rows(&self) -> impl Iterator<Item = Range<usize>> {
        let first_row = self.strips.is_empty().then(|| self.bounds[0].clone());
        self.strips.iter().map(|strip| strip.rows.clone()).chain(first_row)
    }
}

/// The frame's columns from the first that has a weight to the last.
fn columns_of(strips: &[Strip]) -> Range<usize> {
    let mut first = usize::MAX;
    let mut last = 0;
    for strip in strips {
        for tile in [strip.tiles.first(), strip.tiles.last()].into_iter().flatten() {
            with_terms!(&strip.terms, terms => for group in &terms.groups[tile.groups.clone()] {
                for offset in group.offsets.into_iter().filter(|&offset| offset != NO_PIXEL) {
                    let column = tile.first_column + pixel_at(offset) % TILE_COLUMNS;
                    first = first.min(column);
                    last = last.max(column);
                }
            });
        }
    }
    first..last + 1
}

/// Moves a tile that sticks out of the columns that are decoded. Its terms keep their pixels and their order.
///
/// It then overlaps its neighbour. If the columns are too few, it still sticks out on the right.
fn move_inside<W>(tile: &mut Tile, groups: &mut [Group<W>], columns: &Range<usize>) {
    let first_column = tile.first_column.min(columns.end.saturating_sub(TILE_COLUMNS)).max(columns.start);
    if first_column == tile.first_column {
        return;
    }
    for group in groups {
        for offset in group.offsets.iter_mut().filter(|offset| **offset != NO_PIXEL) {
            *offset = offset_of(pixel_at(*offset) + tile.first_column - first_column);
        }
    }
    tile.first_column = first_column;
}
