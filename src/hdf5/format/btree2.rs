//! Version 2 B-trees, which index dense links, dense attributes and chunks (specification III.A.2).

use std::cmp::Ordering;

use super::cursor::width_of;
use super::{Entered, Metadata};
use crate::error::{Result, ensure};

/// Signature, version, type and checksum.
const NODE_OVERHEAD: u64 = 10;

pub struct BTree2<'a> {
    metadata: &'a Metadata<'a>,
    record_len: usize,
    root: Option<(u64, u64)>,
    count_width: usize,
    /// For each level, the length of a pointer to a child; 0 for the leaves.
    pointer_lens: Vec<usize>,
}

/// Places a record before, among or after the wanted ones.
type Order<'a> = dyn Fn(&[u8]) -> Result<Ordering> + 'a;
type Visitor<'a> = dyn FnMut(&[u8]) -> Result<()> + 'a;

impl<'a> BTree2<'a> {
    pub fn read(metadata: &'a Metadata<'a>, address: u64) -> Result<Self> {
        let widths = metadata.widths;
        let header = metadata.sealed("BTHD", address, (18 + widths.address + widths.length) as u64)?;
        let mut cursor = metadata.cursor(&header[6..]);
        let (node_len, record_len, depth) = (cursor.uint(4)?, cursor.uint(2)?, cursor.u16()?);
        let root = cursor.skip(2)?.maybe_address()?.zip(Some(cursor.uint(2)?));
        ensure!(
            record_len > 0 && depth < 64,
            Damaged,
            "the B-tree at address {address} has an impossible shape"
        );
        // Counts are only as wide as the most records that could lie beneath them.
        let mut beneath = node_len.saturating_sub(NODE_OVERHEAD) / record_len;
        let count_width = width_of(beneath);
        let mut pointer_lens = vec![0];
        for level in 1..=depth {
            let pointer_len = widths.address + count_width + if level > 1 { width_of(beneath) } else { 0 };
            let most = node_len.saturating_sub(NODE_OVERHEAD + pointer_len as u64)
                / (record_len + pointer_len as u64);
            beneath = beneath.saturating_mul(most + 1).saturating_add(most);
            pointer_lens.push(pointer_len);
        }
        Ok(Self { metadata, record_len: record_len as usize, root, count_width, pointer_lens })
    }

    /// Visits, in order, the records that `order` calls equal.
    pub fn visit(&self, order: &Order, visitor: &mut Visitor) -> Result<()> {
        let Some(root) = self.root else { return Ok(()) };
        self.descend(root, self.pointer_lens.len() - 1, &mut Entered::default(), order, visitor)
    }

    fn descend(
        &self,
        (address, count): (u64, u64),
        level: usize,
        entered: &mut Entered,
        order: &Order,
        visitor: &mut Visitor,
    ) -> Result<()> {
        entered.add(address, "B-tree")?;
        let pointer_len = self.pointer_lens[level];
        let len = super::offset(6 + pointer_len as u64, count, (self.record_len + pointer_len) as u64)?;
        let node = self.metadata.sealed(if level == 0 { "BTLF" } else { "BTIN" }, address, len)?;
        let count = count as usize;
        let (records, pointers) = node[6..].split_at(count * self.record_len);
        for i in 0..=count {
            let record = records.get(i * self.record_len..(i + 1) * self.record_len);
            let place = record.map_or(Ok(Ordering::Greater), order)?;
            if place.is_ge() && level > 0 {
                let mut pointer = self.metadata.cursor(&pointers[i * pointer_len..]);
                self.descend(
                    (pointer.address()?, pointer.uint(self.count_width)?),
                    level - 1,
                    entered,
                    order,
                    visitor,
                )?;
            }
            match (place, record) {
                (Ordering::Equal, Some(record)) => visitor(record)?,
                (Ordering::Greater, _) => break,
                _ => {}
            }
        }
        Ok(())
    }
}
