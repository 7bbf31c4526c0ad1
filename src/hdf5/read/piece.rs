//! Cutting a region along the chunks, into runs of elements that are neighbours in the output.

use smallvec::SmallVec;

use super::region::{Axis, Region};
use crate::error::Result;
use crate::geometry::{Axes, advance, strides};
use crate::hdf5::file::Dataset;

/// Steps through the chunk and through the output, in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop {
    pub count: u64,
    pub from_step: u64,
    pub at_step: u64,
}

/// What one region takes from one chunk.
#[derive(Debug)]
pub struct Piece {
    /// The key of the chunk.
    pub key: u64,
    /// The position of its first element in the chunk, and in the output.
    from: u64,
    pub at: u64,
    /// The innermost loop, whose `at_step` is 1.
    pub run: Loop,
    /// The loops around that, outermost first.
    outer: SmallVec<[Loop; 2]>,
}

impl Piece {
    /// Takes loops from the outermost in, and joins each to the one before it if it leaves no gap on either side.
    pub fn new(key: u64, from: u64, at: u64, loops: &[Loop]) -> Self {
        let mut outer = SmallVec::<[Loop; 2]>::new();
        for &inner in loops.iter().filter(|step| step.count > 1) {
            match outer.last_mut() {
                Some(last)
                    if (last.from_step, last.at_step)
                        == (inner.count * inner.from_step, inner.count * inner.at_step) =>
                {
                    *last = Loop { count: last.count * inner.count, ..inner };
                }
                _ => outer.push(inner),
            }
        }
        let run = outer.last().is_some_and(|last| last.at_step == 1).then(|| outer.pop()).flatten();
        Self { key, from, at, run: run.unwrap_or(Loop { count: 1, from_step: 1, at_step: 1 }), outer }
    }

    /// The piece of a region that repeats one value.
    pub fn constant(region: &Region) -> Self {
        let loops: Axes<_> = region
            .axes
            .iter()
            .map(|axis| Loop { count: axis.span.count, from_step: 0, at_step: axis.stride })
            .collect();
        Self::new(0, 0, region.at, &loops)
    }

    /// Its last two loops and the piece that is left, if the first of the two is the one through the output's rows.
    #[inline]
    pub fn split_crosswise(&self) -> Option<(Self, [Loop; 2])> {
        let (rest, &[along, across]) = self.outer.split_last_chunk()?;
        let is_crosswise = self.run.count == 1 && along.at_step == 1;
        is_crosswise.then(|| (Self { outer: rest.into(), ..*self }, [along, across]))
    }

    /// How far each run starts behind the one before it in the chunk, mostly. None if it has only one.
    pub fn step_between_runs(&self) -> Option<u64> {
        self.outer.last().map(|rows| rows.from_step)
    }

    /// The same elements, for an output that holds only them.
    pub fn packed(&self) -> Self {
        let mut loops: Axes<Loop> = self.outer.iter().chain([&self.run]).copied().collect();
        let mut at_step = 1;
        for inner in loops.iter_mut().rev() {
            inner.at_step = at_step;
            at_step *= inner.count;
        }
        Self::new(self.key, self.from, 0, &loops)
    }

    /// Whether each run of another piece goes on in the output where one of its own ends.
    pub fn is_left_of(&self, other: &Self) -> bool {
        other.at == self.at + self.run.count && other.run == self.run && other.outer == self.outer
    }

    /// How many elements of the chunk it spans before it leaves a gap of more than `widest_gap`.
    pub fn burst(&self, widest_gap: u64) -> u64 {
        let mut span = 1;
        for inner in self.outer.iter().chain([&self.run]).rev() {
            if inner.from_step > span + widest_gap {
                break;
            }
            span += (inner.count - 1) * inner.from_step;
        }
        span
    }

    /// How many elements it takes.
    pub fn len(&self) -> u64 {
        self.run.count * self.outer.iter().map(|step| step.count).product::<u64>()
    }

