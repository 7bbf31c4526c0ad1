//! Finding the values of a frame that pass a test, which are usually few.

use super::kernel::Kernel;
use super::level::Level;
use super::vector::Vector;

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

/// How many values are tested together. Their hits are the bits of one `u64`.
const GROUP: usize = 64;
/// How many groups are tested before their hits are listed. Those with hits are the bits of one `u64`.
const ROUND: usize = 64;
/// How many positions are written at a time.
const BURST: usize = 4;

impl<T: Copy, P: Fn(T) -> bool> Kernel for Find<'_, T, P> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let Self { values, passes, mut first, found } = self;
        let (groups, rest) = values.as_chunks::<GROUP>();
        // A processor cannot predict whether a group has hits, or how many. So the groups that do are noted
        // without a branch, and their hits are written in bursts, whether there are that many or not.
        let mut hits = [0u64; ROUND];
        let mut positions = [0; GROUP * ROUND + BURST];
        for groups in groups.chunks(ROUND) {
            let mut groups_with_hits = 0u64;
            for (number, (group, hits)) in groups.iter().zip(&mut hits).enumerate() {
                let mut flags = [0u8; GROUP];
                for (flag, value) in flags.iter_mut().zip(group) {
                    *flag = if passes(*value) { 255 } else { 0 };
                }
                let mut bits = 0;
                for (i, flags) in flags.chunks_exact(V::WIDTH).enumerate() {
                    // SAFETY: The caller vouches for the instructions, and the chunk is a vector long.
                    bits |= unsafe { V::load(flags.as_ptr()).bits() } << (i * V::WIDTH);
                }
                *hits = bits;
                groups_with_hits |= u64::from(bits != 0) << number;
            }
            let mut len = 0;
            while groups_with_hits != 0 {
                let number = groups_with_hits.trailing_zeros();
                let group_start = first + GROUP as u32 * number;
                let mut bits = hits[number as usize];
                let mut at = len;
                groups_with_hits = without_lowest_bit(groups_with_hits);
                len += bits.count_ones() as usize;
                while at < len {
                    for position in &mut positions[at..at + BURST] {
                        *position = group_start + bits.trailing_zeros();
                        bits = without_lowest_bit(bits);
                    }
                    at += BURST;
                }
            }
            first += (GROUP * groups.len()) as u32;
            found.extend_from_slice(&positions[..len]);
        }
        found.extend((first..).zip(rest).filter(|(_, value)| passes(**value)).map(|(at, _)| at));
    }
}

#[inline(always)]
fn without_lowest_bit(bits: u64) -> u64 {
    bits & bits.wrapping_sub(1)
}
