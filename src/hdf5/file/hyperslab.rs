//! Selections as products of one set of indices per axis, which is the form that maps quickly.

use std::ops::Range;

use crate::error::{Result, ensure};
use crate::geometry::{Axes, Span, advance};
use crate::hdf5::format::selection::{Blocks, Selection};
use crate::limits::{Limits, product, within};

/// An increasing sequence of indices along one axis. A *position* counts along the sequence.
#[derive(Clone, Debug)]
pub enum Indices {
    Even(Span),
    /// At least two blocks of at least two indices, with gaps between them.
    Blocks(Blocks),
    /// Runs of indices, each with the position of its first.
    Runs(Vec<(Range<u64>, u64)>),
}

impl Indices {
    /// The simplest form of a pattern of blocks.
    fn regular(blocks: Blocks) -> Result<Self> {
        let Blocks { start, stride, count, block } = blocks;
        let overlap = count > 1 && block > stride;
        let is_sound = !overlap && {
            let to_last_block = product([count.saturating_sub(1), stride])?;
            to_last_block.checked_add(block).and_then(|len| len.checked_add(start)).is_some()
        };
        ensure!(is_sound, Damaged, "a selection has overlapping or endless blocks");
        Ok(match (count, block) {
            _ if count <= 1 || block == 0 || block == stride => {
                Self::Even((start..start + count * block).into())
            }
            (_, 1) => Self::Even(Span { start, step: stride, count }),
            _ => Self::Blocks(blocks),
        })
    }

    /// The simplest form of some runs, which must be sorted and disjoint. There must be at least one.
    fn of_runs(runs: &[Range<u64>]) -> Result<Self> {
        let start = runs[0].start;
        let block = runs[0].end - start;
        let stride = runs.get(1).map_or(block, |second| second.start - start);
        let keeps_the_pattern = |pair: &[Range<u64>]| {
            pair[1].start - pair[0].start == stride && pair[1].end - pair[1].start == block
        };
        if runs.windows(2).all(keeps_the_pattern) {
            return Self::regular(Blocks { start, stride, count: runs.len() as u64, block });
        }
        let mut with_positions = Vec::with_capacity(runs.len());
        let mut position = 0;
        for run in runs {
            with_positions.push((run.clone(), position));
            position += run.end - run.start;
        }
        Ok(Self::Runs(with_positions))
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Even(span) => span.count,
            Self::Blocks(blocks) => blocks.count * blocks.block,
            Self::Runs(runs) => runs.last().map_or(0, |(run, position)| position + (run.end - run.start)),
        }
    }

    /// The evenly spaced indices from a position on, as far as they go.
    pub fn run_at(&self, position: u64) -> Span {
        match self {
            Self::Even(span) => span.part(position..span.count),
            Self::Blocks(blocks) => {
                let first = blocks.start + position / blocks.block * blocks.stride;
                (first + position % blocks.block..first + blocks.block).into()
            }
            Self::Runs(runs) => {
                let (run, first) = &runs[runs.partition_point(|(_, first)| *first <= position) - 1];
                (run.start + (position - first)..run.end).into()
            }
        }
    }

    /// How many of the indices are below a bound.
    pub fn below(&self, bound: u64) -> u64 {
        match self {
            Self::Even(span) => span.below(bound),
            Self::Blocks(blocks) => {
                let distance = bound.saturating_sub(blocks.start);
                (distance / blocks.stride * blocks.block + (distance % blocks.stride).min(blocks.block))
                    .min(self.len())
            }
            Self::Runs(runs) => match runs.get(runs.partition_point(|(run, _)| run.end <= bound)) {
                Some((run, first)) => first + bound.saturating_sub(run.start),
                None => self.len(),
            },
        }
    }

    pub fn first(&self) -> u64 {
        self.run_at(0).start
    }

    pub fn last(&self) -> u64 {
        self.run_at(self.len() - 1).start
    }
}

/// The elements whose every coordinate is among its axis's indices, in row-major order. Never empty.
#[derive(Clone, Debug)]
pub struct Hyperslab {
    pub axes: Vec<Indices>,
    /// How many elements of the selection come before it.
    pub before: u64,
    pub len: u64,
}

