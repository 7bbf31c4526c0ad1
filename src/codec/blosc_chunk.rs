//! A chunk of Blosc 1 or 2, whose blocks can be decoded in any order.
//!
//! ```text
//! the header
//! u32 position of each block        (little-endian)
//! the blocks
//! ```

use super::blosc_block::{BlockDecoder, undo_delta_from, undo_delta_within};
use super::blosc_header::{Body, Codec, Header};
use super::input::Input;
use crate::buffer::Buffer;
use crate::error::{Result, bail, ensure};

/// Marks a slot that holds no block. No block has this index, since a chunk's length is a `u32`.
const EMPTY: u32 = u32::MAX;

/// Blocks may be stored in any order, so fetching many short ones singly could cost far more than decoding them.
const FEW_BLOCKS: usize = 64;
const SHORT_BLOCK: usize = 4096;

/// It is opened on one chunk after another, and keeps its buffers.
#[derive(Default)]
pub struct BloscChunk {
    header: Header,
    /// A copy of the blocks' positions as `u32`, so that the input is read from front to back.
    positions: Buffer,
    /// The value that fills a chunk without blocks, or the first block of one with a delta.
    reference: Buffer,
    /// Decoded blocks. Each goes into the slot that its index gives, modulo the number of slots.
    slots: Buffer,
    /// For each slot, the index of the block in it as a `u32`.
    occupants: Buffer,
    decoder: BlockDecoder,
}

impl BloscChunk {
    /// Starts on a chunk, of which the last `slots` consecutive blocks will be kept decoded.
    ///
    /// The caller has checked that the header's total is not too large.
    pub fn open(&mut self, input: &mut Input, header: Header, slots: usize) -> Result<()> {
        self.header = header;
        let Header { body_start, end, total, .. } = self.header;
        match self.header.body {
            Body::Blocks(codec) => self.open_blocks(input, codec, slots),
            Body::Verbatim => {
                ensure!(body_start + total <= input.len(), Damaged, "the Blosc chunk is truncated");
                Ok(())
            }
            Body::Zeros => Ok(()),
            Body::NaNs => match self.header.element_size {
                4 => self.repeat(&f32::NAN.to_le_bytes()),
                8 => self.repeat(&f64::NAN.to_le_bytes()),
                size => bail!(Damaged, "a Blosc chunk of NaNs has elements of {size} bytes"),
            },
            Body::Repeated => {
                let len = end.saturating_sub(body_start);
                ensure!(len > 0 && len <= total, Damaged, "a Blosc chunk repeats a value of {len} bytes");
                self.repeat(input.exactly(body_start, len)?)
            }
        }
    }

    /// Of Blosc's codecs only zlib has checksums.
    pub fn has_checksums(&self) -> bool {
        self.header.body == Body::Blocks(Codec::Zlib)
    }

    /// Fills `out` with the decoded bytes from `at` on. The caller keeps within the total.
    pub fn copy(&mut self, input: &mut Input, at: usize, out: &mut [u8]) -> Result<()> {
        match self.header.body {
            Body::Blocks(codec) => self.copy_from_blocks(input, codec, at, out)?,
            Body::Verbatim => input.copy(self.header.body_start + at, out)?,
            Body::Zeros => out.fill(0),
            Body::NaNs | Body::Repeated => {
                let value: &[u8] = self.reference.get();
                let repeated = value[at % value.len()..].iter().chain(value.iter().cycle());
                out.iter_mut().zip(repeated).for_each(|(byte, from)| *byte = *from);
            }
        }
        Ok(())
    }

    fn repeat(&mut self, value: &[u8]) -> Result<()> {
        self.reference.resize(value.len())?.copy_from_slice(value);
        Ok(())
    }

    fn open_blocks(&mut self, input: &mut Input, codec: Codec, slots: usize) -> Result<()> {
        let Header { body_start, total, block_len, element_size, has_delta, .. } = self.header;
        let blocks = total.div_ceil(block_len);
        if blocks > FEW_BLOCKS && block_len < SHORT_BLOCK {
            input.fetch_all()?;
        }
        let positions = input.exactly(body_start, blocks * size_of::<u32>())?;
        self.positions.resize(positions.len())?.copy_from_slice(positions);
        let slots = slots.min(blocks);
        self.occupants.resize_as(slots)?.fill(EMPTY);
        self.slots.resize(slots * block_len)?;
        if has_delta && blocks > 0 {
            let position = self.position_of(0);
            let first_block = self.reference.resize(block_len)?;
            self.decoder.decode(input, &self.header, codec, position, first_block)?;
            undo_delta_within(first_block, element_size);
        }
        Ok(())
    }

    /// Where a block is stored in the input.
    fn position_of(&self, index: usize) -> usize {
        self.header.start + self.positions.get::<u32>()[index] as usize
    }

    fn copy_from_blocks(
        &mut self,
        input: &mut Input,
        codec: Codec,
        mut at: usize,
        mut out: &mut [u8],
    ) -> Result<()> {
        let block_len = self.header.block_len;
        while !out.is_empty() {
            let rest_of_block = &self.block(input, codec, at / block_len)?[at % block_len..];
            let (now, later) = out.split_at_mut(out.len().min(rest_of_block.len()));
            now.copy_from_slice(&rest_of_block[..now.len()]);
            at += now.len();
            out = later;
        }
        Ok(())
    }

    /// A decoded block, from its slot if it is still there.
    fn block(&mut self, input: &mut Input, codec: Codec, index: usize) -> Result<&[u8]> {
        let Header { total, block_len, element_size, has_delta, .. } = self.header;
        if has_delta && index == 0 {
            return Ok(self.reference.get());
        }
        let position = self.position_of(index);
        let occupants: &mut [u32] = self.occupants.get_mut();
        let slot = index % occupants.len();
        let len = block_len.min(total - index * block_len);
        let block = &mut self.slots.get_mut()[slot * block_len..][..len];
        if occupants[slot] as usize != index {
            // A failure may leave the slot half overwritten.
            occupants[slot] = EMPTY;
            self.decoder.decode(input, &self.header, codec, position, block)?;
            if has_delta {
                undo_delta_from(self.reference.get(), block, element_size);
            }
            occupants[slot] = index as u32;
        }
        Ok(block)
    }
}
