//! Decoding one block of a Blosc chunk.
//!
//! A block is one stream, or one for each byte of the element. Each stream follows its stored length, a
//! little-endian `i32`. A stream whose stored length is its decoded length is raw. In Blosc 2, a length of
//! zero stands for zeros, and a negative one, followed by a token, for a run of the byte that it negates.

use super::blosc_header::{Codec, Header, Shuffle};
use super::input::Input;
use super::{blosclz, deflate, zstd};
use crate::buffer::Buffer;
use crate::error::{Result, bail, ensure, error};
use crate::simd::{self, Level, SLACK};

/// The size of a stream's length.
const PREFIX_LEN: usize = 4;
/// The token that says that a stream is a run of one byte.
const RUN_TOKEN: u8 = 1;
/// No codec makes a stream longer than twice its contents and this.
const MOST_OVERHEAD: usize = 64;

/// The buffers that a block passes through.
#[derive(Default)]
pub struct BlockDecoder {
    shuffled: Buffer,
    spare: Buffer,
}

impl BlockDecoder {
    /// Fills `out` with the block that is stored at `at`, decompressed and unshuffled.
    pub fn decode(
        &mut self,
        input: &mut Input,
        header: &Header,
        codec: Codec,
        mut at: usize,
        out: &mut [u8],
    ) -> Result<()> {
        let len = out.len();
        let streams = if len == header.block_len { header.streams } else { 1 };
        ensure!(len.is_multiple_of(streams), Damaged, "a split Blosc block holds part of an element");
        let stream_len = len / streams;
        let shuffled = self.shuffled.resize(len + SLACK)?;
        for start in (0..len).step_by(stream_len) {
            at = read_stream(input, header, codec, at, &mut shuffled[start..], stream_len)?;
        }

        // The shuffles are undone from the last to the first, which writes straight into the output.
        let Some((&first, later)) = header.shuffles.split_first() else {
            out.copy_from_slice(&shuffled[..len]);
            return Ok(());
        };
        for &shuffle in later.iter().rev() {
            unshuffle(header, shuffle, &self.shuffled.get()[..len], self.spare.resize(len)?);
            std::mem::swap(&mut self.shuffled, &mut self.spare);
        }
        unshuffle(header, first, &self.shuffled.get()[..len], out);
        Ok(())
    }
}

/// Fills `out[..len]` from the stream at `at`, and returns where the next starts. The rest of `out` is scratch.
fn read_stream(
    input: &mut Input,
    header: &Header,
    codec: Codec,
    at: usize,
    out: &mut [u8],
    len: usize,
) -> Result<usize> {
    let stored = i32::from_le_bytes(input.array(at)?);
    let at = at + PREFIX_LEN;
    match stored {
        1.. => {
            let stored = stored as usize;
            // Blocks may share a stream, so a long one could cost quadratic time.
            ensure!(
                stored <= 2 * len + MOST_OVERHEAD,
                Damaged,
                "a Blosc stream is far longer than its contents"
            );
            decompress(codec, input.get_with_slack(at, stored)?, stored, out, len)?;
            Ok(at + stored)
        }
        0 if !header.is_blosc1 => {
            out[..len].fill(0);
            Ok(at)
        }
        -255..0 if !header.is_blosc1 && input.array(at)? == [RUN_TOKEN] => {
            out[..len].fill(-stored as u8);
            Ok(at + 1)
        }
        _ => bail!(Damaged, "a Blosc stream has a length of {stored}"),
    }
}

/// Fills `out[..len]` from `bytes[..stored]`. What follows each of them is slack for the LZ4 kernel.
fn decompress(codec: Codec, bytes: &[u8], stored: usize, out: &mut [u8], len: usize) -> Result<()> {
    let stream = &bytes[..stored];
    if stored == len {
        out[..len].copy_from_slice(stream);
        return Ok(());
    }
    let written = match codec {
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

fn unshuffle(header: &Header, shuffle: Shuffle, shuffled: &[u8], out: &mut [u8]) {
    let size = header.element_size;
    if shuffle == Shuffle::Bytes {
        return simd::unshuffle(shuffled, size, out);
    }
    // Bit planes take elements in eights. Blosc 2 leaves the rest as they are, and Blosc 1 the whole block.
    let elements = shuffled.len() / size;
    let transposed = match elements % 8 {
        1.. if header.is_blosc1 => 0,
        leftover => (elements - leftover) * size,
    };
    if transposed > 0 {
        simd::untranspose(&shuffled[..transposed], size, &mut out[..transposed]);
    }
    out[transposed..].copy_from_slice(&shuffled[transposed..]);
}

/// Undoes the delta of a chunk's first block, in which each word was XORed with the one before it.
pub fn undo_delta_within(block: &mut [u8], element_size: usize) {
    let word = delta_word(element_size);
    for at in word..block.len() - block.len() % word {
        block[at] ^= block[at - word];
    }
}

/// Undoes the delta of a later block, whose whole words were XORed with those of the first block.
pub fn undo_delta_from(first_block: &[u8], block: &mut [u8], element_size: usize) {
    let whole = block.len() - block.len() % delta_word(element_size);
    for (byte, reference) in block[..whole].iter_mut().zip(first_block) {
        *byte ^= reference;
    }
}

/// The size of the words that the delta works on.
fn delta_word(element_size: usize) -> usize {
    match element_size {
        2 | 4 => element_size,
        _ if element_size.is_multiple_of(8) => 8,
        _ => 1,
    }
}
