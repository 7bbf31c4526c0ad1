//! Undoing the bit transpose of bitshuffle and the byte transpose of the shuffle filter.

use std::mem::MaybeUninit;

use super::vector::Vector;
use super::{Kernel, Level};

impl Level {
    /// Fills `out` with the elements of a bit-transposed block from number `first` on.
    ///
    /// `planes` is `8 * size` planes of equal length; plane `8 * j + b` holds bit `b` of every byte `j`.
    pub fn untranspose(self, planes: &[u8], size: usize, first: usize, out: &mut [u8]) {
        self.dispatch(Transpose::<8> { planes, size, first, out });
    }

    /// Fills `out` with the elements of a byte-shuffled block from number `first` on.
    pub fn unshuffle(self, planes: &[u8], size: usize, first: usize, out: &mut [u8]) {
        self.dispatch(Transpose::<1> { planes, size, first, out });
    }
}

/// `P` is the number of planes for each byte of an element, and so of elements for each byte of a plane.
struct Transpose<'a, const P: usize> {
    planes: &'a [u8],
    size: usize,
    first: usize,
    out: &'a mut [u8],
}

impl<const P: usize> Kernel for Transpose<'_, P> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        // SAFETY: The caller vouches for the instructions.
        unsafe {
            match self.size {
                size if self.planes.len() < size * P * V::WIDTH => self.bytewise(),
                1 => self.in_groups::<V, 1>(),
                2 => self.in_groups::<V, 2>(),
                4 => self.in_groups::<V, 4>(),
                8 => self.in_groups::<V, 8>(),
                _ => self.bytewise(),
            }
        }
    }
}

impl<const P: usize> Transpose<'_, P> {
    /// For odd element sizes, and blocks that are shorter than a vector.
    fn bytewise(self) {
        let plane_len = self.planes.len() / (P * self.size);
        for (i, element) in (self.first..).zip(self.out.chunks_exact_mut(self.size)) {
            for (j, byte) in element.iter_mut().enumerate() {
                let bit = |b: usize| (self.planes[(8 * j + b) * plane_len + i / 8] >> (i % 8) & 1) << b;
                *byte = if P == 1 { self.planes[j * plane_len + i] } else { (0..8).map(bit).sum() };
            }
        }
    }

    /// Takes one vector from every plane at a time, which gives `P * WIDTH` elements of `S` bytes.
    #[inline(always)]
    unsafe fn in_groups<V: Vector, const S: usize>(self) {
        let Self { planes, mut first, mut out, .. } = self;
        let (plane_len, group_bytes) = (planes.len() / (P * S), P * V::WIDTH * S);
        assert!(plane_len >= V::WIDTH && first * S + out.len() <= plane_len * P * S && out.len() % S == 0);
        let mut spare = MaybeUninit::<[[V; S]; P]>::uninit();
        while !out.is_empty() {
            let column = (first / P).min(plane_len - V::WIDTH);
            let skipped = (first - column * P) * S;
            let (now, later) = out.split_at_mut(out.len().min(group_bytes - skipped));
            let is_whole = now.len() == group_bytes;
            let to: *mut u8 = if is_whole { now.as_mut_ptr() } else { spare.as_mut_ptr().cast() };
            // SAFETY: `column + WIDTH` is within a plane, and there are `P * S` planes. `to` has room for a
            // group either way, and the part that is copied out of `spare` has just been written.
            unsafe {
                group::<V, P, S>(planes.as_ptr().add(column), plane_len, to);
                if !is_whole {
                    now.as_mut_ptr().copy_from_nonoverlapping(to.add(skipped), now.len());
                }
            }
            (first, out) = (first + now.len() / S, later);
        }
    }
}

/// # Safety
/// `from` must have a vector's bytes at each of `P * S` steps of `plane_len`, and `to` room for as many.
#[inline(always)]
unsafe fn group<V: Vector, const P: usize, const S: usize>(from: *const u8, plane_len: usize, to: *mut u8) {
    // SAFETY: The caller vouches for the instructions and the memory.
    unsafe {
        let zero = V::splat(0);
        let mut bytes = [[zero; 8]; S];
        for (j, bytes) in bytes.iter_mut().enumerate() {
            let mut any = zero;
            for (b, plane) in bytes[..P].iter_mut().enumerate() {
                *plane = V::load(from.add((P * j + b) * plane_len));
                any = any.or(*plane);
            }
            // Counts are small, so the upper bytes are mostly empty.
            if P == 8 && (j == 0 || !any.is_zero()) {
                *bytes = V::bytes_from_planes(*bytes);
            }
        }
        for part in 0..P {
            let mut elements = [zero; S];
            for (element, bytes) in elements.iter_mut().zip(&bytes) {
                *element = bytes[part];
            }
            for (i, vector) in V::interleave(elements).into_iter().enumerate() {
                vector.store(to.add((part * S + i) * V::WIDTH));
            }
        }
    }
}
