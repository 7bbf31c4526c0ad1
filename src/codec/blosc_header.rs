//! The header of a Blosc chunk.
//!
//! ```text
//! u8 version, u8 codec version, u8 flags, u8 element size
//! u32 decoded bytes, u32 decoded bytes in a block, u32 stored bytes        (little-endian)
//! ```

use super::input::Input;
use crate::error::{Result, bail, ensure};

const HEADER_LEN: usize = 16;

// The flags. Their top three bits name the codec.
const BYTE_SHUFFLE: u8 = 0x01;
const VERBATIM: u8 = 0x02;
const BIT_SHUFFLE: u8 = 0x04;
const RESERVED: u8 = 0x08;
const UNSPLIT: u8 = 0x10;
const CODEC_SHIFT: u8 = 5;

/// Blosc 1 splits a block only if its elements are no larger than this, and at least this many.
const MOST_STREAMS: usize = 16;
const LEAST_STREAM_LEN: usize = 128;

/// What compresses each stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Codec {
    /// The data follows the header as it is, without blocks or filters.
    #[default]
    Verbatim,
    BloscLz,
    Lz4,
    Snappy,
    Zlib,
    Zstd,
}

/// What the writer did to each block before it compressed it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transform {
    #[default]
    None,
    ByteShuffle,
    BitShuffle,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    /// Where the chunk starts in the input. The positions of its blocks count from here.
    pub start: usize,
    /// Where the header ends in the input.
    pub body: usize,
    /// Decoded bytes in the chunk.
    pub total: usize,
    /// Decoded bytes in each block but the last: from 1 to `total`, or 1 if the chunk is empty.
    pub block_len: usize,
    pub element_size: usize,
    /// How many separately compressed streams make up a block of full length.
    pub streams: usize,
    pub codec: Codec,
    pub transform: Transform,
}

impl Header {
    pub fn read(input: &mut Input, start: usize) -> Result<Self> {
        let [version, _codec_version, flags, element_size] = input.array(start)?;
        ensure!(matches!(version, 1 | 2), Unsupported, "Blosc format version {version} is not supported");
        ensure!(flags & RESERVED == 0, Unsupported, "Blosc flags {flags:#04x} are not supported");
        let element_size = usize::from(element_size);
        let total = read_word(input, start + 4)?;
        let block_len = read_word(input, start + 8)?;
        let stored = read_word(input, start + 12)?;
        ensure!(element_size > 0, Damaged, "the Blosc element size is zero");
        ensure!(block_len > 0 || total == 0, Damaged, "the Blosc block size is zero");
        ensure!(start + stored <= input.len(), Damaged, "the Blosc chunk is truncated");

        let is_split = flags & UNSPLIT == 0
            && element_size <= MOST_STREAMS
            && (LEAST_STREAM_LEN * element_size..=total).contains(&block_len);
        let transform = if flags & BYTE_SHUFFLE != 0 && element_size > 1 {
            Transform::ByteShuffle
        } else if flags & BIT_SHUFFLE != 0 {
            Transform::BitShuffle
        } else {
            Transform::None
        };
        Ok(Self {
            start,
            body: start + HEADER_LEN,
            total,
            block_len: block_len.min(total).max(1),
            element_size,
            streams: if is_split { element_size } else { 1 },
            codec: codec(flags)?,
            transform,
        })
    }
}

fn codec(flags: u8) -> Result<Codec> {
    Ok(match flags >> CODEC_SHIFT {
        _ if flags & VERBATIM != 0 => Codec::Verbatim,
        0 => Codec::BloscLz,
        1 => Codec::Lz4,
        2 => Codec::Snappy,
        3 => Codec::Zlib,
        4 => Codec::Zstd,
        number => bail!(Unsupported, "Blosc codec {number} is not supported"),
    })
}

pub fn read_word(input: &mut Input, at: usize) -> Result<usize> {
    Ok(u32::from_le_bytes(input.array(at)?) as usize)
}
