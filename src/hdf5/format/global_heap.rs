//! Global heaps, which hold variable-length values, regions and virtual mappings (specification III.E).

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::cursor::Cursor;
use super::metadata::Metadata;
use crate::error::{Result, ensure, error};

/// A collection and each of its objects start with 8 bytes and a length, padded to this.
const HEADER_LEN: usize = 16;
const LENGTH_AT: usize = 8;
/// Each object is padded to a multiple of this.
const ALIGNMENT: usize = 8;
/// The object with this index is the collection's free space, and comes last.
const FREE_SPACE: u16 = 0;
/// libhdf5 lets a collection of small objects grow to this length.
const USUAL_COLLECTION_LEN: u64 = 64 << 10;

/// Where an object is.
#[derive(Clone, Copy)]
pub struct HeapId {
    collection: u64,
    index: u32,
}

impl HeapId {
    /// An undefined or zero address stands for no object.
    #[inline]
    pub fn parse(cursor: &mut Cursor) -> Result<Option<Self>> {
        let collection = cursor.maybe_address()?;
        let index = cursor.u32()?;
        Ok(collection.filter(|&address| address != 0).map(|collection| Self { collection, index }))
    }
}

/// The collections of one file that have been read so far.
#[derive(Default)]
pub struct GlobalHeap {
    collections: Vec<Collection>,
    /// The position in that list of the collection at each address.
    positions: HashMap<u64, usize>,
    /// Neighbouring values mostly lie in one collection, so the one that was used last is tried first.
    latest: usize,
}

impl GlobalHeap {
    /// Gives an object to a caller that does not care whether it has been given before.
    pub fn get(&mut self, metadata: &Metadata, id: HeapId) -> Result<&[u8]> {
        self.take(metadata, id).map(|object| object.bytes)
    }

    /// Hints that these objects are about to be read.
    pub fn prefetch(&self, metadata: &Metadata, ids: impl Iterator<Item = HeapId>) {
        let unread = ids.map(|id| id.collection).filter(|address| !self.positions.contains_key(address));
        metadata.prefetch(unread.collect::<BTreeSet<_>>(), USUAL_COLLECTION_LEN);
    }

    /// Gives an object, and notes that it has been given.
    #[inline]
    pub fn take(&mut self, metadata: &Metadata, id: HeapId) -> Result<Taken<'_>> {
        if self.collections.get(self.latest).is_none_or(|latest| latest.address != id.collection) {
            self.latest = self.find_or_read(metadata, id.collection)?;
        }
        self.collections[self.latest].take(id.index)
    }

    fn find_or_read(&mut self, metadata: &Metadata, address: u64) -> Result<usize> {
        if let Some(&position) = self.positions.get(&address) {
            return Ok(position);
        }
        let position = self.collections.len();
        self.collections.push(Collection::read(metadata, address)?);
        self.positions.insert(address, position);
        Ok(position)
    }
}

/// An object that the heap has given.
pub struct Taken<'a> {
    pub bytes: &'a [u8],
    /// Whether the object has been given before. Values that share objects can be far larger than their file.
    pub is_repeated: bool,
}

/// One block of the heap, with the objects that were found in it.
struct Collection {
    address: u64,
    bytes: Vec<u8>,
    /// These are sorted by index.
    objects: Vec<Object>,
}

struct Object {
    index: u16,
    was_taken: bool,
    bytes: Range<usize>,
}

impl Collection {
    fn read(metadata: &Metadata, address: u64) -> Result<Self> {
        let header = metadata.signed("GCOL", address, HEADER_LEN as u64)?;
        let len = metadata.cursor(&header[LENGTH_AT..]).length()?;
        let bytes = metadata.read(address, len)?.into_owned();
        let mut cursor = metadata.cursor(&bytes);
        cursor.skip(HEADER_LEN)?;
        let mut objects = Vec::new();
        while cursor.rest.len() >= HEADER_LEN {
            let header = cursor.take(HEADER_LEN)?;
            let index = metadata.cursor(header).u16()?;
            if index == FREE_SPACE {
                break;
            }
            ensure!(
                objects.len() < u16::MAX.into(),
                Damaged,
                "the global heap repeats the index of an object"
            );
            let len = metadata.cursor(&header[LENGTH_AT..]).length()? as usize;
            let start = bytes.len() - cursor.rest.len();
            cursor.skip(len)?;
            // The last object may lack its padding.
            let padding = len.next_multiple_of(ALIGNMENT) - len;
            cursor.skip(padding.min(cursor.rest.len()))?;
            objects.push(Object { index, was_taken: false, bytes: start..start + len });
        }
        objects.sort_by_key(|object| object.index);
        Ok(Self { address, bytes, objects })
    }

    #[inline]
    fn take(&mut self, index: u32) -> Result<Taken<'_>> {
        // The indexes count from 1, and have gaps only where objects were deleted.
        let mut position = (index as usize).saturating_sub(1);
        if self.objects.get(position).is_none_or(|object| u32::from(object.index) != index) {
            let found = self.objects.binary_search_by_key(&index, |object| object.index.into());
            position = found.map_err(|_| error!(Damaged, "the global heap has no object {index}"))?;
        }
        let object = &mut self.objects[position];
        let is_repeated = std::mem::replace(&mut object.was_taken, true);
        Ok(Taken { bytes: &self.bytes[object.bytes.clone()], is_repeated })
    }
}
