//! Finding the mappings of a virtual dataset that may reach some elements.
//!
//! The parts of the mappings' targets are sorted, and form the leaves of a tree. Each node knows, for every axis, a
//! [`Cover`] of all the indices below it. That tells apart mappings that lie side by side, and also interleaved ones.

use std::ops::ControlFlow;
use std::sync::OnceLock;

use super::hyperslab::{Hyperslab, Indices};
use crate::geometry::{Axes, Span};

/// How many nodes lie right below one.
const FAN_OUT: usize = 4;
/// Where it takes more nodes than this for each part to show that the parts are disjoint, they are taken not to be.
const MOST_NODES_PER_PART: u64 = 512;

/// A set of indices along one axis that holds some given ones.
///
/// They lie from `first` to `last`, and in runs of `width` that start at `phase` plus a multiple of `period`. So every
/// tenth frame from 13 to 93 has a period of 10, a phase of 3 and a width of 1.
#[derive(Clone, Copy, Debug)]
struct Cover {
    first: u64,
    last: u64,
    period: u64,
    phase: u64,
    width: u64,
}

impl Cover {
    fn new(first: u64, last: u64, period: u64, width: u64) -> Self {
        Self { first, last, period, phase: if period > 1 { first % period } else { 0 }, width }
    }

    fn of_span(span: Span) -> Self {
        Self::new(span.start, span.last(), if span.count > 1 { span.step } else { 1 }, 1)
    }

    fn of_indices(indices: &Indices) -> Self {
        match indices {
            Indices::Even(span) => Self::of_span(*span),
            Indices::Blocks(blocks) => {
                Self::new(indices.first(), indices.last(), blocks.stride, blocks.block)
            }
            Indices::Runs(_) => Self::new(indices.first(), indices.last(), 1, 1),
        }
    }

    /// A cover of the indices of both.
    fn union(self, other: Self) -> Self {
        let bounds = Self::new(self.first.min(other.first), self.last.max(other.last), 1, 1);
        if self.period != other.period {
            return bounds;
        }
        let phase = self.phase.min(other.phase);
        let end = self.phase.saturating_add(self.width).max(other.phase.saturating_add(other.width));
        Self { period: self.period, phase, width: end - phase, ..bounds }
    }

    /// False only if the two have no index in common.
    #[inline]
    fn may_meet(&self, other: &Self) -> bool {
        self.first <= other.last && other.first <= self.last && self.admits(other) && other.admits(self)
    }

    /// Whether its runs may hold an index of the other.
    #[inline]
    fn admits(&self, other: &Self) -> bool {
        if self.width >= self.period {
            return true;
        }
        let (start, len) = match other.period.is_multiple_of(self.period) {
            true => (other.phase, other.width),
            false => (other.first, (other.last - other.first).saturating_add(1)),
        };
        // How far the other's run starts behind the start of one of its own.
        let behind = match start.checked_sub(self.phase) {
            Some(distance) => distance % self.period,
            None => self.period - (self.phase - start),
        };
        behind < self.width || len > self.period - behind
    }
}

/// One part of one mapping's target, by their numbers.
pub type PartNumber = (usize, usize);

/// The tree over the targets of one virtual dataset.
#[derive(Default)]
pub struct MappingIndex {
    rank: usize,
    /// The part that each leaf stands for.
    parts: Vec<PartNumber>,
    /// The covers of the parts, and then those of each level of nodes above them. Each node has `rank` in a row.
    levels: Vec<Vec<Cover>>,
    is_disjoint: OnceLock<bool>,
}

