//! Bob Jenkins' lookup3 hash, which HDF5 uses for metadata checksums and for indexing names.

/// The bytes that a stored checksum takes.
pub const CHECKSUM_LEN: usize = 4;

const SEED: u32 = 0xdead_beef;
/// The hash takes in three 32-bit words at a time.
const BLOCK_LEN: usize = 12;
/// How far each round rotates, between blocks and after the last one.
const MIXING_ROTATIONS: [u32; 6] = [4, 6, 8, 16, 19, 4];
const FINAL_ROTATIONS: [u32; 7] = [14, 11, 25, 16, 4, 14, 24];

pub fn lookup3(bytes: &[u8]) -> u32 {
    let mut state = [SEED.wrapping_add(bytes.len() as u32); 3];
    if bytes.is_empty() {
        return state[2];
    }
    // The last block is treated differently even when it is full.
    let (body, end) = bytes.split_at((bytes.len() - 1) / BLOCK_LEN * BLOCK_LEN);
    for block in body.as_chunks().0 {
        absorb(&mut state, block);
        for (round, rotation) in MIXING_ROTATIONS.into_iter().enumerate() {
            let [x, y, z] = [round % 3, (round + 1) % 3, (round + 2) % 3];
            state[x] = state[x].wrapping_sub(state[z]) ^ state[z].rotate_left(rotation);
            state[z] = state[z].wrapping_add(state[y]);
        }
    }
    let mut last = [0; BLOCK_LEN];
    last[..end.len()].copy_from_slice(end);
    absorb(&mut state, &last);
    for (round, rotation) in FINAL_ROTATIONS.into_iter().enumerate() {
        let [x, y] = [(round + 2) % 3, (round + 1) % 3];
        state[x] = (state[x] ^ state[y]).wrapping_sub(state[y].rotate_left(rotation));
    }
    state[2]
}

fn absorb(state: &mut [u32; 3], block: &[u8; BLOCK_LEN]) {
    for (value, word) in state.iter_mut().zip(block.as_chunks().0) {
        *value = value.wrapping_add(u32::from_le_bytes(*word));
    }
}

/// Whether `stored` is the checksum of `bytes`. Always true when fuzzing, so that the fuzzer gets inside.
pub fn matches(bytes: &[u8], stored: &[u8]) -> bool {
    cfg!(fuzzing) || lookup3(bytes).to_le_bytes() == stored
}

/// Whether the block ends with the checksum of its other bytes.
pub fn is_sealed(block: &[u8]) -> bool {
    block.split_last_chunk::<CHECKSUM_LEN>().is_some_and(|(bytes, stored)| matches(bytes, stored))
}

#[test]
fn published_values() {
    assert_eq!(lookup3(b""), 0xdead_beef);
    assert_eq!(lookup3(b"Four score and seven years ago"), 0x1777_0551);
}
