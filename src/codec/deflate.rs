//! Deflate (filter 1): a zlib stream, inflated only as far as it is read.

use zlib_rs::{Inflate, InflateFlush, Status};

use super::input::Input;
use crate::buffer::Buffer;
use crate::error::{Result, ensure, error};

/// Inflates into `out`, and says whether the stream ended.
fn inflate(stream: &mut Inflate, input: &[u8], out: &mut [u8]) -> Result<bool> {
    let status = stream.decompress(input, out, InflateFlush::NoFlush);
    let cause = || stream.error_message().unwrap_or("it is invalid").replace("data check", "checksum");
    Ok(status.map_err(|_| error!(Damaged, "the deflate stream is damaged: {}", cause()))?
        == Status::StreamEnd)
}

pub fn decode(input: &[u8], _parameters: &[u32], out: &mut [u8]) -> Result<usize> {
    let mut stream = Inflate::new(true, 15);
    ensure!(
        inflate(&mut stream, input, out)?,
        Damaged,
        "the deflate stream is cut short or holds more than its chunk"
    );
    Ok(stream.total_out() as usize)
}

/// The start of a chunk, which grows on demand.
#[derive(Default)]
pub struct Prefix {
    stream: Option<Inflate>,
    bytes: Buffer,
}

impl Prefix {
    pub fn start(&mut self, total: usize) -> Result<()> {
        self.stream.get_or_insert_with(|| Inflate::new(true, 15)).reset(true);
        self.bytes.resize(total).map(drop)
    }

    /// At least the first `len` bytes. The checksum is verified when the last one is reached.
    pub fn get(&mut self, input: &mut Input, len: usize) -> Result<&[u8]> {
        let (Some(stream), bytes) = (&mut self.stream, self.bytes.get_mut()) else { return Ok(&[]) };
        let (read, done) = (stream.total_in() as usize, stream.total_out() as usize);
        if done < len {
            let has_ended = inflate(stream, &input.all()?[read..], &mut bytes[done..len])?;
            let is_sound = stream.total_out() == len as u64 && has_ended == (len == bytes.len());
            ensure!(is_sound, Damaged, "the deflate stream does not hold the chunk's {} bytes", bytes.len());
        }
        Ok(bytes)
    }
}
