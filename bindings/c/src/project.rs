//! Weighted sums of each frame.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use h5frames::{Dtype, Matrix, Numbers, Projection, Reduction, Result, Rings, Selection, Weights};

use crate::dtype::{self, h5frames_dtype};
use crate::handle::h5frames_scan;
use crate::pointers::{self, get, optional, path, put, slice, text};
use crate::read::{check_bytes, h5frames_output, output_of, select_request};
use crate::request::h5frames_request;
use crate::status::{guard, h5frames_status, refusal};

/// The type of an `h5frames_array` with one byte for each boolean. No frame has it.
pub const H5FRAMES_BOOL: h5frames_dtype = 100;

/// A row-major array in the caller's memory.
#[repr(C)]
pub struct h5frames_array {
    pub dtype: h5frames_dtype,
    /// How many of the lengths in `shape` count.
    pub rank: usize,
    pub shape: [u64; 3],
    pub values: *const c_void,
}

/// Weights in the stored frame's coordinates. Give one of `array`, `file` and `rings`, and leave the rest null.
#[repr(C)]
pub struct h5frames_weights {
    /// An image of booleans, floats or integer labels, or {K, rows, columns} weights, or a sparse matrix's values.
    pub array: *const h5frames_array,
    /// For a sparse matrix in compressed rows: the row-major pixel of each value.
    pub indices: *const h5frames_array,
    /// For such a matrix: where each of its K rows starts among the values, and then where the last one ends.
    pub indptr: *const h5frames_array,
    /// A .npy, .tif or .npz file, or "FILE::/path".
    pub file: *const c_char,
    /// The edges of rings, such as "0,40,50,90" or "0:900:20".
    pub rings: *const c_char,
    /// The centre of the rings: "ROW,COLUMN", "beam" or "auto". Null is the middle of the frame.
    pub center: *const c_char,
    /// "sum" or "mean". Null is the sum.
    pub op: *const c_char,
    /// An image that multiplies the weights in a mean's divisor, or null.
    pub norm: *const h5frames_array,
}

/// Weights that are laid out for frames of one shape. Any number of threads, requests and scans may share them.
pub struct h5frames_projection(Projection);

/// Lays weights out. `request` may be null, here and below, for the options that the scan was opened with.
///
/// `*projection` becomes a handle for `h5frames_projection_free`, or null on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_projection_new(
    scan: *const h5frames_scan,
    request: *const h5frames_request,
    weights: *const h5frames_weights,
    projection: *mut *mut h5frames_projection,
) -> h5frames_status {
    // SAFETY: The caller vouches for its pointers, and for those in the weights.
    guard(|| unsafe {
        put(projection, null_mut(), "projection")?;
        let selection = select(scan, request)?;
        let given = get(weights, "weights")?;
        let op = if given.op.is_null() { Reduction::Sum } else { text(given.op, "op")?.parse()? };
        let norm = optional(given.norm, "norm")?.map(|norm| numbers(norm)).transpose()?;
        let laid_out = selection.projection(to_rust(given, &selection)?, op, norm.as_ref())?;
        put(projection, Box::into_raw(Box::new(h5frames_projection(laid_out))), "projection")
    })
}

/// Describes what `h5frames_project` writes, without decoding anything. The shape is {frames, 1, K}.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_get_projection_output(
    scan: *const h5frames_scan,
    request: *const h5frames_request,
    projection: *const h5frames_projection,
    output: *mut h5frames_output,
) -> h5frames_status {
    // SAFETY: The caller vouches for its pointers.
    guard(|| unsafe {
        put(output, describe(&select(scan, request)?, &get(projection, "projection")?.0)?, "output")
    })
}

