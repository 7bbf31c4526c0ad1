//! Shuffle (filter 2): the first byte of every element, then the second of every element, and so on.
//!
//! The one parameter is the element size. Bytes after the last whole element stay where they are.

use super::elements;
use super::input::Input;
use super::method::{Context, PartDecoder};
use crate::buffer::Buffer;
use crate::error::Result;
use crate::simd::Level;

pub fn decoder() -> Box<dyn PartDecoder> {
    Box::<Shuffle>::default()
}

#[derive(Default)]
struct Shuffle {
    element_size: usize,
    /// How many bytes at the start of the chunk have moved.
    shuffled_len: usize,
    scratch: Buffer,
}

impl PartDecoder for Shuffle {
    fn open(&mut self, input: &mut Input, context: &Context) -> Result<usize> {
        let size = context.parameters.first().map_or(context.element_size, |&size| size as usize);
        self.element_size = size;
        self.shuffled_len = if size > 1 { input.len() - input.len() % size } else { 0 };
        Ok(input.len())
    }

    fn copy(&mut self, input: &mut Input, at: usize, out: &mut [u8]) -> Result<()> {
        let (shuffled, leftover) = out.split_at_mut(self.shuffled_len.saturating_sub(at).min(out.len()));
        if !shuffled.is_empty() {
            let size = self.element_size;
            let planes = input.exactly(0, self.shuffled_len)?;
            let unshuffle = |first, out: &mut [u8]| Level::current().unshuffle(planes, size, first, out);
            elements::copy_bytes(size, at, shuffled, &mut self.scratch, unshuffle)?;
        }
        if leftover.is_empty() { Ok(()) } else { input.copy(at + shuffled.len(), leftover) }
    }
}
