//! Undoing a pipeline of filters: the outer ones whole, the innermost one on demand.

use super::blocks::{Blocks, Body, Packing, in_elements};
use super::input::Input;
use super::*;
use crate::buffer::Buffer;
use crate::error::{bail, ensure};
use crate::simd::{Level, SLACK};
use crate::storage::View;

/// How one chunk was encoded.
#[derive(Clone, Copy)]
pub struct Pipeline<'a> {
    pub filters: &'a [Filter],
    /// Bit `i` is set if the writer skipped filter `i`.
    pub skipped: u32,
    pub registry: &'a Registry,
    pub element_size: usize,
    /// The size of the decoded chunk in bytes.
    pub total: usize,
}

/// One worker's means of reading one chunk after another. It keeps its buffers between them.
#[derive(Default)]
pub struct Decoder {
    input: Input,
    stage: Stage,
    total: usize,
    blocks: Blocks,
    prefix: deflate::Prefix,
    spare: Buffer,
    scratch: Vec<u8>,
}

/// What stands between the input and the caller.
#[derive(Clone, Copy, Default)]
enum Stage {
    #[default]
    Nothing,
    Blocks,
    Deflate,
    Shuffle(usize),
}

impl Decoder {
    pub fn open(&mut self, view: &View, offset: u64, stored: u64, pipeline: Pipeline) -> Result<()> {
        self.input.reset();
        self.input.stored.point(view, offset, stored)?;
        (self.stage, self.total) = (Stage::Nothing, self.input.len());
        let applied = pipeline.filters.iter().enumerate().filter(|(i, _)| pipeline.skipped >> i & 1 == 0);
        let mut applied = applied.map(|(_, filter)| filter).rev().peekable();
        while let Some(filter) = applied.next() {
            let is_innermost = applied.peek().is_none();
            // No filter expands its input by more than this.
            let room = if is_innermost { pipeline.total } else { 3 * pipeline.total + 4096 };
            self.begin(filter, &pipeline, room, is_innermost)?;
            if !is_innermost && !matches!(self.stage, Stage::Nothing) {
                let mut whole = std::mem::take(&mut self.spare);
                self.copy(0, &mut whole.resize(self.total + SLACK)?[..self.total])?;
                self.input.replace(&mut whole, self.total);
                (self.spare, self.stage) = (whole, Stage::Nothing);
            }
        }
        ensure!(
            self.total == pipeline.total,
            Damaged,
            "the chunk holds {} bytes instead of {}",
            self.total,
            pipeline.total
        );
        Ok(())
    }

    /// Undoes one filter, or makes it the stage if it can be undone in parts.
    fn begin(&mut self, filter: &Filter, pipeline: &Pipeline, room: usize, is_innermost: bool) -> Result<()> {
        let (input, parameters) = (&mut self.input, &filter.parameters[..]);
        let decode: &Decode = match filter.id {
            id if pipeline.registry.contains_key(&id) => &*pipeline.registry[&id],
            BITSHUFFLE | LZ4 | BLOSC => {
                let body = match filter.id {
                    BITSHUFFLE => bitshuffle::body(input, parameters, pipeline.element_size)?,
                    LZ4 => lz4::body(input)?,
                    _ => {
                        let header @ blosc::Header { total, block, .. } = blosc::Header::parse(input.all()?)?;
                        Body {
                            total,
                            blocked: total,
                            block,
                            packing: Packing::Blosc(header),
                            transposed: None,
                        }
                    }
                };
                ensure!(
                    body.total <= room,
                    Damaged,
                    "{filter} claims {} bytes for a chunk of {}",
                    body.total,
                    pipeline.total
                );
                (self.stage, self.total) = (Stage::Blocks, body.total);
                return self.blocks.start(body);
            }
            DEFLATE if is_innermost => {
                (self.stage, self.total) = (Stage::Deflate, room);
                return self.prefix.start(room);
            }
            SHUFFLE => {
                let size = parameters.first().map_or(pipeline.element_size, |&size| size as usize);
                self.stage = if size > 1 { Stage::Shuffle(size) } else { Stage::Nothing };
                return Ok(());
            }
            FLETCHER32 => {
                self.total = fletcher32::verify(input.all()?)?.len();
                input.shorten(self.total);
                return Ok(());
            }
            DEFLATE => &deflate::decode,
            SZIP => &szip::decode,
            NBIT => &nbit::decode,
            SCALE_OFFSET => &scale_offset::decode,
            BZIP2 => &bzip2::decode,
            LZF => &lzf::decode,
            ZSTD => &zstd::decode,
            _ => bail!(Unsupported, "{filter} is not built in, and no decoder is registered for it"),
        };
        self.total = decode(input.all()?, parameters, &mut self.spare.resize(room + SLACK)?[..room])?;
        ensure!(self.total <= room, Damaged, "{filter} produced more bytes than its chunk holds");
        input.replace(&mut self.spare, self.total);
        Ok(())
    }

    /// Says how far the coming copies will reach, so that a stream is decoded in one go and no further.
    pub fn expect(&mut self, end: usize) -> Result<()> {
        match self.stage {
            Stage::Deflate => self.prefix.get(&mut self.input, end.min(self.total)).map(drop),
            _ => Ok(()),
        }
    }

    /// Fills `out` with the decoded chunk's bytes from `at` on.
    #[inline]
    pub fn copy(&mut self, at: usize, out: &mut [u8]) -> Result<()> {
        let end = at + out.len();
        ensure!(end <= self.total, Damaged, "a read passes the end of its chunk");
        match self.stage {
            Stage::Nothing => self.input.copy(at, out),
            Stage::Blocks => self.blocks.copy(&mut self.input, at, out),
            Stage::Deflate => {
                self.prefix.get(&mut self.input, end).map(|bytes| out.copy_from_slice(&bytes[at..end]))
            }
            Stage::Shuffle(size) => {
                let shuffled = self.total - self.total % size;
                let (elements, leftover) = out.split_at_mut(shuffled.saturating_sub(at).min(out.len()));
                if !elements.is_empty() {
                    let planes = &self.input.all()?[..shuffled];
                    let unshuffle =
                        |first, out: &mut [u8]| Level::current().unshuffle(planes, size, first, out);
                    in_elements(size, at, elements, &mut self.scratch, unshuffle)?;
                }
                self.input.copy(at + elements.len(), leftover)
            }
        }
    }
}
