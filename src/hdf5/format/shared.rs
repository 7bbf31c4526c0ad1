//! Messages that are stored once and shared (specification III.I and IV.A.2).

use std::borrow::Cow;

use super::Metadata;
use super::fractal_heap::FractalHeap;
use super::object_header::{ObjectHeader, kind};
use crate::error::{Result, bail, error};

/// The message that `body` is, or points to if it is shared.
pub fn resolve<'b>(metadata: &Metadata, kind: u16, body: &'b [u8], is_shared: bool) -> Result<Cow<'b, [u8]>> {
    if !is_shared {
        return Ok(body.into());
    }
    let mut cursor = metadata.cursor(body);
    let (version, place) = (cursor.version(1..=3, "shared message")?, cursor.u8()?);
    if version == 3 && place == 1 {
        return Ok(from_heap(metadata, kind, cursor.take(8)?)?.into());
    }
    let address = cursor.skip(if version == 1 { 6 + metadata.widths.length } else { 0 })?.address()?;
    Ok(ObjectHeader::read(metadata, address)?.own(kind)?.to_vec().into())
}

/// Fetches a message from the heap that the file's table keeps for its kind.
pub fn from_heap(metadata: &Metadata, kind: u16, id: &[u8]) -> Result<Vec<u8>> {
    let extension = metadata
        .superblock
        .extension
        .ok_or_else(|| error!(Damaged, "the table of shared messages is absent"))?;
    let extension = ObjectHeader::read(metadata, extension)?;
    let mut cursor = metadata.cursor(extension.own(kind::SHARED_TABLE)?);
    let (address, count) = (cursor.skip(1)?.address()?, cursor.u8()?);
    let entry_len = 14 + 2 * metadata.widths.address;
    let table = metadata.sealed("SMTB", address, 4 + u64::from(count) * entry_len as u64)?;
    let bit = 1u32.checked_shl(if kind == kind::OLD_FILL { kind::FILL } else { kind }.into()).unwrap_or(0);
    for entry in table[4..].chunks_exact(entry_len) {
        let mut entry = metadata.cursor(entry);
        if u32::from(entry.skip(2)?.u16()?) & bit != 0 {
            let heap = entry.skip(10 + metadata.widths.address)?.address()?;
            return FractalHeap::read(metadata, heap)?.get(id);
        }
    }
    bail!(Damaged, "no heap holds shared messages of type {kind}")
}
