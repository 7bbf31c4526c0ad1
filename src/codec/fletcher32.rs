//! Fletcher-32 (filter 3): the payload, then its Fletcher-32 checksum.
//!
//! The checksum is two little-endian `u16`: the ones'-complement sum of the payload's big-endian 16-bit
//! words, then the sum of those running sums. An odd payload is padded with a zero. Early versions of
//! libhdf5 summed little-endian words, which swaps the bytes of each sum; both forms are accepted.

use crate::error::{Result, bail, ensure};

/// Words that are summed side by side.
const LANES: usize = 16;
/// Words that one lane can take before its second sum overflows a `u32`.
const ROWS: usize = 256;

/// Returns the payload if its checksum is right.
pub fn verify(input: &[u8]) -> Result<&[u8]> {
    let Some((payload, &stored)) = input.split_last_chunk::<4>() else {
        bail!(Damaged, "the chunk is too short to hold a Fletcher-32 checksum");
    };
    let [[a, b], [c, d]] = sums(payload).map(u16::to_le_bytes);
    let matches = stored == [b, a, d, c] || stored == [a, b, c, d];
    ensure!(matches || cfg!(fuzzing), Damaged, "the chunk does not match its Fletcher-32 checksum");
    Ok(payload)
}

/// Both sums, over little-endian words.
fn sums(payload: &[u8]) -> [u16; 2] {
    let mut first = 0;
    let mut second = 0;
    let (rows, tail) = payload.as_chunks::<{ 2 * LANES }>();
    for block in rows.chunks(ROWS) {
        let (firsts, seconds) = lane_sums(block);
        second += first * (block.len() * LANES) as u64;
        for lane in 0..LANES {
            first += u64::from(firsts[lane]);
            second += LANES as u64 * u64::from(seconds[lane]) - lane as u64 * u64::from(firsts[lane]);
        }
        first = fold(first);
        second = fold(second);
    }
    for word in tail.chunks(2) {
        first += u64::from(u16::from_le_bytes([word[0], *word.get(1).unwrap_or(&0)]));
        second += first;
    }
    [fold(first) as u16, fold(second) as u16]
}

/// Both sums of each column of words. Kept out of line, where the compiler vectorises it.
#[inline(never)]
fn lane_sums(rows: &[[u8; 2 * LANES]]) -> ([u32; LANES], [u32; LANES]) {
    let mut firsts = [0; LANES];
    let mut seconds = [0; LANES];
    for row in rows {
        let words: [u16; LANES] = bytemuck::cast(*row);
        for lane in 0..LANES {
            firsts[lane] += u32::from(u16::from_le(words[lane]));
            seconds[lane] += firsts[lane];
        }
    }
    (firsts, seconds)
}

/// Reduces modulo 65535 as end-around carries do: only zero gives zero.
fn fold(sum: u64) -> u64 {
    if sum == 0 { 0 } else { (sum - 1) % 65535 + 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_checksums_from_libhdf5_in_both_forms() {
        let payload: Vec<u8> = (0..20_001).map(|i| (i % 251) as u8).collect();
        let [a, b, c, d] = *b"\x79\x4b\x49\x12";
        for checksum in [[a, b, c, d], [b, a, d, c]] {
            assert_eq!(verify(&[&payload[..], &checksum].concat()).unwrap(), payload);
        }
        assert!(verify(&[&payload[1..], &[a, b, c, d]].concat()).unwrap_err().reason().contains("checksum"));
    }

    #[test]
    fn only_zeros_sum_to_zero() {
        assert_eq!(sums(&[0; 20_000]), [0, 0]);
        assert_eq!(sums(&[0xff; 20_000]), [0xffff, 0xffff]);
    }
}