/// Writes the K weighted sums of each frame. `bytes` must be what `h5frames_get_projection_output` gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_project(
    scan: *const h5frames_scan,
    request: *const h5frames_request,
    projection: *const h5frames_projection,
    out: *mut c_void,
    bytes: usize,
) -> h5frames_status {
    // SAFETY: The caller vouches for its pointers and lends `bytes` bytes, which are only written.
    guard(|| unsafe {
        let selection = select(scan, request)?;
        let projection = &get(projection, "projection")?.0;
        check_bytes(bytes, &describe(&selection, projection)?)?;
        let out = pointers::output::<u8>(out.cast(), bytes, "out")?;
        out.copy_from_slice(selection.project(projection)?.as_bytes());
        Ok(())
    })
}

/// Frees a projection. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_projection_free(projection: *mut h5frames_projection) {
    guard(|| {
        // SAFETY: The handle came from `Box::into_raw`, and the caller gives it up.
        drop((!projection.is_null()).then(|| unsafe { Box::from_raw(projection) }));
        Ok(())
    });
}

/// # Safety
/// Both must be null or handles.
unsafe fn select(scan: *const h5frames_scan, request: *const h5frames_request) -> Result<Selection> {
    // SAFETY: The caller makes the same promise.
    unsafe {
        if request.is_null() { Ok(get(scan, "scan")?.stack.select()) } else { select_request(scan, request) }
    }
}

fn describe(selection: &Selection, projection: &Projection) -> Result<h5frames_output> {
    output_of([selection.shape()?[0], 1, projection.outputs() as u64], selection.projected_dtype(projection))
}

/// # Safety
/// Each pointer in the weights must be null or lead to what it promises.
unsafe fn to_rust<'a>(given: &'a h5frames_weights, selection: &Selection) -> Result<Weights<'a>> {
    let forms = [given.array.is_null(), given.file.is_null(), given.rings.is_null()];
    if forms.iter().filter(|&&is_null| !is_null).count() != 1 {
        return Err(refusal("the weights need exactly one of `array`, `file` and `rings`"));
    }
    if given.rings.is_null() && !given.center.is_null() {
        return Err(refusal("only `rings` have a `center`"));
    }
    // SAFETY: The caller makes the same promise.
    unsafe {
        if !given.indices.is_null() || !given.indptr.is_null() {
            let data = numbers(get(given.array, "array")?)?;
            let indices = numbers(get(given.indices, "indices")?)?;
            let indptr = numbers(get(given.indptr, "indptr")?)?;
            let rows = indptr.shape().iter().product::<usize>().saturating_sub(1) as u64;
            let pixels = selection.stack().frame_shape().iter().product();
            return Ok(Matrix::csr([rows, pixels], data, indices, indptr).into());
        }
        if !given.file.is_null() {
            return Weights::read(path(given.file, "file")?, selection.request());
        }
        if given.rings.is_null() {
            return Ok(numbers(get(given.array, "array")?)?.into());
        }
        let mut rings: Rings = text(given.rings, "rings")?.parse()?;
        if !given.center.is_null() {
            rings = rings.about(text(given.center, "center")?.parse::<h5frames::Center>()?);
        }
        Ok(rings.into())
    }
}

/// # Safety
/// The array's pointer must be null or lead to as many values as it says.
unsafe fn numbers(array: &h5frames_array) -> Result<Numbers<'_>> {
    let dtype = (array.dtype != H5FRAMES_BOOL).then(|| dtype::from_code(array.dtype)).transpose()?;
    let shape = array.shape.get(..array.rank).ok_or_else(|| refusal("`rank` is more than 3"))?;
    let shape: Vec<usize> = shape.iter().map(|&len| len as usize).collect();
    let len = shape.iter().try_fold(dtype.map_or(1, Dtype::size), |bytes, &len| bytes.checked_mul(len));
    let len = len.ok_or_else(|| refusal("`shape` is too large"))?;
    // SAFETY: The caller makes the same promise.
    Numbers::from_bytes(dtype, &shape, unsafe { slice(array.values.cast(), len, "values") }?)
}
