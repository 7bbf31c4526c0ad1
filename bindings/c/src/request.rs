//! Every option by its name, so that a new one changes no struct.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use h5frames::{Request, Values};

use crate::dtype::{self, h5frames_dtype};
use crate::handle::h5frames_scan;
use crate::pointers::{get_mut, optional, path, put, slice, text};
use crate::status::{guard, h5frames_status, refusal};

/// The options of the command line. Threads may share one as long as none of them changes it.
pub struct h5frames_request(pub(crate) Request);

/// Makes a request with the options that `scan` was opened with, or with the defaults if that is null.
///
/// `*request` becomes a handle for `h5frames_request_free`, or null on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_request_new(
    scan: *const h5frames_scan,
    request: *mut *mut h5frames_request,
) -> h5frames_status {
    // SAFETY: The caller vouches for both pointers.
    guard(|| unsafe {
        put(request, null_mut(), "request")?;
        let options = optional(scan, "scan")?.map(|scan| scan.stack.request().clone());
        put(request, Box::into_raw(Box::new(h5frames_request(options.unwrap_or_default()))), "request")
    })
}

/// Sets an option. The name has underscores, as in "sum_frames", and the value is spelt as on the command line.
///
/// An option that takes no value there takes "on" or "off".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_request_set(
    request: *mut h5frames_request,
    name: *const c_char,
    value: *const c_char,
) -> h5frames_status {
    // SAFETY: The caller vouches for the handle and the strings.
    guard(|| unsafe { get_mut(request, "request")?.0.set(text(name, "name")?, path(value, "value")?) })
}

/// Gives an option such as "mask" a copy of a row-major array with `rank` axes, in place of a file's name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_request_set_array(
    request: *mut h5frames_request,
    name: *const c_char,
    dtype: h5frames_dtype,
    shape: *const u64,
    rank: usize,
    values: *const c_void,
) -> h5frames_status {
    // SAFETY: The caller vouches for the handle, the name, and arrays of the sizes that it states.
    guard(|| unsafe {
        let dtype = dtype::from_code(dtype)?;
        let shape: Vec<usize> = slice(shape, rank, "shape")?.iter().map(|&len| len as usize).collect();
        let len = shape.iter().try_fold(dtype.size(), |bytes, &len| bytes.checked_mul(len));
        let bytes = slice(values.cast(), len.ok_or_else(|| refusal("`shape` is too large"))?, "values")?;
        get_mut(request, "request")?
            .0
            .set_array(text(name, "name")?, Values::from_bytes(dtype, &shape, bytes)?)
    })
}

/// Sets the option "frames" to a copy of `count` frame numbers, in any order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_request_set_frames(
    request: *mut h5frames_request,
    frames: *const u64,
    count: usize,
) -> h5frames_status {
    // SAFETY: The caller vouches for the handle and the array.
    guard(|| unsafe {
        get_mut(request, "request")?.0.set_frames(slice(frames, count, "frames")?);
        Ok(())
    })
}

/// Frees a request. A scan that was opened with it stays open. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_request_free(request: *mut h5frames_request) {
    guard(|| {
        // SAFETY: The handle came from `Box::into_raw`, and the caller gives it up.
        drop((!request.is_null()).then(|| unsafe { Box::from_raw(request) }));
        Ok(())
    });
}
