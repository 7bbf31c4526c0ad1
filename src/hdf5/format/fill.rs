//! The fill value messages (specification IV.A.2.e and f).

use super::cursor::Cursor;
use crate::error::Result;

/// The flag of version 3 that says that a value follows.
const HAS_VALUE: u8 = 1 << 5;

/// The stored bytes of the value that unwritten elements have; empty for zeros.
pub fn parse(cursor: &mut Cursor) -> Result<Vec<u8>> {
    let version = cursor.version(1..=3, "fill value message")?;
    let has_value = if version == 3 {
        cursor.u8()? & HAS_VALUE != 0
    } else {
        let _allocation_time = cursor.u8()?;
        let _fill_time = cursor.u8()?;
        cursor.u8()? != 0
    };
    if has_value { parse_old(cursor) } else { Ok(Vec::new()) }
}

/// Parses the old message, which is also how the new one ends.
pub fn parse_old(cursor: &mut Cursor) -> Result<Vec<u8>> {
    // A size of -1 means that the value is undefined.
    let len = (cursor.u32()? as i32).max(0);
    Ok(cursor.take(len as usize)?.to_vec())
}
