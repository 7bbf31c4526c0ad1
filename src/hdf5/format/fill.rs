//! The fill value messages (specification IV.A.2.e and f).

use super::cursor::Cursor;
use super::number::Bits;
use crate::error::Result;

/// The flags of version 3 say when the value is written, and whether one follows.
const FILL_TIME: Bits = Bits { at: 2, len: 2 };
const HAS_VALUE: u8 = 1 << 5;
/// The fill time of a value that is never written.
const NEVER: u64 = 1;
/// In every version, these bits of the second byte say when storage is allocated.
const ALLOCATION_TIME: u8 = 0b11;
const AT_CREATION: u8 = 1;
const AT_FIRST_WRITE: u8 = 2;

#[derive(Default)]
pub struct Fill {
    /// The stored bytes of one element, or nothing for zeros.
    pub value: Vec<u8>,
    /// The writer asked that the value never be used. Unwritten elements then read as zeros.
    pub is_never_used: bool,
}

pub fn parse(cursor: &mut Cursor) -> Result<Fill> {
    let version = cursor.version(1..=3, "fill value message")?;
    let fill_time;
    let has_value;
    if version == 3 {
        let flags = cursor.u8()?;
        fill_time = FILL_TIME.of(flags.into());
        has_value = flags & HAS_VALUE != 0;
    } else {
        let _allocation_time = cursor.u8()?;
        fill_time = cursor.u8()?.into();
        has_value = cursor.u8()? != 0;
    }
    let fill = if has_value { parse_old(cursor)? } else { Fill::default() };
    Ok(Fill { is_never_used: fill_time == NEVER, ..fill })
}

/// Parses the old message, which is also how the new one ends.
pub fn parse_old(cursor: &mut Cursor) -> Result<Fill> {
    // A size of -1 means that the value is undefined.
    let len = (cursor.u32()? as i32).max(0);
    Ok(Fill { value: cursor.take(len as usize)?.to_vec(), is_never_used: false })
}

/// Whether all of a dataset's storage is allocated at one time, and not chunk by chunk as it is written.
pub fn is_allocated_at_once(cursor: &mut Cursor) -> Result<bool> {
    cursor.version(1..=3, "fill value message")?;
    Ok(matches!(cursor.u8()? & ALLOCATION_TIME, AT_CREATION | AT_FIRST_WRITE))
}
