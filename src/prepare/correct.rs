//! The step that subtracts a dark image and divides by a flat one.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::pixels::Pixels;
use crate::buffer::Values;
use crate::dtype::{Dtype, Real, with_real};
use crate::error::Result;
use crate::request::{Correction, Plan};
use crate::simd::{Blend, vectorised};

/// Corrects the stored frames that some prepared rows are made of. They become `float32`, and 0 where invalid.
pub fn correct(plan: &Plan, rows: &Range<usize>, pixels: &mut Pixels) -> Result<()> {
    if plan.correction.is_none() {
        return Ok(());
    }
    let frame_bytes = stored_pixels(plan, rows).len() * size_of::<f32>();
    pixels.replace(Dtype::F32, |values, valid, out| {
        correct_into(plan, rows, values, valid, f32::NAN, out.chunks_exact_mut(frame_bytes));
        let blend = Blend::new();
        vectorised!(for (value, valid) in cast_slice_mut::<u8, f32>(out).iter_mut().zip(valid) {
            let is_valid = !value.is_nan();
            *value = blend.choose(is_valid, *value, 0.0);
            *valid = is_valid.into();
        });
    })
}

/// Corrects values that have just been decoded into one slice for each frame, with a stand-in for invalid ones.
pub fn correct_into<'a>(
    plan: &Plan,
    rows: &Range<usize>,
    values: &[u8],
    valid: &[u8],
    stand_in: f32,
    out: impl Iterator<Item = &'a mut [u8]>,
) {
    let Some(correction) = &plan.correction else { return };
    let band = stored_pixels(plan, rows);
    let values = values.chunks_exact(band.len() * plan.decoded.size());
    for ((values, valid), out) in values.zip(valid.chunks_exact(band.len())).zip(out) {
        let out = cast_slice_mut(out);
        with_real!(plan.decoded, S => {
            Frame::<S> { values: cast_slice(values), valid, stand_in, out }.correct(correction, &band)
        });
    }
}

/// The pixels of the window that some prepared rows are made of.
fn stored_pixels(plan: &Plan, rows: &Range<usize>) -> Range<usize> {
    let row_len = (plan.bin * plan.window[1].len) as usize;
    rows.start * row_len..rows.end * row_len
}

/// A band of an image, if there is one and it has this type.
fn band_of<'a, T: Real>(image: Option<&'a Values>, band: &Range<usize>) -> Option<&'a [T]> {
    Some(&image?.as_slice()?[band.clone()])
}

/// One frame's share of a band, and where it goes.
struct Frame<'a, S> {
    values: &'a [S],
    valid: &'a [u8],
    stand_in: f32,
    out: &'a mut [f32],
}

impl<S: Real> Frame<'_, S> {
    /// Each case has a loop of its own, so that the compiler can vectorise it.
    fn correct(self, correction: &Correction, band: &Range<usize>) {
        let dark = correction.dark.as_deref();
        let divisors = band_of::<f32>(correction.divisor.as_deref(), band);
        if let Some(dark) = band_of::<f32>(dark, band) {
            self.apply(dark, divisors, |value, dark| value.cast::<f32>() - dark);
        } else if let Some(dark) = band_of::<f64>(dark, band) {
            self.apply(dark, divisors, |value, dark| (value.to_f64() - dark) as f32);
        } else if let Some(divisors) = divisors {
            self.apply(divisors, None, |value, divisor| value.cast::<f32>() / divisor);
        }
    }

    /// Combines each value with its pixel of an image, and then divides it if there are divisors.
    fn apply<I: Real>(self, image: &[I], divisors: Option<&[f32]>, combine: impl Fn(S, I) -> f32) {
        vectorised!({
            let stand_in = self.stand_in;
            let pixels = self.out.iter_mut().zip(self.valid).zip(self.values).zip(image);
            if let Some(divisors) = divisors {
                for ((((out, valid), value), pixel), divisor) in pixels.zip(divisors) {
                    *out = if_valid(combine(*value, *pixel) / divisor, *valid, stand_in);
                }
            } else {
                for (((out, valid), value), pixel) in pixels {
                    *out = if_valid(combine(*value, *pixel), *valid, stand_in);
                }
            }
        });
    }
}

/// The NaN of an invalid pixel in either image has carried over to the corrected value.
#[inline(always)]
fn if_valid(corrected: f32, valid: u8, stand_in: f32) -> f32 {
    if (valid != 0) & !corrected.is_nan() { corrected } else { stand_in }
}
