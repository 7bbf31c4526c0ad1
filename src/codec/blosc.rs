//! Filter 32001: a Blosc 1 chunk, whose blocks can be decoded in any order.
//!
//! ```text
//! u8 version, u8 codec version, u8 flags, u8 element size
//! u32 total bytes, u32 block bytes, u32 stored bytes        (little-endian)
//! u32 position of each block
//! per block, one stream or one per byte of the element: u32 stored length, data
//! ```
//!
//! A stream whose stored length is its decoded length is raw. Each block is shuffled on its own. With the
//! flag [`VERBATIM`], the plain data follows the header directly.

use super::{blosclz, deflate, zstd};
use crate::error::{Result, bail, ensure, error};
use crate::simd;

const HEADER_LEN: usize = 16;

const BYTE_SHUFFLE: u8 = 0x01;
const VERBATIM: u8 = 0x02;
const BIT_SHUFFLE: u8 = 0x04;
const RESERVED: u8 = 0x08;
const UNSPLIT: u8 = 0x10;

/// The start of a chunk.
#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    /// Decoded bytes in the chunk. The caller checks this against the size it expects.
    pub total: usize,
    /// Decoded bytes in each block but the last: from 1 to `total`, or 1 if the chunk is empty.
    pub block: usize,
    element_size: usize,
    flags: u8,
    /// Streams in a block of full length.
    streams: usize,
}

impl Header {
    pub(super) fn parse(input: &[u8]) -> Result<Self> {
        let Some(&[version, _, flags, element_size, ..]) = input.first_chunk::<HEADER_LEN>() else {
            bail!(Damaged, "the Blosc chunk is shorter than its header");
        };
        ensure!(matches!(version, 1 | 2), Unsupported, "Blosc format version {version} is not supported");
        ensure!(flags & RESERVED == 0, Unsupported, "Blosc flags {flags:#04x} are not supported");
        let element_size = usize::from(element_size);
        let (total, block, stored) = (word(input, 4)?, word(input, 8)?, word(input, 12)?);
        ensure!(element_size > 0, Damaged, "the Blosc element size is zero");
        ensure!(block > 0 || total == 0, Damaged, "the Blosc block size is zero");

        let split =
            flags & UNSPLIT == 0 && element_size <= 16 && (128 * element_size..=total).contains(&block);
        let block = block.min(total).max(1);
        let least = if flags & VERBATIM != 0 { total } else { total.div_ceil(block).saturating_mul(4) };
        ensure!(
            stored <= input.len() && least <= input.len() - HEADER_LEN,
            Damaged,
            "the Blosc chunk is truncated"
        );
        Ok(Self { total, block, element_size, flags, streams: if split { element_size } else { 1 } })
    }

    /// Decodes block `index` of the stored chunk `input` into `out`, which has that block's length.
    pub(super) fn decode_block(
        &self,
        input: &[u8],
        index: usize,
        scratch: &mut Vec<u8>,
        out: &mut [u8],
    ) -> Result<()> {
        let start = index.saturating_mul(self.block);
        ensure!(
            start < self.total && out.len() == self.block.min(self.total - start),
            Damaged,
            "the Blosc chunk has no block {index} of {} bytes",
            out.len()
        );
        if self.flags & VERBATIM != 0 {
            out.copy_from_slice(bytes(input, start.saturating_add(HEADER_LEN), out.len())?);
            return Ok(());
        }

        let size = self.element_size;
        let elements = out.len() / size;
        let by_byte = self.flags & BYTE_SHUFFLE != 0 && size > 1;
        // Blosc leaves a whole block as it is unless its elements come in eights.
        let by_bit = self.flags & BIT_SHUFFLE != 0 && elements > 0 && elements.is_multiple_of(8);
        if !by_byte && !by_bit {
            return self.decode_streams(input, index, out, out.len());
        }
        if scratch.len() < out.len() + simd::SLACK {
            crate::limits::reserve(scratch, out.len() + simd::SLACK - scratch.len())?;
            scratch.resize(out.len() + simd::SLACK, 0);
        }
        self.decode_streams(input, index, scratch, out.len())?;
        let shuffled = &scratch[..out.len()];
        if by_byte {
            simd::unshuffle(shuffled, size, out);
        } else {
            let whole = elements * size;
            simd::untranspose(&shuffled[..whole], size, 0, &mut out[..whole]);
            out[whole..].copy_from_slice(&shuffled[whole..]);
        }
        Ok(())
    }

