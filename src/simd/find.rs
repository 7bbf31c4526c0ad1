//! Finding the values of a frame that pass a test, which are usually few.

use super::vector::Vector;
use super::{Kernel, Level};

impl Level {
    /// Appends the position of each value that `passes`, counted from `first`.
    #[inline(always)]
    pub fn find<T: Copy>(self, values: &[T], passes: impl Fn(T) -> bool, first: u32, found: &mut Vec<u32>) {
        self.dispatch(Find { values, passes, first, found });
    }
}

struct Find<'a, T, P> {
    values: &'a [T],
    passes: P,
    first: u32,
    found: &'a mut Vec<u32>,
}

/// How many groups of 64 values are tested before their hits are listed.
const ROUND: usize = 64;

impl<T: Copy, P: Fn(T) -> bool> Kernel for Find<'_, T, P> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let Self { values, passes, mut first, found } = self;
        let (groups, rest) = values.as_chunks::<64>();
        // Whether a group has hits, and how many, is a coin toss. So the groups that do are noted without a
        // branch, and their hits are written four at a time, whether there are that many or not.
        let (mut hits, mut positions) = ([0u64; ROUND], [0; 64 * ROUND + 4]);
        for groups in groups.chunks(ROUND) {
            let (mut with_hits, mut len) = (0u64, 0);
            for (number, (group, hits)) in groups.iter().zip(&mut hits).enumerate() {
                let (mut flags, mut bits) = ([0u8; 64], 0);
                for (flag, value) in flags.iter_mut().zip(group) {
                    *flag = if passes(*value) { 255 } else { 0 };
                }
                for (i, flags) in flags.chunks_exact(V::WIDTH).enumerate() {
                    // SAFETY: The caller vouches for the instructions, and the chunk is a vector long.
                    bits |= unsafe { V::load(flags.as_ptr()).bits() } << (i * V::WIDTH);
                }
                (*hits, with_hits) = (bits, with_hits | u64::from(bits != 0) << number);
            }
            while with_hits != 0 {
                let number = with_hits.trailing_zeros();
                let (first, mut bits, mut at) = (first + 64 * number, hits[number as usize], len);
                (with_hits, len) = (with_hits & (with_hits - 1), len + bits.count_ones() as usize);
                while at < len {
                    for position in &mut positions[at..at + 4] {
                        (*position, bits) = (first + bits.trailing_zeros(), bits & bits.wrapping_sub(1));
                    }
                    at += 4;
                }
            }
            first += 64 * groups.len() as u32;
            found.extend_from_slice(&positions[..len]);
        }
        found.extend((first..).zip(rest).filter(|(_, value)| passes(**value)).map(|(at, _)| at));
    }
}
