//! The links of an old-style group: a B-tree of symbol nodes, and a heap of names (specification III.B and C).

use super::btree1::{self, GROUP_NODES};
use super::cursor::Cursor;
use super::link::{Link, Target};
use super::local_heap::LocalHeap;
use super::metadata::Metadata;
use super::text::{Name, text};
use crate::error::Result;

/// A symbol node starts with its signature, its version, a reserved byte and the number of its entries.
const NODE_HEADER_LEN: usize = 8;
const ENTRY_COUNT_AT: usize = 6;
/// The entries that a symbol node has room for, unless the writer chose otherwise.
const USUAL_ENTRY_COUNT: usize = 8;

/// After its name and its address, an entry has a cache type, reserved bytes and a scratch pad.
const ENTRY_TAIL_LEN: usize = 24;
const RESERVED_LEN: usize = 4;
/// The cache type of a soft link, whose scratch pad says where its path is in the heap.
const SOFT_LINK: u32 = 2;

pub struct SymbolTable {
    tree: u64,
    heap: u64,
}

impl SymbolTable {
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        Ok(Self { tree: cursor.address()?, heap: cursor.address()? })
    }

    /// All links, or the one with the wanted name.
    pub fn read(&self, metadata: &Metadata, wanted: Option<&[u8]>) -> Result<Vec<Link>> {
        let heap = LocalHeap::read(metadata, self.heap)?;
        let entry_len = metadata.widths.length + metadata.widths.address + ENTRY_TAIL_LEN;
        let node_len = |entry_count: usize| (NODE_HEADER_LEN + entry_count * entry_len) as u64;
        let mut links = Vec::new();
        let mut read_node = |_key: &[u8], address: u64| {
            let header = metadata.signed("SNOD", address, NODE_HEADER_LEN as u64)?;
            let entry_count = metadata.cursor(&header[ENTRY_COUNT_AT..]).u16()?;
            let node = metadata.read(address, node_len(entry_count.into()))?;
            for entry in node[NODE_HEADER_LEN..].chunks_exact(entry_len) {
                links.extend(parse_entry(metadata.cursor(entry), &heap, wanted)?);
            }
            Ok(())
        };

        // A key says where in the heap to find the greatest name in the child to its left.
        let key_len = metadata.widths.length;
        if let Some(wanted) = wanted {
            let precedes = |key: &[u8]| Ok(*heap.get(metadata.cursor(key).length()?)? < *wanted);
            let search = btree1::Search {
                node_type: GROUP_NODES,
                key_len,
                is_early: &precedes,
                is_in_time: &precedes,
            };
            search.visit(metadata, self.tree, &mut read_node)?;
        } else {
            heap.prefetch();
            let usual_len = node_len(USUAL_ENTRY_COUNT);
            btree1::visit_all(metadata, GROUP_NODES, key_len, self.tree, usual_len, &mut read_node)?;
        }
        Ok(links)
    }
}

/// Parses one entry, unless another name is wanted.
fn parse_entry(mut entry: Cursor, heap: &LocalHeap, wanted: Option<&[u8]>) -> Result<Option<Link>> {
    let name = heap.get(entry.length()?)?;
    if wanted.is_some_and(|wanted| *wanted != *name) {
        return Ok(None);
    }
    // A soft link's address is undefined.
    let mut address_field = entry.part(entry.widths.address)?;
    let target = if entry.u32()? == SOFT_LINK {
        let path_at = entry.skip(RESERVED_LEN)?.u32()?;
        Target::Soft(text(&heap.get(path_at.into())?))
    } else {
        Target::Hard(address_field.address()?)
    };
    Ok(Some(Link { name: Name::new(&name), target }))
}