impl Hyperslab {
    /// How many elements the parts of one selection have together.
    pub fn total_len(parts: &[Self]) -> u64 {
        parts.last().map_or(0, |part| part.before + part.len)
    }
}

/// A selection as a sequence of parts: one, unless it is irregular. `shape` matters only where all is selected.
pub fn parts(selection: &Selection, shape: &[u64], limits: &Limits) -> Result<Vec<Hyperslab>> {
    let products: Vec<Vec<Indices>> = match selection {
        Selection::All => vec![shape.iter().map(|&len| Indices::Even((0..len).into())).collect()],
        Selection::Regular(axes) => vec![axes.iter().copied().map(Indices::regular).collect::<Result<_>>()?],
        Selection::Points(points) => points
            .iter()
            .map(|point| point.iter().map(|&at| Indices::Even(Span::single(at))).collect())
            .collect(),
        Selection::Boxes { rank, corners } => {
            let boxes: Result<Vec<Sides>> = corners.chunks(2 * rank).map(sides_between).collect();
            of_boxes(&boxes?, limits)?
        }
    };
    let mut parts = Vec::new();
    let mut before = 0;
    for axes in products {
        let len = product(axes.iter().map(Indices::len))?;
        if len > 0 {
            parts.push(Hyperslab { axes, before, len });
            // A product of one number only checks that it is not too large.
            before = product([before + len])?;
        }
    }
    Ok(parts)
}

/// A box, as the indices that it spans along each axis.
type Sides = Axes<Range<u64>>;

/// The box whose first and last corner are the two halves of a list of coordinates.
fn sides_between(corners: &[u64]) -> Result<Sides> {
    let (firsts, lasts) = corners.split_at(corners.len() / 2);
    let side = |(&first, &last): (&u64, &u64)| {
        ensure!(first <= last && i64::try_from(last).is_ok(), Damaged, "a selection has an inverted block");
        Ok(first..last + 1)
    };
    firsts.iter().zip(lasts).map(side).collect()
}

/// The axes of each part of a selection of boxes.
fn of_boxes(boxes: &[Sides], limits: &Limits) -> Result<Vec<Vec<Indices>>> {
    let Some(rank) = boxes.first().map(Sides::len) else { return Ok(Vec::new()) };
    // How many elements the boxes would have if they had only their first few axes.
    let elements_in = |axes: usize| -> Result<u64> {
        let mut total = 0u64;
        for sides in boxes {
            total = total.saturating_add(product(sides[..axes].iter().map(|side| side.end - side.start))?);
        }
        Ok(total)
    };
    // An axis's shadow is the indices along it that any box has. The boxes are disjoint, so they are the product of
    // their shadows if they hold as many elements.
    let shadow =
        |axis: usize| Indices::of_runs(&merged(boxes.iter().map(|sides| sides[axis].clone()).collect()));
    let shadows = (0..rank).map(shadow).collect::<Result<Vec<_>>>()?;
    if product(shadows.iter().map(Indices::len)).ok() == Some(elements_in(rank)?) {
        return Ok(vec![shadows]);
    }
    // Otherwise the boxes interleave, down to single rows.
    let row_count = elements_in(rank - 1)?;
    within!(limits, sources, row_count, "an irregular selection has {row_count} rows");
    let mut rows: Vec<Sides> = Vec::new();
    for sides in boxes {
        let mut index = Axes::from_elem(0, rank - 1);
        loop {
            let row = index.iter().zip(sides).map(|(i, side)| side.start + i..side.start + i + 1);
            rows.push(row.chain([sides[rank - 1].clone()]).collect());
            if !advance(&mut index, |axis| sides[axis].end - sides[axis].start) {
                break;
            }
        }
    }
    rows.sort_by(|a, b| a.iter().map(|side| side.start).cmp(b.iter().map(|side| side.start)));
    Ok(rows.into_iter().map(|row| row.into_iter().map(|side| Indices::Even(side.into())).collect()).collect())
}

/// Sorts runs, and joins those that touch or overlap.
fn merged(mut runs: Vec<Range<u64>>) -> Vec<Range<u64>> {
    runs.sort_by_key(|run| run.start);
    runs.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    runs
}
