//! The filter pipeline message (specification IV.A.2.l).

use super::{Cursor, text, until_nul};
use crate::codec::Filter;
use crate::error::{Result, ensure};

/// The filters in the order in which the writer applied them.
pub fn parse(cursor: &mut Cursor) -> Result<Vec<Filter>> {
    let is_old = cursor.version(1..=2, "filter pipeline message")? == 1;
    let count = cursor.u8()?;
    ensure!(count <= 32, Damaged, "a pipeline has {count} filters");
    cursor.skip(if is_old { 6 } else { 0 })?;
    let filter = |_| {
        let id = cursor.u16()?;
        let name_len = if is_old || id >= 256 { cursor.u16()? } else { 0 };
        let parameter_count = usize::from(cursor.skip(2)?.u16()?);
        let padding = if is_old { 8 } else { 1 };
        let stored_name = text(until_nul(cursor.padded(name_len.into(), padding)?));
        let parameters = cursor.padded(4 * parameter_count, padding)?.as_chunks().0;
        Ok(Filter {
            id,
            stored_name,
            parameters: parameters.iter().map(|word| u32::from_le_bytes(*word)).collect(),
        })
    };
    (0..count).map(filter).collect()
}
