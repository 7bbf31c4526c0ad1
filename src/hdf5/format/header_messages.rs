//! The messages of an object header as they are stored, versions 1 and 2 (specification IV.A.1).

use std::borrow::Cow;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::checksum::CHECKSUM_LEN;
use super::metadata::{Entered, Metadata, SIGNATURE_LEN};
use crate::error::{Result, ensure, error};

/// The message types that are read.
pub mod kind {
    pub const PADDING: u16 = 0;
    pub const DATASPACE: u16 = 1;
    pub const LINK_INFO: u16 = 2;
    pub const DATATYPE: u16 = 3;
    pub const OLD_FILL: u16 = 4;
    pub const FILL: u16 = 5;
    pub const LINK: u16 = 6;
    pub const EXTERNAL: u16 = 7;
    pub const LAYOUT: u16 = 8;
    pub const FILTERS: u16 = 11;
    pub const ATTRIBUTE: u16 = 12;
    pub const SHARED_TABLE: u16 = 15;
    pub const CONTINUATION: u16 = 16;
    pub const SYMBOL_TABLE: u16 = 17;
    pub const ATTRIBUTE_INFO: u16 = 21;
    pub const CACHE_IMAGE: u16 = 24;
}

/// The flag of a message whose body only says where the message is.
pub const IS_SHARED: u8 = 1 << 1;

/// A header of version 2 starts with its signature and version, and then a byte of flags.
const NEW_START: &[u8] = b"OHDR\x02";
const NEW_START_LEN: usize = NEW_START.len() + 1;
/// These flags are the base-2 logarithm of the width of the header's length.
const LENGTH_WIDTH_BITS: u8 = 0b11;
const HAS_CREATION_ORDER: u8 = 1 << 2;
const HAS_ATTRIBUTE_THRESHOLDS: u8 = 1 << 4;
const HAS_TIMES: u8 = 1 << 5;
const CREATION_ORDER_LEN: usize = 2;
const ATTRIBUTE_THRESHOLDS_LEN: usize = 4;
const TIMES_LEN: usize = 16;

/// A header of version 1 starts with its version, a reserved byte, two counts, its length and padding.
const OLD_LENGTH_AT: usize = 8;
const OLD_PREFIX_LEN: usize = 16;
/// Each of its messages has reserved bytes before its body.
const OLD_RESERVED_LEN: usize = 3;

/// Each message gives its length in two bytes and its flags in one.
const LENGTH_AND_FLAGS_LEN: usize = 3;

/// One message. If it is shared, its body only says where to find it.
pub struct Message<'a> {
    pub body: &'a [u8],
    pub is_shared: bool,
}

/// Where a message lies in the header's blocks.
struct Slot {
    kind: u16,
    is_shared: bool,
    block: usize,
    body: Range<usize>,
}

/// How the two versions differ in what surrounds the bodies of their messages.
struct Framing {
    is_new: bool,
    /// The bytes before the first message of the first block.
    prefix_len: usize,
    /// The bytes between a message's flags and its body.
    gap_len: usize,
}

/// A further block of messages.
struct Continuation {
    address: u64,
    len: u64,
}

/// The blocks of one header, and where each of its messages lies in them.
pub struct HeaderMessages<'a> {
    blocks: SmallVec<[Cow<'a, [u8]>; 2]>,
    slots: SmallVec<[Slot; 8]>,
}

impl<'a> HeaderMessages<'a> {
    pub fn read(metadata: &Metadata<'a>, address: u64) -> Result<Self> {
        let (first, framing) = read_first_block(metadata, address)?;
        let mut header = Self { blocks: smallvec![first], slots: SmallVec::new() };
        let mut entered = Entered::default();
        let mut block = 0;
        while block < header.blocks.len() {
            for Continuation { address, len } in header.scan(metadata, block, &framing)? {
                entered.add(address, "object header")?;
                header.blocks.push(if framing.is_new {
                    metadata.sealed("OCHK", address, len.saturating_sub(CHECKSUM_LEN as u64))?
                } else {
                    metadata.read(address, len)?
                });
            }
            block += 1;
        }
        Ok(header)
    }

