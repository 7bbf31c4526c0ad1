//! Finding the few values of a frame that pass a test.

use super::vector::Vector;
use super::{Kernel, Level};

impl Level {
    /// Calls `found` with the position of each value that `passes`, in order.
    #[inline(always)]
    pub fn find<T: Copy>(self, values: &[T], passes: impl Fn(T) -> bool, found: impl FnMut(usize)) {
        self.dispatch(Find { values, passes, found });
    }
}

struct Find<'a, T, P, F> {
    values: &'a [T],
    passes: P,
    found: F,
}

impl<T: Copy, P: Fn(T) -> bool, F: FnMut(usize)> Kernel for Find<'_, T, P, F> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let Self { values, passes, mut found } = self;
        let (groups, rest) = values.as_chunks::<64>();
        // Whether a group has a hit is a coin toss, so the groups that do are listed without a branch first.
        let mut hits = [(0, 0u64); 256];
        for (round, groups) in groups.chunks(hits.len()).enumerate() {
            let mut count = 0;
            for (number, group) in groups.iter().enumerate() {
                let (mut flags, mut bits) = ([0u8; 64], 0);
                for (flag, value) in flags.iter_mut().zip(group) {
                    *flag = if passes(*value) { 255 } else { 0 };
                }
                for (i, flags) in flags.chunks_exact(V::WIDTH).enumerate() {
                    // SAFETY: The caller vouches for the instructions, and the chunk is a vector long.
                    bits |= unsafe { V::load(flags.as_ptr()).bits() } << (i * V::WIDTH);
                }
                hits[count % 256] = (64 * (256 * round + number), bits);
                count += usize::from(bits != 0);
            }
            for &(first, mut bits) in &hits[..count] {
                while bits != 0 {
                    found(first + bits.trailing_zeros() as usize);
                    bits &= bits - 1;
                }
            }
        }
        (values.len() - rest.len()..values.len()).filter(|&at| passes(values[at])).for_each(found);
    }
}
