//! The header of a Blosc chunk. Blosc 2 doubles its length.
//!
//! ```text
//! u8 version, u8 codec version, u8 flags, u8 element size
//! u32 decoded bytes, u32 decoded bytes in a block, u32 stored bytes        (little-endian)
//! Blosc 2: 6 filters, 2 bytes for a custom codec, 6 filter options, 2 bytes of flags
//! ```

use smallvec::SmallVec;

use super::input::Input;
use crate::error::{Result, bail, ensure};

const SHORT_LEN: usize = 16;
const LONG_LEN: usize = 32;

// Where the three lengths are.
const TOTAL_AT: usize = 4;
const BLOCK_LEN_AT: usize = 8;
const STORED_LEN_AT: usize = 12;

const LAST_BLOSC1_VERSION: u8 = 2;
const LAST_VERSION: u8 = 6;

// The first flags. Their top three bits name the codec, and both shuffles together mean a long header.
const BYTE_SHUFFLE: u8 = 0x01;
const VERBATIM: u8 = 0x02;
const BIT_SHUFFLE: u8 = 0x04;
const DELTA: u8 = 0x08;
const UNSPLIT: u8 = 0x10;
const CODEC_SHIFT: u8 = 5;
const LONG_HEADER: u8 = BYTE_SHUFFLE | BIT_SHUFFLE;

// The last flags of a long header. These three bits say which special value fills the chunk.
const SPECIAL_MASK: u8 = 0x70;
const SPECIAL_SHIFT: u8 = 4;
const DICTIONARY: u8 = 0x01;

/// How many filters a long header has room for.
const FILTER_SLOTS: usize = 6;

/// Blosc 1 splits a block only if its elements are no larger than this.
const MOST_STREAMS: usize = 16;
/// The block must also hold at least this many elements.
const LEAST_STREAM_LEN: usize = 128;

/// What follows the header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Body {
    Blocks(Codec),
    /// The data follows as it is, without blocks or transforms.
    Verbatim,
    /// One value follows, which fills the chunk.
    Repeated,
    /// Nothing follows, and the chunk is all zeros.
    #[default]
    Zeros,
    /// Nothing follows, and the chunk is all NaNs.
    NaNs,
}

impl Body {
    /// The body that a special value's code stands for, in a header or in the index of a frame.
    pub fn special(code: u8) -> Result<Self> {
        Ok(match code {
            1 => Self::Zeros,
            2 => Self::NaNs,
            3 => Self::Repeated,
            4 => bail!(Damaged, "the Blosc chunk was stored without any values"),
            _ => bail!(Unsupported, "Blosc special value {code} is not supported"),
        })
    }
}

/// What compresses each stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    BloscLz,
    Lz4,
    Snappy,
    Zlib,
    Zstd,
}

