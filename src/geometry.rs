//! Index arithmetic shared by all layers.

use std::ops::Range;

use smallvec::SmallVec;

/// One value per axis, without allocating for the usual ranks.
pub(crate) type Axes<T> = SmallVec<[T; 4]>;

/// Evenly spaced indices along one axis.
///
/// ```
/// use h5frames::Span;
/// assert_eq!(Span::from(2..5), Span { start: 2, step: 1, count: 3 });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first index.
    pub start: u64,
    /// The distance between neighbours; at least 1.
    pub step: u64,
    /// How many indices there are.
    pub count: u64,
}

impl<I: Index> From<Range<I>> for Span {
    fn from(range: Range<I>) -> Self {
        let start = range.start.to_u64();
        Self { start, step: 1, count: range.end.to_u64().saturating_sub(start) }
    }
}

/// An integer that serves as an index or a count: `usize`, `u64`, or a literal. A negative one is out of any range.
pub trait Index: Copy {
    /// The same number, or the highest `u64` for a negative one.
    fn to_u64(self) -> u64;
}

macro_rules! indices {
    ($($integer:ty),+) => {$(
        impl Index for $integer {
            #[inline]
            fn to_u64(self) -> u64 {
                u64::try_from(self).unwrap_or(u64::MAX)
            }
        }
    )+};
}
indices!(u8, u16, u32, u64, usize, i32, i64, isize);

impl Span {
    pub(crate) fn single(index: u64) -> Self {
        Self { start: index, step: 1, count: 1 }
    }

    /// The index at a position, where the first index has position 0.
    pub(crate) fn at(self, position: u64) -> u64 {
        self.start + position * self.step
    }

    /// The last index of a span that is not empty.
    pub(crate) fn last(self) -> u64 {
        self.at(self.count - 1)
    }

    /// Whether every index is below `len`, with no overflow on the way.
    pub(crate) fn lies_in(self, len: u64) -> bool {
        if self.step == 0 {
            return false;
        }
        if self.count == 0 {
            return true;
        }
        let last = (self.count - 1).checked_mul(self.step).and_then(|offset| offset.checked_add(self.start));
        last.is_some_and(|last| last < len)
    }

    /// How many of the indices are below `bound`.
    pub(crate) fn below(self, bound: u64) -> u64 {
        let distance = bound.saturating_sub(self.start);
        // The usual step of 1 is spared a slow division.
        let steps = if self.step == 1 { distance } else { distance.div_ceil(self.step) };
        steps.min(self.count)
    }

    /// The indices at these positions.
    pub(crate) fn part(self, positions: Range<u64>) -> Self {
        let count = positions.end - positions.start;
        Self { start: self.at(positions.start), step: if count > 1 { self.step } else { 1 }, count }
    }
}

/// The distance between neighbours along each axis of a row-major array.
pub(crate) fn strides(shape: &[u64]) -> Axes<u64> {
    let mut strides = Axes::from_elem(1, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis];
    }
    strides
}

/// The coordinates of a row-major position. The first axis takes whatever is left.
pub(crate) fn unravel(mut position: u64, shape: &[u64]) -> Axes<u64> {
    let mut coordinates = Axes::from_elem(0, shape.len());
    for axis in (1..shape.len()).rev() {
        let len = shape[axis].max(1);
        coordinates[axis] = position % len;
        position /= len;
    }
    if let Some(first) = coordinates.first_mut() {
        *first = position;
    }
    coordinates
}

/// Moves `index` to the next coordinates in row-major order, and returns false if there are none.
pub(crate) fn advance(index: &mut [u64], len: impl Fn(usize) -> u64) -> bool {
    for axis in (0..index.len()).rev() {
        index[axis] += 1;
        if index[axis] < len(axis) {
            return true;
        }
        index[axis] = 0;
    }
    false
}

/// Cuts a range at the multiples of `size`: 3..10 and 4 give 3..4, 4..8 and 8..10.
pub(crate) fn cut(range: Range<u64>, size: u64) -> impl Iterator<Item = Range<u64>> + Clone {
    let piece_from = move |start: u64| {
        if start >= range.end {
            return None;
        }
        let next_multiple = (start / size + 1).saturating_mul(size);
        Some(start..next_multiple.min(range.end))
    };
    std::iter::successors(piece_from(range.start), move |piece| piece_from(piece.end))
}
