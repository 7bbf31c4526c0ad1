//! Global heaps, which hold variable-length values, regions and virtual mappings (specification III.E).

use std::borrow::Cow;
use std::collections::hash_map::{Entry, HashMap};
use std::ops::Range;

use super::cursor::Cursor;
use super::metadata::Metadata;
use crate::error::{Result, error};

/// A collection and each of its objects start with 8 bytes and a length, padded to this.
const HEADER_LEN: usize = 16;
const LENGTH_AT: usize = 8;
/// Each object is padded to a multiple of this.
const ALIGNMENT: usize = 8;
/// The object with this index is the collection's free space, and comes last.
const FREE_SPACE: u16 = 0;

#[derive(Clone, Copy)]
pub struct HeapId {
    collection: u64,
    index: u32,
}

impl HeapId {
    /// An undefined or zero address stands for no object.
    pub fn parse(cursor: &mut Cursor) -> Result<Option<Self>> {
        let collection = cursor.maybe_address()?;
        let index = cursor.u32()?;
        Ok(collection.filter(|&address| address != 0).map(|collection| Self { collection, index }))
    }
}

struct Collection<'a> {
    bytes: Cow<'a, [u8]>,
    objects: HashMap<u32, Range<usize>>,
}

/// The collections that have been read so far.
pub struct GlobalHeap<'a> {
    metadata: &'a Metadata<'a>,
    collections: HashMap<u64, Collection<'a>>,
}

impl<'a> GlobalHeap<'a> {
    pub fn new(metadata: &'a Metadata<'a>) -> Self {
        Self { metadata, collections: HashMap::new() }
    }

    pub fn get(&mut self, id: HeapId) -> Result<&[u8]> {
        let collection = match self.collections.entry(id.collection) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Collection::read(self.metadata, id.collection)?),
        };
        let range = collection.objects.get(&id.index);
        let range = range.ok_or_else(|| error!(Damaged, "the global heap has no object {}", id.index))?;
        Ok(&collection.bytes[range.clone()])
    }
}

impl<'a> Collection<'a> {
    fn read(metadata: &Metadata<'a>, address: u64) -> Result<Self> {
        let header = metadata.signed("GCOL", address, HEADER_LEN as u64)?;
        let len = metadata.cursor(&header[LENGTH_AT..]).length()?;
        let bytes = metadata.read(address, len)?;
        let mut cursor = metadata.cursor(&bytes);
        cursor.skip(HEADER_LEN)?;
        let mut objects = HashMap::new();
        while let Ok(header) = cursor.take(HEADER_LEN) {
            let index = metadata.cursor(header).u16()?;
            if index == FREE_SPACE {
                break;
            }
            let len = metadata.cursor(&header[LENGTH_AT..]).length()? as usize;
            let start = bytes.len() - cursor.rest.len();
            cursor.skip(len)?;
            // The last object may lack its padding.
            let padding = len.next_multiple_of(ALIGNMENT) - len;
            cursor.skip(padding.min(cursor.rest.len()))?;
            objects.insert(index.into(), start..start + len);
        }
        Ok(Self { bytes, objects })
    }
}
