//! Masks that users keep in files of their own.

use std::ffi::OsStr;

use ndarray::Array2;

use crate::api::OpenOptions;
use crate::error::{Result, error};
use crate::request::{ArrayInput, UserMask};

/// Reads a `.npy` or `.tif` file or `FILE::/path` as a mask for [`Selection::mask`](crate::Selection::mask):
/// true wherever it is not zero.
pub fn read_mask(source: impl AsRef<OsStr>, options: &OpenOptions) -> Result<Array2<bool>> {
    let flags = UserMask::flags(&ArrayInput::File(source.as_ref().into()), &options.request.access)?;
    let shape = flags.shape();
    let image = shape.last_chunk::<2>().and_then(|&image| {
        Array2::from_shape_vec(image, flags.as_bytes().iter().map(|&flag| flag != 0).collect()).ok()
    });
    image.ok_or_else(|| {
        error!(Request, "a mask is one image, but this one has the shape {shape:?}").in_file(source.as_ref())
    })
}
