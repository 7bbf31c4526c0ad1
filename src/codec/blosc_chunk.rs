//! A Blosc chunk, whose blocks can be decoded in any order.
//!
//! ```text
//! the header
//! u32 position of each block        (little-endian)
//! per block, one stream or one for each byte of the element: u32 stored length, data
//! ```
//!
//! A stream whose stored length is its decoded length is raw. Each block is shuffled on its own.

use super::blosc_header::{Codec, Header, Transform, read_word};
use super::input::Input;
use super::{blosclz, deflate, zstd};
use crate::buffer::Buffer;
use crate::error::{Result, ensure, error};
use crate::simd::{self, Level, SLACK};

/// The size of a block's position, and of a stream's length.
const WORD: usize = 4;
/// No codec makes a stream longer than twice its contents and this.
const MOST_OVERHEAD: usize = 64;

/// It is opened on one chunk after another, and keeps its buffers.
#[derive(Default)]
pub struct BloscChunk {
    header: Header,
    /// A copy of the blocks' positions, so that the input is read from front to back.
    positions: Buffer,
    /// The index of the block that `decoded` holds.
    current: Option<usize>,
    decoded: Buffer,
    scratch: Buffer,
}

impl BloscChunk {
    /// The caller has checked that the header's total is not too large.
    pub fn open(&mut self, input: &mut Input, header: Header) -> Result<()> {
        self.header = header;
        self.current = None;
        if header.codec == Codec::Verbatim {
            ensure!(header.body + header.total <= input.len(), Damaged, "the Blosc chunk is truncated");
            return Ok(());
        }
        let positions = input.exactly(header.body, WORD * header.total.div_ceil(header.block_len))?;
        self.positions.resize(positions.len())?.copy_from_slice(positions);
        Ok(())
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Fills `out` with the decoded bytes from `at` on. The caller keeps within the total.
    pub fn copy(&mut self, input: &mut Input, mut at: usize, mut out: &mut [u8]) -> Result<()> {
        if self.header.codec == Codec::Verbatim {
            return input.copy(self.header.body + at, out);
        }
        while !out.is_empty() {
            let index = at / self.header.block_len;
            let offset = at % self.header.block_len;
            let len = self.header.block_len.min(self.header.total - index * self.header.block_len);
            if self.current != Some(index) {
                // A failure may leave the buffer half overwritten.
                self.current = None;
                self.decode_block(input, index, len)?;
                self.current = Some(index);
            }
            let (now, later) = out.split_at_mut(out.len().min(len - offset));
            now.copy_from_slice(&self.decoded.get()[offset..][..now.len()]);
            at += now.len();
            out = later;
        }
        Ok(())
    }

    fn decode_block(&mut self, input: &mut Input, index: usize, len: usize) -> Result<()> {
        let header = &self.header;
        let position = header.start + u32::from_le(self.positions.get()[index]) as usize;
        let out = self.decoded.resize(len + SLACK)?;
        let size = header.element_size;
        let elements = len / size;
        let transform = match header.transform {
            // Blosc leaves a whole block as it is unless its elements come in eights.
            Transform::BitShuffle if elements == 0 || !elements.is_multiple_of(8) => Transform::None,
            transform => transform,
        };
        if transform == Transform::None {
            return decode_streams(header, input, position, out, len);
        }
        let shuffled = self.scratch.resize(len + SLACK)?;
        decode_streams(header, input, position, shuffled, len)?;
        if transform == Transform::ByteShuffle {
            simd::unshuffle(&shuffled[..len], size, &mut out[..len]);
        } else {
            let whole = elements * size;
            simd::untranspose(&shuffled[..whole], size, 0, &mut out[..whole]);
            out[whole..len].copy_from_slice(&shuffled[whole..len]);
        }
        Ok(())
    }
}

/// Fills `out[..len]` from the streams of the block that is stored at `at`. The rest of `out` is scratch.
fn decode_streams(
    header: &Header,
    input: &mut Input,
    mut at: usize,
    out: &mut [u8],
    len: usize,
) -> Result<()> {
    let streams = if len == header.block_len { header.streams } else { 1 };
    ensure!(len.is_multiple_of(streams), Damaged, "a split Blosc block holds part of an element");
    let stream_len = len / streams;
    for start in (0..len).step_by(stream_len) {
        let stored = read_word(input, at)?;
        // Blocks may share a stream, so a long one could cost quadratic time.
        ensure!(
            stored <= 2 * stream_len + MOST_OVERHEAD,
            Damaged,
            "a Blosc stream is far longer than its contents"
        );
        let bytes = input.get_with_slack(at + WORD, stored)?;
        decode_stream(header.codec, bytes, stored, &mut out[start..], stream_len)?;
        at += WORD + stored;
    }
    Ok(())
}

/// Fills `out[..len]` from `bytes[..stored]`. What follows each of them is slack for the LZ4 kernel.
fn decode_stream(codec: Codec, bytes: &[u8], stored: usize, out: &mut [u8], len: usize) -> Result<()> {
    let stream = &bytes[..stored];
    let written = match codec {
        _ if stored == len => {
            out[..len].copy_from_slice(stream);
            len
        }
        Codec::Verbatim => stored,
        Codec::BloscLz => blosclz::decode(stream, &mut out[..len])?,
        Codec::Lz4 => Level::current()
            .lz4(bytes, stored, out, len, len)
            .ok_or_else(|| error!(Damaged, "an LZ4 stream of a Blosc block is damaged"))?,
        Codec::Snappy => snap::raw::Decoder::new()
            .decompress(stream, &mut out[..len])
            .map_err(|cause| error!(Damaged, "{cause}"))?,
        Codec::Zlib => deflate::decode(stream, &[], &mut out[..len])?,
        Codec::Zstd => zstd::decode(stream, &[], &mut out[..len])?,
    };
    ensure!(written == len, Damaged, "a Blosc stream holds {written} bytes instead of {len}");
    Ok(())
}