impl MappingIndex {
    /// Indexes the target of each mapping. Every part has `rank` axes.
    pub fn new<'a>(targets: impl Iterator<Item = &'a [Hyperslab]>, rank: usize) -> Self {
        let mut parts = Vec::new();
        let mut covers = Vec::new();
        for (mapping, target) in targets.enumerate() {
            for (number, part) in target.iter().enumerate() {
                parts.push((mapping, number));
                covers.extend(part.axes.iter().map(Cover::of_indices));
            }
        }
        let covers_of = |part: usize| &covers[part * rank..][..rank];
        let sort_key = |part: usize| covers_of(part).iter().map(|cover| (cover.period, cover.first));
        let mut order: Vec<usize> = (0..parts.len()).collect();
        order.sort_by(|&a, &b| sort_key(a).cmp(sort_key(b)));

        let mut levels: Vec<Vec<Cover>> =
            vec![order.iter().flat_map(|&part| covers_of(part)).copied().collect()];
        while let Some(below) = levels.last().filter(|below| below.len() > FAN_OUT * rank) {
            let along = |children: &[Cover], axis| {
                children[axis..].iter().step_by(rank).copied().reduce(Cover::union)
            };
            let nodes = below.chunks(FAN_OUT * rank);
            levels.push(
                nodes.flat_map(|children| (0..rank).filter_map(move |axis| along(children, axis))).collect(),
            );
        }
        Self {
            rank,
            parts: order.iter().map(|&part| parts[part]).collect(),
            levels,
            is_disjoint: OnceLock::new(),
        }
    }

    /// Lists the parts that may hold some of the elements that these spans select. Returns how many nodes it looked at.
    pub fn find(&self, spans: impl Iterator<Item = Span>, mut found: impl FnMut(PartNumber)) -> u64 {
        let wanted: Axes<Cover> = spans.map(Cover::of_span).collect();
        self.search(&wanted, &mut |leaf| {
            found(self.parts[leaf]);
            ControlFlow::Continue(())
        })
    }

    /// True only if no element is in two parts.
    pub fn is_disjoint(&self) -> bool {
        *self.is_disjoint.get_or_init(|| {
            let mut nodes = 0;
            (0..self.parts.len()).all(|leaf| {
                let mut is_alone = true;
                nodes += self.search(&self.levels[0][leaf * self.rank..][..self.rank], &mut |other| {
                    is_alone = other == leaf;
                    if is_alone { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
                });
                is_alone && nodes <= MOST_NODES_PER_PART * self.parts.len() as u64
            })
        })
    }

    /// Visits the leaves that may meet some covers. Returns how many nodes it looked at.
    fn search(&self, wanted: &[Cover], visit: &mut impl FnMut(usize) -> ControlFlow<()>) -> u64 {
        if self.rank == 0 || self.parts.is_empty() {
            let _ = (0..self.parts.len()).try_for_each(visit);
            return self.parts.len() as u64;
        }
        let mut nodes = 0;
        let _ = self.search_from(self.levels.len() - 1, 0, wanted, &mut nodes, visit);
        nodes
    }

    /// Searches the siblings on one level from the node `first` on, and all below them.
    fn search_from(
        &self,
        level: usize,
        first: usize,
        wanted: &[Cover],
        nodes: &mut u64,
        visit: &mut impl FnMut(usize) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        for node in first..first + FAN_OUT {
            let Some(covers) = self.levels[level].get(node * self.rank..(node + 1) * self.rank) else {
                break;
            };
            *nodes += 1;
            if covers.iter().zip(wanted).all(|(own, wanted)| own.may_meet(wanted)) {
                match level {
                    0 => visit(node)?,
                    _ => self.search_from(level - 1, node * FAN_OUT, wanted, nodes, visit)?,
                }
            }
        }
        ControlFlow::Continue(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::hdf5::format::selection::Blocks;

    fn index_of(parts: &[Vec<Indices>]) -> MappingIndex {
        let part = |axes: &Vec<Indices>| [Hyperslab { axes: axes.clone(), before: 0, len: 1 }];
        let targets: Vec<_> = parts.iter().map(part).collect();
        MappingIndex::new(targets.iter().map(|target| &target[..]), parts[0].len())
    }

    fn share_an_element(a: &[Indices], b: &[Indices]) -> bool {
        let listed =
            |axis: &Indices| (0..axis.len()).map(|at| axis.run_at(at).start).collect::<BTreeSet<_>>();
        a.iter().zip(b).all(|(a, b)| !listed(a).is_disjoint(&listed(b)))
    }

    #[test]
    fn it_misses_no_part_and_no_overlap() {
        let mut random = fastrand::Rng::with_seed(1);
        let span = |random: &mut fastrand::Rng| Span {
            start: random.u64(..24),
            step: [1, 4, 8, 9][random.usize(..4)],
            count: random.u64(1..5),
        };
        for _ in 0..1000 {
            let count = random.usize(1..24);
            let mut axis = || match random.bool() {
                true => Indices::Even(span(&mut random)),
                false => Indices::Blocks(Blocks { start: random.u64(..24), stride: 8, count: 3, block: 3 }),
            };
            let parts: Vec<_> = (0..count).map(|_| vec![axis(), axis()]).collect();
            let index = index_of(&parts);
            let wanted = [span(&mut random), span(&mut random)];
            let mut found = Vec::new();
            index.find(wanted.into_iter(), |(mapping, _)| found.push(mapping));
            for (number, part) in parts.iter().enumerate() {
                assert!(found.contains(&number) || !share_an_element(part, &wanted.map(Indices::Even)));
                assert!(
                    !index.is_disjoint()
                        || !parts[..number].iter().any(|other| share_an_element(part, other))
                );
            }
        }
    }

    #[test]
    fn a_frame_of_interleaved_mappings_and_a_row_of_stacked_ones_take_few_nodes() {
        let all = || Indices::Even((0..40_000).into());
        let interleaved = |start| vec![Indices::Even(Span { start, step: 4000, count: 10 }), all()];
        let stacked = |row| vec![all(), Indices::Even(Span::single(row))];
        let layouts: [Vec<_>; 2] = [(0..4000).map(interleaved).collect(), (0..4000).map(stacked).collect()];
        for parts in layouts {
            let index = index_of(&parts);
            let mut found = Vec::new();
            let nodes =
                index.find([Span::single(21_234), Span::single(1234)].into_iter(), |part| found.push(part));
            assert_eq!(found, [(1234, 0)]);
            assert!(nodes < 30 && index.is_disjoint());
        }
    }
}
