//! LZF (filter 32000): one bare LZF stream.
//!
//! A control byte below 32 is followed by that many literals plus one. Any other starts a match: its top
//! three bits are the length less two (7 adds the next byte), and its low five bits and one more byte are
//! the distance less one.

use crate::error::{Result, error};

/// Control bytes from this one on start a match.
pub const FIRST_MATCH: usize = 32;
/// A match's length lies this many bits up in its control byte, above the high bits of its distance.
pub const LENGTH_SHIFT: u32 = 5;
pub const LOW_BITS: usize = (1 << LENGTH_SHIFT) - 1;
/// The length in a control byte that says that more length follows.
pub const LONG_MATCH: usize = 7;
/// A match is this much longer than its stored length.
pub const LENGTH_BIAS: usize = 2;
/// A match of up to this many bytes is copied with one move of a fixed size.
const SHORT_MATCH: usize = 16;

pub fn decode(input: &[u8], _parameters: &[u32], out: &mut [u8]) -> Result<usize> {
    expand(input, out).ok_or_else(|| error!(Damaged, "the LZF stream is corrupt or longer than its chunk"))
}

fn expand(mut input: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut at = 0;
    while let Some(control) = byte(&mut input) {
        at = if control < FIRST_MATCH {
            copy_literals(&mut input, out, at, control + 1)?
        } else {
            let extra = if control >> LENGTH_SHIFT == LONG_MATCH { byte(&mut input)? } else { 0 };
            let distance = ((control & LOW_BITS) << 8) + byte(&mut input)? + 1;
            copy_match(out, at, distance, (control >> LENGTH_SHIFT) + extra + LENGTH_BIAS)?
        };
    }
    Some(at)
}

/// Takes one byte from the front of the input.
#[inline]
pub fn byte(input: &mut &[u8]) -> Option<usize> {
    input.split_off_first().map(|&byte| byte.into())
}

/// Moves up to 32 literals to `out[at..]` and returns where they end. Later bytes may be overwritten.
#[inline]
pub fn copy_literals(input: &mut &[u8], out: &mut [u8], at: usize, len: usize) -> Option<usize> {
    let out = out.get_mut(at..)?;
    // Copying a fixed 32 bytes takes two instructions, where copying `len` would take a call.
    match (input.first_chunk::<32>(), out.first_chunk_mut()) {
        (Some(from), Some(to)) => *to = *from,
        _ => out.get_mut(..len)?.copy_from_slice(input.get(..len)?),
    }
    *input = &input[len..];
    Some(at + len)
}

/// Repeats earlier output at `out[at..]` and returns where it ends. Later bytes may be overwritten.
///
/// `distance` is at least one.
#[inline]
pub fn copy_match(out: &mut [u8], mut at: usize, distance: usize, len: usize) -> Option<usize> {
    let from = at.checked_sub(distance)?;
    let end = at.checked_add(len).filter(|&end| end <= out.len())?;
    if len <= distance.min(SHORT_MATCH) && at + SHORT_MATCH <= out.len() {
        out.copy_within(from..from + SHORT_MATCH, at);
        return Some(end);
    }
    // Where the match overlaps itself, each pass doubles the pattern.
    while at < end {
        let step = (at - from).min(end - at);
        out.copy_within(from..from + step, at);
        at += step;
    }
    Some(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_chunk_from_h5py_only_if_it_is_whole_and_fits() {
        let chunk = b"\x06\x66\x72\x61\x6d\x65\x20\x66\xe0\x1e\x05\x01\x65\x20";
        assert!(decode(chunk, &[], &mut [0; 47]).is_err());
        assert!(decode(&chunk[..chunk.len() - 1], &[], &mut [0; 48]).is_err());
        let mut out = [0xff; 48];
        assert_eq!(decode(chunk, &[], &mut out).unwrap(), 48);
        assert_eq!(out[..], b"frame ".repeat(8));
    }
}
