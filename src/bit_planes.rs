//! Integers as bit planes, the form in which bitshuffle stores them.
//!
//! Counts are small, so only a few of their planes hold anything. Adding or searching those few takes far less work
//! than turning the planes into values first.

use std::array::from_fn;
use std::ops::{BitAnd, BitOr, BitXor, Not, Range};

/// Planes are worked on for this many elements at a time, which fill a few vector registers.
pub const GROUP: usize = 1024;
pub const GROUP_BYTES: usize = GROUP / 8;
pub const GROUP_WORDS: usize = GROUP / 64;

/// One bit of each element of a group.
#[derive(Clone, Copy)]
pub struct Bits(pub [u64; GROUP_WORDS]);

impl Bits {
    pub const NONE: Self = Self([0; GROUP_WORDS]);

    #[inline(always)]
    pub fn any(self) -> bool {
        let mut any = 0;
        for word in self.0 {
            any |= word;
        }
        any != 0
    }
}

macro_rules! word_by_word {
    ($($Operation:ident $method:ident),+) => {$(
        impl $Operation for Bits {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(from_fn(|i| self.0[i].$method(other.0[i])))
            }
        }
    )+};
}
word_by_word!(BitAnd bitand, BitOr bitor, BitXor bitxor);

impl Not for Bits {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(from_fn(|i| !self.0[i]))
    }
}

/// The planes of one block of elements, from the lowest bit up.
#[derive(Clone, Copy)]
pub struct BitPlanes<'a> {
    /// The planes that are held. The last of them stands for all higher ones too.
    bytes: &'a [u8],
    /// The bytes of one plane, which are a whole number of groups.
    plane_len: usize,
    pub held: usize,
    /// How many bits an element has.
    pub depth: usize,
}

impl<'a> BitPlanes<'a> {
    pub fn new(bytes: &'a [u8], plane_len: usize, depth: usize) -> Self {
        Self { bytes, plane_len, held: bytes.len() / plane_len, depth }
    }

    /// One of the planes that are held, for one group.
    #[inline(always)]
    pub fn bits(&self, plane: usize, group: usize) -> Bits {
        let start = plane * self.plane_len + group * GROUP_BYTES;
        Bits(bytemuck::pod_read_unaligned(&self.bytes[start..start + GROUP_BYTES]))
    }

    /// Which elements of a group are above a bound that they can hold, when taken as unsigned.
    #[inline(always)]
    pub fn above(&self, bound: u64, group: usize) -> Bits {
        // From the lowest bit up, a higher one that differs from the bound's overrules what the lower ones said.
        let mut above = Bits::NONE;
        let last = self.held - 1;
        for plane in 0..last {
            let bits = self.bits(plane, group);
            above = if bound >> plane & 1 == 1 { above & bits } else { above | bits };
        }
        let bits = self.bits(last, group);
        match bound >> last {
            0 => above | bits,
            upper if upper == self.highest() >> last => above & bits,
            _ => bits,
        }
    }

    /// The highest value of an element.
    #[inline(always)]
    pub fn highest(&self) -> u64 {
        u64::MAX >> (64 - self.depth)
    }

    /// Puts one element together.
    #[inline(always)]
    pub fn value(&self, element: usize) -> u64 {
        let bit =
            |plane: usize| u64::from(self.bytes[plane * self.plane_len + element / 8] >> (element % 8) & 1);
        let last = self.held - 1;
        let mut value = bit(last) * (self.highest() >> last << last);
        for plane in 0..last {
            value |= bit(plane) << plane;
        }
        value
    }
}

/// The groups that some elements lie in, each with its share of them, counted from the group's first.
#[inline(always)]
pub fn groups_of(elements: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    (elements.start / GROUP..elements.end.div_ceil(GROUP)).map(move |group| {
        let first = group * GROUP;
        (group, elements.start.saturating_sub(first)..(elements.end - first).min(GROUP))
    })
}

#[test]
fn planes_compare_and_yield_the_values_that_they_were_made_of() {
    let mut random = fastrand::Rng::with_seed(2);
    for held in 1..=16 {
        // The last plane that is held stands for the higher ones, as the sign does in a shift.
        let unused = 16 - held;
        let values: Vec<u16> = (0..2 * GROUP).map(|_| (random.i16(..) << unused >> unused) as u16).collect();
        let byte_of =
            |plane: usize, eight: &[u16]| (0..8).map(|i| (eight[i] >> plane & 1) << i).sum::<u16>() as u8;
        let bytes: Vec<u8> =
            (0..held).flat_map(|plane| values.chunks(8).map(move |eight| byte_of(plane, eight))).collect();
        let planes = BitPlanes::new(&bytes, 2 * GROUP_BYTES, 16);
        for bound in [0, 1, 5, 255, 32_767, 40_000, 65_533, 65_534, 65_535, values[0]] {
            let above = [0, 1].map(|group| planes.above(bound.into(), group).0).concat();
            for (element, &value) in values.iter().enumerate() {
                assert_eq!(planes.value(element), u64::from(value));
                assert_eq!(above[element / 64] >> (element % 64) & 1 == 1, value > bound);
            }
        }
    }
}
