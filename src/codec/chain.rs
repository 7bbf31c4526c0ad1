//! Random access to a chain of independent blocks, as the bitshuffle and LZ4 filters store them.
//!
//! ```text
//! u64 decoded bytes, u32 decoded bytes in a block        (big-endian)
//! per block: u32 stored length, data
//! ```
//!
//! A block is found by following the lengths of those before it, which are not decoded.

use std::ops::Range;

use super::input::Input;
use super::method::{Context, PartDecoder, PlanesFrom};
use super::{elements, zstd};
use crate::bit_planes::{BitPlanes, GROUP, GROUP_BYTES};
use crate::buffer::Buffer;
use crate::error::{Result, ensure, error};
use crate::limits::reserve;
use crate::simd::{self, Level, SLACK};

const HEADER_LEN: usize = 12;
/// The size of the length that stands before each block.
const PREFIX_LEN: usize = 4;

const CACHE_LINE: usize = 64;
/// While following lengths, the one that lies this many blocks ahead is prefetched.
const PREFETCH_BLOCKS_AHEAD: usize = 12;
/// How many bytes ahead to prefetch where nothing better is known, and at least that far while decoding.
const PREFETCH_DISTANCE: usize = 2048;
/// How much of the following input is prefetched while one block is decoded.
const MOST_PREFETCHED: usize = 8192;
/// How far lengths are followed before the input is asked again, so that it knows which pages are in use.
const MOST_FOLLOWED: usize = 1 << 20;

/// The two numbers that a chain starts with, which both count decoded bytes.
pub struct Header {
    pub total: usize,
    pub block_len: usize,
}

impl Header {
    pub fn read(input: &mut Input) -> Result<Self> {
        let total = u64::from_be_bytes(input.array(0)?) as usize;
        let block_len = u32::from_be_bytes(input.array(8)?) as usize;
        Ok(Self { total, block_len })
    }
}

/// How each block is stored.
#[derive(Clone, Copy, Default)]
pub enum Packing {
    /// As it is, and the chunk has neither a header nor lengths.
    #[default]
    Plain,
    Lz4,
    /// As LZ4, unless it is as long as its contents.
    Lz4OrRaw,
    Zstd,
}

/// How one chunk is cut into blocks. Sizes are decoded bytes.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    pub total: usize,
    /// How much of the total is in blocks. The rest follows them raw.
    pub in_blocks: usize,
    /// The size of each block but the last.
    pub block_len: usize,
    pub packing: Packing,
    /// The element size, if each block is bit planes.
    pub transposed: Option<usize>,
}

/// Finds the layout of a chunk, and refuses one that is too large.
type ReadLayout = fn(&mut Input, &Context) -> Result<Layout>;

/// The decoder of either filter. They differ only in how a chunk's layout is found.
pub struct Chain {
    read_layout: ReadLayout,
    layout: Layout,
    /// Where the length of each block stands, as far as the chain has been followed.
    starts: Vec<usize>,
    /// The same for the chunk before, whose blocks were probably of similar lengths.
    earlier_starts: Vec<usize>,
    current: Block,
    decoded: Buffer,
    scratch: Buffer,
}

/// The block that was last loaded.
#[derive(Default)]
struct Block {
    index: usize,
    /// Its place in the decoded chunk. This is empty if no block is loaded.
    range: Range<usize>,
    /// The length of each bit plane, or of the whole block if it is not transposed.
    plane_len: usize,
    contents: Contents,
}

/// Where a block's decoded bytes are.
#[derive(Clone, Copy, Default)]
enum Contents {
    /// They are the first `len` bytes of `Chain::decoded`. If planes are lacking, they repeat the last one.
    Decoded { len: usize },
    /// They are stored raw in the input.
    Raw { at: usize },
    /// They are all zero, and have not been written anywhere.
    #[default]
    Zeros,
}

impl PartDecoder for Chain {
    fn open(&mut self, input: &mut Input, context: &Context) -> Result<usize> {
        self.layout = (self.read_layout)(input, context)?;
        self.current = Block::default();
        std::mem::swap(&mut self.starts, &mut self.earlier_starts);
        self.starts.clear();
        self.starts.push(HEADER_LEN);
        self.decoded.resize(self.layout.block_len.min(self.layout.total) + SLACK)?;
        Ok(self.layout.total)
    }

