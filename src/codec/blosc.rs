//! Blosc (filter 32001): one [Blosc chunk](super::blosc_chunk).

use super::blosc_chunk::BloscChunk;
use super::blosc_header::Header;
use super::input::Input;
use super::method::{Context, Needs, PartDecoder};
use crate::error::Result;

/// Which parameter names the codec, and its value for zlib.
const CODEC_PARAMETER: usize = 6;
const ZLIB: u32 = 4;

/// Of Blosc's codecs only zlib has checksums, and all of a chunk's are verified whatever the window.
pub fn needs(parameters: &[u32]) -> Needs {
    if parameters.get(CODEC_PARAMETER) == Some(&ZLIB) { Needs::Everything } else { Needs::Front }
}

pub fn decoder() -> Box<dyn PartDecoder> {
    Box::<Blosc>::default()
}

#[derive(Default)]
struct Blosc(BloscChunk);

impl PartDecoder for Blosc {
    fn open(&mut self, input: &mut Input, context: &Context) -> Result<usize> {
        let header = Header::read(input, 0)?;
        let total = header.total;
        context.check_claim("blosc", total)?;
        self.0.open(input, header, 1)?;
        Ok(total)
    }

    fn has_checksums(&self) -> bool {
        self.0.has_checksums()
    }

    fn copy(&mut self, input: &mut Input, at: usize, out: &mut [u8]) -> Result<()> {
        self.0.copy(input, at, out)
    }
}
