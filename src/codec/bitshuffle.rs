//! Bitshuffle (filter 32008): blocks of bit planes, plain or compressed with LZ4 or zstd.
//!
//! The last block is cut to a multiple of 8 elements, and the elements after it are stored raw.

use super::blocks::{Body, Packing};
use super::input::Input;
use super::lz4;
use crate::error::{Result, ensure};

/// The element size if it is given, the block size in elements, and the compressor.
fn options(parameters: &[u32]) -> (Option<usize>, usize, Packing) {
    let (size, own) = match parameters {
        [_, _, size, own @ ..] => (Some(*size as usize), own),
        // A direct-chunk writer without the plugin stores its own options and nothing else.
        own => (None, own),
    };
    let packing = match own.get(1) {
        Some(2) => Packing::Lz4,
        Some(3) => Packing::Zstd,
        _ => Packing::Plain,
    };
    (size, own.first().map_or(0, |&block| block as usize), packing)
}

pub fn name(parameters: &[u32]) -> &'static str {
    match options(parameters).2 {
        Packing::Lz4 => "bitshuffle/lz4",
        Packing::Zstd => "bitshuffle/zstd",
        _ => "bitshuffle",
    }
}

pub fn body(input: &mut Input, parameters: &[u32], element_size: usize) -> Result<Body> {
    let (size, block_elements, packing) = options(parameters);
    let size = size.unwrap_or(element_size);
    let (total, block) = match packing {
        Packing::Plain => (input.len(), block_elements * size),
        _ => lz4::header(input)?,
    };
    ensure!(
        size > 0 && total % size == 0,
        Damaged,
        "bitshuffle cannot split {total} bytes into elements of {size}"
    );
    let block = if block == 0 { (8192 / size / 8 * 8).max(128) * size } else { block };
    ensure!(
        block % (8 * size) == 0,
        Damaged,
        "a bitshuffle block of {block} bytes is not a multiple of 8 elements"
    );
    Ok(Body { total, blocked: total - total % (8 * size), block, packing, transposed: Some(size) })
}
