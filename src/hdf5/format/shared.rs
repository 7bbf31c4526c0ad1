//! Messages that are stored once and shared (specification III.I and IV.A.2).

use std::borrow::Cow;

use super::fractal_heap::FractalHeap;
use super::header_messages::{HeaderMessages, Message, kind};
use super::metadata::{Metadata, SIGNATURE_LEN};
use crate::error::{Result, bail, error};

/// The length of the heap IDs of shared messages and of dense attributes.
pub const HEAP_ID_LEN: usize = 8;

/// In version 3, this type of sharing means a heap, and the others mean another object's header.
const IN_HEAP: u8 = 1;
/// Version 1 has reserved bytes, and then a symbol table entry.
const OLD_RESERVED_LEN: usize = 6;

/// An entry of the table starts with a version and the type of its index.
const BEFORE_KINDS: usize = 2;
const KINDS_LEN: usize = 2;
/// A least size, two thresholds and a count follow, and then the addresses of the index and the heap.
const INDEX_SETTINGS_LEN: usize = 10;

/// The body of a message, or of the one that it points to if it is shared.
pub fn resolve<'b>(metadata: &Metadata, kind: u16, message: Message<'b>) -> Result<Cow<'b, [u8]>> {
    if !message.is_shared {
        return Ok(message.body.into());
    }
    let mut cursor = metadata.cursor(message.body);
    let version = cursor.version(1..=3, "shared message")?;
    let sharing = cursor.u8()?;
    if version == 3 && sharing == IN_HEAP {
        return Ok(from_heap(metadata, kind, cursor.take(HEAP_ID_LEN)?)?.into());
    }
    if version == 1 {
        let _name = cursor.skip(OLD_RESERVED_LEN)?.length()?;
    }
    let owner = HeaderMessages::read(metadata, cursor.address()?)?;
    Ok(owner.own(kind)?.to_vec().into())
}

/// Fetches a message from the heap that the file's table keeps for its kind.
pub fn from_heap(metadata: &Metadata, kind: u16, id: &[u8]) -> Result<Vec<u8>> {
    let extension = metadata.superblock.extension;
    let extension = extension.ok_or_else(|| error!(Damaged, "the table of shared messages is absent"))?;
    let extension = HeaderMessages::read(metadata, extension)?;
    let mut cursor = metadata.cursor(extension.own(kind::SHARED_TABLE)?);
    let _version = cursor.u8()?;
    let address = cursor.address()?;
    let count = usize::from(cursor.u8()?);

    let entry_len = BEFORE_KINDS + KINDS_LEN + INDEX_SETTINGS_LEN + 2 * metadata.widths.address;
    let table = metadata.sealed("SMTB", address, (SIGNATURE_LEN + count * entry_len) as u64)?;
    // An entry has one bit for each kind of message in its heap. Both kinds of fill value share a bit.
    let listed_kind = if kind == kind::OLD_FILL { kind::FILL } else { kind };
    let bit = 1u16.checked_shl(listed_kind.into()).unwrap_or(0);
    for entry in table[SIGNATURE_LEN..].chunks_exact(entry_len) {
        let mut entry = metadata.cursor(entry);
        if entry.skip(BEFORE_KINDS)?.u16()? & bit != 0 {
            let _index = entry.skip(INDEX_SETTINGS_LEN)?.maybe_address()?;
            return FractalHeap::read(metadata, entry.address()?)?.get(id);
        }
    }
    bail!(Damaged, "no heap holds shared messages of type {kind}")
}
