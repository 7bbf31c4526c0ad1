//! The images that correct frames for a detector's dark signal and its flat field.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice_mut;

use super::array_input::ArrayInput;
use super::window::Side;
use crate::buffer::Values;
use crate::dtype::Dtype;
use crate::error::{Result, ensure};

/// The name that stands for the scan's own dark or flat frames.
const AUTO: &str = "auto";

/// Where a dark or a flat image comes from.
#[derive(Clone, Debug)]
pub struct Reference(pub(crate) ArrayInput);

impl Reference {
    /// The mean of the dark or flat frames that the scan itself has. The default frames are then its projections.
    pub fn auto() -> Self {
        Self::file(AUTO)
    }

    /// A `.npy` or `.tif` file, or the mean of a source: `FILE` or `FILE::/path`.
    pub fn file(name: impl Into<OsString>) -> Self {
        Self(ArrayInput::File(name.into()))
    }

    pub(crate) fn is_auto(name: &OsStr) -> bool {
        name == AUTO
    }
}

/// An image with the shape of a stored frame, or several to take the mean of. NaN makes a pixel invalid.
impl From<Values> for Reference {
    fn from(values: Values) -> Self {
        Self(ArrayInput::Memory(values.into()))
    }
}

/// What a selection's frames are corrected with. See [`Selection::correction`](crate::Selection::correction).
///
/// Each image has the rows and columns of the window before any binning, and NaN where it makes a pixel invalid.
#[derive(Clone, Debug, Hash)]
pub struct Correction {
    /// What is subtracted first. It is `float32`, or `float64` for frames that `float32` cannot hold.
    pub dark: Option<Arc<Values>>,
    /// The flat image less the dark one, as `float32`.
    pub divisor: Option<Arc<Values>>,
}

impl Correction {
    /// Takes `float64` images of the window.
    pub(crate) fn new(dark: Option<Values>, flat: Option<Values>, stored: Dtype) -> Result<Self> {
        let divisor = flat.map(|flat| divisor_of(&flat, dark.as_ref())).transpose()?;
        let dark = dark.map(|dark| subtrahend_of(dark, dark_dtype(stored))).transpose()?;
        Ok(Self { dark: dark.map(Arc::new), divisor: divisor.map(Arc::new) })
    }

    /// The same for a rectangle, of images that must have the shape of a whole frame.
    pub(crate) fn cropped(&self, frame_shape: [u64; 2], rectangle: &[Range<u64>; 2]) -> Result<Self> {
        let crop = |image: &Arc<Values>| crop(image, frame_shape, rectangle).map(Arc::new);
        Ok(Self {
            dark: self.dark.as_ref().map(crop).transpose()?,
            divisor: self.divisor.as_ref().map(crop).transpose()?,
        })
    }

    /// Refuses images that were made for another window or type.
    pub(crate) fn check(&self, window: [Side; 2], stored: Dtype) -> Result<()> {
        let shape = window.map(|side| side.len as usize);
        for (image, dtype) in [(&self.dark, dark_dtype(stored)), (&self.divisor, Dtype::F32)] {
            let Some(image) = image else { continue };
            ensure!(
                image.shape() == shape && image.dtype() == dtype,
                Request,
                "the correction has {:?} {} values, but the selection needs {shape:?} {dtype}",
                image.shape(),
                image.dtype()
            );
        }
        Ok(())
    }
}

fn crop(image: &Values, frame_shape: [u64; 2], rectangle: &[Range<u64>; 2]) -> Result<Values> {
    let shape = frame_shape.map(|len| len as usize);
    ensure!(
        image.shape() == shape,
        Request,
        "the correction has the shape {:?}, not {shape:?}",
        image.shape()
    );
    let [rows, columns] = rectangle.clone().map(|range| range.start as usize..range.end as usize);
    let size = image.dtype().size();
    let mut cropped = Values::zeroed(image.dtype(), &[rows.len(), columns.len()])?;
    let from = image.as_bytes().chunks_exact(shape[1] * size).skip(rows.start);
    for (to, from) in cropped.as_bytes_mut().chunks_exact_mut(columns.len() * size).zip(from) {
        to.copy_from_slice(&from[columns.start * size..columns.end * size]);
    }
    Ok(cropped)
}

/// A small signal on a large offset would be rounded away, were the offset not subtracted in a type that holds it.
fn dark_dtype(stored: Dtype) -> Dtype {
    if Dtype::F32.holds(stored) { Dtype::F32 } else { Dtype::F64 }
}

fn subtrahend_of(mut dark: Values, dtype: Dtype) -> Result<Values> {
    let largest = if dtype == Dtype::F32 { f32::MAX.into() } else { f64::MAX };
    for value in cast_slice_mut::<u8, f64>(dark.as_bytes_mut()) {
        if value.abs() > largest {
            *value = f64::NAN;
        }
    }
    dark.converted(dtype)
}

fn divisor_of(flat: &Values, dark: Option<&Values>) -> Result<Values> {
    let mut divisors = Values::zeroed(Dtype::F32, flat.shape())?;
    let flat: &[f64] = flat.as_slice().unwrap_or_default();
    let dark: Option<&[f64]> = dark.and_then(Values::as_slice);
    for (at, out) in cast_slice_mut::<u8, f32>(divisors.as_bytes_mut()).iter_mut().enumerate() {
        let divisor = (flat[at] - dark.map_or(0.0, |dark| dark[at])) as f32;
        *out = if divisor > 0.0 && divisor.is_finite() { divisor } else { f32::NAN };
    }
    Ok(divisors)
}
