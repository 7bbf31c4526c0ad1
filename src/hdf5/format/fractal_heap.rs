//! Fractal heaps, which hold dense links, dense attributes and shared messages (specification III.G).
//!
//! Most objects lie in direct blocks. An indirect block is a table of further blocks, whose size doubles
//! from row to row after the second. Its first rows are direct blocks, and the others are indirect again.

use std::borrow::Cow;
use std::collections::HashMap;

use super::btree2::BTree2;
use super::checksum::{self, CHECKSUM_LEN};
use super::cursor::{Cursor, width_of};
use super::metadata::{Metadata, SIGNATURE_LEN};
use crate::error::{Error, Result, bail, ensure, error};

/// The header and each block start with a signature and a version.
const PREFIX_LEN: usize = SIGNATURE_LEN + 1;
/// The header goes on with the lengths of an ID and of the filters' description, in two bytes each.
const HEADER_START_LEN: usize = PREFIX_LEN + 4;
/// The whole header has this many bytes of fixed fields, this many lengths and this many addresses.
const HEADER_FIXED_LEN: usize = 22;
const HEADER_LENGTH_COUNT: usize = 12;
const HEADER_ADDRESS_COUNT: usize = 3;
/// Of those lengths, this many in a row are statistics, which a reader does not need.
const STATISTICS_COUNT: usize = 8;
const HAS_DIRECT_BLOCK_CHECKSUMS: u8 = 1 << 1;
/// This lies above what writers use, and keeps sizes from overflowing.
const MAX_DIRECT_SIZE: u64 = 1 << 32;

/// The upper half of an ID's first byte says where its object is: in a direct block, in a place of its own
/// in the file, or in the ID itself.
const MANAGED: u8 = 0;
const HUGE: u8 = 1;
const TINY: u8 = 2;
/// For a tiny object, the lower half is its length less one.
const TINY_LENGTH_BITS: u8 = 0x0f;

pub struct FractalHeap<'a> {
    metadata: &'a Metadata<'a>,
    id_len: usize,
    has_direct_block_checksums: bool,
    /// The address of the B-tree that lists the huge objects.
    huge_index: Option<u64>,
    /// The widths of the two fields in a managed object's ID.
    offset_width: usize,
    length_width: usize,
    /// The blocks in each row of an indirect block.
    columns: u64,
    /// The size of the blocks in the first two rows.
    first_size: u64,
    /// How many of the first rows of an indirect block are direct blocks.
    direct_rows: u32,
    /// An empty heap has no root block.
    root: Option<u64>,
    /// This is 0 if the root is a direct block.
    root_rows: u32,
    /// The verified blocks, by address and length.
    blocks: HashMap<(u64, u64), Cow<'a, [u8]>>,
    expects_all_objects: bool,
}

impl<'a> FractalHeap<'a> {
    pub fn read(metadata: &'a Metadata<'a>, address: u64) -> Result<Self> {
        let widths = metadata.widths;
        let start = metadata.signed("FRHP", address, HEADER_START_LEN as u64)?;
        let mut cursor = metadata.cursor(&start[PREFIX_LEN..]);
        let id_len = cursor.u16()?.into();
        let filters_len = cursor.u16()?;
        ensure!(filters_len == 0, Unsupported, "groups whose links are compressed are not read");

        let len =
            HEADER_FIXED_LEN + HEADER_LENGTH_COUNT * widths.length + HEADER_ADDRESS_COUNT * widths.address;
        let header = metadata.sealed("FRHP", address, len as u64)?;
        let mut cursor = metadata.cursor(&header[HEADER_START_LEN..]);
        let flags = cursor.u8()?;
        let max_managed_len = cursor.u32()?;
        let _next_huge_id = cursor.length()?;
        let huge_index = cursor.maybe_address()?;
        let _free_space = cursor.length()?;
        let _free_space_manager = cursor.maybe_address()?;
        cursor.skip(STATISTICS_COUNT * widths.length)?;
        let columns = u64::from(cursor.u16()?);
        let first_size = cursor.length()?;
        let max_direct_size = cursor.length()?;
        let offset_bits = cursor.u16()?;
        let _first_root_rows = cursor.u16()?;
        let root = cursor.maybe_address()?;
        let root_rows = cursor.u16()?.into();

        let is_sound = [columns, first_size, max_direct_size].iter().all(|size| size.is_power_of_two())
            && (first_size..=MAX_DIRECT_SIZE).contains(&max_direct_size)
            && columns.ilog2() + first_size.ilog2() + root_rows < u64::BITS;
        ensure!(is_sound, Damaged, "the fractal heap at address {address} has an impossible table");
        // An ID's length is only as wide as both the largest direct block and the largest managed object need.
        let block_offset_width = max_direct_size.ilog2().div_ceil(8) as usize;
        let length_width = block_offset_width.min(width_of(max_managed_len.into()));
        // Two rows have blocks of the first size, and one more follows for each doubling.
        let direct_rows = 2 + (max_direct_size / first_size).ilog2();
        Ok(Self {
            metadata,
            id_len,
            has_direct_block_checksums: flags & HAS_DIRECT_BLOCK_CHECKSUMS != 0,
            huge_index,
            offset_width: usize::from(offset_bits).div_ceil(8),
            length_width,
            columns,
            first_size,
            direct_rows,
            root,
            root_rows,
            blocks: HashMap::new(),
            expects_all_objects: false,
        })
    }

    /// Says that every object will be asked for, which makes it worth fetching the blocks ahead.
    pub fn expect_all_objects(&mut self) {
        self.expects_all_objects = true;
    }

