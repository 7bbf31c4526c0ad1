//! Version 2 B-trees, which index dense links, dense attributes and chunks (specification III.A.2).

use std::cmp::Ordering;

use super::checksum::CHECKSUM_LEN;
use super::cursor::{offset, width_of};
use super::metadata::{Entered, Metadata, SIGNATURE_LEN};
use crate::error::{Result, ensure};

/// The header and each node start with a signature, a version and the type of the records.
const PREFIX_LEN: usize = SIGNATURE_LEN + 2;
const NODE_OVERHEAD: u64 = (PREFIX_LEN + CHECKSUM_LEN) as u64;
/// The header's fields of fixed width: two sizes, the depth, two percentages and the root's record count.
const HEADER_FIELDS_LEN: usize = 12;
/// No real tree is this deep, and the bound keeps the recursion shallow.
const MAX_DEPTH: u16 = 64;

pub struct BTree2<'a> {
    metadata: &'a Metadata<'a>,
    node_len: u64,
    record_len: usize,
    root: Option<Pointer>,
    /// The width of the record count in a pointer.
    count_width: usize,
    /// For each level, the length of a pointer to a child; 0 for the leaves.
    pointer_lens: Vec<usize>,
}

/// Where a node is. A node does not say how many records it has, so whatever points to it does.
#[derive(Clone, Copy)]
struct Pointer {
    address: u64,
    record_count: u64,
}

/// Places a record before, among or after the wanted ones.
type Order<'a> = dyn Fn(&[u8]) -> Result<Ordering> + 'a;
/// Called with the bytes of each wanted record.
type Visitor<'a> = dyn FnMut(&[u8]) -> Result<()> + 'a;

impl<'a> BTree2<'a> {
    pub fn read(metadata: &'a Metadata<'a>, address: u64) -> Result<Self> {
        let widths = metadata.widths;
        let header_len = PREFIX_LEN + HEADER_FIELDS_LEN + widths.address + widths.length;
        let header = metadata.sealed("BTHD", address, header_len as u64)?;
        let mut cursor = metadata.cursor(&header[PREFIX_LEN..]);
        let node_len = u64::from(cursor.u32()?);
        let record_len = u64::from(cursor.u16()?);
        let depth = cursor.u16()?;
        let _split_percent = cursor.u8()?;
        let _merge_percent = cursor.u8()?;
        let root_address = cursor.maybe_address()?;
        let record_count = cursor.u16()?.into();
        let root = root_address.map(|address| Pointer { address, record_count });
        let is_sound = record_len > 0 && depth < MAX_DEPTH;
        ensure!(is_sound, Damaged, "the B-tree at address {address} has an impossible shape");

        // Counts are only as wide as the most records that could lie beneath them.
        let mut most_beneath = node_len.saturating_sub(NODE_OVERHEAD) / record_len;
        let count_width = width_of(most_beneath);
        let mut pointer_lens = vec![0];
        for level in 1..=depth {
            // A pointer to anything but a leaf also counts all the records beneath it.
            let total_width = if level > 1 { width_of(most_beneath) } else { 0 };
            let pointer_len = widths.address + count_width + total_width;
            let room = node_len.saturating_sub(NODE_OVERHEAD + pointer_len as u64);
            let most_records = room / (record_len + pointer_len as u64);
            most_beneath = most_beneath.saturating_mul(most_records + 1).saturating_add(most_records);
            pointer_lens.push(pointer_len);
        }
        Ok(Self { metadata, node_len, record_len: record_len as usize, root, count_width, pointer_lens })
    }

    /// Visits, in order, the records that `order` calls equal.
    pub fn visit(&self, order: &Order, visitor: &mut Visitor) -> Result<()> {
        self.start(Some(order), visitor)
    }

    /// Visits every record, in order.
    pub fn visit_all(&self, visitor: &mut Visitor) -> Result<()> {
        self.start(None, visitor)
    }

    fn start(&self, order: Option<&Order>, visitor: &mut Visitor) -> Result<()> {
        let Some(root) = self.root else { return Ok(()) };
        self.descend(root, self.pointer_lens.len() - 1, &mut Entered::default(), order, visitor)
    }

    /// Without an order, every record is wanted.
    fn descend(
        &self,
        pointer: Pointer,
        level: usize,
        entered: &mut Entered,
        order: Option<&Order>,
        visitor: &mut Visitor,
    ) -> Result<()> {
        entered.add(pointer.address, "B-tree")?;
        let is_leaf = level == 0;
        // The records come first, and then one more pointer than there are records.
        let pointer_len = self.pointer_lens[level];
        let entry_len = (self.record_len + pointer_len) as u64;
        let len = offset((PREFIX_LEN + pointer_len) as u64, pointer.record_count, entry_len)?;
        let node = self.metadata.sealed(if is_leaf { "BTLF" } else { "BTIN" }, pointer.address, len)?;
        let record_count = pointer.record_count as usize;
        let (records, pointers) = node[PREFIX_LEN..].split_at(record_count * self.record_len);
        let child = |i: usize| self.parse_pointer(&pointers[i * pointer_len..]);

        if order.is_none() && !is_leaf {
            let children = (0..=record_count).flat_map(child);
            self.metadata.prefetch(children.map(|child| child.address), self.node_len);
        }
        for (i, record) in records.chunks_exact(self.record_len).enumerate() {
            let place = if let Some(order) = order { order(record)? } else { Ordering::Equal };
            if place.is_ge() && !is_leaf {
                self.descend(child(i)?, level - 1, entered, order, visitor)?;
            }
            match place {
                Ordering::Less => {}
                Ordering::Equal => visitor(record)?,
                Ordering::Greater => return Ok(()),
            }
        }
        if !is_leaf {
            self.descend(child(record_count)?, level - 1, entered, order, visitor)?;
        }
        Ok(())
    }

    fn parse_pointer(&self, bytes: &[u8]) -> Result<Pointer> {
        let mut cursor = self.metadata.cursor(bytes);
        Ok(Pointer { address: cursor.address()?, record_count: cursor.uint(self.count_width)? })
    }
}