    fn copy(&mut self, input: &mut Input, mut at: usize, mut out: &mut [u8]) -> Result<()> {
        while !out.is_empty() {
            if at >= self.layout.in_blocks {
                return self.copy_from_tail(input, at, out);
            }
            if !self.current.range.contains(&at) {
                self.load(input, self.index_of(at))?;
            }
            let (now, later) = out.split_at_mut(out.len().min(self.current.range.end - at));
            self.copy_from_current(input, at, now)?;
            at += now.len();
            out = later;
        }
        Ok(())
    }

    fn planes<'a>(
        &'a mut self,
        input: &'a mut Input,
        size: usize,
        element: usize,
    ) -> Result<Option<PlanesFrom<'a>>> {
        let at = element * size;
        if self.layout.transposed != Some(size) || self.layout.block_len < GROUP * size {
            return Ok(None);
        }
        if at >= self.layout.in_blocks {
            return self.planes_of_tail(input, size, at).map(Some);
        }
        if !self.current.range.contains(&at) {
            self.load(input, self.index_of(at))?;
        }
        let block = &self.current;
        let elements = elements::divide(at - block.range.start, size).0..8 * block.plane_len;
        // Whoever reads the planes takes whole groups, so any that end inside one are copied and padded.
        let padded_len = block.plane_len.next_multiple_of(GROUP_BYTES);
        let mut bytes = match block.contents {
            Contents::Decoded { len } => &self.decoded.get()[..len],
            Contents::Raw { at } => input.exactly(at, block.range.len())?,
            Contents::Zeros => {
                let zeros = self.scratch.resize(padded_len)?;
                zeros.fill(0);
                return Ok(Some((BitPlanes::new(zeros, padded_len, 8 * size), elements)));
            }
        };
        if padded_len > block.plane_len {
            let padded = self.scratch.resize(bytes.len() / block.plane_len * padded_len)?;
            padded.fill(0);
            for (padded, plane) in padded.chunks_mut(padded_len).zip(bytes.chunks(block.plane_len)) {
                padded[..plane.len()].copy_from_slice(plane);
            }
            bytes = padded;
        }
        Ok(Some((BitPlanes::new(bytes, padded_len, 8 * size), elements)))
    }
}

impl Chain {
    pub fn new(read_layout: ReadLayout) -> Self {
        Self {
            read_layout,
            layout: Layout::default(),
            starts: Vec::new(),
            earlier_starts: Vec::new(),
            current: Block::default(),
            decoded: Buffer::default(),
            scratch: Buffer::default(),
        }
    }

    /// The block that holds a byte. It is mostly the next one, which takes no division to find.
    #[inline]
    fn index_of(&self, at: usize) -> usize {
        let Block { index, range, .. } = &self.current;
        let is_in_next = !range.is_empty() && at.wrapping_sub(range.end) < self.layout.block_len;
        if is_in_next { index + 1 } else { at / self.layout.block_len }
    }

    #[inline]
    fn copy_from_current(&mut self, input: &mut Input, at: usize, out: &mut [u8]) -> Result<()> {
        let block = &self.current;
        let bytes = match block.contents {
            Contents::Decoded { len } => &self.decoded.get()[..len],
            Contents::Raw { at } => input.exactly(at, block.range.len())?,
            Contents::Zeros => {
                out.fill(0);
                return Ok(());
            }
        };
        let offset = at - block.range.start;
        let Some(size) = self.layout.transposed else {
            out.copy_from_slice(&bytes[offset..][..out.len()]);
            return Ok(());
        };
        let untranspose =
            |first, out: &mut [u8]| Level::current().untranspose(bytes, block.plane_len, size, first, out);
        elements::copy_bytes(size, offset, out, &mut self.scratch, untranspose)
    }

    /// Copies from the raw bytes that follow the last block.
    fn copy_from_tail(&mut self, input: &mut Input, at: usize, out: &mut [u8]) -> Result<()> {
        let Layout { in_blocks, block_len, packing, .. } = self.layout;
        let tail = match packing {
            Packing::Plain => in_blocks,
            _ => self.start_of(input, in_blocks.div_ceil(block_len))?,
        };
        input.copy(tail + at - in_blocks, out)
    }

