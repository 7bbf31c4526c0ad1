//! The `--slice` of `dump`.

use std::str::FromStr;

use h5frames::{AxisRange, Dataset, Error, Result, Span};

/// One range for each leading axis.
#[derive(Clone, Default)]
pub struct Slice(Vec<SlicedAxis>);

#[derive(Clone)]
struct SlicedAxis {
    range: AxisRange,
    /// A single index drops its axis, as in NumPy.
    is_dropped: bool,
}

impl FromStr for Slice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let axis = |text: &str| Ok(SlicedAxis { range: text.parse()?, is_dropped: !text.contains(':') });
        text.split(',').map(axis).collect::<Result<_>>().map(Self)
    }
}

impl Slice {
    /// The spans, and the shape of the result.
    pub fn apply(&self, dataset: &Dataset) -> Result<(Vec<Span>, Vec<u64>)> {
        let mut spans = Vec::new();
        for (axis, SlicedAxis { range, .. }) in self.0.iter().enumerate() {
            // An axis too many is for the dataset to refuse.
            let span = range.span(dataset.shape().get(axis).copied().unwrap_or(u64::MAX)).map_err(|error| {
                let cause = format!("axis {axis} of {}: {}", dataset.path(), error.reason());
                Error::new(error.kind(), cause).in_file(dataset.file().path())
            });
            spans.push(span?);
        }
        let is_kept = |axis: &usize| self.0.get(*axis).is_none_or(|axis| !axis.is_dropped);
        let shape = dataset.slice_shape(&spans)?;
        Ok((spans, (0..shape.len()).filter(is_kept).map(|axis| shape[axis]).collect()))
    }
}
