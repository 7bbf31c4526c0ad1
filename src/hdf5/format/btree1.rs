//! Version 1 B-trees, which index old-style groups and chunks (specification III.A.1).

use super::{Entered, Metadata};
use crate::error::{Result, ensure};

/// Which children to visit.
///
/// A node alternates keys and children, with a key at each end. Both tests take a key and must be true
/// for a leading run of the keys and false for the rest.
pub struct Search<'a> {
    /// 0 for groups, 1 for chunks.
    pub node_type: u8,
    pub key_len: usize,
    /// Whether the child to the left of this key lies wholly before what is wanted.
    pub is_early: &'a dyn Fn(&[u8]) -> Result<bool>,
    /// Whether the child to the right of this key may start before the end of what is wanted.
    pub is_in_time: &'a dyn Fn(&[u8]) -> Result<bool>,
}

/// Called with the key to the left of each wanted child of a leaf, and the child's address.
pub type Visitor<'a> = dyn FnMut(&[u8], u64) -> Result<()> + 'a;

impl Search<'_> {
    pub fn visit(&self, metadata: &Metadata, root: u64, visitor: &mut Visitor) -> Result<()> {
        self.descend(metadata, root, None, &mut Entered::default(), visitor)
    }

    fn descend(
        &self,
        metadata: &Metadata,
        address: u64,
        wanted: Option<u8>,
        entered: &mut Entered,
        visitor: &mut Visitor,
    ) -> Result<()> {
        entered.add(address, "B-tree")?;
        let header = metadata.signed("TREE", address, 8)?;
        let (level, count) = (header[5], usize::from(u16::from_le_bytes([header[6], header[7]])));
        let is_sound = header[4] == self.node_type && wanted.map_or(level < 64, |wanted| wanted == level);
        ensure!(is_sound, Damaged, "the B-tree node at address {address} is out of place");
        let (prefix, entry_len) = (8 + 2 * metadata.widths.address, self.key_len + metadata.widths.address);
        let node = metadata.read(address, (prefix + count * entry_len + self.key_len) as u64)?;
        let key = |i: usize| &node[prefix + i * entry_len..][..self.key_len];
        // The last key is not trusted: writers disagree on it.
        let (mut low, mut high) = (0, count.saturating_sub(1));
        while low < high {
            let middle = (low + high) / 2;
            if (self.is_early)(key(middle + 1))? { low = middle + 1 } else { high = middle }
        }
        for i in low..count {
            if !(self.is_in_time)(key(i))? {
                break;
            }
            let child = metadata.cursor(&node[prefix + i * entry_len + self.key_len..]).address()?;
            match level {
                0 => visitor(key(i), child)?,
                _ => self.descend(metadata, child, Some(level - 1), entered, visitor)?,
            }
        }
        Ok(())
    }
}
