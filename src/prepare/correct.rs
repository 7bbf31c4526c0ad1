//! The step that subtracts a dark image and divides by a flat one.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::pixels::Pixels;
use crate::buffer::Values;
use crate::dtype::{Dtype, Real, with_real};
use crate::error::Result;
use crate::request::{Correction, Plan};
use crate::simd::vectorised;

/// Corrects the stored frames that some prepared rows are made of. They become `float32`, and 0 where invalid.
pub fn correct(plan: &Plan, rows: &Range<usize>, pixels: &mut Pixels) -> Result<()> {
    let Some(correction) = &plan.correction else { return Ok(()) };
    let row_len = (plan.bin * plan.window[1].len) as usize;
    let band = rows.start * row_len..rows.end * row_len;
    let stored = pixels.dtype;
    pixels.replace(Dtype::F32, |values, valid, out| {
        let values = values.chunks_exact(band.len() * stored.size());
        let valid = valid.chunks_exact_mut(band.len());
        let out = cast_slice_mut::<u8, f32>(out).chunks_exact_mut(band.len());
        for ((values, valid), out) in values.zip(valid).zip(out) {
            with_real!(stored, S => correct_frame::<S>(correction, &band, cast_slice(values), valid, out));
        }
    })
}

/// Each case has a loop of its own, so that the compiler can vectorise it.
fn correct_frame<S: Real>(
    correction: &Correction,
    band: &Range<usize>,
    values: &[S],
    valid: &mut [u8],
    out: &mut [f32],
) {
    let dark = correction.dark.as_deref();
    let divisors = band_of::<f32>(correction.divisor.as_deref(), band);
    if let Some(dark) = band_of::<f32>(dark, band) {
        subtract_and_divide(values, dark, divisors, valid, out, |value, dark| value.cast::<f32>() - dark);
    } else if let Some(dark) = band_of::<f64>(dark, band) {
        subtract_and_divide(values, dark, divisors, valid, out, |value, dark| (value.to_f64() - dark) as f32);
    } else if let Some(divisors) = divisors {
        vectorised!(for (((out, valid), value), divisor) in
            out.iter_mut().zip(valid).zip(values).zip(divisors)
        {
            store(value.cast::<f32>() / divisor, valid, out);
        });
    }
}

/// A band of an image, if there is one and it has this type.
fn band_of<'a, T: Real>(image: Option<&'a Values>, band: &Range<usize>) -> Option<&'a [T]> {
    Some(&image?.as_slice()?[band.clone()])
}

fn subtract_and_divide<S: Real, D: Real>(
    values: &[S],
    dark: &[D],
    divisors: Option<&[f32]>,
    valid: &mut [u8],
    out: &mut [f32],
    subtract: impl Fn(S, D) -> f32,
) {
    match divisors {
        None => vectorised!(for (((out, valid), value), dark) in
            out.iter_mut().zip(valid).zip(values).zip(dark)
        {
            store(subtract(*value, *dark), valid, out);
        }),
        Some(divisors) => vectorised!({
            let pixels = out.iter_mut().zip(valid).zip(values).zip(dark);
            for ((((out, valid), value), dark), divisor) in pixels.zip(divisors) {
                store(subtract(*value, *dark) / divisor, valid, out);
            }
        }),
    }
}

/// The NaN of an invalid pixel in either image has carried over to the corrected value.
#[inline(always)]
fn store(corrected: f32, valid: &mut u8, out: &mut f32) {
    let is_valid = (*valid != 0) & !corrected.is_nan();
    *valid = is_valid.into();
    *out = if is_valid { corrected } else { 0.0 };
}
