//! Bzip2 (filter 307): one bzip2 stream, with a checksum for each block and one for all.
//!
//! Bytes after its end are ignored.

use ::bzip2::{Decompress, Status};

use crate::error::{Result, ensure, error};

pub fn decode(input: &[u8], _parameters: &[u32], out: &mut [u8]) -> Result<usize> {
    let mut stream = Decompress::new(false);
    let progress = |stream: &Decompress| (stream.total_in() as usize, stream.total_out() as usize);
    // One call handles at most 4 GiB.
    loop {
        let (read, written) = progress(&stream);
        let status = stream
            .decompress(&input[read..], &mut out[written..])
            .map_err(|_| error!(Damaged, "the bzip2 stream is corrupt"))?;
        if status == Status::StreamEnd {
            return Ok(progress(&stream).1);
        }
        ensure!(status != Status::MemNeeded, Limit, "there is no memory for the bzip2 decoder");
        ensure!(
            progress(&stream) != (read, written),
            Damaged,
            "the bzip2 stream is truncated or longer than its chunk"
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_chunk_from_h5py_only_if_it_is_whole_and_fits() {
        let chunk =
            b"\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\xb2\xf6\x43\xd8\x00\x00\x0f\x91\x80\x40\x00\x23\
            \x02\x10\x00\x20\x00\x30\xc0\x02\xa8\x1a\x60\x82\x0d\x1c\x20\xf1\x77\x24\x53\x85\x09\x0b\
            \x2f\x64\x3d\x80";
        assert!(decode(chunk, &[], &mut [0; 47]).is_err());
        assert!(decode(&chunk[..chunk.len() - 1], &[], &mut [0; 48]).is_err());
        let mut out = [0xff; 48];
        assert_eq!(decode(chunk, &[], &mut out).unwrap(), 48);
        assert_eq!(out[..], b"frame ".repeat(8));
    }
}
