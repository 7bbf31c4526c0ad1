//! The external data files message (specification IV.A.2.h).

use super::cursor::Cursor;
use super::local_heap::LocalHeap;
use super::metadata::Metadata;
use crate::error::Result;

const RESERVED_LEN: usize = 3;

/// A stretch of a raw file that holds the next bytes of a dataset.
pub struct Segment {
    pub name: Vec<u8>,
    pub offset: u64,
    pub len: u64,
}

pub fn parse(cursor: &mut Cursor, metadata: &Metadata) -> Result<Vec<Segment>> {
    cursor.version(1..=1, "external files message")?;
    let _allocated_slots = cursor.skip(RESERVED_LEN)?.u16()?;
    let used_slots = cursor.u16()?;
    let names = LocalHeap::read(metadata, cursor.address()?)?;
    let mut segments = Vec::new();
    for _ in 0..used_slots {
        let name = names.get(cursor.length()?)?.into_owned();
        segments.push(Segment {
            name,
            offset: cursor.length()?,
            len: cursor.extent(metadata.widths.length)?,
        });
    }
    Ok(segments)
}