impl Codec {
    fn from_flags(flags: u8) -> Result<Self> {
        Ok(match flags >> CODEC_SHIFT {
            0 => Self::BloscLz,
            1 => Self::Lz4,
            2 => Self::Snappy,
            3 => Self::Zlib,
            4 => Self::Zstd,
            5 => bail!(Unsupported, "Blosc's Blizz codec is not supported"),
            number => bail!(Unsupported, "Blosc codec {number} is not supported"),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    Bytes,
    Bits,
}

#[derive(Clone, Debug, Default)]
pub struct Header {
    /// Where the chunk starts in the input. The positions of its blocks count from here.
    pub start: usize,
    /// Where the header ends in the input.
    pub body_start: usize,
    /// Where the chunk ends in the input.
    pub end: usize,
    pub body: Body,
    pub is_blosc1: bool,
    /// Decoded bytes in the chunk.
    pub total: usize,
    /// Decoded bytes in each block but the last: from 1 to `total`, or 1 if the chunk is empty.
    pub block_len: usize,
    pub element_size: usize,
    /// How many separately compressed streams make up a block of full length.
    pub streams: usize,
    /// Whether the writer began by taking differences within the first block, and from it in the others.
    pub has_delta: bool,
    /// What the writer then did to each block, in order.
    pub shuffles: SmallVec<[Shuffle; FILTER_SLOTS]>,
}

impl Header {
    /// Reads the header that starts at `start`. The caller must check that its total is not too large.
    pub fn read(input: &mut Input, start: usize) -> Result<Self> {
        let [version, _codec_version, flags, element_size] = input.array(start)?;
        let total = read_word(input, start + TOTAL_AT)?;
        let block_len = read_word(input, start + BLOCK_LEN_AT)?;
        let end = start + read_word(input, start + STORED_LEN_AT)?;
        let element_size = usize::from(element_size);
        ensure!(
            (1..=LAST_VERSION).contains(&version),
            Unsupported,
            "Blosc format version {version} is not supported"
        );
        ensure!(element_size > 0, Damaged, "the Blosc element size is zero");
        ensure!(block_len > 0 || total == 0, Damaged, "the Blosc block size is zero");
        ensure!(end <= input.len(), Damaged, "the Blosc chunk is truncated");

        let is_blosc1 = version <= LAST_BLOSC1_VERSION;
        let blosc1_would_split =
            element_size <= MOST_STREAMS && (LEAST_STREAM_LEN * element_size..=total).contains(&block_len);
        let is_split = flags & UNSPLIT == 0 && (!is_blosc1 || blosc1_would_split);
        let mut header = Self {
            start,
            body_start: start + SHORT_LEN,
            end,
            body: Body::Verbatim,
            is_blosc1,
            total,
            block_len: block_len.min(total).max(1),
            element_size,
            streams: if is_split { element_size } else { 1 },
            has_delta: false,
            shuffles: SmallVec::new(),
        };
        if !is_blosc1 && flags & LONG_HEADER == LONG_HEADER {
            header.body_start = start + LONG_LEN;
            header.describe_long(flags, input.array(start + SHORT_LEN)?)?;
        } else {
            header.describe_short(flags)?;
        }
        Ok(header)
    }

    /// Fills in the body and the transforms from the flags alone.
    fn describe_short(&mut self, flags: u8) -> Result<()> {
        self.has_delta = flags & DELTA != 0;
        ensure!(
            !(self.has_delta && self.is_blosc1),
            Unsupported,
            "Blosc flags {flags:#04x} are not supported"
        );
        if flags & VERBATIM != 0 {
            return Ok(());
        }
        self.body = Body::Blocks(Codec::from_flags(flags)?);
        if flags & BYTE_SHUFFLE != 0 && self.element_size > 1 {
            self.shuffles.push(Shuffle::Bytes);
        } else if flags & BIT_SHUFFLE != 0 {
            self.shuffles.push(Shuffle::Bits);
        }
        Ok(())
    }

    /// Fills in the body and the transforms from the second half of a long header.
    fn describe_long(&mut self, flags: u8, half: [u8; LONG_LEN - SHORT_LEN]) -> Result<()> {
        let [.., variable_blocks, last_flags] = half;
        ensure!(variable_blocks == 0, Unsupported, "Blosc blocks of varying length are not supported");
        if last_flags & SPECIAL_MASK != 0 {
            self.body = Body::special((last_flags & SPECIAL_MASK) >> SPECIAL_SHIFT)?;
            return Ok(());
        }
        if flags & VERBATIM != 0 {
            return Ok(());
        }
        ensure!(last_flags & DICTIONARY == 0, Unsupported, "Blosc dictionaries are not supported");
        ensure!(last_flags == 0, Unsupported, "Blosc 2 flags {last_flags:#04x} are not supported");
        self.body = Body::Blocks(Codec::from_flags(flags)?);
        let (filters, options) = half.split_at(half.len() / 2);
        for slot in 0..FILTER_SLOTS {
            self.add_filter(filters[slot], options[slot])?;
        }
        Ok(())
    }

    fn add_filter(&mut self, filter: u8, option: u8) -> Result<()> {
        const NONE: u8 = 0;
        const SHUFFLE_BYTES: u8 = 1;
        const SHUFFLE_BITS: u8 = 2;
        const TAKE_DELTA: u8 = 3;
        const TRUNCATE_FLOATS: u8 = 4;
        match filter {
            // Truncation sets low bits to zero, and there is no undoing that.
            NONE | TRUNCATE_FLOATS => {}
            // Versions of Blosc disagree on what a byte shuffle's option means.
            SHUFFLE_BYTES if option == 0 => self.shuffles.push(Shuffle::Bytes),
            SHUFFLE_BITS => self.shuffles.push(Shuffle::Bits),
            // Blosc itself cannot undo a delta that follows another transform.
            TAKE_DELTA if self.shuffles.is_empty() && !self.has_delta => self.has_delta = true,
            _ => bail!(Unsupported, "Blosc filter {filter} with option {option} is not supported here"),
        }
        Ok(())
    }
}

fn read_word(input: &mut Input, at: usize) -> Result<usize> {
    Ok(u32::from_le_bytes(input.array(at)?) as usize)
}
