//! The shape of what one chunk holds.

use crate::geometry::strides;
use crate::hdf5::file::ChunkIndex;

/// Whether a chunk holds several images.
pub fn is_deep(index: &ChunkIndex) -> bool {
    index.shape().iter().rev().skip(2).any(|&len| len > 1)
}

/// The elements of a chunk that lie within its dataset.
pub struct Filled {
    pub len: u64,
    /// One more than the position in the chunk of the last.
    pub end: u64,
    /// How many positions one index takes along the chunk's first axis that is longer than 1.
    pub plane_len: u64,
}

impl Filled {
    pub fn of(index: &ChunkIndex, key: u64) -> Self {
        let shape = index.filled_shape(key).unwrap_or_else(|| index.shape().into());
        let strides = strides(index.shape());
        Self {
            len: shape.iter().product(),
            end: 1 + shape.iter().zip(&strides).map(|(len, stride)| (len - 1) * stride).sum::<u64>(),
            plane_len: index.shape().iter().position(|&len| len > 1).map_or(1, |axis| strides[axis]),
        }
    }

    /// Whether the element before the position `end` is in its last plane.
    pub fn is_in_last_plane(&self, end: u64) -> bool {
        (end - 1) / self.plane_len == (self.end - 1) / self.plane_len
    }
}
