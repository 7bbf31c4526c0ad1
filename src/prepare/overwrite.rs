//! The last step: giving the values their output type, and the invalid ones their stand-in.

use bytemuck::cast_slice_mut;

use super::pixels::Pixels;
use crate::dtype::{Dtype, Real, with_real};
use crate::error::Result;
use crate::request::{Invalid, Plan};
use crate::simd::{Blend, vectorised};

/// Converts a band to the plan's type, and overwrites its invalid values if the plan says so.
pub fn finish(plan: &Plan, pixels: &mut Pixels) -> Result<()> {
    // Zeros fit any type, and NaN comes afterwards, so that no invalid pixel fails the conversion.
    if plan.overwrite == Invalid::Zero || plan.overwrite == Invalid::Nan && pixels.dtype != plan.dtype {
        overwrite(pixels.values.get_mut(), pixels.dtype, pixels.valid.get(), Invalid::Zero);
    }
    pixels.convert(plan.dtype)?;
    if plan.overwrite == Invalid::Nan {
        overwrite(pixels.values.get_mut(), pixels.dtype, pixels.valid.get(), Invalid::Nan);
    }
    Ok(())
}

/// Sets the invalid values to NaN, which needs a float type, or else to 0.
pub fn overwrite(values: &mut [u8], dtype: Dtype, valid: &[u8], with: Invalid) {
    with_real!(dtype, T => {
        let stand_in = if with == Invalid::Nan { T::MARKER } else { T::default() };
        let blend = Blend::new();
        vectorised!(for (value, valid) in cast_slice_mut::<u8, T>(values).iter_mut().zip(valid) {
            *value = blend.choose(*valid != 0, *value, stand_in);
        });
    });
}
