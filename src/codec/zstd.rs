//! Zstd (filter 32015), and the zstd blocks of bitshuffle and Blosc: Zstandard frames (RFC 8878).
//!
//! A frame may end in a checksum, which is then verified.

use std::cell::Cell;

use rust_zstd::Decompressor;

use crate::error::{Result, error};

thread_local! {
    /// Keeps the entropy tables allocated from one small block to the next.
    static DECODER: Cell<Option<Box<Decompressor>>> = const { Cell::new(None) };
}

/// The output serves as the window, so the sizes that a frame declares cost no memory.
pub fn decode(input: &[u8], _parameters: &[u32], out: &mut [u8]) -> Result<usize> {
    let mut decoder = DECODER.take().unwrap_or_default();
    let result = decoder.decompress_to_slice(input, out);
    DECODER.set(Some(decoder));
    result.map_err(|cause| error!(Damaged, "the zstd stream is corrupt or longer than its chunk: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_chunk_from_h5py_only_if_it_is_whole_and_fits() {
        let chunk = b"\x28\xb5\x2f\xfd\x20\x30\x65\x00\x00\x30\x66\x72\x61\x6d\x65\x20\x01\x00\x03\x95\x22";
        assert!(decode(chunk, &[], &mut [0; 47]).is_err());
        assert!(decode(&chunk[..chunk.len() - 1], &[], &mut [0; 48]).is_err());
        let mut out = [0xff; 48];
        assert_eq!(decode(chunk, &[], &mut out).unwrap(), 48);
        assert_eq!(out[..], b"frame ".repeat(8));
    }
}
