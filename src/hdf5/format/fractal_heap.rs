//! Fractal heaps, which hold dense links, dense attributes and shared messages (specification III.G).

use std::borrow::Cow;
use std::collections::hash_map::{Entry, HashMap};

use super::btree2::BTree2;
use super::cursor::width_of;
use super::{Metadata, checksum};
use crate::error::{Result, bail, ensure, error};

pub struct FractalHeap<'a> {
    metadata: &'a Metadata<'a>,
    id_len: usize,
    checks_direct_blocks: bool,
    huge_index: Option<u64>,
    offset_width: usize,
    length_width: usize,
    /// The doubling table: blocks per row, the size of those in the first two rows, and the rows of direct ones.
    columns: u64,
    first_size: u64,
    direct_rows: u32,
    root: Option<u64>,
    root_rows: u32,
    /// Verified blocks by address and length.
    blocks: HashMap<(u64, u64), Cow<'a, [u8]>>,
}

impl<'a> FractalHeap<'a> {
    pub fn read(metadata: &'a Metadata<'a>, address: u64) -> Result<Self> {
        let (o, l) = (metadata.widths.address, metadata.widths.length);
        let is_filtered = metadata.signed("FRHP", address, 9)?[7..] != [0, 0];
        ensure!(!is_filtered, Unsupported, "groups whose links are compressed are not read");
        let header = metadata.sealed("FRHP", address, (22 + 12 * l + 3 * o) as u64)?;
        let mut cursor = metadata.cursor(&header[5..]);
        let (id_len, flags, max_object) = (cursor.u16()?.into(), cursor.skip(2)?.u8()?, cursor.uint(4)?);
        let huge_index = cursor.skip(l)?.maybe_address()?;
        let columns = cursor.skip(9 * l + o)?.uint(2)?;
        let (first_size, max_direct, offset_bits) = (cursor.length()?, cursor.length()?, cursor.u16()?);
        let (root, root_rows) = (cursor.skip(2)?.maybe_address()?, cursor.u16()?.into());
        let is_sound = [columns, first_size, max_direct].iter().all(|size| size.is_power_of_two())
            && first_size <= max_direct
            && max_direct <= 1 << 32
            && columns.ilog2() + first_size.ilog2() + root_rows < 64;
        ensure!(is_sound, Damaged, "the fractal heap at address {address} has an impossible table");
        Ok(Self {
            metadata,
            id_len,
            checks_direct_blocks: flags & 2 != 0,
            huge_index,
            offset_width: usize::from(offset_bits).div_ceil(8),
            length_width: (max_direct.ilog2().div_ceil(8) as usize).min(width_of(max_object)),
            columns,
            first_size,
            direct_rows: (max_direct / first_size).ilog2() + 2,
            root,
            root_rows,
            blocks: HashMap::new(),
        })
    }

    pub fn get(&mut self, id: &[u8]) -> Result<Vec<u8>> {
        let metadata = self.metadata;
        let mut id = metadata.cursor(id);
        let first = id.u8()?;
        let object = match first >> 4 {
            0 => {
                let (at, len) = (id.uint(self.offset_width)?, id.uint(self.length_width)?);
                let (block, at) = self.direct_block(at)?;
                metadata.cursor(block).skip(at as usize)?.take(len as usize)?.to_vec()
            }
            1 => self.huge(id.rest)?,
            // Links, attributes and shared messages have IDs too short for the extended form.
            2 => id.take(usize::from(first & 15) + 1)?.to_vec(),
            _ => bail!(Damaged, "a heap ID starts with {first:#x}"),
        };
        metadata.spend(object.len() as u64)?;
        Ok(object)
    }

    fn huge(&self, id: &[u8]) -> Result<Vec<u8>> {
        let (metadata, widths) = (self.metadata, self.metadata.widths);
        let place = |record: &[u8]| -> Result<_> {
            let mut record = metadata.cursor(record);
            Ok(metadata.read(record.address()?, record.length()?)?.into_owned())
        };
        if self.id_len > widths.address + widths.length {
            return place(id);
        }
        let key = metadata.cursor(id).uint(self.id_len.saturating_sub(1).min(8))?;
        let mut object = None;
        if let Some(index) = self.huge_index {
            let order = |record: &[u8]| {
                Ok(metadata.cursor(record).skip(widths.address + widths.length)?.length()?.cmp(&key))
            };
            BTree2::read(metadata, index)?
                .visit(&order, &mut |record| place(record).map(|found| object = Some(found)))?;
        }
        object.ok_or_else(|| error!(Damaged, "the heap has no large object {key}"))
    }

    /// The block that holds a heap offset, and the offset within it.
    fn direct_block(&mut self, mut at: u64) -> Result<(&[u8], u64)> {
        let metadata = self.metadata;
        let address_len = metadata.widths.address;
        let prefix = 5 + address_len + self.offset_width;
        let outside = || error!(Damaged, "a heap ID points outside its heap");
        let (mut address, mut rows, mut size) =
            (self.root.ok_or_else(outside)?, self.root_rows, self.first_size);
        while rows > 0 {
            let first_row = self.columns * self.first_size;
            let row = (at / first_row).checked_ilog2().map_or(0, |doublings| doublings + 1);
            if row >= rows {
                return Err(outside());
            }
            size = self.first_size << row.saturating_sub(1);
            at -= if row == 0 { 0 } else { first_row << (row - 1) };
            let entry = u64::from(row) * self.columns + at / size;
            at %= size;
            let len = prefix as u64 + u64::from(rows) * self.columns * address_len as u64;
            let block = match self.blocks.entry((address, len)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(metadata.sealed("FHIB", address, len)?),
            };
            address = metadata.cursor(block).skip(prefix + entry as usize * address_len)?.address()?;
            rows = if row < self.direct_rows {
                0
            } else {
                (size / first_row).checked_ilog2().ok_or_else(outside)? + 1
            };
        }
        let block = match self.blocks.entry((address, size)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let block = metadata.signed("FHDB", address, size)?;
                if self.checks_direct_blocks {
                    // The checksum covers the whole block with its own field zeroed.
                    let stored = metadata.cursor(&block).skip(prefix)?.take(4)?;
                    let blank = [&block[..prefix], &[0; 4], &block[prefix + 4..]].concat();
                    ensure!(
                        checksum::matches(&blank, stored),
                        Damaged,
                        "the heap block at address {address} fails its checksum"
                    );
                }
                new.insert(block)
            }
        };
        Ok((block, at))
    }
}
