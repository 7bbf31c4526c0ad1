//! Carrying a region through one virtual mapping, whose two selections pair up in row-major order.

use smallvec::{SmallVec, smallvec};

use super::region::{Axis, Region};
use crate::error::Result;
use crate::geometry::{Axes, Span, advance, strides, unravel};
use crate::hdf5::file::{Hyperslab, Indices};

/// Evenly spaced elements along one axis, and how far the first lies into the output.
#[derive(Clone, Copy)]
struct Run {
    axis: Axis,
    at: u64,
}

type Runs = SmallVec<[Run; 1]>;

/// What a region has in common with a part of a target, as positions along each of the part's axes.
pub struct Overlap<'a> {
    part: &'a Hyperslab,
    /// The output position of the region, from which the runs count.
    at: u64,
    axes: Axes<Runs>,
}

impl<'a> Overlap<'a> {
    /// None if the two have no element in common.
    pub fn of(region: &Region, part: &'a Hyperslab) -> Option<Self> {
        let along = |(axis, indices)| Some(common(axis, indices)).filter(|runs| !runs.is_empty());
        Some(Self {
            part,
            at: region.at,
            axes: region.axes.iter().zip(&part.axes).map(along).collect::<Option<_>>()?,
        })
    }

    /// How many elements they have in common.
    pub fn len(&self) -> u64 {
        self.axes.iter().map(|runs| runs.iter().map(|run| run.axis.span.count).sum::<u64>()).product()
    }

    /// Gives the regions of the source that hold these elements.
    ///
    /// Trailing axes of equal length map one to one. Those before them map through row-major positions, a run
    /// along the innermost at a time. Axes of length 1 play no part.
    ///
    /// `is_only_part` says that the target has no other part.
    pub fn carry(
        &self,
        source: &[Hyperslab],
        is_only_part: bool,
        emit: &mut dyn FnMut(&Region) -> Result<()>,
    ) -> Result<()> {
        let mut leading = long_axes(self.part);
        let mut source_leading = long_axes(&source[0]);
        // The source's axes that map one to one, each with the indices that are wanted along it.
        let mut paired: Axes<(usize, Runs)> = Axes::new();
        let may_pair = is_only_part && source.len() == 1;
        while may_pair
            && let [_, .., own] = leading[..]
            && let [_, .., theirs] = source_leading[..]
            && self.part.axes[own].len() == source[0].axes[theirs].len()
        {
            let runs = self.axes[own].iter().flat_map(|&run| indexed(run, &source[0].axes[theirs]));
            paired.push((theirs, runs.collect()));
            leading.pop();
            source_leading.pop();
        }
        let lens: Axes<u64> = leading.iter().map(|&axis| self.part.axes[axis].len()).collect();
        let outer: Axes<_> = leading.iter().map(|&axis| &self.axes[axis]).zip(strides(&lens)).collect();
        // An axis of length 1 still has its place in the output.
        let short_axes = self.axes.iter().zip(&self.part.axes).filter(|(_, indices)| indices.len() == 1);
        let at = self.at + short_axes.map(|(runs, _)| runs[0].at).sum::<u64>();
        rows(&outer, self.part.before, at, &mut |mut row| {
            // Each turn takes as much of the row as is evenly spaced in the source.
            while row.axis.span.count > 0 {
                let part = &source[source.partition_point(|part| part.before <= row.axis.span.start) - 1];
                let axes = if paired.is_empty() { &long_axes(part) } else { &source_leading };
                let lens: Axes<u64> = axes.iter().map(|&axis| part.axes[axis].len()).collect();
                let first = |indices: &Indices| Axis { span: Span::single(indices.first()), stride: 0 };
                let mut region = Region { axes: part.axes.iter().map(first).collect(), at: row.at };
                let mut count = 1;
                for (&axis, position) in axes.iter().zip(unravel(row.axis.span.start - part.before, &lens)) {
                    let rest = part.axes[axis].run_at(position);
                    region.axes[axis].span.start = rest.start;
                    if Some(&axis) == axes.last() {
                        region.axes[axis] = Axis { span: spread(row.axis.span, rest), ..row.axis };
                        count = region.axes[axis].span.count;
                    }
                }
                combine(&mut region, &paired, emit)?;
                row = after(row, count);
            }
            Ok(())
        })
    }
}

