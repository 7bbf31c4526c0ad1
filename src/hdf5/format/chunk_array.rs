//! Fixed and extensible arrays, which index chunks by number (specification VII.C and D).

use std::ops::Range;

use super::{Cursor, Metadata, offset};
use crate::error::{Result, ensure};

/// Called with the number and the bytes of each stored element.
type Visitor<'a> = dyn FnMut(u64, Cursor) -> Result<()> + 'a;

/// What both arrays share: runs of elements in data blocks, which are paged when they are long.
struct Elements<'a, 'b> {
    metadata: &'a Metadata<'a>,
    size: u64,
    per_page: u64,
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
            size > 0 && page_bits < 32,
            Damaged,
            "a chunk array has elements of {size} bytes and pages of 2^{page_bits}"
        );
        Ok(Self { metadata, size: size.into(), per_page: 1 << page_bits, wanted, visitor })
    }

    /// Which of `count` runs of `len` elements, the first numbered `first`, hold wanted ones.
    fn runs(&self, first: u64, len: u64, count: u64) -> Range<u64> {
        self.wanted.start.saturating_sub(first) / len
            ..self.wanted.end.saturating_sub(first).div_ceil(len).min(count)
    }

    fn pages(&self, count: u64) -> u64 {
        if count > self.per_page { count.div_ceil(self.per_page) } else { 0 }
    }

    fn visit(&mut self, bytes: &[u8], first: u64, count: u64) -> Result<()> {
        let size = self.size as usize;
        self.runs(first, 1, count).try_for_each(|i| {
            (self.visitor)(first + i, self.metadata.cursor(&bytes[i as usize * size..][..size]))
        })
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
        for page in self.runs(numbers.start, self.per_page, self.pages(count)) {
            let (bit, skipped) = (first_bit + page, page * self.per_page);
            if bitmap[bit as usize / 8] & 0x80 >> (bit % 8) != 0 {
                let count = self.per_page.min(count - skipped);
                let bytes = self.metadata.sealed(
                    "",
                    offset(address, page, self.per_page * self.size + 4)?,
                    count * self.size,
                )?;
                self.visit(&bytes, numbers.start + skipped, count)?;
            }
        }
        Ok(())
    }
}

pub fn visit_fixed(
    metadata: &Metadata,
    address: u64,
    wanted: Range<u64>,
    visitor: &mut Visitor,
) -> Result<()> {
    let widths = metadata.widths;
    let header = metadata.sealed("FAHD", address, (8 + widths.length + widths.address) as u64)?;
    let mut cursor = metadata.cursor(&header[8..]);
    let (count, Some(address)) = (cursor.length()?, cursor.maybe_address()?) else { return Ok(()) };
    let mut elements = Elements::new(metadata, header[6], header[7], wanted, visitor)?;
    let prefix = 6 + widths.address;
    match elements.pages(count) {
        0 => elements.visit(
            &metadata.sealed("FADB", address, prefix as u64 + count * elements.size)?[prefix..],
            0,
            count,
        ),
        pages => {
            let block = metadata.sealed("FADB", address, prefix as u64 + pages.div_ceil(8))?;
            elements.visit_pages(offset(address, block.len() as u64, 1)?, 0..count, &block[prefix..], 0)
        }
    }
}

/// The first elements lie in the index block. The others lie in tiers of data blocks, which double in
/// number and in length by turns. The index block points to the data blocks of the first tiers, and to
/// one secondary block for each of the others.
pub fn visit_extensible(
    metadata: &Metadata,
    address: u64,
    wanted: Range<u64>,
    visitor: &mut Visitor,
) -> Result<()> {
    let (o, l) = (metadata.widths.address, metadata.widths.length);
    let header = metadata.sealed("EAHD", address, (12 + 6 * l + o) as u64)?;
    let (number_bits, inline, min_len, min_pointers) =
        (u32::from(header[7]), u64::from(header[8]), header[9], header[10]);
    let is_sound = min_len.is_power_of_two()
        && min_pointers.is_power_of_two()
        && (min_len.ilog2()..=60).contains(&number_bits);
    ensure!(is_sound, Damaged, "the extensible array at address {address} has impossible parameters");
    let Some(address) = metadata.cursor(&header[12 + 6 * l..]).maybe_address()? else { return Ok(()) };
    let mut elements = Elements::new(metadata, header[6], header[11], wanted, visitor)?;

    let (tiers, direct_tiers) = (1 + number_bits - min_len.ilog2(), 2 * min_pointers.ilog2());
    let pointer_count = 2 * (u64::from(min_pointers) - 1) + u64::from(tiers.saturating_sub(direct_tiers));
    let index =
        metadata.sealed("EAIB", address, 6 + inline * elements.size + (1 + pointer_count) * o as u64)?;
    let mut index = metadata.cursor(&index[6 + o..]);
    elements.visit(index.take((inline * elements.size) as usize)?, 0, inline)?;

    let prefix = (6 + o) as u64 + u64::from(number_bits.div_ceil(8));
    let mut first = inline;
    for tier in 0..tiers {
        let (blocks, len) = (1u64 << (tier / 2), u64::from(min_len) << tier.div_ceil(2));
        let (numbers, runs, pages) = (first, elements.runs(first, len, blocks), elements.pages(len));
        first += blocks * len;
        let own = index.take(if tier < direct_tiers { blocks as usize * o } else { o })?;
        if runs.is_empty() {
            continue;
        }
        let secondary;
        let (bitmap, pointers) = if tier < direct_tiers {
            ensure!(pages == 0, Unsupported, "an extensible array pages the data blocks of its index block");
            (&[][..], own)
        } else {
            let Some(address) = metadata.cursor(own).maybe_address()? else { continue };
            secondary =
                metadata.sealed("EASB", address, offset(prefix, blocks, pages.div_ceil(8) + o as u64)?)?;
            secondary[prefix as usize..].split_at((blocks * pages.div_ceil(8)) as usize)
        };
        for block in runs {
            let Some(address) = metadata.cursor(&pointers[block as usize * o..]).maybe_address()? else {
                continue;
            };
            let start = numbers + block * len;
            if pages == 0 {
                elements.visit(
                    &metadata.sealed("EADB", address, prefix + len * elements.size)?[prefix as usize..],
                    start,
                    len,
                )?;
            } else {
                elements.visit_pages(
                    offset(address, prefix + 4, 1)?,
                    start..start + len,
                    bitmap,
                    block * pages,
                )?;
            }
        }
    }
    Ok(())
}
