//! Serialised dataspace selections (specification VIII.A).

use super::{Cursor, MAX_RANK};
use crate::error::{Result, bail, ensure};
use crate::geometry::Axes;

/// `count` blocks of `block` indices, `stride` apart. The count or the block may be unlimited.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blocks {
    pub start: u64,
    pub stride: u64,
    pub count: u64,
    pub block: u64,
}

#[derive(Clone, Debug)]
pub enum Selection {
    All,
    Regular(Vec<Blocks>),
    /// Disjoint boxes, each as its first and last corner, taken in row-major order of their elements.
    Boxes {
        rank: usize,
        corners: Vec<u64>,
    },
    /// Single elements, in the order given. None at all is the empty selection.
    Points(Vec<Axes<u64>>),
}

impl Selection {
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        let (kind, version) = (cursor.u32()?, cursor.u32()?);
        let (is_regular, width) = match (kind, version) {
            (0, 1) => return cursor.skip(8).map(|_| Self::Points(Vec::new())),
            (3, 1) => return cursor.skip(8).map(|_| Self::All),
            (1 | 2, 1) => cursor.skip(8).map(|_| (false, 4))?,
            (1, 2) => (false, cursor.u8()?.into()),
            (2, 2) => (cursor.take(5)?[0] & 1 != 0, 8),
            (2, 3) => (cursor.u8()? & 1 != 0, cursor.u8()?.into()),
            _ => bail!(Unsupported, "version {version} of selection type {kind} is unknown"),
        };
        let rank = cursor.u32()? as usize;
        let is_sound = (1..=MAX_RANK).contains(&rank) && [2, 4, 8].contains(&width);
        ensure!(is_sound, Damaged, "a selection has {rank} axes and numbers of {width} bytes");
        if is_regular {
            let axis = |_| {
                let (start, stride) = (cursor.uint(width)?, cursor.uint(width)?);
                Ok(Blocks { start, stride, count: cursor.extent(width)?, block: cursor.extent(width)? })
            };
            return (0..rank).map(axis).collect::<Result<_>>().map(Self::Regular);
        }
        let numbers = cursor.uint(width)?.saturating_mul(if kind == 1 { rank } else { 2 * rank } as u64);
        let numbers = (0..numbers).map(|_| cursor.uint(width)).collect::<Result<Vec<_>>>()?;
        Ok(match kind {
            1 => Self::Points(numbers.chunks(rank).map(Axes::from_slice).collect()),
            _ => Self::Boxes { rank, corners: numbers },
        })
    }
}
