//! Which elements of a dataset are read, and where they go.

use std::ops::Range;

use crate::geometry::{Axes, Span};

/// Evenly spaced elements of a dataset, and where each goes in the output.
#[derive(Clone, Debug)]
pub struct Region {
    pub axes: Axes<Axis>,
    /// The output position of the first element.
    pub at: u64,
}

/// The indices that a region takes along one axis.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub span: Span,
    /// How far one step moves in the output.
    pub stride: u64,
}

impl Region {
    /// How many elements it has.
    pub fn len(&self) -> u64 {
        self.axes.iter().map(|axis| axis.span.count).product()
    }

    /// The elements at these positions along one axis.
    pub fn part(&self, axis: usize, positions: Range<u64>) -> Self {
        let mut part = self.clone();
        part.at += positions.start * self.axes[axis].stride;
        part.axes[axis].span = self.axes[axis].span.part(positions);
        part
    }
}
