//! Arrays as npy, TIFF or raw bytes.

use std::io::{Seek, Write};
use std::path::Path;

use super::tiff;
use crate::dtype::Dtype;
use crate::error::{Result, bail, ensure};
use crate::frames::{Reduction, Selection};
use crate::geometry::Span;
use crate::hdf5::file::Dataset;
use crate::npy;

/// Where an array is written. Only TIFF seeks.
pub trait Sink: Write + Seek + Send {}

impl<T: Write + Seek + Send> Sink for T {}

/// How an array is written. Values are always row-major and little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// NumPy's format.
    Npy,
    /// One uncompressed page for each frame; BigTIFF from 4 GiB on.
    Tiff,
    /// The values alone.
    Raw,
}

impl Format {
    /// The format that a path's extension names; npy if it has none.
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            None | Some("npy") => Ok(Self::Npy),
            Some("tif" | "tiff") => Ok(Self::Tiff),
            Some("raw") => Ok(Self::Raw),
            Some(other) => bail!(Request, ".{other} is not written; the formats are .npy, .tif and .raw"),
        }
    }
}

/// Takes the bytes of the next values.
pub(super) type Push<'a> = dyn FnMut(&[u8]) -> Result<()> + Send + 'a;

/// Writes the values that `produce` pushes. Nothing is written if it fails before the first.
fn write(
    out: &mut dyn Sink,
    format: Format,
    dtype: Dtype,
    shape: &[u64],
    produce: impl FnOnce(&mut Push) -> Result<()>,
) -> Result<()> {
    let mut header = match format {
        Format::Tiff => return tiff::write(out, dtype, shape, produce),
        Format::Npy => npy::header(Some(dtype), shape),
        Format::Raw => Vec::new(),
    };
    let mut push =
        |bytes: &[u8]| Ok(out.write_all(&std::mem::take(&mut header)).and_then(|()| out.write_all(bytes))?);
    produce(&mut push)?;
    push(&[])
}

/// Streams the prepared frames, and to `valid` the matching npy array of booleans.
pub fn write_frames(
    selection: &Selection,
    format: Format,
    out: &mut dyn Sink,
    mut valid: Option<&mut dyn Sink>,
) -> Result<()> {
    let shape = selection.shape()?;
    valid.iter_mut().try_for_each(|valid| valid.write_all(&npy::header(None, &shape)))?;
    write(out, format, selection.output_dtype(), &shape, |push| {
        selection.stream(valid.is_some(), |values, flags| {
            valid.iter_mut().try_for_each(|valid| valid.write_all(flags))?;
            push(values)
        })
    })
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
            valid.write_all(&npy::header(None, shape))?;
            valid.write_all(&flags.iter().map(|&flag| flag.into()).collect::<Vec<u8>>())?;
            image
        }
    };
    write(out, format, image.dtype(), shape, |push| push(image.as_bytes()))
}

/// Streams part of a dataset, as its own type or another, under a shape with as many values.
///
/// Strings become an npy array of NumPy's Unicode type.
pub fn write_dataset(
    dataset: &Dataset,
    spans: &[Span],
    shape: &[u64],
    dtype: Option<Dtype>,
    format: Format,
    out: &mut dyn Sink,
) -> Result<()> {
    let count = |shape: &[u64]| crate::limits::product(shape.iter().copied());
    ensure!(
        count(&dataset.slice_shape(spans)?)? == count(shape)?,
        Request,
        "the slice does not have the shape {shape:?}"
    );
    dataset.touch_raw_files();
    if dataset.datatype().is_string() && (format, dtype) == (Format::Npy, None) {
        let strings = dataset.read_strings(spans)?;
        let width = strings.iter().map(|string| string.chars().count()).max().unwrap_or(0).max(1);
        let bytes = 4 * width * strings.len();
        crate::limits::within!(
            dataset.file().limits(),
            chunk_bytes,
            bytes,
            "the padded strings take {bytes} bytes"
        );
        let mut out = std::io::BufWriter::new(out);
        out.write_all(&npy::described(&format!("<U{width}"), shape))?;
        let mut units =
            strings.iter().flat_map(|string| string.chars().chain(std::iter::repeat('\0')).take(width));
        units.try_for_each(|unit| out.write_all(&u32::from(unit).to_le_bytes()))?;
        return Ok(out.flush()?);
    }
    let dtype = dtype.map_or_else(|| dataset.dtype(), Ok)?;
    write(out, format, dtype, shape, |push| dataset.stream(spans, dtype, push))
}
