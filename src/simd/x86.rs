//! AVX2, and AVX-512 with VBMI and GFNI (Ice Lake, Zen 4 and later).

use std::arch::x86_64::*;

use super::kernel::Kernel;
use super::vector::{REPEATS, Vector, intrinsics};

/// Defines a test for some instructions and a function that runs a kernel with them, from one list.
macro_rules! level {
    ($has:ident, $with:ident, $vector:ty, $($feature:tt)+) => {
        pub fn $has() -> bool {
            $(is_x86_feature_detected!($feature))&&+
        }

        /// # Safety
        /// The processor must have these instructions.
        $(#[target_feature(enable = $feature)])+
        pub unsafe fn $with<K: Kernel>(kernel: K) -> K::Output {
            // SAFETY: The caller vouches for the instructions.
            unsafe { kernel.run::<$vector>() }
        }
    };
}

level!(has_avx2, with_avx2, Avx2, "avx2" "bmi1" "bmi2" "popcnt");
level!(has_avx512, with_avx512, Avx512, "avx512f" "avx512bw" "avx512dq" "avx512vl" "avx512vbmi" "gfni" "bmi1" "bmi2" "popcnt");

#[derive(Clone, Copy)]
struct Avx2(__m256i);

impl Vector for Avx2 {
    const WIDTH: usize = 32;

    intrinsics! {
        fn load(from: *const u8) -> Self { Self(_mm256_loadu_si256(from.cast())) }
        fn store(self, to: *mut u8) { _mm256_storeu_si256(to.cast(), self.0) }
        fn splat(byte: u8) -> Self { Self(_mm256_set1_epi8(byte as i8)) }
        fn or(self, other: Self) -> Self { Self(_mm256_or_si256(self.0, other.0)) }
        fn and(self, other: Self) -> Self { Self(_mm256_and_si256(self.0, other.0)) }
        fn xor(self, other: Self) -> Self { Self(_mm256_xor_si256(self.0, other.0)) }
        fn is_zero(self) -> bool { _mm256_testz_si256(self.0, self.0) != 0 }
        fn equals(self, other: Self) -> Self { Self(_mm256_cmpeq_epi8(self.0, other.0)) }
        fn repeat_16(from: *const u8, period: usize, to: *mut u8) {
            let indices = _mm_loadu_si128(REPEATS.0[period].as_ptr().cast());
            _mm_storeu_si128(to.cast(), _mm_shuffle_epi8(_mm_loadu_si128(from.cast()), indices));
        }
        fn bits(self) -> u64 { u64::from(_mm256_movemask_epi8(self.0) as u32) }
        fn shift_left(self, bits: u32) -> Self { Self(_mm256_sll_epi64(self.0, _mm_cvtsi32_si128(bits as i32))) }
        fn shift_right(self, bits: u32) -> Self { Self(_mm256_srl_epi64(self.0, _mm_cvtsi32_si128(bits as i32))) }
        fn zip(self, other: Self) -> [Self; 2] {
            [Self(_mm256_unpacklo_epi8(self.0, other.0)), Self(_mm256_unpackhi_epi8(self.0, other.0))]
        }
        fn load_pieces(from: impl Fn(usize) -> *const u8) -> Self { Self(_mm256_loadu2_m128i(from(1).cast(), from(0).cast())) }
        fn zip_words(self, other: Self) -> [Self; 2] {
            [Self(_mm256_unpacklo_epi32(self.0, other.0)), Self(_mm256_unpackhi_epi32(self.0, other.0))]
        }
        fn settle<const N: usize>(vectors: [Self; N]) -> [Self; N] {
            let mut settled = vectors;
            for i in 0..N / 2 {
                let (a, b) = (vectors[2 * i].0, vectors[2 * i + 1].0);
                settled[i] = Self(_mm256_permute2x128_si256::<0x20>(a, b));
                settled[i + N / 2] = Self(_mm256_permute2x128_si256::<0x31>(a, b));
            }
            settled
        }
        fn load_repeating(from: *const u8, period: usize) -> Self {
            // A shuffle cannot cross lanes, so shuffle each half of the source and choose by bit 4 of the index.
            let indices = Self::load(REPEATS.0[period].as_ptr()).0;
            let low = _mm256_broadcastsi128_si256(_mm_loadu_si128(from.cast()));
            let high = _mm256_broadcastsi128_si256(_mm_loadu_si128(from.add(16).cast()));
            let (low, high) = (_mm256_shuffle_epi8(low, indices), _mm256_shuffle_epi8(high, indices));
            Self(_mm256_blendv_epi8(low, high, _mm256_slli_epi16::<3>(indices)))
        }
    }
}

#[derive(Clone, Copy)]
struct Avx512(__m512i);

/// Indices into two vectors that alternate their first halves, and their second halves.
static ZIPS: [u8; 128] = {
    let mut indices = [0; 128];
    let mut at = 0;
    while at < 128 {
        indices[at] = (at / 2 + at % 2 * 64) as u8;
        at += 1;
    }
    indices
};

impl Vector for Avx512 {
    const WIDTH: usize = 64;

    intrinsics! {
        fn load(from: *const u8) -> Self { Self(_mm512_loadu_si512(from.cast())) }
        fn store(self, to: *mut u8) { _mm512_storeu_si512(to.cast(), self.0) }
        fn splat(byte: u8) -> Self { Self(_mm512_set1_epi8(byte as i8)) }
        fn or(self, other: Self) -> Self { Self(_mm512_or_si512(self.0, other.0)) }
        fn and(self, other: Self) -> Self { Self(_mm512_and_si512(self.0, other.0)) }
        fn xor(self, other: Self) -> Self { Self(_mm512_xor_si512(self.0, other.0)) }
        fn is_zero(self) -> bool { _mm512_test_epi64_mask(self.0, self.0) == 0 }
        fn equals(self, other: Self) -> Self { Self(_mm512_movm_epi8(_mm512_cmpeq_epi8_mask(self.0, other.0))) }
        fn repeat_16(from: *const u8, period: usize, to: *mut u8) { Avx2::repeat_16(from, period, to) }
        fn bits(self) -> u64 { _mm512_movepi8_mask(self.0) }
        fn shift_left(self, bits: u32) -> Self { Self(_mm512_sll_epi64(self.0, _mm_cvtsi32_si128(bits as i32))) }
        fn shift_right(self, bits: u32) -> Self { Self(_mm512_srl_epi64(self.0, _mm_cvtsi32_si128(bits as i32))) }
        fn zip(self, other: Self) -> [Self; 2] {
            let (first, second) = (Self::load(ZIPS.as_ptr()).0, Self::load(ZIPS[64..].as_ptr()).0);
            [Self(_mm512_permutex2var_epi8(self.0, first, other.0)), Self(_mm512_permutex2var_epi8(self.0, second, other.0))]
        }
        fn load_repeating(from: *const u8, period: usize) -> Self {
            Self(_mm512_permutexvar_epi8(Self::load(REPEATS.0[period].as_ptr()).0, Self::load(from).0))
        }
        fn load_pieces(from: impl Fn(usize) -> *const u8) -> Self {
            let first_half = _mm512_castsi256_si512(Avx2::load_pieces(&from).0);
            Self(_mm512_inserti64x4::<1>(first_half, Avx2::load_pieces(|piece| from(piece + 2)).0))
        }
        fn zip_words(self, other: Self) -> [Self; 2] {
            [Self(_mm512_unpacklo_epi32(self.0, other.0)), Self(_mm512_unpackhi_epi32(self.0, other.0))]
        }
        fn bytes_from_planes(planes: [Self; 8]) -> [Self; 8] {
            // Each word becomes an 8 x 8 bit matrix, highest plane first, which one affine map transposes.
            let [a, b, c, d, e, f, g, h] = planes;
            let mut bytes = Self::interleave([h, g, f, e, d, c, b, a]);
            let unit_vectors = _mm512_set1_epi64(0x8040_2010_0804_0201_u64 as i64);
            for matrix in &mut bytes {
                matrix.0 = _mm512_gf2p8affine_epi64_epi8::<0>(unit_vectors, matrix.0);
            }
            bytes
        }
    }
}
