//! Arrays that users keep in files of their own, such as masks.

use std::ffi::OsStr;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::path::Path;

use crate::buffer::Values;
use crate::dtype::Dtype;
use crate::error::{Result, bail, error};
use crate::geometry::{Axes, advance, strides};
use crate::hdf5::file::{Access, Context};
use crate::limits::{Limits, product, within};
use crate::scan::Source;
use crate::storage::{StoredFile, View};
use crate::url::{Url, is_url};

#[cfg(feature = "export")]
pub use from_tiff::failure as tiff_failure;

/// The longest header of an npy file that is read. NumPy's own limit is lower.
const LONGEST_NPY_HEADER: u32 = 1 << 16;
/// An npy file starts with these bytes, and then has one each for its major and its minor version.
const NPY_MAGIC: &[u8] = b"\x93NUMPY";

/// Whether a name is that of a `.npy` or `.tif` file, and so not that of an HDF5 source.
pub fn is_array_file(source: &OsStr) -> bool {
    let Source { file, path } = Source::parse(source);
    path.is_none() && matches!(extension_of(&file).as_deref(), Some("npy" | "tif" | "tiff"))
}

/// A file's extension in small letters. A URL's query is no part of it.
pub fn extension_of(file: &Path) -> Option<String> {
    let name = Url::of(file).map_or(file, |url| Path::new(url.place));
    name.extension().map(|extension| extension.to_string_lossy().to_lowercase())
}

/// What a file holds.
pub struct StoredArray {
    /// Booleans are bytes.
    pub values: Values,
    pub is_boolean: bool,
}

/// Reads a `.npy` or `.tif` file, or `FILE::/path`.
pub fn read_array(source: &OsStr, access: &Access) -> Result<StoredArray> {
    let Source { file, path } = Source::parse(source);
    let extension = extension_of(&file);
    let read = || match (&path, extension.as_deref()) {
        (Some(path), _) => {
            let dataset = Context::new(access.clone()).open(&file)?.dataset(path)?;
            check_size(dataset.shape(), &access.limits)?;
            Ok(StoredArray {
                values: dataset.read_values(&[], None)?,
                is_boolean: dataset.datatype().is_boolean(),
            })
        }
        (None, Some("npy")) => from_npy(&mut BufReader::new(open(&file, access)?), &access.limits),
        #[cfg(feature = "export")]
        (None, Some("tif" | "tiff")) => from_tiff::read(open(&file, access)?, &access.limits),
        #[cfg(not(feature = "export"))]
        (None, Some("tif" | "tiff")) => bail!(Unsupported, "TIFF files need the crate's feature `export`"),
        _ => bail!(Request, "an array comes from a .npy or .tif file, or from FILE::/path in an HDF5 file"),
    };
    read().map_err(|error| error.in_file(&file))
}

pub trait Seekable: Read + Seek {}

impl<T: Read + Seek> Seekable for T {}

/// Opens a file that is not HDF5. One at a URL is fetched whole, since all of it is needed.
pub fn open(path: &Path, access: &Access) -> Result<Box<dyn Seekable>> {
    if !is_url(path) {
        return Ok(Box::new(std::fs::File::open(path)?));
    }
    let view = View::new(&StoredFile::open(&Context::new(access.clone()).pool, path)?)?;
    let least_values = view.len() / size_of::<f64>() as u64;
    within!(access.limits, frame_pixels, least_values, "the file has {} bytes", view.len());
    let bytes = view.read_values(0, view.len() as usize)?.into_owned();
    view.file().refresh()?;
    Ok(Box::new(Cursor::new(bytes)))
}

fn check_size(shape: &[u64], limits: &Limits) -> Result<()> {
    let len = product(shape.iter().copied())?;
    within!(limits, frame_pixels, len, "the array has {len} values");
    Ok(())
}

/// What the header of an npy file says. It is written as a Python dictionary.
pub struct NpyHeader {
    /// NumPy's description of the type, such as `<u2`.
    description: String,
    is_column_major: bool,
    shape: Vec<u64>,
}

impl NpyHeader {
    /// Reads up to the first value. None if the file does not start as an npy file does.
    pub fn read(file: &mut impl Read) -> Option<Self> {
        let mut start = [0; NPY_MAGIC.len() + 2];
        file.read_exact(&mut start).ok().filter(|()| start.starts_with(NPY_MAGIC))?;
        let major_version = start[NPY_MAGIC.len()];
        let len_size = if major_version == 1 { size_of::<u16>() } else { size_of::<u32>() };
        let mut len = [0; size_of::<u32>()];
        file.read_exact(&mut len[..len_size]).ok()?;
        let mut text = String::new();
        file.take(u32::from_le_bytes(len).min(LONGEST_NPY_HEADER).into()).read_to_string(&mut text).ok()?;

        let text = text.replace(['\'', '"', ' '], "");
        let field = |start: &str, end: &[char]| text.split_once(start)?.1.split(end).next();
        let lens = field("shape:(", &[')'])?.split_terminator(',');
        Some(Self {
            description: field("descr:", &[',', '}'])?.into(),
            is_column_major: field("fortran_order:", &[',', '}'])? == "True",
            shape: lens.map(|len| len.trim_end_matches('L').parse().ok()).collect::<Option<_>>()?,
        })
    }
}