    /// Notes the messages of one block, and returns the blocks that it continues in.
    fn scan(&mut self, metadata: &Metadata, block: usize, framing: &Framing) -> Result<Vec<Continuation>> {
        let bytes = &self.blocks[block];
        let end = if framing.is_new { bytes.len() - CHECKSUM_LEN } else { bytes.len() };
        let mut cursor = metadata.cursor(&bytes[..end]);
        if block == 0 {
            cursor.skip(framing.prefix_len)?;
        } else if framing.is_new {
            cursor.skip(SIGNATURE_LEN)?;
        }
        let kind_width = if framing.is_new { 1 } else { 2 };
        let mut continuations = Vec::new();
        // A block may end with a gap that is too small for a message.
        while cursor.rest.len() >= kind_width + LENGTH_AND_FLAGS_LEN + framing.gap_len {
            let kind = cursor.uint(kind_width)? as u16;
            let len = usize::from(cursor.u16()?);
            let is_shared = cursor.u8()? & IS_SHARED != 0;
            let start = end - cursor.skip(framing.gap_len)?.rest.len();
            let mut body = cursor.part(len)?;
            if kind == kind::CONTINUATION {
                continuations.push(Continuation { address: body.address()?, len: body.length()? });
            } else if kind != kind::PADDING {
                metadata.spend(size_of::<Slot>() as u64)?;
                self.slots.push(Slot { kind, is_shared, block, body: start..start + len });
            }
        }
        Ok(continuations)
    }

    pub fn of_kind(&self, kind: u16) -> impl Iterator<Item = Message<'_>> {
        let slots = self.slots.iter().filter(move |slot| slot.kind == kind);
        slots.map(|slot| Message {
            body: &self.blocks[slot.block][slot.body.clone()],
            is_shared: slot.is_shared,
        })
    }

    /// The body of the first message of one kind that is stored in this very header.
    pub fn own(&self, kind: u16) -> Result<&[u8]> {
        let message = self.of_kind(kind).find(|message| !message.is_shared);
        let message = message.ok_or_else(|| error!(Damaged, "an object lacks its message of type {kind}"))?;
        Ok(message.body)
    }
}

/// Reads the block that a header starts with. Its first bytes tell the two versions apart.
fn read_first_block<'a>(metadata: &Metadata<'a>, address: u64) -> Result<(Cow<'a, [u8]>, Framing)> {
    let start = metadata.read(address, NEW_START_LEN as u64)?;
    if !start.starts_with(NEW_START) {
        let version = start[0];
        ensure!(version == 1, Damaged, "there is no object header at address {address}");
        let prefix = metadata.read(address, OLD_PREFIX_LEN as u64)?;
        let len = metadata.cursor(&prefix).skip(OLD_LENGTH_AT)?.u32()?;
        let block = metadata.read(address, OLD_PREFIX_LEN as u64 + u64::from(len))?;
        return Ok((block, Framing { is_new: false, prefix_len: OLD_PREFIX_LEN, gap_len: OLD_RESERVED_LEN }));
    }
    let flags = start[NEW_START.len()];
    let optional = |flag: u8, len: usize| if flags & flag != 0 { len } else { 0 };
    let length_at = NEW_START_LEN
        + optional(HAS_TIMES, TIMES_LEN)
        + optional(HAS_ATTRIBUTE_THRESHOLDS, ATTRIBUTE_THRESHOLDS_LEN);
    let length_width = 1 << (flags & LENGTH_WIDTH_BITS);
    let prefix_len = length_at + length_width;
    let prefix = metadata.read(address, prefix_len as u64)?;
    let len = metadata.cursor(&prefix).skip(length_at)?.uint(length_width)?;
    let block = metadata.sealed("OHDR", address, len.saturating_add(prefix_len as u64))?;
    let gap_len = optional(HAS_CREATION_ORDER, CREATION_ORDER_LEN);
    Ok((block, Framing { is_new: true, prefix_len, gap_len }))
}
