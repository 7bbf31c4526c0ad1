//! One thread's way from bands to the sums of their frames.

use super::arithmetic::Precision;
use super::divisors;
use super::projection::Projection;
use super::strip_pixels::{Block, Carrier};
use super::totals::{Adder, Totals};
use crate::buffer::Buffer;
use crate::dtype::Dtype;
use crate::error::{Result, error};
use crate::limits::reserve;

/// What a thread keeps from one band of some frames to the next.
#[derive(Default)]
pub struct Sums {
    totals: Totals,
    adder: Adder,
    pixels: Carrier,
    divisors: Totals,
    flags: Carrier,
    valid_norm: Buffer,
}

impl Sums {
    /// Takes the next band, with its validity if that is needed.
    ///
    /// After the last rows that have weights, it appends the frames' results to `out`, each as its 64 bits.
    pub(super) fn add(
        &mut self,
        projection: &Projection,
        band: &Block,
        valid: &[u8],
        out: &mut Vec<u64>,
    ) -> Result<()> {
        let layout = &*projection.layout;
        let precision = Precision::of(band.dtype, layout.is_membership);
        let weighted_rows = &layout.bounds[0];
        if band.rows.contains(&weighted_rows.start) {
            self.totals.reset(band.frames, layout.outputs, precision)?;
            if projection.is_mean {
                self.divisors.reset(band.frames, layout.outputs, Precision::F64)?;
            }
        }

        let first = layout.strips.partition_point(|strip| strip.rows.end <= band.rows.start);
        let end = layout.strips.partition_point(|strip| strip.rows.start < band.rows.end);
        let valid = Block { dtype: Dtype::U8, bytes: valid, ..band.clone() };
        for number in first..end {
            let strip = &layout.strips[number];
            if let Some(pixels) = self.pixels.complete(strip, band)? {
                self.adder.add(&layout.strips[number..], &pixels, precision, &mut self.totals)?;
            }
            if projection.is_mean
                && let Some(valid) = self.flags.complete(strip, &valid)?
            {
                divisors::add(projection, strip, &valid, &mut self.valid_norm, &mut self.divisors)?;
            }
        }

        if band.rows.contains(&(weighted_rows.end - 1)) {
            reserve(out, band.frames * layout.outputs)?;
            let dtype = projection.dtype(band.dtype);
            for frame in 0..band.frames {
                let first = out.len();
                self.append_totals(frame, precision, dtype, out)?;
                if projection.is_mean {
                    divide(&mut out[first..], self.divisors.of_frame(frame));
                }
            }
        }
        Ok(())
    }

    /// Appends the bits that a frame's totals have as `dtype`.
    fn append_totals(
        &self,
        frame: usize,
        precision: Precision,
        dtype: Dtype,
        out: &mut Vec<u64>,
    ) -> Result<()> {
        let totals = &self.totals;
        match precision {
            Precision::I128 => {
                for total in totals.of_frame(frame) {
                    out.push(integer_bits(total, dtype)?);
                }
            }
            Precision::I64 => {
                for total in totals.of_frame::<i64>(frame) {
                    out.push(integer_bits(total.into(), dtype)?);
                }
            }
            _ if dtype == Dtype::F64 => out.extend(totals.of_frame(frame).map(f64::to_bits)),
            // These are sums of 16-bit integers, which an `f64` holds exactly.
            _ => out.extend(totals.of_frame(frame).map(|total: f64| total as i64 as u64)),
        }
        Ok(())
    }
}

#[inline]
fn integer_bits(total: i128, dtype: Dtype) -> Result<u64> {
    let bits = match dtype {
        Dtype::U64 => u64::try_from(total).ok(),
        Dtype::I64 => i64::try_from(total).ok().map(i64::cast_unsigned),
        _ => Some((total as f64).to_bits()),
    };
    bits.ok_or_else(|| {
        error!(Request, "the sum {total} does not fit {dtype}; floats as weights give float64")
    })
}

fn divide(sums: &mut [u64], divisors: impl Iterator<Item = f64>) {
    for (sum, divisor) in bytemuck::cast_slice_mut::<u64, f64>(sums).iter_mut().zip(divisors) {
        *sum = if divisor == 0.0 { f64::NAN } else { *sum / divisor };
    }
}
