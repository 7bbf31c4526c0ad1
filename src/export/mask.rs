//! Masks that users keep in files of their own.

use std::ffi::OsStr;
use std::io::{BufReader, Read};
use std::path::Path;

use ndarray::{Array2, ShapeBuilder};
use tiff::decoder::{Decoder, DecodingResult};

use super::tiff::failure;
use crate::error::{Result, bail, ensure, error};
use crate::frames::Source;
use crate::hdf5::file::OpenOptions;
use crate::limits::{product, within, zeroed};

/// Reads a `.npy` or `.tif` file or `FILE::/path` as a mask for [`Selection::mask`](crate::Selection::mask):
/// true wherever it is not zero.
pub fn read_mask(source: impl AsRef<OsStr>, options: &OpenOptions) -> Result<Array2<bool>> {
    let Source { file, path } = Source::parse(source);
    let extension = file.extension().map(|extension| extension.to_string_lossy().to_lowercase());
    let read = || match (&path, extension.as_deref()) {
        (Some(path), _) => {
            let dataset = options.open(&file)?.dataset(path)?;
            shaped(dataset.shape(), false, options, |_| Ok(flags(dataset.read::<f64>()?.iter().copied())))
        }
        (None, Some("npy")) => from_npy(&file, options),
        (None, Some("tif" | "tiff")) => from_tiff(&file, options),
        _ => bail!(Request, "a mask is a .npy or .tif file, or FILE::/path in an HDF5 file"),
    };
    read().map_err(|error| error.in_file(&file))
}

fn flags<T: Default + PartialEq>(values: impl IntoIterator<Item = T>) -> Vec<bool> {
    values.into_iter().map(|value| value != T::default()).collect()
}

/// Checks a shape before its values are read.
fn shaped(
    shape: &[u64],
    is_column_major: bool,
    options: &OpenOptions,
    read: impl FnOnce(usize) -> Result<Vec<bool>>,
) -> Result<Array2<bool>> {
    let not_an_image = || {
        error!(
            Request,
            "a mask is one image with one value for each pixel, but this one has the shape {shape:?}"
        )
    };
    let (&[rows, columns], len) =
        (shape.last_chunk().ok_or_else(not_an_image)?, product(shape.iter().copied())?);
    within!(options.limits, frame_pixels, len, "the mask has {len} values");
    let flags = if len == rows * columns { read(len as usize)? } else { Vec::new() };
    let image = (rows as usize, columns as usize).set_f(is_column_major);
    Array2::from_shape_vec(image, flags).map_err(|_| not_an_image())
}

/// The `descr`, `fortran_order` and `shape` of an npy file, whose header is a Python dictionary.
fn npy_header(file: &mut impl Read) -> Option<(String, bool, Vec<u64>)> {
    let (mut start, mut len, mut text) = ([0; 8], [0; 4], String::new());
    file.read_exact(&mut start).ok().filter(|()| start.starts_with(b"\x93NUMPY"))?;
    file.read_exact(&mut len[..if start[6] == 1 { 2 } else { 4 }]).ok()?;
    file.take(u32::from_le_bytes(len).min(1 << 16).into()).read_to_string(&mut text).ok()?;
    let text = text.replace(['\'', '"', ' '], "");
    let field = |start: &str, end: &[char]| text.split_once(start)?.1.split(end).next();
    let shape =
        field("shape:(", &[')'])?.split_terminator(',').map(|len| len.trim_end_matches('L').parse().ok());
    Some((
        field("descr:", &[',', '}'])?.into(),
        field("fortran_order:", &[',', '}'])? == "True",
        shape.collect::<Option<_>>()?,
    ))
}

fn from_npy(path: &Path, options: &OpenOptions) -> Result<Array2<bool>> {
    let mut file = BufReader::new(std::fs::File::open(path)?);
    let (dtype, is_column_major, shape) =
        npy_header(&mut file).ok_or_else(|| error!(Damaged, "this is not an npy file"))?;
    let &[order, kind @ (b'b' | b'i' | b'u' | b'f'), size @ b'1'..=b'8'] = dtype.as_bytes() else {
        bail!(Unsupported, "a mask holds numbers or booleans, not {dtype}")
    };
    let size = usize::from(size - b'0');
    shaped(&shape, is_column_major, options, |len| {
        let mut bytes = zeroed::<u8>(len * size)?;
        file.read_exact(&mut bytes)?;
        // The sign bit alone does not make a float non-zero.
        let top = if order == b'>' { 0 } else { size - 1 };
        bytes.iter_mut().skip(top).step_by(size).filter(|_| kind == b'f').for_each(|byte| *byte &= 0x7f);
        Ok(bytes.chunks_exact(size).map(|value| value.iter().any(|&byte| byte != 0)).collect())
    })
}

fn from_tiff(path: &Path, options: &OpenOptions) -> Result<Array2<bool>> {
    let mut decoder = Decoder::new(BufReader::new(std::fs::File::open(path)?)).map_err(failure)?;
    let (columns, rows) = decoder.dimensions().map_err(failure)?;
    let tiff::ColorType::Gray(bits @ (1 | 8..)) = decoder.colortype().map_err(failure)? else {
        bail!(Unsupported, "a TIFF mask is a grey-scale image")
    };
    ensure!(!decoder.more_images(), Request, "a mask is one image, but this file has several pages");
    // The decoder shows such an image as it looks; a mask is the stored numbers.
    let is_inverted =
        decoder.find_tag_unsigned::<u16>(tiff::tags::Tag::PhotometricInterpretation).map_err(failure)?
            == Some(0);
    ensure!(
        !is_inverted || bits <= 8,
        Unsupported,
        "a TIFF mask in which white is zero must have 1 or 8 bits"
    );
    shaped(&[rows.into(), columns.into()], false, options, |_| {
        Ok(match decoder.read_image().map_err(failure)? {
            DecodingResult::U8(packed) if bits == 1 => {
                let rows = packed.chunks((columns as usize).div_ceil(8));
                rows.flat_map(|row| {
                    (0..columns as usize).map(move |at| (row[at / 8] >> (7 - at % 8) & 1 == 1) != is_inverted)
                })
                .collect()
            }
            DecodingResult::U8(values) => {
                flags(values.into_iter().map(|value| if is_inverted { !value } else { value }))
            }
            DecodingResult::U16(values) => flags(values),
            DecodingResult::U32(values) => flags(values),
            DecodingResult::U64(values) => flags(values),
            DecodingResult::I8(values) => flags(values),
            DecodingResult::I16(values) => flags(values),
            DecodingResult::I32(values) => flags(values),
            DecodingResult::I64(values) => flags(values),
            DecodingResult::F16(values) => flags(values),
            DecodingResult::F32(values) => flags(values),
            DecodingResult::F64(values) => flags(values),
        })
    })
}
