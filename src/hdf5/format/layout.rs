//! The data layout message, versions 1 to 5 (specification IV.A.2.i).

use super::cursor::Cursor;
use super::dataspace::MAX_RANK;
use super::global_heap::HeapId;
use crate::error::{Result, bail, ensure};
use crate::geometry::Axes;

/// The classes of layout.
const COMPACT: u8 = 0;
const CONTIGUOUS: u8 = 1;
const CHUNKED: u8 = 2;
const VIRTUAL: u8 = 3;

/// The flags of a chunked layout, from version 4 on.
const HAS_RAW_EDGES: u8 = 1 << 0;
const HAS_FILTERED_SINGLE_CHUNK: u8 = 1 << 1;

/// The types of chunk index.
const SINGLE_CHUNK: u8 = 1;
const IMPLICIT: u8 = 2;
const FIXED_ARRAY: u8 = 3;
const EXTENSIBLE_ARRAY: u8 = 4;
const BTREE2: u8 = 5;

/// The lengths of their parameters, which are skipped because each index repeats them in its own header.
const FIXED_ARRAY_PARAMETERS_LEN: usize = 1;
const EXTENSIBLE_ARRAY_PARAMETERS_LEN: usize = 5;
const BTREE2_PARAMETERS_LEN: usize = 6;

/// Versions 1 and 2 have reserved bytes after the class.
const OLD_RESERVED_LEN: usize = 5;
/// Before version 4, the length of an axis has this width.
const OLD_AXIS_WIDTH: usize = 4;

pub enum Layout {
    /// The values lie in the message itself.
    Compact(Vec<u8>),
    /// The values lie in one stretch, which has no address until it is allocated. The oldest versions give no length.
    Contiguous {
        address: Option<u64>,
        len: Option<u64>,
    },
    Chunked(Chunked),
    /// The mappings lie in a global heap, unless there are none.
    Virtual(Option<HeapId>),
}

#[derive(Clone, Debug)]
pub struct Chunked {
    pub shape: Axes<u64>,
    pub element_size: u64,
    pub index: IndexKind,
    /// Where the index is, or the chunks if there is no index. It is undefined until a chunk is written.
    pub address: Option<u64>,
    /// Chunks that reach beyond the dataset skip the filters, whatever their mask says.
    pub has_raw_edges: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum IndexKind {
    BTree1,
    /// There is only one chunk. If it is filtered, this gives its stored size and its filter mask.
    Single(Option<(u64, u32)>),
    /// There is no index, since the chunks are unfiltered and follow each other in order.
    Implicit,
    FixedArray,
    ExtensibleArray,
    BTree2,
}

/// Where one chunk's bytes are, as its index says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
        let size = cursor.uint(cursor.rest.len().saturating_sub(size_of::<u32>()))?;
        Ok(Some(Self { address, size, filter_mask: cursor.u32()? }))
    }
}

impl Layout {
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        let version = cursor.version(1..=5, "data layout message")?;
        if version < 3 {
            return Self::parse_old(cursor);
        }
        Ok(match cursor.u8()? {
            COMPACT => {
                let len = cursor.u16()?;
                Self::Compact(cursor.take(len.into())?.to_vec())
            }
            CONTIGUOUS => Self::Contiguous { address: cursor.maybe_address()?, len: Some(cursor.length()?) },
            CHUNKED if version == 3 => {
                let dimensions = cursor.u8()?;
                Self::Chunked(Chunked::parse_old(cursor, dimensions)?)
            }
            CHUNKED => Self::Chunked(Chunked::parse(cursor)?),
            VIRTUAL if version > 3 => Self::Virtual(HeapId::parse(cursor)?),
            class => bail!(Unsupported, "storage layout class {class} is unknown"),
        })
    }

    /// Parses versions 1 and 2, which give a shape for every class.
    fn parse_old(cursor: &mut Cursor) -> Result<Self> {
        let dimensions = cursor.u8()?;
        let class = cursor.u8()?;
        cursor.skip(OLD_RESERVED_LEN)?;
        Ok(match class {
            COMPACT => {
                let len = cursor.skip(OLD_AXIS_WIDTH * usize::from(dimensions))?.u32()?;
                Self::Compact(cursor.take(len as usize)?.to_vec())
            }
            CONTIGUOUS => Self::Contiguous { address: cursor.maybe_address()?, len: None },
            CHUNKED => Self::Chunked(Chunked::parse_old(cursor, dimensions)?),
            _ => bail!(Unsupported, "storage layout class {class} is unknown"),
        })
    }
}

impl Chunked {
    /// Parses versions 1 to 3, in which the index is always a version 1 B-tree.
    fn parse_old(cursor: &mut Cursor, dimensions: u8) -> Result<Self> {
        let address = cursor.maybe_address()?;
        let shape = parse_chunk_shape(cursor, dimensions, OLD_AXIS_WIDTH)?;
        let element_size = cursor.uint(OLD_AXIS_WIDTH)?;
        Ok(Self { shape, element_size, index: IndexKind::BTree1, address, has_raw_edges: false })
    }

    /// Parses versions 4 and 5, which say what the index is.
    fn parse(cursor: &mut Cursor) -> Result<Self> {
        let flags = cursor.u8()?;
        let dimensions = cursor.u8()?;
        let width = cursor.u8()?.into();
        let shape = parse_chunk_shape(cursor, dimensions, width)?;
        let element_size = cursor.uint(width)?;
        let index = match cursor.u8()? {
            SINGLE_CHUNK if flags & HAS_FILTERED_SINGLE_CHUNK != 0 => {
                let size = cursor.length()?;
                let filter_mask = cursor.u32()?;
                IndexKind::Single(Some((size, filter_mask)))
            }
            SINGLE_CHUNK => IndexKind::Single(None),
            IMPLICIT => IndexKind::Implicit,
            FIXED_ARRAY => IndexKind::FixedArray,
            EXTENSIBLE_ARRAY => IndexKind::ExtensibleArray,
            BTREE2 => IndexKind::BTree2,
            other => bail!(Unsupported, "chunk index type {other} is unknown"),
        };
        let parameters_len = match index {
            IndexKind::FixedArray => FIXED_ARRAY_PARAMETERS_LEN,
            IndexKind::ExtensibleArray => EXTENSIBLE_ARRAY_PARAMETERS_LEN,
            IndexKind::BTree2 => BTREE2_PARAMETERS_LEN,
            _ => 0,
        };
        let address = cursor.skip(parameters_len)?.maybe_address()?;
        Ok(Self { shape, element_size, index, address, has_raw_edges: flags & HAS_RAW_EDGES != 0 })
    }
}

/// Parses all but the last of a chunk's dimensions. The last is the size of an element.
fn parse_chunk_shape(cursor: &mut Cursor, dimensions: u8, width: usize) -> Result<Axes<u64>> {
    let rank = usize::from(dimensions).saturating_sub(1);
    ensure!((1..=MAX_RANK).contains(&rank), Damaged, "a chunk has {dimensions} dimensions");
    let shape = (0..rank).map(|_| cursor.uint(width)).collect::<Result<Axes<_>>>()?;
    ensure!(!shape.contains(&0), Damaged, "the chunk shape {shape:?} is empty");
    Ok(shape)
}
