//! Dense storage, where an object keeps its links or its attributes once they outgrow its header.

use super::btree2::BTree2;
use super::checksum;
use super::fractal_heap::FractalHeap;
use super::metadata::Metadata;
use crate::error::Result;

pub struct DenseStorage {
    /// The address of the fractal heap that holds the messages.
    pub heap: u64,
    /// The address of a B-tree whose records each have a heap ID, and are sorted by the hash of a name.
    pub name_index: u64,
}

impl DenseStorage {
    /// Visits every record of the index, or those with the wanted name's hash, which lies `hash_at` bytes into each.
    ///
    /// Different names may have the same hash, so the caller must still compare them.
    pub fn visit(
        &self,
        metadata: &Metadata,
        wanted: Option<&[u8]>,
        hash_at: usize,
        mut visitor: impl FnMut(&[u8], &mut FractalHeap) -> Result<()>,
    ) -> Result<()> {
        let mut heap = FractalHeap::read(metadata, self.heap)?;
        let index = BTree2::read(metadata, self.name_index)?;
        let Some(name) = wanted else {
            heap.expect_all_objects();
            return index.visit_all(&mut |record| visitor(record, &mut heap));
        };
        let hash = checksum::lookup3(name);
        let order = |record: &[u8]| Ok(metadata.cursor(record).skip(hash_at)?.u32()?.cmp(&hash));
        index.visit(&order, &mut |record| visitor(record, &mut heap))
    }
}
