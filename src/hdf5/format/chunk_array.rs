//! Fixed and extensible arrays, which index chunks by number (specification VII.C and D).

use std::ops::Range;

use super::checksum::CHECKSUM_LEN;
use super::cursor::{Cursor, offset};
use super::metadata::{Metadata, SIGNATURE_LEN};
use crate::error::{Result, ensure};

/// Every block starts with a signature, a version, and whether the chunks are filtered.
const PREFIX_LEN: usize = SIGNATURE_LEN + 2;
/// How many parameters of one byte each header has.
const FIXED_PARAMETER_COUNT: usize = 2;
const EXTENSIBLE_PARAMETER_COUNT: usize = 6;
/// The header of an extensible array keeps this many lengths, which a reader does not need.
const STATISTICS_COUNT: usize = 6;

/// These bounds lie above what writers use, and keep sums of element numbers from overflowing.
const MAX_PAGE_BITS: u8 = 31;
const MAX_NUMBER_BITS: u32 = 60;

/// Called with the number and the bytes of each stored element.
type Visitor<'a> = dyn FnMut(u64, Cursor) -> Result<()> + 'a;

/// What both arrays share: runs of elements in data blocks, which are paged when they are long.
struct Elements<'a, 'b> {
    metadata: &'a Metadata<'a>,
    /// The bytes in each element.
    size: u64,
    per_page: u64,
    /// The numbers of the elements to visit.
    wanted: Range<u64>,
    visitor: &'b mut Visitor<'b>,
}

impl<'a, 'b> Elements<'a, 'b> {
    fn new(
        metadata: &'a Metadata<'a>,
        size: u8,
        page_bits: u8,
        wanted: Range<u64>,
        visitor: &'b mut Visitor<'b>,
    ) -> Result<Self> {
        ensure!(
            size > 0 && page_bits <= MAX_PAGE_BITS,
            Damaged,
            "a chunk array has elements of {size} bytes and pages of 2^{page_bits}"
        );
        Ok(Self { metadata, size: size.into(), per_page: 1 << page_bits, wanted, visitor })
    }

    /// Which of `count` runs of `len` elements, the first numbered `first`, hold wanted ones.
    fn wanted_runs(&self, first: u64, len: u64, count: u64) -> Range<u64> {
        let start = self.wanted.start.saturating_sub(first) / len;
        let end = self.wanted.end.saturating_sub(first).div_ceil(len);
        start..end.min(count)
    }

    /// How many pages a data block of `count` elements has. One that would fit a page has none.
    fn page_count(&self, count: u64) -> u64 {
        if count > self.per_page { count.div_ceil(self.per_page) } else { 0 }
    }

    /// Visits the wanted ones among `count` elements, the first numbered `first`.
    fn visit(&mut self, bytes: &[u8], first: u64, count: u64) -> Result<()> {
        let size = self.size as usize;
        for i in self.wanted_runs(first, 1, count) {
            (self.visitor)(first + i, self.metadata.cursor(&bytes[i as usize * size..][..size]))?;
        }
        Ok(())
    }

    /// Visits the pages that lie from `address` on and are marked in `bitmap` from `first_bit` on.
    fn visit_pages(
        &mut self,
        address: u64,
        numbers: Range<u64>,
        bitmap: &[u8],
        first_bit: u64,
    ) -> Result<()> {
        let count = numbers.end - numbers.start;
        let page_len = self.per_page * self.size + CHECKSUM_LEN as u64;
        for page in self.wanted_runs(numbers.start, self.per_page, self.page_count(count)) {
            if is_set(bitmap, first_bit + page) {
                let skipped = page * self.per_page;
                let in_page = self.per_page.min(count - skipped);
                // A page has no signature.
                let bytes =
                    self.metadata.sealed("", offset(address, page, page_len)?, in_page * self.size)?;
                self.visit(&bytes, numbers.start + skipped, in_page)?;
            }
        }
        Ok(())
    }
}

/// The bits of a bitmap count from the most significant of each byte.
fn is_set(bitmap: &[u8], bit: u64) -> bool {
    bitmap[bit as usize / 8] & (0x80 >> (bit % 8)) != 0
}

/// Visits the wanted elements of the fixed array whose header is at `address`. They all lie in one data block.
pub fn visit_fixed(
    metadata: &Metadata,
    address: u64,
    wanted: Range<u64>,
    visitor: &mut Visitor,
) -> Result<()> {
    let widths = metadata.widths;
    let header_len = PREFIX_LEN + FIXED_PARAMETER_COUNT + widths.length + widths.address;
    let header = metadata.sealed("FAHD", address, header_len as u64)?;
    let mut cursor = metadata.cursor(&header[PREFIX_LEN..]);
    let element_size = cursor.u8()?;
    let page_bits = cursor.u8()?;
    let count = cursor.length()?;
    let Some(address) = cursor.maybe_address()? else { return Ok(()) };
    let mut elements = Elements::new(metadata, element_size, page_bits, wanted, visitor)?;

    // The data block points back to the header. Then come its elements, or a bitmap of the pages that follow it.
    let prefix_len = PREFIX_LEN + widths.address;
    let page_count = elements.page_count(count);
    if page_count == 0 {
        let block = metadata.sealed("FADB", address, prefix_len as u64 + count * elements.size)?;
        return elements.visit(&block[prefix_len..], 0, count);
    }
    let block = metadata.sealed("FADB", address, prefix_len as u64 + page_count.div_ceil(8))?;
    elements.visit_pages(offset(address, block.len() as u64, 1)?, 0..count, &block[prefix_len..], 0)
}

