//! What n-bit, scale-offset and szip share: values that are packed into fewer bits than their type has.

use crate::error::{Result, ensure};

/// Decodes a chunk that its filter left as it was.
pub fn copy_unpacked(input: &[u8], out: &mut [u8]) -> Result<usize> {
    ensure!(input.len() <= out.len(), Damaged, "the stored data is longer than its chunk");
    out[..input.len()].copy_from_slice(input);
    Ok(input.len())
}

/// Gives `None` unless the condition holds, so that `?` can end a decoder that words no errors itself.
pub fn require(holds: bool) -> Option<()> {
    holds.then_some(())
}

/// Fills `out` with the low `size` bytes, 1 to 8, of each value that `next` gives.
#[inline(always)]
pub fn fill(out: &mut [u8], size: usize, big_endian: bool, next: impl FnMut() -> Option<u64>) -> Option<()> {
    #[inline(always)]
    fn sized(
        out: &mut [u8],
        size: usize,
        big_endian: bool,
        mut next: impl FnMut() -> Option<u64>,
    ) -> Option<()> {
        for slot in out.chunks_exact_mut(size) {
            let value = next()?;
            let value = if big_endian { value.swap_bytes() >> (64 - 8 * size) } else { value };
            slot.copy_from_slice(&value.to_le_bytes()[..size]);
        }
        Some(())
    }
    // Each usual size gets a loop of its own, in which the copy is a single instruction.
    match size {
        1 => sized(out, 1, big_endian, next),
        2 => sized(out, 2, big_endian, next),
        4 => sized(out, 4, big_endian, next),
        8 => sized(out, 8, big_endian, next),
        _ => sized(out, size, big_endian, next),
    }
}

/// Reads bits, most significant first, as n-bit, scale-offset and szip store them.
pub struct Bits<'a> {
    rest: &'a [u8],
    /// Its top `held` bits are the next to be read, and the others are zero.
    window: u64,
    held: u32,
}

impl<'a> Bits<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self { rest: input, window: 0, held: 0 }
    }

    /// The next `width` bits, 0 to 64, or `None` past the end.
    #[inline(always)]
    pub fn read(&mut self, width: u32) -> Option<u64> {
        if width <= 32 { self.take(width) } else { Some((self.take(width - 32)? << 32) | self.take(32)?) }
    }

    /// Counts the zeros before the next one, and passes that one too.
    #[inline(always)]
    pub fn unary(&mut self) -> Option<u64> {
        let mut count = 0;
        while self.window == 0 {
            count += u64::from(std::mem::take(&mut self.held));
            self.refill();
            require(self.held > 0)?;
        }
        let zeros = self.window.leading_zeros();
        self.window = self.window << zeros << 1;
        self.held -= zeros + 1;
        Some(count + u64::from(zeros))
    }

    /// The next `width` bits, 0 to 32.
    #[inline(always)]
    fn take(&mut self, width: u32) -> Option<u64> {
        if self.held < width {
            self.refill();
        }
        self.held = self.held.checked_sub(width)?;
        // Shifting in two steps allows a width of 0.
        let value = self.window >> 32 >> (32 - width);
        self.window <<= width;
        Some(value)
    }

    /// Adds 32 bits, or all that remain, to fewer than 32.
    #[inline(always)]
    fn refill(&mut self) {
        let word = match self.rest.first_chunk() {
            Some(&word) => word,
            None => std::array::from_fn(|i| self.rest.get(i).copied().unwrap_or(0)),
        };
        let len = self.rest.len().min(4);
        self.window |= u64::from(u32::from_be_bytes(word)) << (32 - self.held);
        self.held += 8 * len as u32;
        self.rest = &self.rest[len..];
    }
}
