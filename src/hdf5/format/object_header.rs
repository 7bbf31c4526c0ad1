//! An object's messages, wherever they are stored (specification IV.A).

use std::borrow::Cow;

use super::cursor::Cursor;
use super::header_messages::HeaderMessages;
pub use super::header_messages::kind;
use super::metadata::Metadata;
use super::shared;
use crate::error::Result;

pub struct ObjectHeader<'a> {
    metadata: &'a Metadata<'a>,
    messages: HeaderMessages<'a>,
}

impl<'a> ObjectHeader<'a> {
    pub fn read(metadata: &'a Metadata<'a>, address: u64) -> Result<Self> {
        Ok(Self { metadata, messages: HeaderMessages::read(metadata, address)? })
    }

    pub fn has(&self, kind: u16) -> bool {
        self.messages.of_kind(kind).next().is_some()
    }

    /// The bodies of the messages of one kind, fetched from wherever they are shared.
    pub fn all(&self, kind: u16) -> impl Iterator<Item = Result<Cow<'_, [u8]>>> {
        self.messages.of_kind(kind).map(move |message| shared::resolve(self.metadata, kind, message))
    }

    /// Parses the first message of one kind, if there is one.
    pub fn parse<T>(&self, kind: u16, parse: impl FnOnce(&mut Cursor) -> Result<T>) -> Result<Option<T>> {
        let Some(body) = self.all(kind).next() else { return Ok(None) };
        parse(&mut self.metadata.cursor(&body?)).map(Some)
    }
}
