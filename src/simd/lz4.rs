//! An LZ4 block decoder for detector data, which is mostly matches at short offsets.
//!
//! A block is a series of sequences. Each is a token with two 4-bit lengths, some literal bytes, and a match:
//! a 16-bit offset back into the output, from where bytes are repeated. The last sequence has no match.
//!
//! The decoder moves whole vectors, so it reads and writes up to [`SLACK`] bytes beyond the data. What it finds
//! there never reaches the result.

use std::hint::select_unpredictable;

use super::kernel::Kernel;
use super::level::Level;
use super::vector::{REPEATS, Vector};

/// The spare bytes that the vector kernel needs after its input and its output.
pub const SLACK: usize = 256;
/// How much is copied without asking whether it is needed, since a wrong guess at that costs more.
const STRIDE: usize = 128;

/// A length of this value in a token is continued by another byte.
const LONG: usize = 15;
/// A byte of this value continues a length with yet another.
const LONGER: usize = 255;
/// What a match length of 0 in a token stands for.
const SHORTEST_MATCH: usize = 4;
/// A match must span more planes than this before it is worth asking whether it ends the block.
const LEAST_REPEATED_PLANES: usize = 4;

impl Level {
    /// Decodes the block in `input[..stored]`, which must hold exactly `len` bytes, into `out`.
    ///
    /// A block of bit planes mostly ends in one long match that repeats a plane. So this returns how many bytes
    /// it wrote, a multiple of `plane_len`: the last such plane stands for all that follow. A `plane_len` of
    /// `len` gets every byte.
    ///
    /// The rest of `out` is scratch. Without [`SLACK`] after both, the portable decoder does the work.
    #[inline]
    pub fn lz4(
        self,
        input: &[u8],
        stored: usize,
        out: &mut [u8],
        len: usize,
        plane_len: usize,
    ) -> Option<usize> {
        if self == Self::PORTABLE || input.len() - stored < SLACK || out.len() - len < SLACK {
            let done = lz4_flex::block::decompress_into(&input[..stored], &mut out[..len]);
            return done.ok().filter(|&done| done == len);
        }
        self.dispatch(Block {
            input: &input[..stored + SLACK],
            out: &mut out[..len + SLACK],
            plane_len: plane_len.clamp(1, len.max(1)),
        })
    }
}

/// Both slices end in [`SLACK`] spare bytes.
struct Block<'a> {
    input: &'a [u8],
    out: &'a mut [u8],
    plane_len: usize,
}

impl Kernel for Block<'_> {
    type Output = Option<usize>;

    #[inline(always)]
    unsafe fn run<V: Vector>(self) -> Option<usize> {
        let input = self.input.as_ptr();
        let out = self.out.as_mut_ptr();
        let plane_len = self.plane_len;
        let stored = self.input.len() - SLACK;
        let len = self.out.len() - SLACK;
        let mut read = 0;
        let mut written = 0;
        // SAFETY: At the top of the loop `read <= stored + 1` and `written <= len + 16`. A sequence reads and
        // writes less than the slack before its first check. Each longer copy follows a check of its end, and
        // overshoots by less than the slack. A match starts inside the output, since `1 <= offset <= written`.
        unsafe {
            loop {
                let token = usize::from(*input.add(read));
                read += 1;
                let mut literals = token >> 4;
                if literals == LONG {
                    literals += usize::from(*input.add(read));
                    read += 1;
                    copy::<V>(input.add(read), out.add(written), STRIDE);
                    if literals > STRIDE {
                        if literals == LONG + LONGER {
                            literals += extension::<V>(input, &mut read, stored);
                        }
                        if read + literals > stored || written + literals > len {
                            return None;
                        }
                        copy::<V>(input.add(read), out.add(written), literals);
                    }
                } else {
                    out.add(written).cast::<[u8; 16]>().write(input.add(read).cast::<[u8; 16]>().read());
                }
                read += literals;
                written += literals;
                if read + 2 > stored {
                    return (read == stored && written == len).then_some(len);
                }

                let offset = usize::from(input.add(read).cast::<u16>().read_unaligned());
                read += 2;
                if offset.wrapping_sub(1) >= written || written > len {
                    return None;
                }
                let to = out.add(written);
                let mut length = SHORTEST_MATCH + (token & 15);
                // A wide load waits for every recent store that it overlaps, so a short match takes a narrow one.
                if length <= 16 {
                    V::repeat_16(to.sub(offset), offset.min(16), to);
                    written += length;
                    continue;
                }
                let is_extended = length == SHORTEST_MATCH + LONG;
                length += select_unpredictable(is_extended, usize::from(*input.add(read)), 0);
                read += usize::from(is_extended);
                if length == SHORTEST_MATCH + LONG + LONGER {
                    length += extension::<V>(input, &mut read, stored);
                }
                if written + length > len {
                    return None;
                }
                // If this match repeats one plane to the end of the block, writing that plane once is enough. A block
                // must end in a few literals, so those have to continue the pattern too.
                if length > LEAST_REPEATED_PLANES * plane_len && plane_len.is_multiple_of(offset) {
                    let held = (written - offset + plane_len).next_multiple_of(plane_len);
                    let last_literals = len - written - length;
                    let next_token = usize::from(*input.add(read));
                    if read + 1 + last_literals == stored
                        && next_token == last_literals << 4
                        && last_literals < LONG.min(plane_len)
                        && len.is_multiple_of(plane_len)
                    {
                        repeat::<V>(to, offset, held - written);
                        if (1..=last_literals).all(|back| *input.add(stored - back) == *out.add(held - back))
                        {
                            return Some(held);
                        }
                    }
                }
                repeat::<V>(to, offset, length);
                written += length;
            }
        }
    }
}

