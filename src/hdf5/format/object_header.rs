//! Object headers, versions 1 and 2 (specification IV.A.1).

use std::borrow::Cow;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::{Cursor, Entered, Metadata, shared};
use crate::error::{Result, ensure, error};

/// The message types that are read.
pub mod kind {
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
}

struct Message {
    kind: u16,
    is_shared: bool,
    block: usize,
    body: Range<usize>,
}

pub struct ObjectHeader<'a> {
    metadata: &'a Metadata<'a>,
    blocks: SmallVec<[Cow<'a, [u8]>; 2]>,
    messages: SmallVec<[Message; 8]>,
}

impl<'a> ObjectHeader<'a> {
    pub fn read(metadata: &'a Metadata<'a>, address: u64) -> Result<Self> {
        let start = metadata.read(address, 6)?;
        let (is_new, flags) = (start.starts_with(b"OHDR\x02"), start[5]);
        let (first, prefix) = if is_new {
            let width = 1 << (flags & 3);
            let prefix =
                6 + if flags & 0x20 != 0 { 16 } else { 0 } + if flags & 0x10 != 0 { 4 } else { 0 } + width;
            let len =
                metadata.cursor(&metadata.read(address, prefix as u64)?).skip(prefix - width)?.uint(width)?;
            (metadata.sealed("OHDR", address, len.saturating_add(prefix as u64))?, prefix)
        } else {
            ensure!(start[0] == 1, Damaged, "there is no object header at address {address}");
            let len = metadata.cursor(&metadata.read(address, 12)?).skip(8)?.uint(4)?;
            (metadata.read(address, 16 + len)?, 16)
        };
        // A message's type, size and flags, then padding (version 1) or an optional creation order.
        let (kind_width, spare, seal) =
            if is_new { (1, if flags & 4 != 0 { 2 } else { 0 }, 4) } else { (2, 3, 0) };
        let mut header = Self { metadata, blocks: smallvec![first], messages: SmallVec::new() };
        let mut entered = Entered::default();
        let mut block = 0;
        while let Some(bytes) = header.blocks.get(block) {
            let end = bytes.len() - seal;
            let mut cursor = metadata.cursor(&bytes[..end]);
            cursor.skip(if block == 0 { prefix } else { seal })?;
            let mut continuations = Vec::new();
            while cursor.rest.len() >= kind_width + 3 + spare {
                let (kind, len, flags) =
                    (cursor.uint(kind_width)? as u16, usize::from(cursor.u16()?), cursor.u8()?);
                let mut body = metadata.cursor(cursor.skip(spare)?.take(len)?);
                let at = end - cursor.rest.len();
                if kind == kind::CONTINUATION {
                    continuations.push((body.address()?, body.length()?));
                } else if kind != 0 {
                    metadata.spend(size_of::<Message>() as u64)?;
                    header.messages.push(Message {
                        kind,
                        is_shared: flags & 2 != 0,
                        block,
                        body: at - len..at,
                    });
                }
            }
            for (address, len) in continuations {
                entered.add(address, "object header")?;
                let next = match is_new {
                    true => metadata.sealed("OCHK", address, len.saturating_sub(4)),
                    false => metadata.read(address, len),
                };
                header.blocks.push(next?);
            }
            block += 1;
        }
        Ok(header)
    }

    pub fn has(&self, kind: u16) -> bool {
        self.messages.iter().any(|message| message.kind == kind)
    }

    /// The bodies of the messages of one kind, fetched from wherever they are shared.
    pub fn all(&self, kind: u16) -> impl Iterator<Item = Result<Cow<'_, [u8]>>> {
        self.messages.iter().filter(move |message| message.kind == kind).map(move |message| {
            let body = &self.blocks[message.block][message.body.clone()];
            shared::resolve(self.metadata, kind, body, message.is_shared)
        })
    }

    /// The body of the first message of one kind that is stored in this very header.
    pub fn own(&self, kind: u16) -> Result<&[u8]> {
        let message = self.messages.iter().find(|message| message.kind == kind && !message.is_shared);
        let message = message.ok_or_else(|| error!(Damaged, "an object lacks its message of type {kind}"))?;
        Ok(&self.blocks[message.block][message.body.clone()])
    }

    /// Parses the first message of one kind, if there is one.
    pub fn parse<T>(&self, kind: u16, parse: impl FnOnce(&mut Cursor) -> Result<T>) -> Result<Option<T>> {
        self.all(kind).next().map(|body| parse(&mut self.metadata.cursor(&body?))).transpose()
    }
}
