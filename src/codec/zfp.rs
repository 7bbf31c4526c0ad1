//! ZFP (filter 32013): a ZFP stream of 32-bit or 64-bit numbers in up to four dimensions.
//!
//! The first parameter is the plugin's version. The others hold the stream's header, which gives the type,
//! the shape and the mode, so that the chunks need none.

use bytemuck::{Pod, cast_slice_mut, try_cast_slice_mut};
use zfp_rs::{
    ZfpBitStreamRef, ZfpConfig, ZfpFieldMetadata, ZfpFieldMut, ZfpHeaderMask, ZfpScalar, ZfpScalarType,
};

use crate::error::{Result, bail, ensure, error};
use crate::limits::zeroed;

/// The most parameters that the header takes.
const HEADER_WORDS: usize = 6;
/// The size of the words in which the decoder reads its input.
const STREAM_WORD: usize = size_of::<u64>();

struct Header {
    field: ZfpFieldMetadata,
    mode: ZfpConfig,
    /// Whether the writer's machine was big-endian, and the dataset's type with it.
    is_big_endian: bool,
}

impl Header {
    fn parse(parameters: &[u32]) -> Result<Self> {
        let [_version, stored @ ..] = parameters else {
            bail!(Damaged, "the ZFP filter has no parameters");
        };
        // The header is a string of bytes, which the writer's machine grouped into words.
        let is_big_endian = stored.first().is_some_and(|magic| magic.to_be_bytes().starts_with(b"zfp"));
        let mut words = [0u32; HEADER_WORDS];
        for (word, stored) in words.iter_mut().zip(stored) {
            *word = if is_big_endian { stored.swap_bytes() } else { *stored };
        }
        let words: [u64; HEADER_WORDS / 2] = bytemuck::cast(words);
        let header = ZfpBitStreamRef::from_words(&words)
            .read_header(ZfpHeaderMask::FULL)
            .map_err(|cause| error!(Damaged, "the ZFP filter's parameters are wrong: {cause}"))?;
        match (header.metadata, header.config) {
            (Some(field), Some(mode)) if header.bits_read <= 32 * stored.len() => {
                Ok(Self { field, mode, is_big_endian })
            }
            _ => bail!(Damaged, "the ZFP filter has too few parameters"),
        }
    }
}

pub fn decode(input: &[u8], parameters: &[u32], out: &mut [u8]) -> Result<usize> {
    let header = Header::parse(parameters)?;
    match header.field.scalar_type {
        ZfpScalarType::I32 => decode_as::<i32>(input, &header, out),
        ZfpScalarType::I64 => decode_as::<i64>(input, &header, out),
        ZfpScalarType::F32 => decode_as::<f32>(input, &header, out),
        ZfpScalarType::F64 => decode_as::<f64>(input, &header, out),
    }
}

fn decode_as<T: ZfpScalar + Pod>(input: &[u8], header: &Header, out: &mut [u8]) -> Result<usize> {
    // Axes that the field does not have are given as 0.
    let len = header.field.dims.iter().fold(size_of::<T>(), |len, &axis| len.saturating_mul(axis.max(1)));
    ensure!(len <= out.len(), Damaged, "ZFP claims {len} bytes for a chunk of at most {}", out.len());
    let out = &mut out[..len];
    let values: &mut [T] = try_cast_slice_mut(out).expect("a decoder's buffers are aligned");
    let mut field = ZfpFieldMut::new(values, header.field.dims)
        .map_err(|cause| error!(Damaged, "the ZFP filter's parameters are wrong: {cause}"))?;

    // The decoder notices a stream that is cut short only if a whole word is lacking. So the padding that
    // makes whole words goes in front.
    let mut words: Vec<u64> = zeroed(input.len().div_ceil(STREAM_WORD))?;
    let padding = words.len() * STREAM_WORD - input.len();
    cast_slice_mut(&mut words)[padding..].copy_from_slice(input);
    let mut stream = ZfpBitStreamRef::from_words(&words);
    stream.seek_read(8 * padding as u64);
    stream
        .decompress(&header.mode, &mut field)
        .map_err(|_| error!(Damaged, "the ZFP stream is cut short"))?;

    if header.is_big_endian {
        out.chunks_exact_mut(size_of::<T>()).for_each(<[u8]>::reverse);
    }
    Ok(len)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The plugin's reversible encoding of the `i32` values 1, 2, 3 and 300.
    const PARAMETERS: [u32; 4] = [0x1010_5111, 0x0570_667a, 0x0000_0030, 0x8800_0000];
    const CHUNK: &[u8] = b"\x1f\x00\x00\x10\x80\x88\x08\x30";

    #[test]
    fn gives_the_byte_order_of_the_writers_machine() {
        let mut out = [0u32; 4];
        decode(CHUNK, &PARAMETERS, cast_slice_mut(&mut out)).unwrap();
        assert_eq!(out, [1, 2, 3, 300]);
        decode(CHUNK, &PARAMETERS.map(u32::swap_bytes), cast_slice_mut(&mut out)).unwrap();
        assert_eq!(out, [1, 2, 3, 300].map(u32::swap_bytes));
    }

    #[test]
    fn refuses_a_field_that_is_larger_than_the_chunk() {
        let mut parameters = PARAMETERS;
        parameters[2] |= 0xffff_fff0;
        let error = decode(CHUNK, &parameters, cast_slice_mut(&mut [0u32; 4])).unwrap_err();
        assert!(error.reason().contains("claims"), "{error}");
    }
}
