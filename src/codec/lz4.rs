//! LZ4 (filter 32004): a big-endian header of total and block size, then a chain of blocks.
//!
//! A block that is as long as its contents is stored raw.

use super::blocks::{Body, Packing};
use super::input::Input;
use crate::error::{Result, ensure};

/// The length of the header that this filter and bitshuffle share.
pub const HEADER: usize = 12;

/// The chunk's size and the block size, in bytes.
pub fn header(input: &mut Input) -> Result<(usize, usize)> {
    let number = |bytes: &[u8]| bytes.iter().fold(0, |value, &byte| value << 8 | usize::from(byte));
    let bytes = input.get(0, HEADER)?;
    Ok((number(&bytes[..8]), number(&bytes[8..HEADER])))
}

pub fn body(input: &mut Input) -> Result<Body> {
    let (total, block) = header(input)?;
    ensure!(block > 0, Damaged, "the LZ4 block size is 0");
    Ok(Body { total, blocked: total, block, packing: Packing::Lz4OrRaw, transposed: None })
}

/// Whether a block is what the reference encoder makes of `len` zeros: one zero, one match and five zeros.
#[inline]
pub fn is_zeros(block: &[u8], len: usize) -> bool {
    let [0x1f, 0, 1, 0, run @ .., last, 0x50, 0, 0, 0, 0, 0] = block else { return false };
    25 + 255 * run.len() + usize::from(*last) == len && *last != 255 && run.iter().all(|&byte| byte == 255)
}
