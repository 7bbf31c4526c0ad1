//! The metadata cache image.
//!
//! A writer may save the blocks in its metadata cache as one image, instead of writing each to its address.
//! What lies at those addresses is then out of date, or was never written.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use super::checksum::{self, CHECKSUM_LEN};
use super::cursor::{Cursor, Widths, offset};
use crate::error::{Result, ensure};

const SIGNATURE: &[u8] = b"MDCI";

/// An entry starts with its type, flags, ring and age (a byte each) and two counts of children (two each).
const BEFORE_PARENT_COUNT: usize = 8;
/// The entry's place in the writer's list of recently used blocks.
const RECENCY_LEN: usize = 4;

/// The blocks of an image. It has none if the file has no image.
#[derive(Default)]
pub struct CacheImage {
    bytes: Vec<u8>,
    /// These are sorted by address, and do not overlap.
    blocks: Vec<Block>,
}

struct Block {
    /// The addresses that the block stands for.
    addresses: Range<u64>,
    /// Where its bytes start in the image.
    start: usize,
}

impl CacheImage {
    pub fn parse(bytes: Vec<u8>, widths: Widths) -> Result<Self> {
        let mut cursor = Cursor { rest: &bytes, widths };
        ensure!(cursor.take(SIGNATURE.len())? == SIGNATURE, Damaged, "the metadata cache image is absent");
        cursor.version(0..=0, "metadata cache image")?;
        let _flags = cursor.u8()?;
        let _image_len = cursor.length()?;
        let count = cursor.u32()?;

        let mut blocks = Vec::new();
        for _ in 0..count {
            let parent_count = usize::from(cursor.skip(BEFORE_PARENT_COUNT)?.u16()?);
            let address = cursor.skip(RECENCY_LEN)?.address()?;
            let len = cursor.length()?;
            cursor.skip(parent_count * widths.address)?;
            let start = bytes.len() - cursor.rest.len();
            cursor.skip(len as usize)?;
            blocks.push(Block { addresses: address..offset(address, len, 1)?, start });
        }
        cursor.skip(CHECKSUM_LEN)?;
        let sealed = &bytes[..bytes.len() - cursor.rest.len()];
        ensure!(checksum::is_sealed(sealed), Damaged, "the metadata cache image fails its checksum");

        blocks.sort_by_key(|block| (block.addresses.start, block.addresses.end));
        let are_apart = blocks.windows(2).all(|pair| pair[0].addresses.end <= pair[1].addresses.start);
        ensure!(are_apart, Damaged, "the blocks of the metadata cache image overlap");
        Ok(Self { bytes, blocks })
    }

    /// The `len` bytes at an address, if one block holds them all.
    pub fn get(&self, address: u64, len: u64) -> Option<&[u8]> {
        let block = self.blocks_from(address).first()?;
        let wanted = address..address.checked_add(len)?;
        let holds_all = block.addresses.start <= wanted.start && wanted.end <= block.addresses.end;
        holds_all.then(|| self.part_of(block, wanted))
    }

    /// Brings bytes that were read from an address up to date, wherever blocks of the image cover them.
    pub fn overlay(&self, address: u64, read: &mut Cow<[u8]>) {
        let end = address.saturating_add(read.len() as u64);
        for block in self.blocks_from(address).iter().take_while(|block| block.addresses.start < end) {
            let first = block.addresses.start.max(address);
            let newer = self.part_of(block, first..block.addresses.end.min(end));
            read.to_mut()[(first - address) as usize..][..newer.len()].copy_from_slice(newer);
        }
    }

    /// The blocks that end after an address.
    fn blocks_from(&self, address: u64) -> &[Block] {
        &self.blocks[self.blocks.partition_point(|block| block.addresses.end <= address)..]
    }

    fn part_of(&self, block: &Block, addresses: Range<u64>) -> &[u8] {
        let start = block.start + (addresses.start - block.addresses.start) as usize;
        &self.bytes[start..][..(addresses.end - addresses.start) as usize]
    }
}

impl fmt::Debug for CacheImage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CacheImage({} blocks)", self.blocks.len())
    }
}

#[test]
fn a_read_across_blocks_takes_each_and_keeps_the_gap() {
    let blocks = vec![Block { addresses: 10..13, start: 0 }, Block { addresses: 15..18, start: 3 }];
    let image = CacheImage { bytes: b"abcdef".to_vec(), blocks };
    assert_eq!(image.get(16, 2), Some(&b"ef"[..]));
    assert_eq!(image.get(11, 6), None);
    let mut read = Cow::Borrowed(&b"......"[..]);
    image.overlay(11, &mut read);
    assert_eq!(*read, *b"bc..de");
}