pub fn from_npy(file: &mut impl Read, limits: &Limits) -> Result<StoredArray> {
    let NpyHeader { description, is_column_major, shape } =
        NpyHeader::read(file).ok_or_else(|| error!(Damaged, "this is not an npy file"))?;
    // The description's first character is the byte order, and `b1` is a boolean.
    let dtype = match description.get(1..) {
        Some("b1") => Some(Dtype::U8),
        name => name.and_then(|name| name.parse::<Dtype>().ok()).filter(|dtype| !dtype.is_complex()),
    };
    let dtype = dtype
        .ok_or_else(|| error!(Unsupported, "the array holds {description}, not real numbers or booleans"))?;
    check_size(&shape, limits)?;
    let mut values = Values::zeroed(dtype, &shape.iter().map(|&len| len as usize).collect::<Vec<_>>())?;
    file.read_exact(values.as_bytes_mut()).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => error!(Damaged, "the file ends before all of its {shape:?} values"),
        _ => error.into(),
    })?;
    if description.starts_with('>') {
        values.as_bytes_mut().chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    if is_column_major {
        values = in_row_major_order(&values, &shape)?;
    }
    Ok(StoredArray { values, is_boolean: description.ends_with("b1") })
}

fn in_row_major_order(column_major: &Values, shape: &[u64]) -> Result<Values> {
    let size = column_major.dtype().size();
    let reversed: Axes<u64> = shape.iter().rev().copied().collect();
    let steps = strides(&reversed);
    let mut values = Values::zeroed(column_major.dtype(), column_major.shape())?;
    let mut index = Axes::from_elem(0, shape.len());
    for value in values.as_bytes_mut().chunks_exact_mut(size) {
        let from: u64 = index.iter().rev().zip(&steps).map(|(at, step)| at * step).sum();
        value.copy_from_slice(&column_major.as_bytes()[from as usize * size..][..size]);
        advance(&mut index, |axis| shape[axis]);
    }
    Ok(values)
}

#[cfg(feature = "export")]
mod from_tiff {
    use std::io::{BufReader, Read, Seek};

    use tiff::decoder::{Decoder, DecodingResult};
    use tiff::tags::Tag;
    use tiff::{ColorType, TiffError};

    use super::StoredArray;
    use crate::buffer::Values;
    use crate::error::{Error, Result, bail, ensure, error};
    use crate::limits::Limits;

    /// A value of the tag `PhotometricInterpretation`.
    const WHITE_IS_ZERO: u16 = 0;

    pub fn failure(error: TiffError) -> Error {
        match error {
            TiffError::IoError(error) => error.into(),
            error => error!(Unsupported, "{error}"),
        }
    }

    pub fn read(file: impl Read + Seek, limits: &Limits) -> Result<StoredArray> {
        let mut decoder = Decoder::new(BufReader::new(file)).map_err(failure)?;
        let (columns, rows) = decoder.dimensions().map_err(failure)?;
        let ColorType::Gray(bits @ (1 | 8..)) = decoder.colortype().map_err(failure)? else {
            bail!(Unsupported, "the TIFF file is not a grey-scale image")
        };
        ensure!(!decoder.more_images(), Request, "one image is needed, but this file has several pages");
        // The decoder gives such an image as it looks, and the stored numbers are wanted.
        let interpretation =
            decoder.find_tag_unsigned::<u16>(Tag::PhotometricInterpretation).map_err(failure)?;
        let is_inverted = interpretation == Some(WHITE_IS_ZERO);
        ensure!(
            !is_inverted || bits <= 8,
            Unsupported,
            "a TIFF image in which white is zero must have 1 or 8 bits"
        );
        super::check_size(&[rows.into(), columns.into()], limits)?;

        let shape = [rows as usize, columns as usize];
        let values = match decoder.read_image().map_err(failure)? {
            DecodingResult::U8(mut bytes) => {
                if is_inverted {
                    bytes.iter_mut().for_each(|byte| *byte = !*byte);
                }
                if bits == 1 {
                    bytes = unpack_bits(&bytes, shape[1]);
                }
                Values::from_slice(&shape, &bytes)
            }
            DecodingResult::U16(values) => Values::from_slice(&shape, &values),
            DecodingResult::U32(values) => Values::from_slice(&shape, &values),
            DecodingResult::U64(values) => Values::from_slice(&shape, &values),
            DecodingResult::I8(values) => Values::from_slice(&shape, &values),
            DecodingResult::I16(values) => Values::from_slice(&shape, &values),
            DecodingResult::I32(values) => Values::from_slice(&shape, &values),
            DecodingResult::I64(values) => Values::from_slice(&shape, &values),
            DecodingResult::F16(values) => Values::from_slice(&shape, &values),
            DecodingResult::F32(values) => Values::from_slice(&shape, &values),
            DecodingResult::F64(values) => Values::from_slice(&shape, &values),
        }?;
        Ok(StoredArray { values, is_boolean: bits == 1 })
    }

    /// Gives each pixel of a 1-bit image a byte. Each packed row starts a new byte, with its highest bit.
    fn unpack_bits(packed: &[u8], columns: usize) -> Vec<u8> {
        let rows = packed.chunks(columns.div_ceil(8));
        rows.flat_map(|row| (0..columns).map(move |at| row[at / 8] >> (7 - at % 8) & 1)).collect()
    }
}
