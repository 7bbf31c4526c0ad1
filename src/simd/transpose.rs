//! Undoing the bit transpose of bitshuffle and the byte transpose of the shuffle filter.

use std::mem::MaybeUninit;

use super::kernel::Kernel;
use super::level::Level;
use super::vector::Vector;
use crate::short_copies::copy_spaced;

/// The largest element that the kernels take whole.
const WIDEST: usize = 8;

impl Level {
    /// Fills `out` with the elements of a bit-transposed block from number `first` on.
    ///
    /// Plane `8 * j + b` holds bit `b` of every element's byte `j`. If there are fewer than `8 * size` planes,
    /// the last stands for the others.
    #[inline]
    pub fn untranspose(self, planes: &[u8], plane_len: usize, size: usize, first: usize, out: &mut [u8]) {
        self.dispatch(Transpose::<true> { planes, plane_len, size, first, out });
    }

    /// Fills `out` with the elements of a byte-shuffled block from number `first` on.
    pub fn unshuffle(self, planes: &[u8], size: usize, first: usize, out: &mut [u8]) {
        /// How many elements of an odd size are put together at a time, so that they stay in the first-level cache.
        const AT_A_TIME: usize = 256;
        let plane_len = planes.len() / size;
        let part_size = 1 << size.ilog2().min(WIDEST.ilog2());
        if part_size == size {
            return self.dispatch(Transpose::<false> { planes, plane_len, size, first, out });
        }
        // Any other element is made of parts of a size that the kernel has, and its last part overlaps the one before.
        let mut parts = [0; AT_A_TIME * WIDEST];
        for (first, out) in (first..).step_by(AT_A_TIME).zip(out.chunks_mut(AT_A_TIME * size)) {
            let parts = &mut parts[..out.len() / size * part_size];
            for byte in (0..size).step_by(part_size).map(|byte| byte.min(size - part_size)) {
                let planes = &planes[byte * plane_len..][..part_size * plane_len];
                self.dispatch(Transpose::<false> { planes, plane_len, size: part_size, first, out: parts });
                copy_spaced(parts, part_size, &mut out[byte..], size, part_size);
            }
        }
    }
}

/// Undoes the byte shuffle of a whole buffer. Bytes after the last whole element are copied.
pub fn unshuffle(input: &[u8], element_size: usize, out: &mut [u8]) {
    let whole = input.len() - input.len() % element_size;
    Level::current().unshuffle(&input[..whole], element_size, 0, &mut out[..whole]);
    out[whole..].copy_from_slice(&input[whole..]);
}

/// Undoes the bit transpose of a whole block that has all its planes.
pub fn untranspose(planes: &[u8], element_size: usize, out: &mut [u8]) {
    Level::current().untranspose(planes, planes.len() / (8 * element_size), element_size, 0, out);
}

/// The planes hold one bit of each element if `BITS` is true, and otherwise one byte.
struct Transpose<'a, const BITS: bool> {
    planes: &'a [u8],
    plane_len: usize,
    size: usize,
    first: usize,
    out: &'a mut [u8],
}

impl<const BITS: bool> Kernel for Transpose<'_, BITS> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        // SAFETY: The caller vouches for the instructions.
        unsafe {
            match self.size {
                _ if BITS && self.plane_len < V::WIDTH => self.bytewise(),
                1 => self.vectorwise::<V, 1>(),
                2 => self.vectorwise::<V, 2>(),
                4 => self.vectorwise::<V, 4>(),
                8 => self.vectorwise::<V, 8>(),
                _ => self.bytewise(),
            }
        }
    }
}

impl<const BITS: bool> Transpose<'_, BITS> {
    /// Works a byte at a time, which serves any element size and planes that are shorter than a vector.
    fn bytewise(self) {
        let Self { planes, plane_len, size, first, out } = self;
        let plane = |number: usize| &planes[(number * plane_len).min(planes.len() - plane_len)..];
        for (i, element) in (first..).zip(out.chunks_exact_mut(size)) {
            for (j, byte) in element.iter_mut().enumerate() {
                *byte = if BITS {
                    (0..8).map(|b| (plane(8 * j + b)[i / 8] >> (i % 8) & 1) << b).sum()
                } else {
                    plane(j)[i]
                };
            }
        }
    }

    /// Turns bit planes into byte planes, `8 * WIDTH` elements of `S` bytes at a time, and interleaves those.
    #[inline(always)]
    unsafe fn vectorwise<V: Vector, const S: usize>(self) {
        let Self { planes, plane_len, mut first, mut out, .. } = self;
        let count = if BITS { 8 * plane_len } else { plane_len };
        assert!(plane_len <= planes.len() && first + out.len() / S <= count && out.len() % S == 0);
        if !BITS {
            // SAFETY: There are `S` planes, and the elements lie within them.
            return unsafe { interleave::<V, S>(planes.as_ptr().add(first), plane_len, out) };
        }
        let last_plane = planes.len() - plane_len;
        let mut bytes = MaybeUninit::<[[V; 8]; S]>::uninit();
        let bytes = bytes.as_mut_ptr().cast::<[V; 8]>();
        while !out.is_empty() {
            // Near the end of the planes the vectors overlap those before them, and their first elements are skipped.
            let column = (first / 8).min(plane_len - V::WIDTH);
            let skipped = first - 8 * column;
            let (now, later) = out.split_at_mut(out.len().min((8 * V::WIDTH - skipped) * S));
            // SAFETY: No plane starts after `last_plane`, and `column + WIDTH` is within a plane. All of `bytes` is
            // written before it is read, and the elements of `now` lie within it.
            unsafe {
                let mut at = column;
                let last = last_plane + column;
                // Once a whole group is the last plane over again, all later groups are the same.
                let mut is_repeat = false;
                let mut group = [V::splat(0); 8];
                for j in 0..S {
                    if !is_repeat {
                        is_repeat = at == last;
                        let mut any = V::splat(0);
                        for plane in &mut group {
                            *plane = V::load(planes.as_ptr().add(at));
                            any = any.or(*plane);
                            at = last.min(at + plane_len);
                        }
                        // Counts are small, so the upper bytes are mostly empty.
                        if j == 0 || !any.is_zero() {
                            group = V::bytes_from_planes(group);
                        }
                    }
                    bytes.add(j).write(group);
                }
                interleave::<V, S>(bytes.cast::<u8>().add(skipped), 8 * V::WIDTH, now);
            }
            first += now.len() / S;
            out = later;
        }
    }
}

/// Fills `out` with elements whose `S` bytes lie `plane_len` apart.
///
/// # Safety
/// Each of the `S` planes must have a byte for each element.
#[inline(always)]
unsafe fn interleave<V: Vector, const S: usize>(planes: *const u8, plane_len: usize, out: &mut [u8]) {
    let count = out.len() / S;
    let out = out.as_mut_ptr();
    // SAFETY: The caller vouches for the instructions and the planes. No access passes element `count`.
    unsafe {
        if count < V::WIDTH {
            return (0..count * S).for_each(|at| *out.add(at) = *planes.add(at % S * plane_len + at / S));
        }
        for at in (0..count).step_by(V::WIDTH) {
            // The last vectors overlap those before them.
            let at = at.min(count - V::WIDTH);
            let mut bytes = [V::splat(0); S];
            for (j, bytes) in bytes.iter_mut().enumerate() {
                *bytes = V::load(planes.add(j * plane_len + at));
            }
            for (i, vector) in V::interleave(bytes).into_iter().enumerate() {
                vector.store(out.add(at * S + i * V::WIDTH));
            }
        }
    }
}