    /// One more than the last element of the chunk that it takes.
    pub fn end(&self) -> u64 {
        let steps = self.outer.iter().chain([&self.run]);
        self.from + 1 + steps.map(|step| (step.count - 1) * step.from_step).sum::<u64>()
    }

    /// Gives the start of each run in the chunk and in the output.
    #[inline]
    pub fn for_each_run(&self, mut run: impl FnMut(u64, u64) -> Result<()>) -> Result<()> {
        // With one call of `run`, the compiler puts its body right there.
        let (rows, outer) =
            self.outer.split_last().unwrap_or((&Loop { count: 1, from_step: 0, at_step: 0 }, &[]));
        let mut index = Axes::from_elem(0, outer.len());
        loop {
            let offset = |step: fn(&Loop) -> u64| {
                outer.iter().zip(&index).map(|(outer, i)| i * step(outer)).sum::<u64>()
            };
            let (from, at) =
                (self.from + offset(|outer| outer.from_step), self.at + offset(|outer| outer.at_step));
            for row in 0..rows.count {
                run(from + row * rows.from_step, at + row * rows.at_step)?;
            }
            if !advance(&mut index, |axis| outer[axis].count) {
                return Ok(());
            }
        }
    }
}

/// What some pieces take from their chunk, in its elements.
pub struct Usage {
    pub key: u64,
    /// How many they take, counting twice any that two of them do.
    pub len: u64,
    /// The position of the first, and one more than that of the last.
    pub start: u64,
    pub end: u64,
}

impl Usage {
    pub fn of<'a>(pieces: impl Iterator<Item = &'a Piece>) -> Self {
        let mut usage = Self { key: 0, len: 0, start: u64::MAX, end: 0 };
        for piece in pieces {
            usage.key = piece.key;
            usage.len += piece.len();
            usage.start = usage.start.min(piece.from);
            usage.end = usage.end.max(piece.end());
        }
        usage
    }
}

/// Gives a region's piece of each chunk that it touches. A dataset without chunks counts as one.
pub fn cut(region: &Region, dataset: &Dataset, emit: &mut dyn FnMut(Piece) -> Result<()>) -> Result<()> {
    let chunk_shape = dataset.chunk_shape().unwrap_or(dataset.shape());
    let key_strides = dataset.index().map_or(&[][..], |index| &index.key_strides);
    let strides = strides(chunk_shape);
    let loops = region.axes.iter().zip(&strides).map(|(axis, &stride)| Loop {
        count: 0,
        from_step: axis.span.step.saturating_mul(stride),
        at_step: axis.stride,
    });
    Cutter { region, chunk_shape, key_strides, loops: loops.collect(), strides, emit }
        .along(0, 0, 0, region.at)
}

struct Cutter<'a> {
    region: &'a Region,
    chunk_shape: &'a [u64],
    key_strides: &'a [u64],
    /// The strides within a chunk.
    strides: Axes<u64>,
    /// One for each axis. Their counts are those of the chunk that is being cut.
    loops: Axes<Loop>,
    emit: &'a mut dyn FnMut(Piece) -> Result<()>,
}

impl Cutter<'_> {
    /// Cuts along one axis and those after it. The other arguments are what the axes before it add up to.
    fn along(&mut self, axis: usize, key: u64, from: u64, at: u64) -> Result<()> {
        let Some(&Axis { span, stride }) = self.region.axes.get(axis) else {
            return (self.emit)(Piece::new(key, from, at, &self.loops));
        };
        let len = self.chunk_shape[axis];
        let key_stride = self.key_strides.get(axis).copied().unwrap_or(0);
        let mut done = 0;
        while done < span.count {
            let (chunk, within) = (span.at(done) / len, span.at(done) % len);
            let next = span.below((chunk + 1) * len);
            self.loops[axis].count = next - done;
            self.along(
                axis + 1,
                key + chunk * key_stride,
                from + within * self.strides[axis],
                at + done * stride,
            )?;
            done = next;
        }
        Ok(())
    }
}
