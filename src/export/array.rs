//! Arrays as npy, TIFF or raw bytes.

use std::io::Write;
use std::path::Path;

use super::sink::{Push, Sink};
use super::{records, tiff};
use crate::api::Selection;
use crate::buffer::Values;
use crate::dtype::Dtype;
use crate::error::{Error, Result, bail, ensure};
use crate::geometry::Span;
use crate::hdf5::file::Dataset;
use crate::limits::product;
use crate::npy;
use crate::reduce::Reduction;

/// How an array is written. Values are always row-major and little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// NumPy's format.
    Npy,
    /// One uncompressed page for each frame; BigTIFF from 4 GiB on.
    ///
    /// Unless a type is asked for, it gets one that ImageJ and Pillow read: 64-bit integers become `int32`,
    /// which must hold them, `int8` becomes `int16`, and every float becomes `float32`.
    Tiff,
    /// The values alone.
    Raw,
}

impl Format {
    /// The format that a path's extension names; npy if it has none.
    pub fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().map(|extension| extension.to_string_lossy().to_lowercase());
        match extension.as_deref() {
            None | Some("npy") => Ok(Self::Npy),
            Some("tif" | "tiff") => Ok(Self::Tiff),
            Some("raw") => Ok(Self::Raw),
            Some(other) => bail!(Request, ".{other} is not written; the formats are .npy, .tif and .raw"),
        }
    }

    /// The type in which values of the type `own` are written, if no other is asked for.
    fn default_dtype(self, own: Dtype) -> Dtype {
        if self == Self::Tiff { tiff::viewable(own) } else { own }
    }
}

/// The type in which a result is written.
#[derive(Clone, Copy)]
struct WrittenType {
    dtype: Dtype,
    /// Whether the format chose a narrower type than the result has, so that a value may not fit.
    is_narrowed: bool,
}

impl WrittenType {
    fn new(format: Format, own: Dtype, requested: Option<Dtype>) -> Self {
        let dtype = requested.unwrap_or(format.default_dtype(own));
        Self { dtype, is_narrowed: requested.is_none() && dtype.size() < own.size() }
    }

    /// Adds to the error of a value that does not fit why its type is one that nobody asked for.
    fn explain(self, error: Error) -> Error {
        let is_about_the_type = error.remedies().iter().any(|remedy| remedy.option == "dtype");
        if self.is_narrowed && is_about_the_type {
            error.with_note("ImageJ and Pillow open nothing that holds more than float32")
        } else {
            error
        }
    }
}

/// Writes the values that `produce` pushes.
fn write(
    out: &mut dyn Sink,
    format: Format,
    dtype: Dtype,
    shape: &[u64],
    produce: impl FnOnce(&mut Push) -> Result<()>,
) -> Result<()> {
    // The header waits for the first values, so that an early failure sends nothing down a pipe.
    let mut header = match format {
        Format::Tiff => return tiff::write(out, dtype, shape, produce),
        Format::Npy => Some(npy::header(Some(dtype), shape)),
        Format::Raw => None,
    };
    let mut push = |bytes: &[u8]| {
        if let Some(header) = header.take() {
            out.write_all(&header)?;
        }
        Ok(out.write_all(bytes)?)
    };
    produce(&mut push)?;
    // An array without values still needs its header.
    push(&[])
}

/// Streams the prepared frames, and to `valid` the matching npy array of booleans.
pub fn write_frames(
    selection: &Selection,
    format: Format,
    out: &mut dyn Sink,
    mut valid: Option<&mut dyn Sink>,
) -> Result<()> {
    let written = WrittenType::new(format, selection.output_dtype(), selection.request().dtype());
    let mut selection = selection.clone();
    if written.dtype != selection.output_dtype() {
        selection = selection.dtype(written.dtype);
    }
    let shape = selection.array_shape()?;
    if let Some(valid) = &mut valid {
        valid.write_all(&npy::header(None, &shape))?;
    }
    let produce = |push: &mut Push| {
        selection.stream(valid.is_some(), |values, flags| {
            if let Some(valid) = &mut valid {
                valid.write_all(flags)?;
            }
            push(values)
        })
    };
    write(out, format, written.dtype, &shape, produce).map_err(|error| written.explain(error))
}

/// Writes one image of the prepared frames, and to `valid` the matching npy array of booleans.
pub fn write_image(
    selection: &Selection,
    reduction: Reduction,
    format: Format,
    out: &mut dyn Sink,
    valid: Option<&mut dyn Sink>,
) -> Result<()> {
    let shape = &selection.shape()?[1..];
    let image = match valid {
        None => selection.reduce(reduction)?,
        Some(valid) => {
            let (image, flags) = selection.reduce_with_validity(reduction)?;
            let bytes: Vec<u8> = flags.iter().map(|&flag| flag.into()).collect();
            valid.write_all(&npy::header(None, shape))?;
            valid.write_all(&bytes)?;
            image
        }
    };
    write_values(image, shape, selection.request().dtype(), format, out)
}

/// Writes a result that is in memory, under a shape with as many values.
pub(super) fn write_values(
    values: Values,
    shape: &[u64],
    requested: Option<Dtype>,
    format: Format,
    out: &mut dyn Sink,
) -> Result<()> {
    let written = WrittenType::new(format, values.dtype(), requested);
    let values = values.converted(written.dtype).map_err(|error| written.explain(error))?;
    write(out, format, written.dtype, shape, |push| push(values.as_bytes()))
}

/// Streams part of a dataset, as its own type or another, under a shape with as many values.
///
/// Only npy holds anything but numbers. Compounds become structured arrays, and references become paths. Strings
/// get NumPy's Unicode type, unless they are not UTF-8 or have a fixed length inside another type.
pub fn write_dataset(
    dataset: &Dataset,
    spans: &[Span],
    shape: &[u64],
    dtype: Option<Dtype>,
    format: Format,
    out: &mut dyn Sink,
) -> Result<()> {
    let count = |shape: &[u64]| product(shape.iter().copied());
    ensure!(
        count(&dataset.slice_shape(spans)?)? == count(shape)?,
        Request,
        "the slice does not have the shape {shape:?}"
    );
    dataset.touch_raw_files();
    if dataset.datatype().dtype().is_none() && format == Format::Npy && dtype.is_none() {
        return records::write(dataset, spans, shape, out);
    }
    let own = match dtype {
        Some(requested) => requested,
        None => dataset.dtype()?,
    };
    let written = WrittenType::new(format, own, dtype);
    write(out, format, written.dtype, shape, |push| dataset.stream(spans, written.dtype, push))
        .map_err(|error| written.explain(error))
}
