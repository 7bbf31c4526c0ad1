//! Bob Jenkins' lookup3 hash, which HDF5 uses for metadata checksums and for indexing names.

pub fn lookup3(bytes: &[u8]) -> u32 {
    let mut state = [0xdead_beef_u32.wrapping_add(bytes.len() as u32); 3];
    if bytes.is_empty() {
        return state[2];
    }
    let absorb = |state: &mut [u32; 3], block: &[u8; 12]| {
        for (value, word) in state.iter_mut().zip(block.as_chunks().0) {
            *value = value.wrapping_add(u32::from_le_bytes(*word));
        }
    };
    let (body, end) = bytes.split_at((bytes.len() - 1) / 12 * 12);
    for block in body.as_chunks().0 {
        absorb(&mut state, block);
        for (round, turn) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
            let (x, y, z) = (round % 3, (round + 1) % 3, (round + 2) % 3);
            state[x] = state[x].wrapping_sub(state[z]) ^ state[z].rotate_left(turn);
            state[z] = state[z].wrapping_add(state[y]);
        }
    }
    let mut last = [0; 12];
    last[..end.len()].copy_from_slice(end);
    absorb(&mut state, &last);
    for (round, turn) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let (x, y) = ((round + 2) % 3, (round + 1) % 3);
        state[x] = (state[x] ^ state[y]).wrapping_sub(state[y].rotate_left(turn));
    }
    state[2]
}

/// Whether `stored` is the checksum of `bytes`. Always true when fuzzing, so that the fuzzer gets inside.
pub fn matches(bytes: &[u8], stored: &[u8]) -> bool {
    cfg!(fuzzing) || lookup3(bytes).to_le_bytes() == stored
}

/// Whether the last four bytes are the checksum of the others.
pub fn is_sealed(block: &[u8]) -> bool {
    block.split_last_chunk::<4>().is_some_and(|(bytes, stored)| matches(bytes, stored))
}

#[test]
fn published_values() {
    assert_eq!(lookup3(b""), 0xdead_beef);
    assert_eq!(lookup3(b"Four score and seven years ago"), 0x1777_0551);
}
