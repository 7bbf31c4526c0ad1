//! The three ways in which a group stores its links (specification IV.A.2.c and r).

use super::cursor::Cursor;
use super::dense::DenseStorage;
use super::link::Link;
use super::metadata::Metadata;
use super::object_header::{ObjectHeader, kind};
use super::symbol_table::SymbolTable;
use super::text::{ensure_unambiguous, stored_form};
use crate::error::Result;

/// The flag of a link info message that has a field for the highest creation order.
const TRACKS_CREATION_ORDER: u8 = 1 << 0;

/// A record of the name index is the name's hash and then a heap ID.
const NAME_HASH_AT: usize = 0;
const HEAP_ID_AT: usize = 4;

/// What a listed link takes in memory, beyond its stored bytes.
const LINK_COST: u64 = 256;

pub enum Links {
    /// An old-style group lists them in a symbol table.
    SymbolTable(SymbolTable),
    /// A small group has them in its header.
    Compact(Vec<Link>),
    /// A large group has them in a fractal heap, with a B-tree of their names' hashes.
    Dense(DenseStorage),
}

impl Links {
    /// Finds an object's links. There are none to find if it is not a group.
    pub fn of(header: &ObjectHeader, metadata: &Metadata) -> Result<Option<Self>> {
        if header.has(kind::LINK_INFO) {
            return header.parse(kind::LINK_INFO, |info| Self::parse_info(info, header, metadata));
        }
        Ok(header.parse(kind::SYMBOL_TABLE, SymbolTable::parse)?.map(Self::SymbolTable))
    }

    fn parse_info(info: &mut Cursor, header: &ObjectHeader, metadata: &Metadata) -> Result<Self> {
        let _version = info.u8()?;
        if info.u8()? & TRACKS_CREATION_ORDER != 0 {
            let _highest_order = info.uint(size_of::<u64>())?;
        }
        if let Some(heap) = info.maybe_address()? {
            return Ok(Self::Dense(DenseStorage { heap, name_index: info.address()? }));
        }
        let links = header.all(kind::LINK).map(|body| parse_link(metadata, &body?));
        links.collect::<Result<_>>().map(Self::Compact)
    }

    /// All links in no particular order, or the one with the wanted name.
    pub fn read(&self, metadata: &Metadata, wanted: Option<&str>) -> Result<Vec<Link>> {
        let is_wanted = |link: &Link| wanted.is_none_or(|name| name == link.name.text);
        let mut links = match self {
            Self::Compact(all) => all.iter().filter(|link| is_wanted(link)).cloned().collect(),
            Self::SymbolTable(table) => table.read(metadata, stored_form(wanted))?,
            Self::Dense(dense) => read_dense(metadata, dense, stored_form(wanted))?,
        };
        if wanted.is_some() {
            links.retain(is_wanted);
            ensure_unambiguous(links.iter().map(|link| &link.name))?;
        }
        Ok(links)
    }
}

/// All links, or those whose names have the same hash as the wanted one.
fn read_dense(metadata: &Metadata, dense: &DenseStorage, wanted: Option<&[u8]>) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    dense.visit(metadata, wanted, NAME_HASH_AT, |record, heap| {
        let id = metadata.cursor(record).skip(HEAP_ID_AT)?.rest;
        links.push(parse_link(metadata, &heap.get(id)?)?);
        Ok(())
    })?;
    Ok(links)
}

fn parse_link(metadata: &Metadata, body: &[u8]) -> Result<Link> {
    metadata.spend(LINK_COST)?;
    Link::parse(&mut metadata.cursor(body))
}