    /// Fills `out[..total]`. The rest of `out` is scratch.
    fn decode_streams(&self, input: &[u8], index: usize, out: &mut [u8], total: usize) -> Result<()> {
        let streams = if total == self.block { self.streams } else { 1 };
        ensure!(total.is_multiple_of(streams), Damaged, "a split Blosc block holds part of an element");
        let (mut at, part) = (word(input, HEADER_LEN + 4 * index)?, total / streams);
        for start in (0..total).step_by(part) {
            let len = word(input, at)?;
            // No codec expands this much. Blocks may share a stream, so a long one could cost quadratic time.
            ensure!(len / 2 <= part + 32, Damaged, "a Blosc stream is far longer than its contents");
            let stream = bytes(input, at + 4, len)?;
            if len == part {
                out[start..][..part].copy_from_slice(stream);
            } else if self.flags >> 5 == 1 {
                let decoded =
                    simd::Level::current().lz4(&input[at + 4..], len, &mut out[start..], part, part);
                ensure!(decoded.is_some(), Damaged, "an LZ4 stream of Blosc block {index} is damaged");
            } else {
                self.decode_stream(stream, &mut out[start..][..part])?;
            }
            at += 4 + len;
        }
        Ok(())
    }

    fn decode_stream(&self, stream: &[u8], out: &mut [u8]) -> Result<()> {
        let len = match self.flags >> 5 {
            0 => blosclz::decode(stream, out)?,

            2 => snap::raw::Decoder::new()
                .decompress(stream, out)
                .map_err(|cause| error!(Damaged, "{cause}"))?,
            3 => deflate::decode(stream, &[], out)?,
            4 => zstd::decode(stream, &[], out)?,
            codec => bail!(Unsupported, "Blosc codec {codec} is not supported"),
        };
        ensure!(len == out.len(), Damaged, "a Blosc stream holds {len} bytes instead of {}", out.len());
        Ok(())
    }
}

fn bytes(input: &[u8], at: usize, len: usize) -> Result<&[u8]> {
    input.get(at..at.saturating_add(len)).ok_or_else(|| error!(Damaged, "the Blosc chunk is truncated"))
}

fn word(input: &[u8], at: usize) -> Result<usize> {
    bytes(input, at, 4).map(|b| u32::from_le_bytes([b[0], b[1], b[2], b[3]]) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_shuffled_chunks_from_hdf5plugin() {
        let lz4_by_byte =
            b"\x02\x01\x21\x02\x00\x02\x00\x00\x00\x02\x00\x00\x50\x00\x00\x00\x14\x00\x00\x00\x1a\x00\
            \x00\x00\x1f\x00\x01\x00\x2c\x1f\x01\x01\x00\x2c\x1f\x02\x01\x00\x2c\x1f\x03\x01\x00\x27\
            \x50\x03\x03\x03\x03\x03\x1a\x00\x00\x00\x1f\x00\x01\x00\x2c\x1f\x01\x01\x00\x2c\x1f\x02\
            \x01\x00\x2c\x1f\x03\x01\x00\x27\x50\x03\x03\x03\x03\x03";
        let zstd_by_bit =
            b"\x02\x01\x94\x02\x00\x02\x00\x00\x00\x02\x00\x00\x3b\x00\x00\x00\x14\x00\x00\x00\x23\x00\
            \x00\x00\x28\xb5\x2f\xfd\x60\x00\x01\xcd\x00\x00\x28\x00\x00\xff\xff\x00\x07\x00\xf5\x81\
            \x45\x01\x11\x50\x07\x3a\x03\xc2\x66\x82\x00\xee\x62\x00\x0b";
        let expected: Vec<u8> = (0..4).flat_map(|value| [value; 128]).collect();
        for chunk in [&lz4_by_byte[..], zstd_by_bit] {
            let header = Header::parse(chunk).unwrap();
            assert_eq!((header.total, header.block), (512, 512));
            let mut out = [0xff; 512];
            header.decode_block(chunk, 0, &mut Vec::new(), &mut out).unwrap();
            assert_eq!(out[..], expected);
            assert!(header.decode_block(chunk, 1, &mut Vec::new(), &mut out).is_err());
            assert!(Header::parse(&chunk[..chunk.len() - 1]).is_err());
        }
    }
}
