//! The step that takes square roots.

use super::pixels::Pixels;
use crate::dtype::{Dtype, Real};
use crate::error::Result;
use crate::request::Plan;
use crate::simd::vectorised;

/// The root of a negative value is invalid. It is NaN, or 0 where a result is computed from it.
pub fn take_roots(plan: &Plan, pixels: &mut Pixels) -> Result<()> {
    let Some(dtype) = plan.roots else { return Ok(()) };
    pixels.convert(dtype)?;
    match dtype {
        Dtype::F64 => take_typed(pixels.values.get_mut(), pixels.valid.get_mut(), plan.computes, f64::sqrt),
        _ => take_typed(pixels.values.get_mut(), pixels.valid.get_mut(), plan.computes, f32::sqrt),
    }
    Ok(())
}

fn take_typed<T: Real>(values: &mut [T], valid: &mut [u8], zeroes_negative: bool, root: impl Fn(T) -> T) {
    let zero = T::default();
    vectorised!({
        for (valid, value) in valid.iter_mut().zip(&*values) {
            *valid &= u8::from(*value >= zero);
        }
        for value in values {
            *value = root(if zeroes_negative & (*value < zero) { zero } else { *value });
        }
    });
}
