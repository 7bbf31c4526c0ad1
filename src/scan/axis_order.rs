//! What each axis of a dataset is for.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, bail, ensure};
use crate::geometry::Axes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AxisKind {
    /// Any number of these number the frames, in row-major order.
    Frame,
    /// One index of it is picked.
    Channel,
    /// Its planes are stacked along the rows.
    Module,
    Row,
    Column,
}

use AxisKind::{Channel, Column, Frame, Module, Row};

const LETTERS: [(char, AxisKind); 5] =
    [('f', Frame), ('c', Channel), ('m', Module), ('y', Row), ('x', Column)];

/// A kind for each axis, written as letters such as `fcyx`. There is always a row axis and a column axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AxisOrder(Axes<AxisKind>);

impl AxisOrder {
    /// None unless there is one row axis, one column axis, and at most one each of channels and modules.
    pub fn new(kinds: impl IntoIterator<Item = AxisKind>) -> Option<Self> {
        let kinds: Axes<AxisKind> = kinds.into_iter().collect();
        let count = |wanted| kinds.iter().filter(|kind| **kind == wanted).count();
        let is_valid = count(Row) == 1 && count(Column) == 1 && count(Channel) <= 1 && count(Module) <= 1;
        is_valid.then_some(Self(kinds))
    }

    /// The usual order, `f…fyx`, for a dataset of two or more axes.
    pub fn plain(rank: usize) -> Self {
        Self(std::iter::repeat_n(Frame, rank.saturating_sub(2)).chain([Row, Column]).collect())
    }

    /// The usual order around one axis of another kind, if the dataset has room for it.
    pub fn plain_with(rank: usize, axis: usize, kind: AxisKind) -> Option<Self> {
        if rank < 3 || axis >= rank {
            return None;
        }
        let mut kinds = Self::plain(rank - 1).0;
        kinds.insert(axis, kind);
        Self::new(kinds)
    }

    pub fn kinds(&self) -> &[AxisKind] {
        &self.0
    }

    pub fn rank(&self) -> usize {
        self.0.len()
    }

    pub fn is_plain(&self) -> bool {
        *self == Self::plain(self.rank())
    }

    /// The first axis of a kind.
    pub fn position(&self, kind: AxisKind) -> Option<usize> {
        self.0.iter().position(|own| *own == kind)
    }

    /// The row axis and the column axis.
    pub fn pixel_axes(&self) -> [usize; 2] {
        [Row, Column].map(|kind| self.position(kind).expect("every order has rows and columns"))
    }

    /// The axes that number the frames.
    pub fn frame_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.rank()).filter(|&axis| self.0[axis] == Frame)
    }

    /// The lengths that a shape has along those axes.
    pub fn scan_shape(&self, shape: &[u64]) -> Axes<u64> {
        self.frame_axes().map(|axis| shape[axis]).collect()
    }

    /// The rows, of all the modules together, and the columns of the frames in a shape.
    pub fn frame_shape(&self, shape: &[u64]) -> [u64; 2] {
        let [rows, columns] = self.pixel_axes().map(|axis| shape[axis]);
        let modules = self.position(Module).map_or(1, |axis| shape[axis]);
        [rows.saturating_mul(modules), columns]
    }
}

impl FromStr for AxisOrder {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let kind_of = |letter| LETTERS.iter().find(|(own, _)| *own == letter).map(|(_, kind)| *kind);
        let kinds: Vec<AxisKind> = text.chars().filter_map(kind_of).collect();
        ensure!(
            kinds.len() == text.len(),
            Request,
            "the axes {text:?} are not all of f (frame), c (channel), m (module), y (row) and x (column)"
        );
        match Self::new(kinds) {
            Some(order) => Ok(order),
            None => bail!(Request, "the axes {text:?} need one y, one x, and at most one c and one m"),
        }
    }
}

impl fmt::Display for AxisOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter_of =
            |kind: &AxisKind| LETTERS.iter().find(|(_, own)| own == kind).map(|(letter, _)| letter);
        f.write_str(&self.0.iter().filter_map(letter_of).collect::<String>())
    }
}
