//! Pixel types as numbers.

use h5frames::{Dtype, Error, ErrorKind, Result};

use crate::status::refusal;

/// A pixel type, named as in NumPy: one of `H5FRAMES_UINT8` to `H5FRAMES_COMPLEX128`.
pub type h5frames_dtype = u32;

pub const H5FRAMES_UINT8: h5frames_dtype = 1;
pub const H5FRAMES_INT8: h5frames_dtype = 2;
pub const H5FRAMES_UINT16: h5frames_dtype = 3;
pub const H5FRAMES_INT16: h5frames_dtype = 4;
pub const H5FRAMES_UINT32: h5frames_dtype = 5;
pub const H5FRAMES_INT32: h5frames_dtype = 6;
pub const H5FRAMES_UINT64: h5frames_dtype = 7;
pub const H5FRAMES_INT64: h5frames_dtype = 8;
pub const H5FRAMES_FLOAT16: h5frames_dtype = 9;
pub const H5FRAMES_FLOAT32: h5frames_dtype = 10;
pub const H5FRAMES_FLOAT64: h5frames_dtype = 11;
pub const H5FRAMES_COMPLEX64: h5frames_dtype = 12;
pub const H5FRAMES_COMPLEX128: h5frames_dtype = 13;

const CODES: [(h5frames_dtype, Dtype); 13] = [
    (H5FRAMES_UINT8, Dtype::U8),
    (H5FRAMES_INT8, Dtype::I8),
    (H5FRAMES_UINT16, Dtype::U16),
    (H5FRAMES_INT16, Dtype::I16),
    (H5FRAMES_UINT32, Dtype::U32),
    (H5FRAMES_INT32, Dtype::I32),
    (H5FRAMES_UINT64, Dtype::U64),
    (H5FRAMES_INT64, Dtype::I64),
    (H5FRAMES_FLOAT16, Dtype::F16),
    (H5FRAMES_FLOAT32, Dtype::F32),
    (H5FRAMES_FLOAT64, Dtype::F64),
    (H5FRAMES_COMPLEX64, Dtype::Complex64),
    (H5FRAMES_COMPLEX128, Dtype::Complex128),
];

/// The bytes of one pixel, or 0 if `dtype` is not a type.
#[unsafe(no_mangle)]
pub extern "C" fn h5frames_dtype_size(dtype: h5frames_dtype) -> usize {
    from_code(dtype).map_or(0, Dtype::size)
}

pub fn from_code(code: h5frames_dtype) -> Result<Dtype> {
    let found = CODES.iter().find(|(own, _)| *own == code);
    found.map(|(_, dtype)| *dtype).ok_or_else(|| refusal(format!("`dtype` cannot be {code}")))
}

pub fn to_code(dtype: Dtype) -> Result<h5frames_dtype> {
    let found = CODES.iter().find(|(_, own)| *own == dtype);
    found
        .map(|(code, _)| *code)
        .ok_or_else(|| Error::new(ErrorKind::Unsupported, format!("C has no {dtype}")))
}