/// The axes along which a part has more than one index.
fn long_axes(part: &Hyperslab) -> Axes<usize> {
    (0..part.axes.len()).filter(|&axis| part.axes[axis].len() > 1).collect()
}

/// Gives each run of the innermost axis, at every position of the others, as row-major positions.
fn rows(axes: &[(&Runs, u64)], first: u64, at: u64, emit: &mut dyn FnMut(Run) -> Result<()>) -> Result<()> {
    let [(runs, stride), inner @ ..] = axes else {
        return emit(Run { axis: Axis { span: Span::single(first), stride: 0 }, at });
    };
    runs.iter().try_for_each(|&Run { axis, at: offset }| match inner {
        [] => emit(Run {
            axis: Axis { span: Span { start: first + axis.span.start, ..axis.span }, ..axis },
            at: at + offset,
        }),
        _ => (0..axis.span.count).try_for_each(|i| {
            rows(inner, first + axis.span.at(i) * stride, at + offset + i * axis.stride, emit)
        }),
    })
}

/// Gives the region with every combination of runs on the paired axes.
fn combine(
    region: &mut Region,
    paired: &[(usize, Runs)],
    emit: &mut dyn FnMut(&Region) -> Result<()>,
) -> Result<()> {
    let at = region.at;
    let mut choice = Axes::from_elem(0, paired.len());
    loop {
        region.at = at;
        for ((axis, runs), &chosen) in paired.iter().zip(&choice) {
            region.axes[*axis] = runs[chosen as usize].axis;
            region.at += runs[chosen as usize].at;
        }
        emit(region)?;
        if !advance(&mut choice, |i| paired[i].1.len() as u64) {
            return Ok(());
        }
    }
}

/// The indices at as many of these positions as lie in `rest`, which starts at the first of them.
fn spread(positions: Span, rest: Span) -> Span {
    let count = positions.below(positions.start + rest.count);
    Span { start: rest.start, step: if count > 1 { rest.step * positions.step } else { 1 }, count }
}

/// What is left of a run after its first `count` elements.
fn after(Run { axis: Axis { span, stride }, at }: Run, count: u64) -> Run {
    let span = if count < span.count { span.part(count..span.count) } else { Span { count: 0, ..span } };
    Run { axis: Axis { span, stride }, at: at + count * stride }
}

/// Turns a run of positions into runs of indices.
fn indexed(mut run: Run, indices: &Indices) -> impl Iterator<Item = Run> {
    std::iter::from_fn(move || {
        let span =
            (run.axis.span.count > 0).then(|| spread(run.axis.span, indices.run_at(run.axis.span.start)))?;
        let first = Run { axis: Axis { span, ..run.axis }, at: run.at };
        run = after(run, span.count);
        Some(first)
    })
}

/// The positions of those indices that the axis selects.
fn common(&Axis { span, stride }: &Axis, indices: &Indices) -> Runs {
    let mut runs = smallvec![];
    let mut next = 0;
    while next < span.count
        && let position = indices.below(span.at(next))
        && position < indices.len()
    {
        let even = indices.run_at(position);
        // These of the span's positions lie between the ends of the even stretch.
        let low = span.below(even.start);
        let high = span.below(even.last() + 1);
        // Two progressions meet at every multiple of both steps, if they meet at all.
        let divisor = gcd(span.step, even.step);
        let period = even.step / divisor;
        if let Some(first) =
            (low..high).take(period as usize).find(|&i| (span.at(i) - even.start).is_multiple_of(even.step))
        {
            let count = (high - first).div_ceil(period);
            let start = position + (span.at(first) - even.start) / even.step;
            let (step, stride_between) =
                if count > 1 { (span.step / divisor, stride * period) } else { (1, stride) };
            runs.push(Run {
                axis: Axis { span: Span { start, step, count }, stride: stride_between },
                at: first * stride,
            });
        }
        next = high;
    }
    runs
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
