//! The filter pipeline message (specification IV.A.2.l).

use super::cursor::Cursor;
use super::text::{text, until_nul};
use crate::codec::Filter;
use crate::error::{Result, ensure};

/// A chunk's filter mask has one bit for each filter.
const MAX_FILTERS: u8 = 32;
/// Lower IDs are libhdf5's own, and version 2 stores no names for them.
const FIRST_NAMED_ID: u16 = 256;
const OLD_RESERVED_LEN: usize = 6;
/// Version 1 pads a filter's name and its parameters to a multiple of this.
const OLD_ALIGNMENT: usize = 8;

/// The filters in the order in which the writer applied them.
pub fn parse(cursor: &mut Cursor) -> Result<Vec<Filter>> {
    let is_old = cursor.version(1..=2, "filter pipeline message")? == 1;
    let count = cursor.u8()?;
    ensure!(count <= MAX_FILTERS, Damaged, "a pipeline has {count} filters");
    if is_old {
        cursor.skip(OLD_RESERVED_LEN)?;
    }
    (0..count).map(|_| parse_filter(cursor, is_old)).collect()
}

fn parse_filter(cursor: &mut Cursor, is_old: bool) -> Result<Filter> {
    let id = cursor.u16()?;
    let name_len = if is_old || id >= FIRST_NAMED_ID { cursor.u16()? } else { 0 };
    let _flags = cursor.u16()?;
    let parameter_count = usize::from(cursor.u16()?);
    let alignment = if is_old { OLD_ALIGNMENT } else { 1 };
    let stored_name = text(until_nul(cursor.padded(name_len.into(), alignment)?));
    let words = cursor.padded(parameter_count * size_of::<u32>(), alignment)?.as_chunks().0;
    let parameters = words.iter().map(|word| u32::from_le_bytes(*word)).collect();
    Ok(Filter { id, stored_name, parameters })
}
