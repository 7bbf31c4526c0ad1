//! An LZ4 block decoder for bit planes, which are mostly long matches at short offsets.
//!
//! It moves whole vectors, so it reads and writes up to [`SLACK`] bytes beyond the data. What it finds
//! there never reaches the result.

use super::vector::Vector;
use super::{Kernel, Level};

/// The spare bytes that the vector kernel needs after its input and its output.
pub const SLACK: usize = 256;

impl Level {
    /// Decodes the block in `input[..stored]`, and says whether it filled `out[..len]` exactly.
    ///
    /// The rest of `out` is scratch. Without [`SLACK`] after both, the portable decoder does the work.
    pub fn lz4(self, input: &[u8], stored: usize, out: &mut [u8], len: usize) -> bool {
        if self == Self::PORTABLE || input.len() - stored < SLACK || out.len() - len < SLACK {
            return lz4_flex::block::decompress_into(&input[..stored], &mut out[..len])
                .is_ok_and(|done| done == len);
        }
        self.dispatch(Block { input: &input[..stored + SLACK], out: &mut out[..len + SLACK] })
    }
}

/// Both slices end in [`SLACK`] spare bytes.
struct Block<'a> {
    input: &'a [u8],
    out: &'a mut [u8],
}

impl Kernel for Block<'_> {
    type Output = bool;

    #[inline(always)]
    unsafe fn run<V: Vector>(self) -> bool {
        let (input, out) = (self.input.as_ptr(), self.out.as_mut_ptr());
        let (stored, len) = (self.input.len() - SLACK, self.out.len() - SLACK);
        let (mut read, mut written) = (0, 0);
        // SAFETY: At the top of the loop `read <= stored + 3` and `written <= len`. A sequence looks at
        // two bytes and moves one vector before its first check, which the slack covers. Each longer copy
        // follows a check of its end, and overshoots by less than the slack. A match starts inside the
        // output, since `1 <= offset <= written`.
        unsafe {
            loop {
                let token = usize::from(*input.add(read));
                read += 1;
                let mut literals = token >> 4;
                if literals == 15 {
                    literals += extension(input, &mut read, stored);
                    if read + literals > stored || written + literals > len {
                        return false;
                    }
                    let mut at = 0;
                    while at < literals {
                        V::load(input.add(read + at)).store(out.add(written + at));
                        at += V::WIDTH;
                    }
                } else {
                    out.add(written).cast::<[u8; 16]>().write(input.add(read).cast::<[u8; 16]>().read());
                }
                (read, written) = (read + literals, written + literals);
                if read + 2 > stored {
                    return read == stored && written == len;
                }

                let offset = usize::from(u16::from_le_bytes(input.add(read).cast::<[u8; 2]>().read()));
                let (is_long, more) = (token & 15 == 15, usize::from(*input.add(read + 2)));
                let mut length = 4 + (token & 15) + if is_long { more } else { 0 };
                read += 2 + usize::from(is_long);
                if length == 19 + 255 {
                    length += extension(input, &mut read, stored);
                }
                if offset.wrapping_sub(1) >= written || written + length > len {
                    return false;
                }
                let to = out.add(written);
                let start = V::load_repeating(to.sub(offset), offset.min(V::WIDTH));
                start.store(to);
                if length > V::WIDTH {
                    long_match(start, to, offset, length);
                }
                written += length;
            }
        }
    }
}

/// Sums the bytes that extend a length. It stops at most two bytes past `stored`, where the caller fails.
#[inline(always)]
unsafe fn extension(input: *const u8, read: &mut usize, stored: usize) -> usize {
    let mut sum = 0;
    loop {
        // SAFETY: `read` is within the slack on entry, and below `stored` in later rounds.
        let byte = unsafe { *input.add(*read) };
        *read += 1;
        sum += usize::from(byte);
        if byte != 255 || *read >= stored {
            return sum;
        }
    }
}

/// Finishes a match whose first vector, `start`, has been stored at `to`.
#[inline(always)]
unsafe fn long_match<V: Vector>(start: V, to: *mut u8, offset: usize, length: usize) {
    // SAFETY: The caller checked `to - offset..to + length`, and the overshoot is less than the slack.
    unsafe {
        if offset <= V::WIDTH {
            let step = V::WIDTH - usize::from(V::WIDTH as u8 % offset as u8);
            let mut at = step;
            while at < length {
                start.store(to.add(at));
                at += step;
            }
        } else {
            let mut at = V::WIDTH;
            while at < length {
                V::load(to.add(at).sub(offset)).store(to.add(at));
                at += V::WIDTH;
            }
        }
    }
}
