//! The dataspace message (specification IV.A.2.b).

use super::cursor::Cursor;
use crate::error::{Result, ensure};
use crate::geometry::Axes;
use crate::limits::product;

/// The most axes that HDF5 allows.
pub const MAX_RANK: usize = 32;

const HAS_MAX_SHAPE: u8 = 1 << 0;
/// Version 1 has reserved bytes where version 2 has the type of the dataspace.
const OLD_RESERVED_LEN: usize = 5;
/// The type of a dataspace that has no elements and no shape.
const NULL_TYPE: u8 = 2;

#[derive(Clone, Debug)]
pub struct Dataspace {
    /// A scalar has no axes. A null dataspace is given one axis of length 0.
    pub shape: Axes<u64>,
    pub max_shape: Axes<u64>,
    pub is_null: bool,
}

impl Dataspace {
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        let version = cursor.version(1..=2, "dataspace message")?;
        let rank = cursor.u8()?;
        let flags = cursor.u8()?;
        ensure!(usize::from(rank) <= MAX_RANK, Damaged, "a dataspace has {rank} axes");
        if version == 1 {
            cursor.skip(OLD_RESERVED_LEN)?;
        } else if cursor.u8()? == NULL_TYPE {
            return Ok(Self {
                shape: Axes::from_slice(&[0]),
                max_shape: Axes::from_slice(&[0]),
                is_null: true,
            });
        }
        let shape = (0..rank).map(|_| cursor.length()).collect::<Result<Axes<_>>>()?;
        let max_shape = if flags & HAS_MAX_SHAPE != 0 {
            (0..rank).map(|_| cursor.extent(cursor.widths.length)).collect::<Result<_>>()?
        } else {
            shape.clone()
        };
        let fits = shape.iter().zip(&max_shape).all(|(len, max)| len <= max);
        ensure!(fits, Damaged, "the shape {shape:?} exceeds the maximum shape {max_shape:?}");
        product(shape.iter().copied())?;
        Ok(Self { shape, max_shape, is_null: false })
    }
}