/// Sums the bytes that follow a 255 in a length. If they pass `stored`, it stops there and the caller fails.
///
/// # Safety
/// The processor must have the instructions of `V`, and `input` must have `stored` bytes and the slack.
#[inline(always)]
unsafe fn extension<V: Vector>(input: *const u8, read: &mut usize, stored: usize) -> usize {
    let mut sum = 0;
    let mut byte = LONGER;
    while byte == LONGER && *read < stored {
        // SAFETY: `read` is below `stored`, and the slack is longer than a vector.
        let bytes = unsafe { V::load(input.add(*read)).equals(V::splat(255)).bits() };
        let run = (bytes.trailing_ones() as usize).min(V::WIDTH - 1).min(stored - *read);
        // SAFETY: `run` was cut so that this position is at most `stored`.
        byte = usize::from(unsafe { *input.add(*read + run) });
        *read += run + 1;
        sum += LONGER * run + byte;
    }
    sum
}

/// Copies forwards, a stride at a time.
///
/// # Safety
/// The processor must have the instructions of `V`, and both sides must have `len` bytes and a stride more.
#[inline(always)]
unsafe fn copy<V: Vector>(from: *const u8, to: *mut u8, len: usize) {
    let mut at = 0;
    loop {
        for _ in 0..STRIDE / V::WIDTH {
            // SAFETY: The caller vouches for `len` bytes on both sides, and the overshoot is less than a stride.
            unsafe { V::load(from.add(at)).store(to.add(at)) };
            at += V::WIDTH;
        }
        if at >= len {
            return;
        }
    }
}

/// Writes a match: `length` bytes at `to` that repeat those from `offset` before it.
///
/// # Safety
/// The processor must have the instructions of `V`. `offset` is at least 1, and one buffer must hold
/// `to - offset..to + length` and the slack.
#[inline(always)]
unsafe fn repeat<V: Vector>(to: *mut u8, offset: usize, length: usize) {
    /// For each period, the most of a vector that holds it a whole number of times.
    const fn steps(width: usize) -> [u8; 65] {
        let mut steps = [0; 65];
        let mut period = 1;
        while period <= width {
            steps[period] = (width - width % period) as u8;
            period += 1;
        }
        steps
    }
    // SAFETY: The caller checked `to - offset..to + length`, and the overshoot is less than the slack.
    unsafe {
        let from = to.sub(offset);
        let period = offset.min(V::WIDTH);
        let first = V::load_repeating(from, period);
        let step = usize::from(const { &steps(V::WIDTH) }[period]);
        first.store(to);
        // The second vector is the pattern again, or the next of a distant source. A load that is not needed
        // goes to a table instead, where it waits for no store.
        let is_distant = (offset > V::WIDTH) & (length > V::WIDTH);
        let next =
            V::load(select_unpredictable(is_distant, from.add(V::WIDTH).cast_const(), REPEATS.0[0].as_ptr()));
        let distant_mask = V::splat(u8::from(is_distant).wrapping_neg());
        let second = first.xor(first.xor(next).and(distant_mask));
        second.store(to.add(step));
        let mut at = step + V::WIDTH;
        if length <= at {
            return;
        }
        if is_distant {
            return copy::<V>(from.add(at), to.add(at), length - at);
        }
        at = 2 * step;
        while at < length {
            for _ in 0..STRIDE / V::WIDTH {
                first.store(to.add(at));
                at += step;
            }
        }
    }
}
