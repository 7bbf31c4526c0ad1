//! From a selection to values. Dataset reads and frame reads both come this way:
//!
//! 1. [`flatten`] follows virtual mappings until each [`Region`] lies in a dataset that stores it.
//! 2. [`piece`] cuts those regions along the chunks.
//! 3. A [`Reader`] decodes each chunk's pieces, and [`convert`] writes them into a [`Tile`].
//!
//! The executor runs one reader on each thread. Everything is planned there, a unit of work at a time.

mod convert;
mod dataset;
mod external;
mod flatten;
mod lookup;
mod mapping;
mod piece;
mod presence;
mod reader;
mod tile;

pub use convert::{MarkerRule, cast};
pub use flatten::Content;
pub use presence::Presence;
pub use reader::Reader;
pub use tile::{Judge, Tile};

use crate::geometry::{Axes, Span};

/// Evenly spaced elements of a dataset, and where each goes in the output.
#[derive(Clone, Debug)]
pub struct Region {
    pub axes: Axes<Axis>,
    /// The output position of the first element.
    pub at: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub span: Span,
    /// How far one step moves in the output.
    pub stride: u64,
}

impl Region {
    fn len(&self) -> u64 {
        self.axes.iter().map(|axis| axis.span.count).product()
    }

    /// The elements at these positions along one axis.
    fn part(&self, axis: usize, positions: std::ops::Range<u64>) -> Self {
        let mut part = self.clone();
        part.at += positions.start * self.axes[axis].stride;
        part.axes[axis].span = self.axes[axis].span.part(positions);
        part
    }
}