    /// The bytes of the object with this heap ID.
    pub fn get(&mut self, id: &[u8]) -> Result<Vec<u8>> {
        let mut id = self.metadata.cursor(id);
        let first = id.u8()?;
        let object = match first >> 4 {
            MANAGED => self.managed(id)?,
            HUGE => self.huge(id)?,
            // Links, attributes and shared messages have IDs too short for the form with a longer length.
            TINY => id.take(usize::from(first & TINY_LENGTH_BITS) + 1)?.to_vec(),
            _ => bail!(Damaged, "a heap ID starts with {first:#x}"),
        };
        self.metadata.spend(object.len() as u64)?;
        Ok(object)
    }

    /// Fetches an object that is too large for a direct block.
    fn huge(&self, mut id: Cursor) -> Result<Vec<u8>> {
        let metadata = self.metadata;
        let place_len = metadata.widths.address + metadata.widths.length;
        let fetch = |mut place: Cursor| -> Result<Vec<u8>> {
            Ok(metadata.read(place.address()?, place.length()?)?.into_owned())
        };
        // An ID that has room for the object's address and length holds them. Any other is a key of the index.
        if self.id_len > place_len {
            return fetch(id);
        }
        let key = id.uint(self.id_len.saturating_sub(1).min(size_of::<u64>()))?;
        let mut object = None;
        if let Some(index) = self.huge_index {
            let order = |record: &[u8]| Ok(metadata.cursor(record).skip(place_len)?.length()?.cmp(&key));
            BTree2::read(metadata, index)?.visit(&order, &mut |record| {
                object = Some(fetch(metadata.cursor(record))?);
                Ok(())
            })?;
        }
        object.ok_or_else(|| error!(Damaged, "the heap has no large object {key}"))
    }

    /// Descends from the root to the direct block that holds an object.
    fn managed(&mut self, mut id: Cursor) -> Result<Vec<u8>> {
        let metadata = self.metadata;
        // The offset is always counted from the start of the block that the descent has reached.
        let mut offset = id.uint(self.offset_width)?;
        let len = id.uint(self.length_width)?;
        let mut address = self.root.ok_or_else(outside)?;
        let mut rows = self.root_rows;
        let mut size = self.first_size;
        while rows > 0 {
            let first_row_size = self.columns * self.first_size;
            let row = (offset / first_row_size).checked_ilog2().map_or(0, |doublings| doublings + 1);
            if row >= rows {
                return Err(outside());
            }
            size = self.block_size(row);
            // The rows before any later row are together as large as it is.
            let row_start = if row == 0 { 0 } else { self.columns * size };
            let column = (offset - row_start) / size;
            offset = (offset - row_start) % size;
            address = self.child(address, rows, u64::from(row) * self.columns + column)?;
            rows = if row < self.direct_rows {
                0
            } else {
                (size / first_row_size).checked_ilog2().ok_or_else(outside)? + 1
            };
        }
        let block = self.direct_block(address, size)?;
        Ok(metadata.cursor(block).skip(offset as usize)?.take(len as usize)?.to_vec())
    }

    fn block_size(&self, row: u32) -> u64 {
        self.first_size << row.saturating_sub(1)
    }

    /// Each block gives the address of the heap's header, and its own offset in the heap.
    fn block_prefix_len(&self) -> usize {
        PREFIX_LEN + self.metadata.widths.address + self.offset_width
    }

    /// The address in one entry of the indirect block at `address`.
    fn child(&mut self, address: u64, rows: u32, entry: u64) -> Result<u64> {
        let address_len = self.metadata.widths.address;
        let prefix_len = self.block_prefix_len();
        let len = prefix_len as u64 + u64::from(rows) * self.columns * address_len as u64;
        if !self.blocks.contains_key(&(address, len)) {
            let block = self.metadata.sealed("FHIB", address, len)?;
            if self.expects_all_objects {
                self.prefetch_direct_blocks(&block[prefix_len..], rows);
            }
            self.blocks.insert((address, len), block);
        }
        let mut table = self.metadata.cursor(&self.blocks[&(address, len)][prefix_len..]);
        table.skip(entry as usize * address_len)?.address()
    }

    fn prefetch_direct_blocks(&self, table: &[u8], rows: u32) {
        let mut table = self.metadata.cursor(table);
        for row in 0..rows.min(self.direct_rows) {
            // The blocks that were never needed have no address.
            let addresses = (0..self.columns).filter_map(|_| table.maybe_address().ok()?);
            self.metadata.prefetch(addresses, self.block_size(row));
        }
    }

    /// The direct block at `address`, which is read and verified only once.
    fn direct_block(&mut self, address: u64, size: u64) -> Result<&[u8]> {
        if !self.blocks.contains_key(&(address, size)) {
            let block = self.metadata.signed("FHDB", address, size)?;
            if self.has_direct_block_checksums {
                // The checksum covers the whole block with its own field zeroed.
                let at = self.block_prefix_len();
                let stored = self.metadata.cursor(&block).skip(at)?.take(CHECKSUM_LEN)?;
                let mut blanked = block.to_vec();
                blanked[at..at + CHECKSUM_LEN].fill(0);
                let is_sound = checksum::matches(&blanked, stored);
                ensure!(is_sound, Damaged, "the heap block at address {address} fails its checksum");
            }
            self.blocks.insert((address, size), block);
        }
        Ok(&self.blocks[&(address, size)])
    }
}

fn outside() -> Error {
    error!(Damaged, "a heap ID points outside its heap")
}
