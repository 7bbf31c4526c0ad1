//! Copying a few bytes at a time, where a call for each copy would cost more than the bytes do.

/// Copies a slice to one of the same length. In a loop over equal lengths, the choice of moves is predicted.
#[inline(always)]
pub fn copy_short(from: &[u8], to: &mut [u8]) {
    /// Two moves that may overlap cover any length from `N` to twice that.
    #[inline(always)]
    fn both_ends<const N: usize>(from: &[u8], to: &mut [u8]) {
        let back = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[back..][..N].copy_from_slice(&from[back..]);
    }
    match from.len() {
        1 => to[0] = from[0],
        2..4 => both_ends::<2>(from, to),
        4..8 => both_ends::<4>(from, to),
        8..16 => both_ends::<8>(from, to),
        16..32 => both_ends::<16>(from, to),
        32..=64 => both_ends::<32>(from, to),
        _ => to.copy_from_slice(from),
    }
}

/// Copies the first `len` bytes of every `from_step` to the start of every `to_step`, until either slice ends.
pub fn copy_spaced(from: &[u8], from_step: usize, to: &mut [u8], to_step: usize, len: usize) {
    #[inline(always)]
    fn sized(from: &[u8], from_step: usize, to: &mut [u8], to_step: usize, len: usize) {
        for (to, from) in to.chunks_mut(to_step).zip(from.chunks(from_step)) {
            copy_short(&from[..len], &mut to[..len]);
        }
    }
    // A length that the compiler knows turns each copy into one move.
    match len {
        0 => {}
        1 => sized(from, from_step, to, to_step, 1),
        2 => sized(from, from_step, to, to_step, 2),
        4 => sized(from, from_step, to, to_step, 4),
        8 => sized(from, from_step, to, to_step, 8),
        _ => sized(from, from_step, to, to_step, len),
    }
}

#[test]
fn every_length_is_copied_and_nothing_beside_it() {
    let from: Vec<u8> = (1..=240).collect();
    for len in 0..80 {
        let mut to = vec![0; 2 * 81 + len];
        copy_spaced(&from, 80, &mut to, 81, len);
        let expected = |at: usize| if at % 81 < len { from[at / 81 * 80 + at % 81] } else { 0 };
        assert_eq!(to, Vec::from_iter((0..to.len()).map(expected)));
    }
}
