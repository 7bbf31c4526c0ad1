//! NEON on 64-bit Arm.

use std::arch::aarch64::*;

use super::vector::{REPEATS, Vector, intrinsics};

#[derive(Clone, Copy)]
pub struct Neon(uint8x16_t);

impl Vector for Neon {
    const WIDTH: usize = 16;

    intrinsics! {
        fn load(from: *const u8) -> Self { Self(vld1q_u8(from)) }
        fn store(self, to: *mut u8) { vst1q_u8(to, self.0) }
        fn splat(byte: u8) -> Self { Self(vdupq_n_u8(byte)) }
        fn or(self, other: Self) -> Self { Self(vorrq_u8(self.0, other.0)) }
        fn and(self, other: Self) -> Self { Self(vandq_u8(self.0, other.0)) }
        fn xor(self, other: Self) -> Self { Self(veorq_u8(self.0, other.0)) }
        fn is_zero(self) -> bool { vmaxvq_u32(vreinterpretq_u32_u8(self.0)) == 0 }
        fn equals(self, other: Self) -> Self { Self(vceqq_u8(self.0, other.0)) }
        fn shift_left(self, bits: u32) -> Self { Self(vshlq_u8(self.0, vdupq_n_s8(bits as i8))) }
        fn shift_right(self, bits: u32) -> Self { Self(vshlq_u8(self.0, vdupq_n_s8(-(bits as i8)))) }
        fn zip(self, other: Self) -> [Self; 2] { [Self(vzip1q_u8(self.0, other.0)), Self(vzip2q_u8(self.0, other.0))] }
        fn zip_words(self, other: Self) -> [Self; 2] {
            let (a, b) = (vreinterpretq_u32_u8(self.0), vreinterpretq_u32_u8(other.0));
            [Self(vreinterpretq_u8_u32(vzip1q_u32(a, b))), Self(vreinterpretq_u8_u32(vzip2q_u32(a, b)))]
        }
        fn load_repeating(from: *const u8, period: usize) -> Self {
            Self(vqtbl1q_u8(vld1q_u8(from), vld1q_u8(REPEATS.0[period].as_ptr())))
        }
    }
}
