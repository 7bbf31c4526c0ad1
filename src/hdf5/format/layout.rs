//! The data layout message, versions 1 to 5 (specification IV.A.2.i).

use super::global_heap::HeapId;
use super::{Cursor, MAX_RANK};
use crate::error::{Result, bail, ensure};
use crate::geometry::Axes;

pub enum Layout {
    Compact(Vec<u8>),
    /// The oldest versions do not give a length.
    Contiguous {
        address: Option<u64>,
        len: Option<u64>,
    },
    Chunked(Chunked),
    Virtual(Option<HeapId>),
}

#[derive(Clone, Debug)]
pub struct Chunked {
    pub shape: Axes<u64>,
    pub element_size: u64,
    pub index: IndexKind,
    /// Of the index, or of the chunks where there is none. Undefined until a chunk is written.
    pub address: Option<u64>,
    /// Chunks that reach beyond the dataset skip the filters, whatever their mask says.
    pub has_raw_edges: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum IndexKind {
    BTree1,
    /// With the stored size and filter mask of a filtered chunk.
    Single(Option<(u64, u32)>),
    Implicit,
    FixedArray,
    ExtensibleArray,
    BTree2,
}

/// Where one chunk's bytes are, as its index says.
#[derive(Clone, Copy, Debug)]
pub struct ChunkEntry {
    pub address: u64,
    pub size: u64,
    pub filter_mask: u32,
}

impl ChunkEntry {
    /// Parses an array element, or the start of a B-tree record, that fills the cursor.
    ///
    /// The size field takes what room there is, which covers layout versions 4 and 5 alike.
    pub fn parse(mut cursor: Cursor, unfiltered_size: u64) -> Result<Option<Self>> {
        let Some(address) = cursor.maybe_address()? else { return Ok(None) };
        if cursor.rest.is_empty() {
            return Ok(Some(Self { address, size: unfiltered_size, filter_mask: 0 }));
        }
        let size = cursor.uint(cursor.rest.len().saturating_sub(4))?;
        Ok(Some(Self { address, size, filter_mask: cursor.u32()? }))
    }
}

impl Layout {
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        let version = cursor.version(1..=5, "data layout message")?;
        let old_rank = if version < 3 { cursor.u8()? } else { 0 };
        let class = cursor.u8()?;
        cursor.skip(if version < 3 { 5 } else { 0 })?;
        Ok(match (class, version) {
            (0, _) => {
                let len = cursor.skip(4 * usize::from(old_rank))?.uint(if version < 3 { 4 } else { 2 })?;
                Self::Compact(cursor.take(len as usize)?.to_vec())
            }
            (1, _) => {
                let address = cursor.maybe_address()?;
                Self::Contiguous { address, len: (version >= 3).then(|| cursor.length()).transpose()? }
            }
            (2, ..=3) => {
                let rank = if version < 3 { old_rank } else { cursor.u8()? };
                let address = cursor.maybe_address()?;
                let (shape, element_size) = chunk_shape(cursor, rank, 4)?;
                Self::Chunked(Chunked {
                    shape,
                    element_size,
                    index: IndexKind::BTree1,
                    address,
                    has_raw_edges: false,
                })
            }
            (2, _) => Self::Chunked(indexed(cursor)?),
            (3, 4..) => Self::Virtual(HeapId::parse(cursor)?),
            _ => bail!(Unsupported, "storage layout class {class} is unknown"),
        })
    }
}

fn indexed(cursor: &mut Cursor) -> Result<Chunked> {
    let (flags, rank, width) = (cursor.u8()?, cursor.u8()?, cursor.u8()?);
    let (shape, element_size) = chunk_shape(cursor, rank, width.into())?;
    // Each index repeats its parameters in its own header.
    let (index, parameter_bytes) = match cursor.u8()? {
        1 if flags & 2 != 0 => (IndexKind::Single(Some((cursor.length()?, cursor.u32()?))), 0),
        1 => (IndexKind::Single(None), 0),
        2 => (IndexKind::Implicit, 0),
        3 => (IndexKind::FixedArray, 1),
        4 => (IndexKind::ExtensibleArray, 5),
        5 => (IndexKind::BTree2, 6),
        other => bail!(Unsupported, "chunk index type {other} is unknown"),
    };
    let address = cursor.skip(parameter_bytes)?.maybe_address()?;
    Ok(Chunked { shape, element_size, index, address, has_raw_edges: flags & 1 != 0 })
}

/// The element size is stored as one more axis.
fn chunk_shape(cursor: &mut Cursor, rank: u8, width: usize) -> Result<(Axes<u64>, u64)> {
    ensure!((2..=MAX_RANK + 1).contains(&rank.into()), Damaged, "a chunk has {rank} dimensions");
    let shape = (1..rank).map(|_| cursor.uint(width)).collect::<Result<Axes<_>>>()?;
    ensure!(!shape.contains(&0), Damaged, "the chunk shape {shape:?} is empty");
    Ok((shape, cursor.uint(width)?))
}
