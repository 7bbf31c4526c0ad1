//! Version 1 B-trees, which index old-style groups and chunks (specification III.A.1).

use std::borrow::Cow;

use super::metadata::{Entered, Metadata, SIGNATURE_LEN};
use crate::error::{Result, ensure};

/// The node type of a tree that indexes a group.
pub const GROUP_NODES: u8 = 0;

/// A node starts with its signature, type, level and number of children.
const HEADER_LEN: usize = 8;
/// No real tree is this deep, and the bound keeps the recursion shallow.
const MAX_DEPTH: u8 = 64;
/// The children that a node of a group has room for, unless the writer chose otherwise.
const USUAL_CHILD_COUNT: usize = 32;

/// Which children to visit.
///
/// A node alternates keys and children, with a key at each end. Both tests take a key and must be true
/// for a leading run of the keys and false for the rest.
pub struct Search<'a> {
    /// What the tree must index: [`GROUP_NODES`] for a group, and 1 for chunks.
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
    /// Visits the wanted children of the tree whose root node is at this address.
    pub fn visit(&self, metadata: &Metadata, root: u64, visitor: &mut Visitor) -> Result<()> {
        Descent { search: self, metadata, leaf_child_len: None, entered: Entered::default() }
            .enter(root, None, visitor)
    }
}

/// Visits every child of every leaf. The visitor is expected to read about `leaf_child_len` bytes of each.
pub fn visit_all(
    metadata: &Metadata,
    node_type: u8,
    key_len: usize,
    root: u64,
    leaf_child_len: u64,
    visitor: &mut Visitor,
) -> Result<()> {
    let search = Search { node_type, key_len, is_early: &|_| Ok(false), is_in_time: &|_| Ok(true) };
    Descent { search: &search, metadata, leaf_child_len: Some(leaf_child_len), entered: Entered::default() }
        .enter(root, None, visitor)
}

/// One search on its way through a tree.
struct Descent<'a> {
    search: &'a Search<'a>,
    metadata: &'a Metadata<'a>,
    /// This is given only if every child will be read, which makes it worth fetching them ahead.
    leaf_child_len: Option<u64>,
    entered: Entered,
}

struct Node<'a> {
    /// The leaves have level 0.
    level: u8,
    child_count: usize,
    bytes: Cow<'a, [u8]>,
}

impl<'a> Descent<'a> {
    fn enter(&mut self, address: u64, expected_level: Option<u8>, visitor: &mut Visitor) -> Result<()> {
        self.entered.add(address, "B-tree")?;
        let node = self.read_node(address, expected_level)?;
        if let Some(leaf_child_len) = self.leaf_child_len {
            self.prefetch_beneath(&node, leaf_child_len);
        }
        for i in self.first_wanted(&node)?..node.child_count {
            let key = self.key(&node, i);
            if !(self.search.is_in_time)(key)? {
                break;
            }
            let child = self.child(&node, i)?;
            match node.level {
                0 => visitor(key, child)?,
                level => self.enter(child, Some(level - 1), visitor)?,
            }
        }
        Ok(())
    }

    /// The children of neighbouring leaves are fetched together, so that they all wait for one round trip.
    fn prefetch_beneath(&self, node: &Node, leaf_child_len: u64) {
        let children =
            |node: &Node| (0..node.child_count).flat_map(|i| self.child(node, i)).collect::<Vec<_>>();
        let len = if node.level == 0 { leaf_child_len } else { self.node_len(USUAL_CHILD_COUNT) };
        self.metadata.prefetch(children(node), len);
        if node.level == 1 {
            let leaves = children(node).into_iter().flat_map(|leaf| self.read_node(leaf, Some(0)));
            self.metadata.prefetch(leaves.flat_map(|leaf| children(&leaf)), leaf_child_len);
        }
    }

    fn read_node(&self, address: u64, expected_level: Option<u8>) -> Result<Node<'a>> {
        let header = self.metadata.signed("TREE", address, HEADER_LEN as u64)?;
        let mut header = self.metadata.cursor(&header[SIGNATURE_LEN..]);
        let node_type = header.u8()?;
        let level = header.u8()?;
        let child_count = header.u16()?.into();
        let is_sound = node_type == self.search.node_type
            && level < MAX_DEPTH
            && expected_level.is_none_or(|expected| expected == level);
        ensure!(is_sound, Damaged, "the B-tree node at address {address} is out of place");
        Ok(Node { level, child_count, bytes: self.metadata.read(address, self.node_len(child_count))? })
    }

    /// Bisects for the first child that is not early. The last key is not trusted: writers disagree on it.
    fn first_wanted(&self, node: &Node) -> Result<usize> {
        let mut low = 0;
        let mut high = node.child_count.saturating_sub(1);
        while low < high {
            let middle = (low + high) / 2;
            if (self.search.is_early)(self.key(node, middle + 1))? {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(low)
    }

    /// Where a key starts in its node. The addresses of the node's two siblings precede the first.
    fn key_start(&self, i: usize) -> usize {
        let address_len = self.metadata.widths.address;
        HEADER_LEN + 2 * address_len + i * (self.search.key_len + address_len)
    }

    fn node_len(&self, child_count: usize) -> u64 {
        (self.key_start(child_count) + self.search.key_len) as u64
    }

    fn key<'n>(&self, node: &'n Node, i: usize) -> &'n [u8] {
        &node.bytes[self.key_start(i)..][..self.search.key_len]
    }

    fn child(&self, node: &Node, i: usize) -> Result<u64> {
        self.metadata.cursor(&node.bytes[self.key_start(i) + self.search.key_len..]).address()
    }
}
