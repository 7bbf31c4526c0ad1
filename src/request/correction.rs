//! The images that correct frames for a detector's dark signal and its flat field.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice_mut;

use super::array_input::ArrayInput;
use super::reference_image::ReferenceImage;
use super::window::Side;
use crate::buffer::Values;
use crate::dtype::{Dtype, Real};
use crate::error::{Result, ensure};
use crate::simd::vectorised;

/// The name that stands for the scan's own dark or flat frames.
const AUTO: &str = "auto";

/// Up to this, `float32` keeps a dark level to a few thousandths of a count.
const LARGEST_NARROW_DARK: f64 = 65536.0;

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
    /// What is subtracted first. It is `float32`, or `float64` where that would round the signal away.
    pub dark: Option<Arc<Values>>,
    /// The flat image less the dark one, as `float32`.
    pub divisor: Option<Arc<Values>>,
}

impl Correction {
    /// Takes images of the part of the window that lies in the frame.
    pub(crate) fn new(
        dark: Option<&ReferenceImage>,
        flat: Option<&ReferenceImage>,
        window: [Side; 2],
        stored: Dtype,
    ) -> Result<Self> {
        let divisor = flat.map(|flat| divisor_of(flat, dark, window)).transpose()?;
        let dark = match dark {
            Some(dark) if is_narrow(dark, window, stored) => Some(subtrahend_of::<f32>(dark, window)?),
            Some(dark) => Some(subtrahend_of::<f64>(dark, window)?),
            None => None,
        };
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

    /// Refuses images that were not made for this window.
    pub(crate) fn check(&self, window: [Side; 2]) -> Result<()> {
        let shape = window.map(|side| side.len as usize);
        let suits =
            |image: &Arc<Values>, dtypes: &[Dtype]| image.shape() == shape && dtypes.contains(&image.dtype());
        ensure!(
            self.dark.iter().all(|dark| suits(dark, &[Dtype::F32, Dtype::F64]))
                && self.divisor.iter().all(|divisor| suits(divisor, &[Dtype::F32])),
            Request,
            "the correction is not one for a window of {shape:?}"
        );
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
    if columns.is_empty() {
        return Ok(cropped);
    }
    let from = image.as_bytes().chunks_exact(shape[1] * size).skip(rows.start);
    for (to, from) in cropped.as_bytes_mut().chunks_exact_mut(columns.len() * size).zip(from) {
        to.copy_from_slice(&from[columns.start * size..columns.end * size]);
    }
    Ok(cropped)
}

/// Whether the dark image may be subtracted in `float32`, which is quicker but rounds a large offset.
fn is_narrow(dark: &ReferenceImage, [rows, columns]: [Side; 2], stored: Dtype) -> bool {
    if Dtype::F32.holds(stored) {
        return true;
    }
    if !stored.is_integer() {
        return false;
    }
    let mut levels = vec![0.0; columns.inside.count as usize];
    (0..rows.inside.count).all(|row| {
        dark.read_row(row, &mut levels);
        !levels.iter().any(|level| level.abs() > LARGEST_NARROW_DARK)
    })
}

/// The dark image in a type of float. A level that the type cannot hold becomes NaN.
fn subtrahend_of<T: Real>(dark: &ReferenceImage, window: [Side; 2]) -> Result<Values> {
    let mut levels = vec![0.0; window[1].inside.count as usize];
    image_of(window, |row, out: &mut [T]| {
        dark.read_row(row, &mut levels);
        vectorised!(for (out, level) in out.iter_mut().zip(&levels) {
            *out = T::from_f64(if level.abs() <= T::HIGHEST.to_f64() { *level } else { f64::NAN });
        });
    })
}

/// The flat image less the dark one, with NaN where that is not positive and finite.
fn divisor_of(flat: &ReferenceImage, dark: Option<&ReferenceImage>, window: [Side; 2]) -> Result<Values> {
    let mut flat_levels = vec![0.0; window[1].inside.count as usize];
    let mut dark_levels = flat_levels.clone();
    image_of(window, |row, out: &mut [f32]| {
        flat.read_row(row, &mut flat_levels);
        if let Some(dark) = dark {
            dark.read_row(row, &mut dark_levels);
        }
        vectorised!(for ((out, flat), dark) in out.iter_mut().zip(&flat_levels).zip(&dark_levels) {
            let divisor = (flat - dark) as f32;
            *out = if (divisor > 0.0) & divisor.is_finite() { divisor } else { f32::NAN };
        });
    })
}

/// An image of the window. `fill` gets each row of the part that lies in the frame, and the rest is 0.
fn image_of<T: Real>([rows, columns]: [Side; 2], mut fill: impl FnMut(u64, &mut [T])) -> Result<Values> {
    let mut image = Values::zeroed(T::DTYPE, &[rows.len as usize, columns.len as usize])?;
    let pixels = cast_slice_mut::<u8, T>(image.as_bytes_mut());
    for row in 0..rows.inside.count {
        let first = (rows.before + row) * columns.len + columns.before;
        fill(row, &mut pixels[first as usize..][..columns.inside.count as usize]);
    }
    Ok(image)
}

#[test]
fn an_image_can_be_cropped_to_nothing() {
    let image = Values::zeroed(Dtype::F32, &[4, 4]).unwrap();
    assert_eq!(crop(&image, [4, 4], &[0..0, 0..0]).unwrap().shape(), [0, 0]);
}