/// The data blocks of one length in an extensible array.
struct Tier {
    /// The number of its first element.
    first: u64,
    block_count: u64,
    /// The elements in each block.
    block_len: u64,
    /// The bytes at the start of each data block and secondary block.
    prefix_len: u64,
}

/// Visits the wanted elements of the extensible array whose header is at `address`.
///
/// The first elements lie in the index block. The others lie in tiers of data blocks, which double in
/// number and in length by turns. The index block points to the data blocks of the first tiers, and to
/// one secondary block for each of the others.
pub fn visit_extensible(
    metadata: &Metadata,
    address: u64,
    wanted: Range<u64>,
    visitor: &mut Visitor,
) -> Result<()> {
    let address_len = metadata.widths.address;
    let statistics_len = STATISTICS_COUNT * metadata.widths.length;
    let header_len = PREFIX_LEN + EXTENSIBLE_PARAMETER_COUNT + statistics_len + address_len;
    let header = metadata.sealed("EAHD", address, header_len as u64)?;
    let mut cursor = metadata.cursor(&header[PREFIX_LEN..]);
    let element_size = cursor.u8()?;
    let number_bits = u32::from(cursor.u8()?);
    let inline_count = u64::from(cursor.u8()?);
    let least_block_len = u64::from(cursor.u8()?);
    let least_secondary_pointers = u64::from(cursor.u8()?);
    let page_bits = cursor.u8()?;
    let is_sound = least_block_len.is_power_of_two()
        && least_secondary_pointers.is_power_of_two()
        && (least_block_len.ilog2()..=MAX_NUMBER_BITS).contains(&number_bits);
    ensure!(is_sound, Damaged, "the extensible array at address {address} has impossible parameters");
    let Some(index_address) = cursor.skip(statistics_len)?.maybe_address()? else { return Ok(()) };
    let mut elements = Elements::new(metadata, element_size, page_bits, wanted, visitor)?;

    let tier_count = 1 + number_bits - least_block_len.ilog2();
    let direct_tiers = 2 * least_secondary_pointers.ilog2();
    let direct_blocks = 2 * (least_secondary_pointers - 1);
    let pointer_count = direct_blocks + u64::from(tier_count.saturating_sub(direct_tiers));
    // Every block points back to the header.
    let index_prefix_len = PREFIX_LEN + address_len;
    let inline_len = inline_count * elements.size;
    let index_len = index_prefix_len as u64 + inline_len + pointer_count * address_len as u64;
    let index = metadata.sealed("EAIB", index_address, index_len)?;
    let mut index = metadata.cursor(&index[index_prefix_len..]);
    elements.visit(index.take(inline_len as usize)?, 0, inline_count)?;

    // The other blocks also give the number of their first element.
    let prefix_len = index_prefix_len as u64 + u64::from(number_bits.div_ceil(8));
    let mut first = inline_count;
    for number in 0..tier_count {
        let block_count = 1 << (number / 2);
        let block_len = least_block_len << number.div_ceil(2);
        let tier = Tier { first, block_count, block_len, prefix_len };
        first += block_count * block_len;
        if number < direct_tiers {
            tier.visit_direct(&mut elements, index.take(block_count as usize * address_len)?)?;
        } else if let Some(secondary) = index.maybe_address()? {
            tier.visit_secondary(&mut elements, secondary)?;
        }
    }
    Ok(())
}

impl Tier {
    fn wanted_blocks(&self, elements: &Elements) -> Range<u64> {
        elements.wanted_runs(self.first, self.block_len, self.block_count)
    }

    /// Visits a tier whose data blocks the index block points to.
    fn visit_direct(&self, elements: &mut Elements, pointers: &[u8]) -> Result<()> {
        // Only a secondary block has a bitmap that says which pages were written.
        let is_readable = elements.page_count(self.block_len) == 0 || self.wanted_blocks(elements).is_empty();
        ensure!(is_readable, Unsupported, "an extensible array pages the data blocks of its index block");
        self.visit_blocks(elements, pointers, &[])
    }

    /// Visits a tier through its secondary block, which holds a bitmap of written pages and then the pointers.
    fn visit_secondary(&self, elements: &mut Elements, address: u64) -> Result<()> {
        if self.wanted_blocks(elements).is_empty() {
            return Ok(());
        }
        let metadata = elements.metadata;
        let bitmap_per_block = elements.page_count(self.block_len).div_ceil(8);
        let len =
            offset(self.prefix_len, self.block_count, bitmap_per_block + metadata.widths.address as u64)?;
        let block = metadata.sealed("EASB", address, len)?;
        let bitmap_len = (self.block_count * bitmap_per_block) as usize;
        let (bitmap, pointers) = block[self.prefix_len as usize..].split_at(bitmap_len);
        self.visit_blocks(elements, pointers, bitmap)
    }

    fn visit_blocks(&self, elements: &mut Elements, pointers: &[u8], bitmap: &[u8]) -> Result<()> {
        let metadata = elements.metadata;
        let page_count = elements.page_count(self.block_len);
        for block in self.wanted_blocks(elements) {
            let mut pointer = metadata.cursor(&pointers[block as usize * metadata.widths.address..]);
            let Some(address) = pointer.maybe_address()? else { continue };
            let first = self.first + block * self.block_len;
            if page_count == 0 {
                let bytes =
                    metadata.sealed("EADB", address, self.prefix_len + self.block_len * elements.size)?;
                elements.visit(&bytes[self.prefix_len as usize..], first, self.block_len)?;
            } else {
                let first_page = offset(address, self.prefix_len + CHECKSUM_LEN as u64, 1)?;
                elements.visit_pages(
                    first_page,
                    first..first + self.block_len,
                    bitmap,
                    block * page_count,
                )?;
            }
        }
        Ok(())
    }
}
