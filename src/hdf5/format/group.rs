//! The three ways in which a group stores its links (specification III.B, III.C and IV.A.2.c).

use std::cmp::Ordering;

use super::btree2::BTree2;
use super::fractal_heap::FractalHeap;
use super::link::{Link, Target};
use super::local_heap::LocalHeap;
use super::object_header::{ObjectHeader, kind};
use super::{Cursor, Metadata, btree1, checksum, text};
use crate::error::Result;

pub enum Links {
    SymbolTable { tree: u64, heap: u64 },
    Compact(Vec<Link>),
    Dense { heap: u64, tree: u64 },
}

impl Links {
    /// None if the object is not a group.
    pub fn of(header: &ObjectHeader, metadata: &Metadata) -> Result<Option<Self>> {
        let table =
            |cursor: &mut Cursor| Ok(Self::SymbolTable { tree: cursor.address()?, heap: cursor.address()? });
        let info = |cursor: &mut Cursor| {
            let flags = cursor.skip(1)?.u8()?;
            if let Some(heap) = cursor.skip(if flags & 1 != 0 { 8 } else { 0 })?.maybe_address()? {
                return Ok(Self::Dense { heap, tree: cursor.address()? });
            }
            let links = header.all(kind::LINK).map(|body| {
                metadata.spend(LINK_COST)?;
                Link::parse(&mut metadata.cursor(&body?))
            });
            links.collect::<Result<_>>().map(Self::Compact)
        };
        header
            .parse(kind::LINK_INFO, info)?
            .map_or_else(|| header.parse(kind::SYMBOL_TABLE, table), |links| Ok(Some(links)))
    }

    /// All links in no particular order, or the one with the wanted name.
    pub fn read(&self, metadata: &Metadata, wanted: Option<&str>) -> Result<Vec<Link>> {
        // The indexes order the stored bytes, which a name that was not UTF-8 no longer gives.
        let key = wanted.filter(|name| !name.contains(char::REPLACEMENT_CHARACTER)).map(str::as_bytes);
        let is_wanted = |link: &Link| wanted.is_none_or(|name| name == link.name);
        let mut links = Vec::new();
        match *self {
            Self::Compact(ref all) => links.extend(all.iter().filter(|link| is_wanted(link)).cloned()),
            Self::SymbolTable { tree, heap } => symbol_table(metadata, tree, heap, key, &mut links)?,
            Self::Dense { heap, tree } => {
                let (mut heap, hash) = (FractalHeap::read(metadata, heap)?, key.map(checksum::lookup3));
                let order = |record: &[u8]| {
                    let stored = metadata.cursor(record).u32()?;
                    Ok(hash.map_or(Ordering::Equal, |hash| stored.cmp(&hash)))
                };
                BTree2::read(metadata, tree)?.visit(&order, &mut |record| {
                    metadata.spend(LINK_COST)?;
                    links.push(Link::parse(&mut metadata.cursor(&heap.get(&record[4..])?))?);
                    Ok(())
                })?;
            }
        }
        links.retain(is_wanted);
        Ok(links)
    }
}

/// What a listed link takes in memory, beyond its stored bytes.
const LINK_COST: u64 = 256;

fn symbol_table(
    metadata: &Metadata,
    tree: u64,
    heap: u64,
    wanted: Option<&[u8]>,
    links: &mut Vec<Link>,
) -> Result<()> {
    let heap = LocalHeap::read(metadata, heap)?;
    // A key is the greatest name in the child to its left.
    let precedes = |key: &[u8], otherwise: bool| match wanted {
        Some(wanted) => Ok(*heap.get(metadata.cursor(key).length()?)? < *wanted),
        None => Ok(otherwise),
    };
    let search = btree1::Search {
        node_type: 0,
        key_len: metadata.widths.length,
        is_early: &|key| precedes(key, false),
        is_in_time: &|key| precedes(key, true),
    };
    let entry_len = metadata.widths.length + metadata.widths.address + 24;
    search.visit(metadata, tree, &mut |_, address| {
        let count = metadata.cursor(&metadata.signed("SNOD", address, 8)?[6..]).uint(2)?;
        for entry in metadata.read(address, 8 + count * entry_len as u64)?[8..].chunks_exact(entry_len) {
            let mut entry = metadata.cursor(entry);
            let (name, mut object) = (heap.get(entry.length()?)?, entry);
            if wanted.is_none_or(|wanted| *name == *wanted) {
                let target = match entry.skip(metadata.widths.address)?.u32()? {
                    2 => Target::Soft(text(&heap.get(entry.skip(4)?.uint(4)?)?)),
                    _ => Target::Hard(object.address()?),
                };
                links.push(Link { name: text(&name), target });
            }
        }
        Ok(())
    })
}
