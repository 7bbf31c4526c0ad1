//! The fill value messages (specification IV.A.2.e and f).

use super::Cursor;
use crate::error::Result;

/// The stored bytes of the value that unwritten elements have; empty for zeros.
pub fn parse(cursor: &mut Cursor) -> Result<Vec<u8>> {
    let is_defined = match cursor.version(1..=3, "fill value message")? {
        3 => cursor.u8()? & 0x20 != 0,
        _ => cursor.skip(2)?.u8()? != 0,
    };
    if is_defined { parse_old(cursor) } else { Ok(Vec::new()) }
}

pub fn parse_old(cursor: &mut Cursor) -> Result<Vec<u8>> {
    // A size of -1 means "undefined".
    let len = (cursor.u32()? as i32).max(0);
    Ok(cursor.take(len as usize)?.to_vec())
}
