//! Random access to a chunk that is made of independent blocks.

use std::ops::Range;

use super::input::Input;
use super::{blosc, lz4, zstd};
use crate::buffer::Buffer;
use crate::error::{Result, ensure, error};
use crate::simd::{self, Level, SLACK};

/// How many blocks ahead a hop guesses where the chain will be.
const FORESIGHT: usize = 12;

/// How each block is stored.
#[derive(Clone, Copy, Default)]
pub enum Packing {
    /// As it is, with no header and no lengths.
    #[default]
    Plain,
    /// These three follow a header, each block behind its big-endian length.
    Lz4,
    Lz4OrRaw,
    Zstd,
    Blosc(blosc::Header),
}

/// What a filter's header says of a chunk. Sizes are decoded bytes.
#[derive(Clone, Copy, Default)]
pub struct Body {
    pub total: usize,
    /// How much is in blocks. The rest follows them raw.
    pub blocked: usize,
    pub block: usize,
    pub packing: Packing,
    /// The element size, if each block is bit planes.
    pub transposed: Option<usize>,
}

#[derive(Default)]
pub struct Blocks {
    body: Body,
    /// Where the length of each block stands, as far as the chain has been followed.
    starts: Vec<usize>,
    /// The same for the chunk before, whose blocks were probably of similar lengths.
    earlier_starts: Vec<usize>,
    /// The bytes of the chunk that the current block holds, and where it holds them.
    current: Range<usize>,
    index: usize,

    held: Held,
    plane_len: usize,
    decoded: Buffer,
    scratch: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
enum Held {
    /// So many bytes; the last plane of them stands for the rest.
    Decoded(usize),
    InInput(usize),
    #[default]
    Zeros,
}

impl Blocks {
    pub fn start(&mut self, body: Body) -> Result<()> {
        (self.body, self.current) = (body, 0..0);
        std::mem::swap(&mut self.starts, &mut self.earlier_starts);
        self.starts.clear();
        self.starts.push(lz4::HEADER);
        self.decoded.resize(body.block.min(body.total) + SLACK).map(drop)
    }

    /// Copies decoded bytes, which the caller has checked to lie within the total.
    pub fn copy(&mut self, input: &mut Input, mut at: usize, mut out: &mut [u8]) -> Result<()> {
        while !out.is_empty() {
            if at >= self.body.blocked {
                let tail = match self.body.packing {
                    Packing::Plain => self.body.blocked,
                    _ => self.hop_to(input, self.body.blocked.div_ceil(self.body.block))?,
                };
                return input.copy(tail + at - self.body.blocked, out);
            }
            if !self.current.contains(&at) {
                // Mostly the next block, which needs no division.
                let is_next = at.wrapping_sub(self.current.end) < self.body.block && !self.current.is_empty();
                self.load(input, if is_next { self.index + 1 } else { at / self.body.block })?;
            }
            let (now, later) = out.split_at_mut(out.len().min(self.current.end - at));
            let (from, len) = (at - self.current.start, self.current.len());
            let block = match self.held {
                Held::Decoded(len) => Some(&self.decoded.get()[..len]),
                Held::InInput(start) => Some(&input.get(start, len)?[..len]),
                Held::Zeros => None,
            };
            match (block, self.body.transposed) {
                (None, _) => now.fill(0),
                (Some(block), None) => now.copy_from_slice(&block[from..][..now.len()]),
                (Some(planes), Some(size)) => {
                    let untranspose = |first, out: &mut [u8]| {
                        Level::current().untranspose(planes, self.plane_len, size, first, out)
                    };
                    in_elements(size, from, now, &mut self.scratch, untranspose)?;
                }
            }
            (at, out) = (at + now.len(), later);
        }
        Ok(())
    }

    fn load(&mut self, input: &mut Input, index: usize) -> Result<()> {
        let first = index * self.body.block;
        let len = self.body.block.min(self.body.blocked - first);
        (self.current, self.index) = (0..0, index);
        self.plane_len = self.body.transposed.map_or(len, |size| divide(len, 8 * size).0);
        self.held = match self.body.packing {
            Packing::Plain => Held::InInput(first),
            Packing::Blosc(header) => {
                header.decode_block(
                    input.all()?,
                    index,
                    &mut self.scratch,
                    &mut self.decoded.get_mut()[..len],
                )?;
                Held::Decoded(len)
            }
            packing => {
                let end = self.hop_to(input, index + 1)?;
                let start = self.starts[index] + 4;
                let (stored, out) = (end - start, self.decoded.get_mut());

                let bytes = input.get(start, stored)?;
                (0..stored.min(8192)).step_by(64).for_each(|at| simd::prefetch(bytes, stored.max(2048) + at));
                match packing {
                    Packing::Lz4OrRaw if stored == len => Held::InInput(start),
                    Packing::Zstd => {
                        ensure!(
                            zstd::decode(&bytes[..stored], &[], &mut out[..len])? == len,
                            Damaged,
                            "zstd block {index} is short"
                        );
                        Held::Decoded(len)
                    }
                    _ if lz4::is_zeros(&bytes[..stored], len) => Held::Zeros,
                    _ => {
                        let held = Level::current().lz4(bytes, stored, out, len, self.plane_len);
                        Held::Decoded(held.ok_or_else(|| error!(Damaged, "LZ4 block {index} is damaged"))?)
                    }
                }
            }
        };
        self.current = first..first + len;
        Ok(())
    }

    /// Follows the chain of lengths to the start of a block, without decoding those on the way.
    fn hop_to(&mut self, input: &mut Input, index: usize) -> Result<usize> {
        while self.starts.len() <= index {
            let (from, end) = (self.starts[self.starts.len() - 1], input.len());
            let bytes = input.get(from, 4)?;
            let bytes = &bytes[..bytes.len().min(end - from).min(1 << 20)];
            let (mut at, known) = (0, self.starts.len());
            crate::limits::reserve(&mut self.starts, (index + 1 - known).min(bytes.len() / 4))?;
            let earlier = &self.earlier_starts;
            self.starts.extend((known..=index).map_while(|next| {
                // The chain is a pointer chase through memory that nothing else has touched.
                let ahead = earlier.get(next + FORESIGHT).map_or(2048, |later| later - earlier[next - 1]);
                (0..3).for_each(|line| simd::prefetch(bytes, (at + ahead + 64 * line).wrapping_sub(64)));
                at += 4 + u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize;
                Some(from + at)
            }));
        }
        Ok(self.starts[index])
    }
}

/// The quotient and the remainder. Sizes are nearly always powers of two, and this runs for every row.
#[inline]
fn divide(value: usize, size: usize) -> (usize, usize) {
    if size.is_power_of_two() {
        (value >> size.trailing_zeros(), value & (size - 1))
    } else {
        (value / size, value % size)
    }
}

/// Serves a range of bytes from a function that gives whole elements, given the number of the first.
///
/// The two disagree only where a filter's element size is not the dataset's.
#[inline]
pub fn in_elements(
    size: usize,
    at: usize,
    out: &mut [u8],
    scratch: &mut Vec<u8>,
    get: impl FnOnce(usize, &mut [u8]),
) -> Result<()> {
    let (first, skipped) = divide(at, size);
    if skipped == 0 && divide(out.len(), size).1 == 0 {
        get(first, out);
    } else {
        let len = (skipped + out.len()).next_multiple_of(size);
        scratch.clear();
        crate::limits::reserve(scratch, len)?;
        scratch.resize(len, 0);
        get(first, scratch);
        out.copy_from_slice(&scratch[skipped..][..out.len()]);
    }
    Ok(())
}
