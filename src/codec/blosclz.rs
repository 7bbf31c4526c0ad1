//! BloscLZ, the default codec inside a Blosc chunk.
//!
//! The tokens are those of [LZF](super::lzf), with three differences. The top three bits of the first byte
//! are ignored. A long match goes on adding length bytes for as long as they are 255. The greatest
//! distance, 8192, is followed by a big-endian `u16` that adds to it.

use super::lzf::{
    FIRST_MATCH, LENGTH_BIAS, LENGTH_SHIFT, LONG_MATCH, LOW_BITS, byte, copy_literals, copy_match,
};
use crate::error::{Result, error};

/// The distance after which two more bytes of distance follow.
const FAR: usize = 8192;

/// Decodes one stream and returns its length.
pub fn decode(input: &[u8], out: &mut [u8]) -> Result<usize> {
    expand(input, out)
        .ok_or_else(|| error!(Damaged, "the BloscLZ stream is corrupt or longer than its block"))
}

fn expand(mut input: &[u8], out: &mut [u8]) -> Option<usize> {
    let first = byte(&mut input)? & LOW_BITS;
    let mut at = copy_literals(&mut input, out, 0, first + 1)?;
    while let Some(control) = byte(&mut input) {
        if control < FIRST_MATCH {
            at = copy_literals(&mut input, out, at, control + 1)?;
            continue;
        }
        let mut len = (control >> LENGTH_SHIFT) + LENGTH_BIAS;
        let mut more = control >> LENGTH_SHIFT == LONG_MATCH;
        while more {
            let extra = byte(&mut input)?;
            len = len.checked_add(extra)?;
            more = extra == 255;
        }
        let mut distance = ((control & LOW_BITS) << 8) + byte(&mut input)? + 1;
        if distance == FAR {
            distance += (byte(&mut input)? << 8) + byte(&mut input)?;
        }
        at = copy_match(out, at, distance, len)?;
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_and_far_matches() {
        // "abc", then 9 + 32 * 255 + 21 more "c", then three bytes from 8192 + 1 back, then "!".
        let stream = [&b"\x22abc\xe0"[..], &[255; 32], b"\x15\x00\x3f\xff\x00\x01\x00!"].concat();
        let mut out = vec![0; 8197];
        assert_eq!(decode(&stream, &mut out).unwrap(), 8197);
        assert_eq!(out, [&b"ab"[..], &[b'c'; 8191], b"abc!"].concat());
        assert!(decode(&stream, &mut out[..8196]).is_err());
    }

    #[test]
    fn refuses_a_match_before_the_start() {
        assert!(decode(b"\x00a\x20\x01", &mut [0; 64]).is_err());
    }
}
