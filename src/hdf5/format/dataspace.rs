//! The dataspace message (specification IV.A.2.b).

use super::{Cursor, MAX_RANK};
use crate::error::{Result, ensure};
use crate::geometry::Axes;
use crate::limits::product;

#[derive(Clone, Debug)]
pub struct Dataspace {
    /// Empty for a scalar. A null dataspace has one axis of length 0.
    pub shape: Axes<u64>,
    pub max_shape: Axes<u64>,
}

impl Dataspace {
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        let (version, rank, flags) =
            (cursor.version(1..=2, "dataspace message")?, cursor.u8()?, cursor.u8()?);
        ensure!(usize::from(rank) <= MAX_RANK, Damaged, "a dataspace has {rank} axes");
        if cursor.take(if version == 1 { 5 } else { 1 })? == [2] {
            return Ok(Self { shape: Axes::from_slice(&[0]), max_shape: Axes::from_slice(&[0]) });
        }
        let shape = (0..rank).map(|_| cursor.length()).collect::<Result<Axes<_>>>()?;
        let max_shape = match flags & 1 {
            0 => shape.clone(),
            _ => (0..rank).map(|_| cursor.extent(cursor.widths.length)).collect::<Result<_>>()?,
        };
        let fits = shape.iter().zip(&max_shape).all(|(len, max)| len <= max);
        ensure!(fits, Damaged, "the shape {shape:?} exceeds the maximum shape {max_shape:?}");
        product(shape.iter().copied())?;
        Ok(Self { shape, max_shape })
    }
}
