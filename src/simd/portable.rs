//! A vector that needs no particular instructions.

use std::array::from_fn;

use super::vector::Vector;

/// Plain arrays, which the compiler maps to whatever the baseline has.
#[derive(Clone, Copy)]
pub struct Portable([u8; 16]);

impl Portable {
    #[inline(always)]
    fn map_words(self, change: impl Fn(u64) -> u64) -> Self {
        Self(bytemuck::cast(bytemuck::cast::<_, [u64; 2]>(self.0).map(change)))
    }
}

impl Vector for Portable {
    const WIDTH: usize = 16;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: The caller vouches for the memory.
        Self(unsafe { from.cast::<[u8; 16]>().read() })
    }
    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: The caller vouches for the memory.
        unsafe { to.cast::<[u8; 16]>().write(self.0) }
    }
    #[inline(always)]
    unsafe fn splat(byte: u8) -> Self {
        Self([byte; 16])
    }
    #[inline(always)]
    unsafe fn or(self, other: Self) -> Self {
        Self(from_fn(|i| self.0[i] | other.0[i]))
    }
    #[inline(always)]
    unsafe fn and(self, other: Self) -> Self {
        Self(from_fn(|i| self.0[i] & other.0[i]))
    }
    #[inline(always)]
    unsafe fn xor(self, other: Self) -> Self {
        Self(from_fn(|i| self.0[i] ^ other.0[i]))
    }
    #[inline(always)]
    unsafe fn is_zero(self) -> bool {
        self.0 == [0; 16]
    }
    #[inline(always)]
    unsafe fn equals(self, other: Self) -> Self {
        Self(from_fn(|i| if self.0[i] == other.0[i] { 255 } else { 0 }))
    }
    #[inline(always)]
    unsafe fn shift_left(self, bits: u32) -> Self {
        self.map_words(|word| word << bits)
    }
    #[inline(always)]
    unsafe fn shift_right(self, bits: u32) -> Self {
        self.map_words(|word| word >> bits)
    }
    #[inline(always)]
    unsafe fn zip(self, other: Self) -> [Self; 2] {
        let pairs: [u16; 16] = from_fn(|i| u16::from(self.0[i]) | u16::from(other.0[i]) << 8);
        bytemuck::cast::<_, [[u8; 16]; 2]>(pairs).map(Self)
    }
    #[inline(always)]
    unsafe fn zip_words(self, other: Self) -> [Self; 2] {
        let [a, b]: [[u32; 4]; 2] = bytemuck::cast([self.0, other.0]);
        [Self(bytemuck::cast([a[0], b[0], a[1], b[1]])), Self(bytemuck::cast([a[2], b[2], a[3], b[3]]))]
    }
    #[inline(always)]
    unsafe fn load_repeating(from: *const u8, period: usize) -> Self {
        // SAFETY: The caller vouches for the memory.
        let bytes = unsafe { Self::load(from) }.0;
        Self(from_fn(|i| bytes[i % period]))
    }
}
