//! Scale-offset (filter 6): each value less the chunk's minimum, in as few bits as hold them all.
//!
//! ```text
//! u32 bits per value, u8 bytes in the minimum, the minimum padded to 16 bytes        (little-endian)
//! the codes, most significant bit first
//! ```
//!
//! Floats were multiplied by a power of ten and rounded. If the dataset has a fill value, the code of all
//! ones stands for it. Values that need their full width are stored as they are, but little-endian.
//!
//! The parameters are the method, its factor, the number of elements, the class (1 = float), size,
//! signedness and byte order (1 = big-endian), whether there is a fill value, and that value, low word first.

use super::bits::{Bits, copy_unpacked, fill};
use crate::error::{Result, bail, ensure, error};

const HEADER_LEN: usize = 21;
const MINIMUM_LEN_AT: usize = 4;
const MINIMUM_AT: usize = 5;

// The methods.
const DECIMAL_SCALE: u32 = 0;
const EXPONENT_SCALE: u32 = 1;
const INTEGER: u32 = 2;

// The classes of type.
const INTEGER_CLASS: u32 = 0;
const FLOAT_CLASS: u32 = 1;

// The byte orders.
const LITTLE_ENDIAN: u32 = 0;
const BIG_ENDIAN: u32 = 1;

pub fn decode(input: &[u8], parameters: &[u32], out: &mut [u8]) -> Result<usize> {
    let Some(&[method, factor, count, class, size, _, order, has_fill, fill_low, fill_high]) =
        parameters.first_chunk()
    else {
        bail!(Damaged, "the scale-offset filter has too few parameters");
    };
    ensure!(method != EXPONENT_SCALE, Unsupported, "scale-offset with exponent scaling is not supported");
    ensure!(
        matches!(
            (method, class, size),
            (INTEGER, INTEGER_CLASS, 1 | 2 | 4 | 8) | (DECIMAL_SCALE, FLOAT_CLASS, 4 | 8)
        ) && matches!(order, LITTLE_ENDIAN | BIG_ENDIAN),
        Damaged,
        "the scale-offset filter's parameters do not describe a valid type"
    );
    let full_width = 8 * size;
    let size = size as usize;
    let big_endian = order == BIG_ENDIAN;
    // An integer's factor is its width in bits. Asked to keep them all, the filter writes no header.
    if method == INTEGER && factor == full_width {
        return copy_unpacked(input, out);
    }

    let truncated = || error!(Damaged, "the scale-offset data is truncated");
    let len = size.saturating_mul(count as usize);
    let out = out
        .get_mut(..len)
        .ok_or_else(|| error!(Damaged, "the scale-offset data is longer than its chunk"))?;
    let (header, codes) = input.split_first_chunk::<HEADER_LEN>().ok_or_else(truncated)?;
    let width = u32::from_le_bytes([header[0], header[1], header[2], header[3]]);
    ensure!(width <= full_width, Damaged, "scale-offset stores {width} bits of a {full_width}-bit value");
    if width == full_width {
        out.copy_from_slice(codes.get(..len).ok_or_else(truncated)?);
        if big_endian {
            out.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        return Ok(len);
    }

    let mut minimum = [0; size_of::<u64>()];
    let minimum_len = usize::from(header[MINIMUM_LEN_AT]).min(minimum.len());
    minimum[..minimum_len].copy_from_slice(&header[MINIMUM_AT..][..minimum_len]);
    let minimum = u64::from_le_bytes(minimum);
    let fill_code = (has_fill == 1).then_some((1 << width) - 1);
    let fill_value = (u64::from(fill_high) << 32) | u64::from(fill_low);
    let codes = Codes { bits: Bits::new(codes), width, fill_code, fill_value, size, big_endian };
    // libhdf5 computes in the precision of the type, and divides; anything else rounds differently.
    let restored = if method == INTEGER {
        codes.restore(out, |code| code.wrapping_add(minimum))
    } else if size == 4 {
        let scale = 10f32.powf(factor as i32 as f32);
        let minimum = f32::from_bits(minimum as u32);
        codes.restore(out, |code| (code as i32 as f32 / scale + minimum).to_bits().into())
    } else {
        let scale = 10f64.powf(f64::from(factor as i32));
        let minimum = f64::from_bits(minimum);
        codes.restore(out, |code| (code as i64 as f64 / scale + minimum).to_bits())
    };
    restored.map(|()| len).ok_or_else(truncated)
}

/// The packed codes of a chunk, and what it takes to write their values.
struct Codes<'a> {
    bits: Bits<'a>,
    width: u32,
    fill_code: Option<u64>,
    fill_value: u64,
    size: usize,
    big_endian: bool,
}

impl Codes<'_> {
    /// Fills `out` with the fill value or the `value` of each code.
    fn restore(self, out: &mut [u8], value: impl Fn(u64) -> u64) -> Option<()> {
        let Self { mut bits, width, fill_code, fill_value, size, big_endian } = self;
        // Inlined into the loop for each size, the reader stays in registers.
        fill(
            out,
            size,
            big_endian,
            #[inline(always)]
            || {
                let code = bits.read(width)?;
                Some(if Some(code) == fill_code { fill_value } else { value(code) })
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_integers_with_a_fill_value_from_libhdf5() {
        let chunk =
            b"\x04\x00\x00\x00\x08\xfd\xff\xff\xff\xff\xff\xff\xff\x00\x00\x00\x00\x00\x00\x00\x00\x0f\
            \x73\x00";
        let mut out = [0xff; 8];
        assert_eq!(decode(chunk, &[2, 0, 4, 0, 2, 1, 1, 1, 999, 0], &mut out).unwrap(), 8);
        assert_eq!(out, [-3, 999, 4, 0].map(i16::to_be_bytes).as_flattened());
    }

    #[test]
    fn rounds_floats_as_libhdf5_does() {
        let chunk =
            b"\x0a\x00\x00\x00\x08\x2d\xb2\xb5\xc0\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xac\
            \xc0\x0e\x08";
        let mut out = [0xff; 12];
        assert_eq!(decode(chunk, &[0, 2, 3, 1, 4, 0, 0, 1, 0, 0], &mut out).unwrap(), 12);
        assert_eq!(out, [1.2319999, -5.678, 3.3019996].map(f32::to_le_bytes).as_flattened());
    }
}
