//! Bitshuffle (filter 32008): a [chain](super::chain) of blocks of bit planes, plain or compressed.
//!
//! The last block is cut to a multiple of 8 elements, and the elements after it are stored raw.

use super::chain::{Chain, Header, Layout, Packing};
use super::input::Input;
use super::method::{Context, PartDecoder};
use crate::error::{Result, ensure};

pub const ID: u16 = 32008;

/// The values of the parameter that names the compressor.
const LZ4: u32 = 2;
const ZSTD: u32 = 3;

/// A block of the default size holds this many bytes, but no fewer than this many elements.
const DEFAULT_BLOCK_BYTES: usize = 8192;
const LEAST_DEFAULT_BLOCK_ELEMENTS: usize = 128;

struct Options {
    element_size: Option<usize>,
    /// Zero stands for the default.
    block_elements: usize,
    packing: Packing,
}

impl Options {
    fn parse(parameters: &[u32]) -> Self {
        let (element_size, chosen) = match parameters {
            [_major_version, _minor_version, size, chosen @ ..] => (Some(*size as usize), chosen),
            // A direct-chunk writer without the plugin stores the options that it chose and nothing else.
            chosen => (None, chosen),
        };
        let block_elements = chosen.first().map_or(0, |&elements| elements as usize);
        let packing = match chosen.get(1) {
            Some(&LZ4) => Packing::Lz4,
            Some(&ZSTD) => Packing::Zstd,
            _ => Packing::Plain,
        };
        Self { element_size, block_elements, packing }
    }
}

pub fn name(parameters: &[u32]) -> &'static str {
    match Options::parse(parameters).packing {
        Packing::Lz4 => "bitshuffle/lz4",
        Packing::Zstd => "bitshuffle/zstd",
        _ => "bitshuffle",
    }
}

pub fn decoder() -> Box<dyn PartDecoder> {
    Box::new(Chain::new(layout))
}

fn layout(input: &mut Input, context: &Context) -> Result<Layout> {
    let Options { element_size, block_elements, packing } = Options::parse(context.parameters);
    let size = element_size.unwrap_or(context.element_size);
    let Header { total, mut block_len } = match packing {
        Packing::Plain => Header { total: input.len(), block_len: block_elements * size },
        _ => Header::read(input)?,
    };
    ensure!(
        size > 0 && total % size == 0,
        Damaged,
        "bitshuffle cannot split {total} bytes into elements of {size}"
    );
    if block_len == 0 {
        block_len = (DEFAULT_BLOCK_BYTES / size / 8 * 8).max(LEAST_DEFAULT_BLOCK_ELEMENTS) * size;
    }
    ensure!(
        block_len % (8 * size) == 0,
        Damaged,
        "a bitshuffle block of {block_len} bytes is not a multiple of 8 elements"
    );
    context.check_claim(name(context.parameters), total)?;
    Ok(Layout { total, in_blocks: total - total % (8 * size), block_len, packing, transposed: Some(size) })
}
