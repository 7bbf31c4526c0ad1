//! The four functions that XDS looks up in the library named by `LIB=`.

use std::ffi::{c_char, c_int};
use std::io::Write;
use std::sync::{Arc, PoisonError, RwLock};

use h5frames::{OpenOptions, Request, Result};

use super::images::Images;
use super::settings;
use crate::pointers::{get, output, path, put};
use crate::status::{contain, refusal};

// These are the values of the error flag that XDS knows.
const SUCCESS: c_int = 0;
const CANNOT_READ: c_int = -2;
const BAD_PIXEL_TYPE: c_int = -3;
const CANNOT_OPEN: c_int = -4;

/// The pixels follow this vendor's conventions.
const DECTRIS: c_int = 1;
/// XDS accepts no other, whatever this library's own version is.
const MAJOR_VERSION: c_int = 0;
const NO_TIME_STAMP: c_int = -1;

/// The interface has no handle, so a process has one open scan. A call that is under way keeps it alive.
static OPEN: RwLock<Option<Arc<Images>>> = RwLock::new(None);

fn replace(images: Option<Images>) {
    *OPEN.write().unwrap_or_else(PoisonError::into_inner) = images.map(Arc::new);
}

fn current() -> Result<Arc<Images>> {
    let images = OPEN.read().unwrap_or_else(PoisonError::into_inner).clone();
    images.ok_or_else(|| refusal("no master file is open"))
}

/// Gives the error flag of some work. XDS shows only that number, so the reason goes to standard error.
fn flag(on_failure: c_int, work: impl FnOnce() -> Result<()>) -> c_int {
    let Err(failure) = contain(work) else { return SUCCESS };
    let _ = writeln!(std::io::stderr(), "h5frames: {}", failure.error.worded(settings::spell));
    on_failure
}

fn to_int(len: u64) -> Result<c_int> {
    c_int::try_from(len).map_err(|_| refusal(format!("XDS cannot count to {len}")))
}

/// Writes the vendor, the library's version and, for its time stamp, -1. The rest of `info` is left alone.
///
/// # Safety
/// `info` must be null or lead to room for five numbers.
unsafe fn identify(info: *mut c_int) -> Result<()> {
    let version = [env!("CARGO_PKG_VERSION_MINOR"), env!("CARGO_PKG_VERSION_PATCH")];
    let [minor, patch] = version.map(|number| number.parse().unwrap_or(0));
    // SAFETY: The caller makes the same promise.
    unsafe { put(info.cast(), [DECTRIS, MAJOR_VERSION, minor, patch, NO_TIME_STAMP], "info") }
}

/// XDS: opens a scan in place of any other. `info` has 1024 elements. `*error` becomes 0 or -4.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugin_open(master: *const c_char, info: *mut c_int, error: *mut c_int) {
    let flag = flag(CANNOT_OPEN, || {
        replace(None);
        // SAFETY: The caller vouches for the array and the string.
        let master = unsafe { identify(info).and(path(master, "master")) }?;
        let mut request = Request::new();
        if let Some(markers) = settings::markers() {
            request.set("markers", markers)?;
        }
        let mut options = OpenOptions::from(request);
        if let Some(channel) = settings::channel() {
            options = options.channel(channel);
        }
        let stack = options.open_stack([master])?;
        replace(Some(Images::new(stack, settings::uses_file_mask())?));
        Ok(())
    });
    // SAFETY: The caller vouches for the room.
    let _ = unsafe { put(error, flag, "error") };
}

/// XDS: gives the columns (`nx`), the rows (`ny`), the bytes of a stored pixel, the pixel's width (`qx`) and
/// height (`qy`) in metres or 0 if the file has none, and the number of frames. `*error` becomes 0 or -2.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugin_get_header(
    nx: *mut c_int,
    ny: *mut c_int,
    nbytes: *mut c_int,
    qx: *mut f32,
    qy: *mut f32,
    frames: *mut c_int,
    info: *mut c_int,
    error: *mut c_int,
) {
    // SAFETY: The caller vouches for the room behind each pointer.
    let flag = flag(CANNOT_READ, || unsafe {
        identify(info)?;
        let images = current()?;
        let [rows, columns] = images.stack.frame_shape();
        let [height, width] = images.pixel_size_m;
        put(nx, to_int(columns)?, "nx")?;
        put(ny, to_int(rows)?, "ny")?;
        put(nbytes, images.stack.dtype().size() as c_int, "nbytes")?;
        put(qx, width as f32, "qx")?;
        put(qy, height as f32, "qy")?;
        put(frames, to_int(images.stack.len())?, "frames")
    });
    // SAFETY: The caller vouches for the room.
    let _ = unsafe { put(error, flag, "error") };
}

/// XDS: reads a frame, counted from 1, into `*nx * *ny` integers. Any number of threads may call it at once.
///
/// `*error` becomes 0, -2 if the frame cannot be read, or -3 if the pixels are not integers. `info` is left
/// alone, since the threads may share it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugin_get_data(
    frame: *mut c_int,
    nx: *mut c_int,
    ny: *mut c_int,
    data: *mut c_int,
    info: *mut c_int,
    error: *mut c_int,
) {
    let _ = info;
    let mut has_bad_pixel_type = false;
    let flag = flag(CANNOT_READ, || {
        // SAFETY: The caller vouches for the three numbers.
        let [number, nx, ny] = unsafe { [*get(frame, "frame")?, *get(nx, "nx")?, *get(ny, "ny")?] };
        let images = current()?;
        let convert = images.conversion().inspect_err(|_| has_bad_pixel_type = true)?;
        let [rows, columns] = images.stack.frame_shape();
        if nx != to_int(columns)? || ny != to_int(rows)? {
            return Err(refusal(format!("NX={nx} NY={ny}, but the frames have NX={columns} NY={rows}")));
        }
        let count = images.stack.len();
        if number < 1 || number as u64 > count {
            return Err(refusal(format!("there is no image {number}: they are 1 to {count}")));
        }
        // SAFETY: The caller lends room for `nx * ny` integers, and a read looks only at what it has written.
        let out = unsafe { output(data, (rows * columns) as usize, "data") }?;
        images.read(number as u64 - 1, convert, out)
    });
    let flag = if has_bad_pixel_type { BAD_PIXEL_TYPE } else { flag };
    // SAFETY: The caller vouches for the room.
    let _ = unsafe { put(error, flag, "error") };
}

/// XDS: closes the scan, if one is open. `*error` becomes 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugin_close(error: *mut c_int) {
    let flag = flag(CANNOT_OPEN, || {
        replace(None);
        Ok(())
    });
    // SAFETY: The caller vouches for the room.
    let _ = unsafe { put(error, flag, "error") };
}
