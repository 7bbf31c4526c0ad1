//! Reading a selection into the caller's memory.

use std::ffi::c_void;

use h5frames::{Dtype, Result, Selection};

use crate::dtype::{self, h5frames_dtype};
use crate::handle::h5frames_scan;
use crate::pointers::{self, get, optional, put};
use crate::request::h5frames_request;
use crate::selection::h5frames_selection;
use crate::status::{guard, h5frames_status, refusal};

/// What `h5frames_read` writes for a selection.
#[repr(C)]
pub struct h5frames_output {
    /// As {frames, rows, columns}, in row-major order.
    pub shape: [u64; 3],
    pub dtype: h5frames_dtype,
    /// The size of the buffer.
    pub bytes: usize,
}

/// Checks a selection and describes its result, without decoding anything. `selection` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_get_output(
    scan: *const h5frames_scan,
    selection: *const h5frames_selection,
    output: *mut h5frames_output,
) -> h5frames_status {
    // SAFETY: The caller vouches for its pointers, and for the one in the selection.
    guard(|| unsafe { put(output, describe(&select(scan, selection)?)?, "output") })
}

/// The same for a request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_get_request_output(
    scan: *const h5frames_scan,
    request: *const h5frames_request,
    output: *mut h5frames_output,
) -> h5frames_status {
    // SAFETY: The caller vouches for its pointers.
    guard(|| unsafe { put(output, describe(&select_request(scan, request)?)?, "output") })
}

/// Decodes a selection straight into `out`, which must be aligned for its type. `selection` may be null.
///
/// `bytes` must be what `h5frames_get_output` gives. `valid` is null, or gets one byte for each pixel: 1 if
/// it is valid and 0 if not. The buffers need no initial values, and hold no defined ones after a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_read(
    scan: *const h5frames_scan,
    selection: *const h5frames_selection,
    out: *mut c_void,
    bytes: usize,
    valid: *mut u8,
) -> h5frames_status {
    // SAFETY: The caller vouches for its pointers, and for the one in the selection.
    guard(|| unsafe { read(&select(scan, selection)?, out, bytes, valid) })
}

/// The same for a request, whose options for opening files have no effect here.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_read_request(
    scan: *const h5frames_scan,
    request: *const h5frames_request,
    out: *mut c_void,
    bytes: usize,
    valid: *mut u8,
) -> h5frames_status {
    // SAFETY: The caller vouches for its pointers.
    guard(|| unsafe { read(&select_request(scan, request)?, out, bytes, valid) })
}

/// # Safety
/// `out` must be null or lead to `bytes` bytes, and `valid` to a separate byte for each pixel that those hold.
unsafe fn read(selection: &Selection, out: *mut c_void, bytes: usize, valid: *mut u8) -> Result<()> {
    check_bytes(bytes, &describe(selection)?)?;
    let dtype = selection.output_dtype();
    // SAFETY: The caller lends `bytes` bytes, and a read looks only at what it has written.
    let out = unsafe { pointers::output(out.cast(), bytes, "out") }?;
    if valid.is_null() {
        return selection.read_into_bytes(out, None);
    }
    // SAFETY: Likewise, the caller lends one separate byte for each pixel.
    let valid = unsafe { pointers::output(valid, bytes / dtype.size(), "valid") }?;
    selection.read_into_bytes(out, Some(valid))
}

/// # Safety
/// Both must be null or lead to what they promise, and so must the selection's pointer to its frames.
unsafe fn select(scan: *const h5frames_scan, selection: *const h5frames_selection) -> Result<Selection> {
    // SAFETY: The caller makes the same promises.
    unsafe {
        let stack = &get(scan, "scan")?.stack;
        optional(selection, "selection")?
            .map_or_else(|| Ok(stack.select()), |selection| selection.to_rust(stack))
    }
}

/// # Safety
/// Both must be null or handles.
pub(crate) unsafe fn select_request(
    scan: *const h5frames_scan,
    request: *const h5frames_request,
) -> Result<Selection> {
    // SAFETY: The caller makes the same promise.
    unsafe { Ok(get(scan, "scan")?.stack.select_with(get(request, "request")?.0.clone())) }
}

fn describe(selection: &Selection) -> Result<h5frames_output> {
    output_of(selection.shape()?, selection.output_dtype())
}

pub(crate) fn check_bytes(bytes: usize, output: &h5frames_output) -> Result<()> {
    let h5frames_output { shape, dtype, bytes: needed } = *output;
    if bytes != needed {
        let dtype = dtype::from_code(dtype)?;
        return Err(refusal(format!("`bytes` is {bytes}, but {shape:?} {dtype} values take {needed}")));
    }
    Ok(())
}

pub(crate) fn output_of(shape: [u64; 3], dtype: Dtype) -> Result<h5frames_output> {
    let bytes = shape.iter().try_fold(dtype.size(), |bytes, &len| bytes.checked_mul(len as usize));
    let bytes = bytes.ok_or_else(|| refusal(format!("no buffer can hold {shape:?} {dtype} values")))?;
    Ok(h5frames_output { shape, dtype: dtype::to_code(dtype)?, bytes })
}
