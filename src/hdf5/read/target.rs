//! Where a read puts its values, and who may look at them on the way.

use crate::dtype::Dtype;
use crate::error::Result;
use crate::hdf5::file::Dataset;

/// The output of a read: slices of equal length, whose positions count on from one to the next.
pub struct Target<'a, 'b> {
    pub slices: &'a mut [&'b mut [u8]],
    /// How many values each slice holds.
    pub slice_len: usize,
    /// None takes the stored bytes as they are.
    pub dtype: Option<Dtype>,
    pub inspector: Option<&'a mut dyn Inspector>,
}

impl<'a, 'b> Target<'a, 'b> {
    /// One that takes the stored bytes as they are.
    pub fn of_stored(slices: &'a mut [&'b mut [u8]], slice_len: usize) -> Self {
        Self { slices, slice_len, dtype: None, inspector: None }
    }

    /// How many values it holds.
    pub(super) fn len(&self) -> usize {
        self.slices.len() * self.slice_len
    }

    /// Whether its inspector wants to see the values.
    #[inline]
    pub(super) fn is_inspected(&self) -> bool {
        self.inspector.as_ref().is_some_and(|inspector| inspector.wants_values())
    }
}

/// Looks at values in their stored type, while they are in the first-level cache and before they are converted.
pub trait Inspector {
    /// Hears where the next values come from.
    ///
    /// It answers which integers are ordinary numbers. Any other that the output type cannot hold becomes that
    /// type's own sentinel instead of an error.
    fn begin(&mut self, origin: Origin) -> Unremarkable;

    /// Whether [`inspect`](Self::inspect) has anything to do.
    fn wants_values(&self) -> bool;

    /// Looks at some values, and may change them.
    fn inspect(&mut self, run: Run, values: &mut [u8]) -> Result<()>;
}

/// Where some values come from.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub dataset: &'a Dataset,
    /// What the caller gave [`Reader::add`](super::Reader::add) with their region.
    pub tag: usize,
    /// They are a fill value that stands for nothing: no mapping reaches them, or their source is absent.
    pub is_hole: bool,
}

/// Values that follow each other in one slice of a [`Target`].
#[derive(Clone, Copy, Default)]
pub struct Run {
    pub slice: usize,
    /// The position of the first within the slice.
    pub start: usize,
    pub len: usize,
}

/// The integers from `low` to `high`, which stand for nothing but themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unremarkable {
    pub low: i128,
    pub high: i128,
}

impl Unremarkable {
    pub const ALL: Self = Self { low: i128::MIN, high: i128::MAX };
}
