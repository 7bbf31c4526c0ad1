//! The four functions that XDS looks up in the library named by `LIB=`.

mod images;

use std::ffi::{c_char, c_int};
use std::io::Write;
use std::sync::{Arc, PoisonError, RwLock};

use h5frames::{OpenOptions, Result};

use self::images::Images;
use crate::pointers::{get, path, put, slice_mut};
use crate::status::{contain, refusal};

const CANNOT_READ: c_int = -2;
const BAD_PIXEL_TYPE: c_int = -3;
const CANNOT_OPEN: c_int = -4;

/// The vendor whose conventions the pixels follow.
const DECTRIS: c_int = 1;
/// XDS accepts no other, whatever this library's own version is.
const MAJOR_VERSION: c_int = 0;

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
fn flag(failure: c_int, work: impl FnOnce() -> Result<()>) -> c_int {
    let Err((_, message)) = contain(work) else { return 0 };
    let _ = writeln!(std::io::stderr(), "h5frames: {message}");
    failure
}

/// Writes the vendor, the library's version and, for its time stamp, -1. The rest of `info` is left alone.
///
/// # Safety
/// `info` must be null or lead to room for five numbers.
unsafe fn identify(info: *mut c_int) -> Result<()> {
    let version = [env!("CARGO_PKG_VERSION_MINOR"), env!("CARGO_PKG_VERSION_PATCH")];
    let [minor, patch] = version.map(|number| number.parse().unwrap_or(0));
    // SAFETY: The caller makes the same promise.
    unsafe { put(info.cast(), [DECTRIS, MAJOR_VERSION, minor, patch, -1], "info") }
}

/// XDS: opens a scan in place of any other. `info` has 1024 elements. `*error` becomes 0 or -4.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugin_open(master: *const c_char, info: *mut c_int, error: *mut c_int) {
    let flag = flag(CANNOT_OPEN, || {
        replace(None);
        // SAFETY: The caller vouches for the array and the string.
        let master = unsafe { identify(info).and(path(master, "master")) }?;
        let mut options = OpenOptions::new();
        if let Some(channel) = std::env::var("H5FRAMES_CHANNEL").ok().filter(|name| !name.is_empty()) {
            options = options.channel(channel);
        }
        replace(Some(Images::new(options.open_stack([master])?)?));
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
        let int = |len: u64| c_int::try_from(len).map_err(|_| refusal(format!("XDS cannot count to {len}")));
        let ([rows, columns], [height, width]) = (images.stack.frame_shape(), images.pixel_size_m);
        put(nx, int(columns)?, "nx")?;
        put(ny, int(rows)?, "ny")?;
        put(nbytes, images.stack.dtype().size() as c_int, "nbytes")?;
        put(qx, width as f32, "qx")?;
        put(qy, height as f32, "qy")?;
        put(frames, int(images.stack.len())?, "frames")
    });
    // SAFETY: The caller vouches for the room.
    let _ = unsafe { put(error, flag, "error") };
}

/// XDS: reads a frame, counted from 1, into `*nx * *ny` integers. Any number of threads may call it at once.
///
/// `*error` becomes 0, -2 if the frame cannot be read, or -3 if the pixels are not integers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugin_get_data(
    frame: *mut c_int,
    nx: *mut c_int,
    ny: *mut c_int,
    data: *mut c_int,
    info: *mut c_int,
    error: *mut c_int,
) {
    let mut failure = CANNOT_READ;
    let flag = flag(CANNOT_READ, || {
        // SAFETY: The caller vouches for the array and the three numbers.
        let (frame, nx, ny) = unsafe {
            identify(info)?;
            (*get(frame, "frame")?, *get(nx, "nx")?, *get(ny, "ny")?)
        };
        let images = current()?;
        let convert = images.conversion().inspect_err(|_| failure = BAD_PIXEL_TYPE)?;
        let ([rows, columns], len) = (images.stack.frame_shape(), images.stack.len());
        if [ny, nx].map(u64::try_from) != [Ok(rows), Ok(columns)] {
            return Err(refusal(format!("NX={nx} NY={ny}, but the frames have NX={columns} NY={rows}")));
        }
        let index = u64::try_from(frame).ok().filter(|number| (1..=len).contains(number));
        let index =
            index.ok_or_else(|| refusal(format!("there is no image {frame}: they are 1 to {len}")))? - 1;
        // SAFETY: The caller lends room for `nx * ny` integers, which is this many.
        images.read(index, convert, unsafe { slice_mut(data, (rows * columns) as usize, "data") }?)
    });
    // SAFETY: The caller vouches for the room.
    let _ = unsafe { put(error, if flag == 0 { 0 } else { failure }, "error") };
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
