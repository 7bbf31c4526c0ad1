//! What the kernels need of a vector of bytes.

/// A vector consists of pieces of this many bytes, within which shuffles are cheapest.
pub const PIECE: usize = 16;

/// A register of bytes.
///
/// # Safety
/// Every method needs a processor with the implementing type's instructions. `load` and `store` also need
/// `WIDTH` readable or writable bytes, at any alignment.
#[allow(clippy::missing_safety_doc)]
pub trait Vector: Copy {
    /// How many bytes it holds.
    const WIDTH: usize;

    unsafe fn load(from: *const u8) -> Self;
    unsafe fn store(self, to: *mut u8);
    unsafe fn splat(byte: u8) -> Self;
    unsafe fn or(self, other: Self) -> Self;
    unsafe fn and(self, other: Self) -> Self;
    unsafe fn xor(self, other: Self) -> Self;
    unsafe fn is_zero(self) -> bool;
    /// 255 where the bytes are equal, and 0 elsewhere.
    unsafe fn equals(self, other: Self) -> Self;

    /// One bit for each byte, which is 0 or 255.
    #[inline(always)]
    unsafe fn bits(self) -> u64 {
        let mut words = [0u64; 8];
        // SAFETY: No vector is wider than the array.
        unsafe { self.store(words.as_mut_ptr().cast()) };
        // The mask keeps bit `i` of byte `i`, and the product adds all the bytes into the top one.
        let gathered = |word: u64| (word & 0x8040_2010_0804_0201).wrapping_mul(0x0101_0101_0101_0101) >> 56;
        words[..Self::WIDTH / 8].iter().rfold(0, |bits, &word| bits << 8 | gathered(word))
    }

    /// Shifts within lanes of any width: the callers mask off the bits that cross bytes.
    unsafe fn shift_left(self, bits: u32) -> Self;
    unsafe fn shift_right(self, bits: u32) -> Self;

    /// Alternates the bytes of two vectors. It may work within 16-byte lanes if `settle` makes up for it.
    unsafe fn zip(self, other: Self) -> [Self; 2];

    /// Puts the lanes of vectors that came out of rounds of `zip` in order.
    #[inline(always)]
    unsafe fn settle<const N: usize>(vectors: [Self; N]) -> [Self; N] {
        vectors
    }

    /// Loads each [`PIECE`] from the address that `from` gives for its number.
    #[inline(always)]
    unsafe fn load_pieces(from: impl Fn(usize) -> *const u8) -> Self {
        // SAFETY: The caller vouches for the instructions and the memory, and wider vectors override this.
        unsafe { Self::load(from(0)) }
    }

    /// Alternates the 32-bit words of two vectors within each [`PIECE`]: of its first half, and of its second.
    unsafe fn zip_words(self, other: Self) -> [Self; 2];

    /// Loads `WIDTH` bytes and repeats the first `period` of them, for `period` from 1 to `WIDTH`.
    unsafe fn load_repeating(from: *const u8, period: usize) -> Self;

    /// Stores 16 bytes that repeat the first `period` bytes at `from`.
    #[inline(always)]
    unsafe fn repeat_16(from: *const u8, period: usize, to: *mut u8) {
        // SAFETY: The caller vouches for the instructions and the memory, and wider vectors override this.
        unsafe { Self::load_repeating(from, period).store(to) }
    }

    /// Takes one byte from each vector in turn. `N` is a power of two.
    #[inline(always)]
    unsafe fn interleave<const N: usize>(mut vectors: [Self; N]) -> [Self; N] {
        // SAFETY: The caller vouches for the instructions.
        unsafe {
            for _ in 0..N.ilog2() {
                let before = vectors;
                for i in 0..N / 2 {
                    [vectors[2 * i], vectors[2 * i + 1]] = before[i].zip(before[i + N / 2]);
                }
            }
            if N > 1 { Self::settle(vectors) } else { vectors }
        }
    }

    /// Turns eight bit planes into the `8 * WIDTH` bytes whose bits they are.
    #[inline(always)]
    unsafe fn bytes_from_planes(mut planes: [Self; 8]) -> [Self; 8] {
        // SAFETY: The caller vouches for the instructions.
        unsafe {
            // Transposes the 8 x 8 bit matrix at every byte position by swapping ever smaller corners.
            swap_corners::<Self, 4>(&mut planes, 0x0f);
            swap_corners::<Self, 2>(&mut planes, 0x33);
            swap_corners::<Self, 1>(&mut planes, 0x55);
            Self::interleave(planes)
        }
    }
}

/// Swaps the two off-diagonal corners of each square of `2 * DISTANCE` bits. `keep` masks the lower one.
#[inline(always)]
unsafe fn swap_corners<V: Vector, const DISTANCE: usize>(planes: &mut [V; 8], keep: u8) {
    for i in 0..4 {
        let low = i / DISTANCE * 2 * DISTANCE + i % DISTANCE;
        let (a, b) = (planes[low], planes[low + DISTANCE]);
        // SAFETY: The caller vouches for the instructions.
        unsafe {
            let change = a.shift_right(DISTANCE as u32).xor(b).and(V::splat(keep));
            planes[low] = a.xor(change.shift_left(DISTANCE as u32));
            planes[low + DISTANCE] = b.xor(change);
        }
    }
}

/// Row `period` holds `i % period` at `i`: the shuffle that repeats a short pattern.
#[repr(align(64))]
pub struct Repeats(pub [[u8; 64]; 65]);

pub static REPEATS: Repeats = {
    let mut rows = [[0; 64]; 65];
    let mut at = 64;
    while at < 65 * 64 {
        rows[at / 64][at % 64] = (at % 64 % (at / 64)) as u8;
        at += 1;
    }
    Repeats(rows)
};

/// Implements methods of [`Vector`] that are one expression of intrinsics each.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($(fn $name:ident $(<const $n:ident: usize>)? ($($arguments:tt)*) $(-> $output:ty)? $body:block)+) => {$(
        #[inline(always)]
        unsafe fn $name $(<const $n: usize>)? ($($arguments)*) $(-> $output)? {
            // SAFETY: The caller vouches for the instructions and the memory, as `Vector` demands.
            unsafe { $body }
        }
    )+};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) use intrinsics;
