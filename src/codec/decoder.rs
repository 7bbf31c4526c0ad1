//! Undoing a pipeline of filters: the outer ones whole, and the innermost one on demand if it allows that.

use std::collections::HashMap;
use std::sync::Arc;

use super::filter::Filter;
use super::input::Input;
use super::method::{Context, Method, PartDecoder, PlanesFrom};
use super::table;
use crate::buffer::Buffer;
use crate::error::{Result, bail, ensure};
use crate::simd::SLACK;
use crate::storage::View;

/// Decodes a whole chunk, given the filter's parameters, and returns the number of bytes produced.
type Decode = dyn Fn(&[u8], &[u32], &mut [u8]) -> Result<usize> + Send + Sync;

/// The decoders that a program has registered, by filter id.
pub type Registry = HashMap<u16, Arc<Decode>>;

/// Between two filters, a chunk is never longer than this many times its decoded size, plus the headers.
const MOST_EXPANSION: usize = 3;
const MOST_HEADER_BYTES: usize = 4096;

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

impl Pipeline<'_> {
    /// The filters that the writer applied, from the last to the first.
    fn applied_in_reverse(&self) -> impl Iterator<Item = &Filter> {
        let numbered = self.filters.iter().enumerate().rev();
        numbered.filter(|(number, _)| self.skipped >> number & 1 == 0).map(|(_, filter)| filter)
    }
}

/// One worker's means of reading one chunk after another. It keeps its buffers between them.
#[derive(Default)]
pub struct Decoder {
    input: Input,
    /// One for each filter id that has needed one so far.
    part_decoders: Vec<(u16, Box<dyn PartDecoder>)>,
    /// Which of them stands between the input and the caller. With none, the input is the decoded chunk.
    active: Option<usize>,
    /// The length of the chunk after the filters that have been undone.
    len: usize,
    /// Where a filter writes its output, which then changes places with the input.
    spare: Buffer,
}

impl Decoder {
    /// Starts on the chunk of `stored` bytes at `offset`, and verifies every checksum of the whole chunk.
    pub fn open(&mut self, view: &View, offset: u64, stored: u64, pipeline: Pipeline) -> Result<()> {
        self.input.point(view, offset, stored)?;
        self.active = None;
        self.len = self.input.len();

        let total = pipeline.total;
        let mut filters = pipeline.applied_in_reverse().peekable();
        while let Some(filter) = filters.next() {
            let is_innermost = filters.peek().is_none();
            let room = if is_innermost { total } else { MOST_EXPANSION * total + MOST_HEADER_BYTES };
            let context =
                Context { parameters: &filter.parameters, element_size: pipeline.element_size, room };
            self.undo(filter, pipeline.registry, &context)?;
            // The next filter needs all of its input, and so does verifying checksums.
            if let Some(active) = self.active
                && (!is_innermost || self.part_decoders[active].1.has_checksums())
            {
                self.decode_all_parts(active)?;
            }
        }
        ensure!(self.len == total, Damaged, "the chunk holds {} bytes instead of {total}", self.len);
        Ok(())
    }

    /// Fills `out` with the decoded chunk's bytes from `at` on.
    #[inline]
    pub fn copy(&mut self, at: usize, out: &mut [u8]) -> Result<()> {
        ensure!(at + out.len() <= self.len, Damaged, "a read passes the end of its chunk");
        match self.active {
            Some(active) => self.part_decoders[active].1.copy(&mut self.input, at, out),
            None => self.input.copy(at, out),
        }
    }

    /// Says that the next bytes are going to be copied in bursts of this length, up to `end`.
    pub fn expect(&mut self, burst: usize, end: usize) {
        // Only without a filter do those say which stored bytes are needed.
        if self.active.is_none() {
            self.input.expect(burst, end);
        }
    }

    /// The block that holds an element of `size` bytes, if the chunk has that as bit planes.
    pub fn planes(&mut self, size: usize, element: usize) -> Result<Option<PlanesFrom<'_>>> {
        ensure!((element + 1) * size <= self.len, Damaged, "a read passes the end of its chunk");
        match self.active {
            Some(active) => self.part_decoders[active].1.planes(&mut self.input, size, element),
            None => Ok(None),
        }
    }

    /// Decodes the whole chunk, and gives its bytes away. The decoder must be opened again after that.
    pub fn take_all(&mut self) -> Result<Buffer> {
        if let Some(active) = self.active {
            self.decode_all_parts(active)?;
        }
        self.input.take()
    }

    /// How far into the chunk's stored bytes it has had to look.
    pub fn stored_reached(&self) -> usize {
        self.input.stored_reached()
    }

    /// Undoes one filter, or makes its decoder the active one if it can be undone in parts.
    fn undo(&mut self, filter: &Filter, registry: &Registry, context: &Context) -> Result<()> {
        if let Some(decode) = registry.get(&filter.id) {
            return self.decode_whole(filter, &**decode, context);
        }
        let Some(built_in) = table::find(filter.id) else {
            bail!(Unsupported, "{filter} is not built in, and no decoder is registered for it");
        };
        match built_in.method {
            Method::Whole(decode) => self.decode_whole(filter, &decode, context)?,
            Method::Verify(verify) => {
                self.len = verify(self.input.all()?)?.len();
                self.input.shorten(self.len);
            }
            Method::InParts(make, _) => {
                let known = self.part_decoders.iter().position(|(id, _)| *id == filter.id);
                let active = known.unwrap_or_else(|| {
                    self.part_decoders.push((filter.id, make()));
                    self.part_decoders.len() - 1
                });
                self.len = self.part_decoders[active].1.open(&mut self.input, context)?;
                self.active = Some(active);
            }
        }
        Ok(())
    }

    /// Replaces the input with what a function makes of it.
    fn decode_whole(&mut self, filter: &Filter, decode: &Decode, context: &Context) -> Result<()> {
        let out = &mut self.spare.resize(context.room + SLACK)?[..context.room];
        self.len = decode(self.input.all()?, context.parameters, out)?;
        ensure!(self.len <= context.room, Damaged, "{filter} produced more bytes than its chunk holds");
        self.input.replace(&mut self.spare, self.len);
        Ok(())
    }

    /// Replaces the input with all that the active decoder makes of it.
    fn decode_all_parts(&mut self, active: usize) -> Result<()> {
        let out = &mut self.spare.resize(self.len + SLACK)?[..self.len];
        self.part_decoders[active].1.copy(&mut self.input, 0, out)?;
        self.input.replace(&mut self.spare, self.len);
        self.active = None;
        Ok(())
    }
}
