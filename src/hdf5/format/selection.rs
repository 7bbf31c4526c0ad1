//! Serialised dataspace selections (specification VIII.A).

use std::ops::Range;

use super::cursor::Cursor;
use super::dataspace::MAX_RANK;
use crate::error::{Result, bail, ensure};
use crate::geometry::Axes;

/// The types of selection.
const NOTHING: u32 = 0;
const POINTS: u32 = 1;
const HYPERSLAB: u32 = 2;
const ALL: u32 = 3;

/// Version 1 of each type starts with reserved bytes and a length, and has numbers of one width.
const OLD_PREFIX_LEN: usize = 8;
const OLD_WIDTH: usize = 4;

/// The flag of a hyperslab that is stored as one pattern of blocks for each axis.
const IS_REGULAR: u8 = 1 << 0;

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
        let kind = cursor.u32()?;
        let version = cursor.u32()?;
        if version == 1 {
            cursor.skip(OLD_PREFIX_LEN)?;
        }
        match (kind, version) {
            (NOTHING, 1) => Ok(Self::Points(Vec::new())),
            (ALL, 1) => Ok(Self::All),
            (POINTS, 1) => Self::parse_points(cursor, OLD_WIDTH),
            (POINTS, 2) => {
                let width = parse_width(cursor)?;
                Self::parse_points(cursor, width)
            }
            (HYPERSLAB, 1) => Self::parse_boxes(cursor, OLD_WIDTH),
            (HYPERSLAB, 2) => {
                let flags = cursor.u8()?;
                let _len = cursor.u32()?;
                Self::parse_hyperslab(cursor, flags, size_of::<u64>())
            }
            (HYPERSLAB, 3) => {
                let flags = cursor.u8()?;
                let width = parse_width(cursor)?;
                Self::parse_hyperslab(cursor, flags, width)
            }
            _ => bail!(Unsupported, "version {version} of selection type {kind} is unknown"),
        }
    }

    /// The smallest box that holds the selection, unless that is all of a dataset. No points give no axes.
    pub fn bounds(&self) -> Option<Vec<Range<u64>>> {
        match self {
            Self::All => None,
            Self::Regular(axes) => Some(axes.iter().map(Blocks::bounds).collect()),
            Self::Boxes { rank, corners } => Some(bounds_of(corners.chunks(*rank))),
            Self::Points(points) => Some(bounds_of(points.iter().map(Axes::as_slice))),
        }
    }

    fn parse_points(cursor: &mut Cursor, width: usize) -> Result<Self> {
        let rank = parse_rank(cursor)?;
        let coordinates = parse_list(cursor, width, rank)?;
        Ok(Self::Points(coordinates.chunks(rank).map(Axes::from_slice).collect()))
    }

    fn parse_hyperslab(cursor: &mut Cursor, flags: u8, width: usize) -> Result<Self> {
        if flags & IS_REGULAR == 0 {
            return Self::parse_boxes(cursor, width);
        }
        let mut axes = Vec::new();
        for _ in 0..parse_rank(cursor)? {
            axes.push(Blocks {
                start: cursor.uint(width)?,
                stride: cursor.uint(width)?,
                count: cursor.extent(width)?,
                block: cursor.extent(width)?,
            });
        }
        Ok(Self::Regular(axes))
    }

    fn parse_boxes(cursor: &mut Cursor, width: usize) -> Result<Self> {
        let rank = parse_rank(cursor)?;
        Ok(Self::Boxes { rank, corners: parse_list(cursor, width, 2 * rank)? })
    }
}

impl Blocks {
    fn bounds(&self) -> Range<u64> {
        let Some(gaps) = self.count.checked_sub(1) else { return self.start..self.start };
        let last_block = self.start.saturating_add(gaps.saturating_mul(self.stride));
        self.start..last_block.saturating_add(self.block)
    }
}

fn bounds_of<'a>(points: impl Iterator<Item = &'a [u64]>) -> Vec<Range<u64>> {
    let mut bounds: Vec<Range<u64>> = Vec::new();
    for point in points {
        if bounds.is_empty() {
            bounds.extend(point.iter().map(|&at| at..at));
        }
        for (axis, &at) in bounds.iter_mut().zip(point) {
            *axis = axis.start.min(at)..axis.end.max(at.saturating_add(1));
        }
    }
    bounds
}

fn parse_width(cursor: &mut Cursor) -> Result<usize> {
    let width = cursor.u8()?;
    ensure!(matches!(width, 2 | 4 | 8), Damaged, "a selection has numbers of {width} bytes");
    Ok(width.into())
}

fn parse_rank(cursor: &mut Cursor) -> Result<usize> {
    let rank = cursor.u32()? as usize;
    ensure!((1..=MAX_RANK).contains(&rank), Damaged, "a selection has {rank} axes");
    Ok(rank)
}

/// Parses a count, and then that many items of `numbers_per_item` numbers.
fn parse_list(cursor: &mut Cursor, width: usize, numbers_per_item: usize) -> Result<Vec<u64>> {
    let count = cursor.uint(width)?.saturating_mul(numbers_per_item as u64);
    (0..count).map(|_| cursor.uint(width)).collect()
}
