//! Deflate (filter 1): a zlib stream. Its checksum comes last, so no value counts until all are inflated.

use zlib_rs::{Inflate, InflateFlush, Status};

use crate::error::{Result, bail};

/// The base-2 logarithm of the largest window that the format allows.
const WINDOW_BITS: u8 = 15;

pub fn decode(input: &[u8], _parameters: &[u32], out: &mut [u8]) -> Result<usize> {
    let has_zlib_header = true;
    let mut stream = Inflate::new(has_zlib_header, WINDOW_BITS);
    match stream.decompress(input, out, InflateFlush::Finish) {
        Ok(Status::StreamEnd) => Ok(stream.total_out() as usize),
        Ok(_) => bail!(Damaged, "the deflate stream is cut short or holds more than its chunk"),
        Err(_) => {
            let cause = stream.error_message().unwrap_or("it is invalid").replace("data check", "checksum");
            bail!(Damaged, "the deflate stream is damaged: {cause}")
        }
    }
}
