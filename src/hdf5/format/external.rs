//! The external data files message (specification IV.A.2.h).

use super::local_heap::LocalHeap;
use super::{Cursor, Metadata};
use crate::error::Result;

/// A stretch of a raw file that holds the next bytes of a dataset.
pub struct Segment {
    pub name: Vec<u8>,
    pub offset: u64,
    pub len: u64,
}

pub fn parse(cursor: &mut Cursor, metadata: &Metadata) -> Result<Vec<Segment>> {
    cursor.version(1..=1, "external files message")?;
    let count = cursor.skip(5)?.u16()?;
    let heap = LocalHeap::read(metadata, cursor.address()?)?;
    let segment = |_| {
        let name = heap.get(cursor.length()?)?.into_owned();
        Ok(Segment { name, offset: cursor.length()?, len: cursor.extent(metadata.widths.length)? })
    };
    (0..count).map(segment).collect()
}
