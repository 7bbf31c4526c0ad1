//! Global heaps, which hold variable-length strings and virtual mappings (specification III.E).

use std::borrow::Cow;
use std::collections::hash_map::{Entry, HashMap};
use std::ops::Range;

use super::{Cursor, Metadata};
use crate::error::{Result, error};

#[derive(Clone, Copy)]
pub struct HeapId {
    collection: u64,
    index: u32,
}

impl HeapId {
    /// An undefined or zero address stands for no object.
    pub fn parse(cursor: &mut Cursor) -> Result<Option<Self>> {
        let (collection, index) = (cursor.maybe_address()?, cursor.u32()?);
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
        // The collection and each object start with 8 bytes and a length, padded to 16.
        let len = metadata.cursor(&metadata.signed("GCOL", address, 16)?[8..]).length()?;
        let bytes = metadata.read(address, len)?;
        let mut cursor = metadata.cursor(&bytes);
        cursor.skip(16)?;
        let mut objects = HashMap::new();
        while let Ok(header) = cursor.take(16) {
            let mut header = metadata.cursor(header);
            let (index, len) = (header.u16()?, header.skip(6)?.length()? as usize);
            if index == 0 {
                break;
            }
            let start = bytes.len() - cursor.rest.len();
            cursor.take(len)?;
            cursor.take((len.wrapping_neg() % 8).min(cursor.rest.len()))?;
            objects.insert(index.into(), start..start + len);
        }
        Ok(Self { bytes, objects })
    }
}