    /// Makes planes of the up to seven raw elements that follow the last block, from the byte `at` on.
    fn planes_of_tail(&mut self, input: &mut Input, size: usize, at: usize) -> Result<PlanesFrom<'_>> {
        let mut raw = vec![0; self.layout.total - at];
        self.copy_from_tail(input, at, &mut raw)?;
        let planes = self.scratch.resize(8 * size * GROUP_BYTES)?;
        planes.fill(0);
        for (number, element) in raw.chunks(size).enumerate() {
            for bit in 0..8 * size {
                planes[bit * GROUP_BYTES] |= (element[bit / 8] >> (bit % 8) & 1) << number;
            }
        }
        Ok((BitPlanes::new(planes, GROUP_BYTES, 8 * size), 0..raw.len() / size))
    }

    /// Makes a block the current one.
    fn load(&mut self, input: &mut Input, index: usize) -> Result<()> {
        let first = index * self.layout.block_len;
        let len = self.layout.block_len.min(self.layout.in_blocks - first);
        let plane_len = match self.layout.transposed {
            Some(size) => elements::divide(len, 8 * size).0,
            None => len,
        };
        // A failure may leave the buffer half overwritten.
        self.current.range = 0..0;
        let contents = match self.layout.packing {
            Packing::Plain => Contents::Raw { at: first },
            _ => self.unpack(input, index, len, plane_len)?,
        };
        self.current = Block { index, range: first..first + len, plane_len, contents };
        Ok(())
    }

    /// Decompresses a block that must hold `len` bytes.
    #[inline]
    fn unpack(&mut self, input: &mut Input, index: usize, len: usize, plane_len: usize) -> Result<Contents> {
        let end = self.start_of(input, index + 1)?;
        let start = self.starts[index] + PREFIX_LEN;
        let stored = end - start;
        let bytes = input.get_with_slack(start, stored)?;
        for offset in (0..stored.min(MOST_PREFETCHED)).step_by(CACHE_LINE) {
            simd::prefetch(bytes, stored.max(PREFETCH_DISTANCE) + offset);
        }
        let out = self.decoded.get_mut();
        match self.layout.packing {
            Packing::Lz4OrRaw if stored == len => Ok(Contents::Raw { at: start }),
            Packing::Zstd => {
                let written = zstd::decode(&bytes[..stored], &[], &mut out[..len])?;
                ensure!(written == len, Damaged, "zstd block {index} is short");
                Ok(Contents::Decoded { len })
            }
            _ if is_lz4_of_zeros(&bytes[..stored], len) => Ok(Contents::Zeros),
            _ => match Level::current().lz4(bytes, stored, out, len, plane_len) {
                Some(written) => Ok(Contents::Decoded { len: written }),
                None => Err(error!(Damaged, "LZ4 block {index} is damaged")),
            },
        }
    }

    /// Follows the chain to where the length of a block stands.
    fn start_of(&mut self, input: &mut Input, index: usize) -> Result<usize> {
        while self.starts.len() <= index {
            let known = self.starts.len();
            let from = self.starts[known - 1];
            let remaining = input.len().saturating_sub(from);
            let bytes = input.get(from, PREFIX_LEN)?;
            let bytes = &bytes[..bytes.len().min(remaining).min(MOST_FOLLOWED)];
            reserve(&mut self.starts, (index + 1 - known).min(bytes.len() / PREFIX_LEN))?;

            let earlier = &self.earlier_starts;
            let mut at = 0;
            self.starts.extend((known..=index).map_while(|next| {
                // Each length lies in memory that nothing has touched yet, and says where the next one is. To
                // hide that wait, guess from the chunk before where a later one lies, give or take a line.
                let distance = match earlier.get(next + PREFETCH_BLOCKS_AHEAD) {
                    Some(later) => later - earlier[next - 1],
                    None => PREFETCH_DISTANCE,
                };
                let guess = at + distance;
                for line in [guess.wrapping_sub(CACHE_LINE), guess, guess + CACHE_LINE] {
                    simd::prefetch(bytes, line);
                }
                at += PREFIX_LEN + u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize;
                Some(from + at)
            }));
        }
        Ok(self.starts[index])
    }
}

/// Whether a block is what the reference encoder makes of `len` zeros: one zero, one match and five zeros.
#[inline]
fn is_lz4_of_zeros(block: &[u8], len: usize) -> bool {
    /// The six literals, and the 19 bytes that a match has before its extra length bytes.
    const FIXED_LEN: usize = 25;
    let [0x1f, 0, 1, 0, run @ .., last, 0x50, 0, 0, 0, 0, 0] = block else { return false };
    FIXED_LEN + 255 * run.len() + usize::from(*last) == len
        && *last != 255
        && run.iter().all(|&byte| byte == 255)
}
