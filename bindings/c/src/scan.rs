//! Opening a scan, asking about it, and closing it.

use std::ffi::c_char;
use std::ptr::null_mut;

use crate::handle::h5frames_scan;
use crate::request::h5frames_request;
use h5frames::{Error, ErrorKind, Io, OpenOptions, Result};

use crate::dtype::{self, h5frames_dtype};
use crate::pointers::{get, optional, output, path, put, slice, text};
use crate::status::{guard, h5frames_status, refusal};

/// Positional reads, so that nothing that happens to a file can end the process.
pub const H5FRAMES_IO_AUTO: u32 = 0;
/// Memory maps.
pub const H5FRAMES_IO_MMAP: u32 = 1;
/// Positional reads.
pub const H5FRAMES_IO_READ: u32 = 2;

/// The commonest options for opening a scan. Zero in any field is its default. A request has them all.
#[repr(C)]
pub struct h5frames_options {
    /// Datasets, groups or patterns that hold the frames. One applies to every source, several to a single
    /// source, and as many as there are sources pair up. Without any, the frames are found.
    pub datasets: *const *const c_char,
    pub dataset_count: usize,
    /// More folders that the names inside the files may lead to.
    pub allow: *const *const c_char,
    pub allow_count: usize,
    /// The name or the index of a channel, where the frames have a channel axis.
    pub channel: *const c_char,
    /// For opening and for each read. The default is the cores that the process may use.
    pub threads: u32,
    /// One of `H5FRAMES_IO_*`.
    pub io: u32,
}

impl h5frames_options {
    /// # Safety
    /// Its pointers must be null or lead to what they promise.
    unsafe fn to_rust(&self) -> Result<OpenOptions> {
        let mut options = OpenOptions::new().threads(self.threads as usize).io(match self.io {
            H5FRAMES_IO_AUTO => Io::Auto,
            H5FRAMES_IO_MMAP => Io::Mmap,
            H5FRAMES_IO_READ => Io::Read,
            other => return Err(refusal(format!("`io` cannot be {other}"))),
        });
        // SAFETY: The caller vouches for the arrays and the strings.
        unsafe {
            for &dataset in slice(self.datasets, self.dataset_count, "datasets")? {
                options = options.dataset(text(dataset, "datasets[i]")?);
            }
            for &folder in slice(self.allow, self.allow_count, "allow")? {
                options = options.allow(path(folder, "allow[i]")?);
            }
            if !self.channel.is_null() {
                options = options.channel(text(self.channel, "channel")?);
            }
        }
        Ok(options)
    }
}

/// Where the detector stands, in SI units. What the file does not say is NaN.
#[repr(C)]
pub struct h5frames_geometry {
    /// As {row, column}, in pixels from the corner of the frame.
    pub beam_center: [f64; 2],
    /// As {height, width}.
    pub pixel_size_m: [f64; 2],
    pub distance_m: f64,
    pub wavelength_m: f64,
}

/// Opens "FILE" or "FILE::/path" with the default options. Either half may be a pattern.
///
/// `*scan` becomes a handle for `h5frames_close`, or null on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_open(
    source: *const c_char,
    scan: *mut *mut h5frames_scan,
) -> h5frames_status {
    // SAFETY: The caller vouches for both pointers, and `source` serves as an array of one.
    unsafe { h5frames_open_sources(&source, 1, std::ptr::null(), scan) }
}

/// Opens `count` sources as one scan, in the order given. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_open_sources(
    sources: *const *const c_char,
    count: usize,
    options: *const h5frames_options,
    scan: *mut *mut h5frames_scan,
) -> h5frames_status {
    // SAFETY: The caller vouches for its pointers, and for those in the options.
    unsafe {
        open(sources, count, scan, || {
            optional(options, "options")?.map_or(Ok(OpenOptions::new()), |own| own.to_rust())
        })
    }
}

/// Opens `count` sources as one scan, with the options of a request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_open_request(
    sources: *const *const c_char,
    count: usize,
    request: *const h5frames_request,
    scan: *mut *mut h5frames_scan,
) -> h5frames_status {
    // SAFETY: The caller vouches for its pointers.
    unsafe { open(sources, count, scan, || Ok(get(request, "request")?.0.clone().into())) }
}

/// # Safety
/// The pointers must be null or lead to `count` strings, and to room for a handle.
unsafe fn open(
    sources: *const *const c_char,
    count: usize,
    scan: *mut *mut h5frames_scan,
    options: impl FnOnce() -> Result<OpenOptions>,
) -> h5frames_status {
    // SAFETY: The caller makes the same promise.
    guard(|| unsafe {
        put(scan, null_mut(), "scan")?;
        let sources = slice(sources, count, "sources")?.iter().map(|&source| path(source, "source"));
        let stack = options()?.open_stack(sources.collect::<Result<Vec<_>>>()?)?;
        put(scan, Box::into_raw(Box::new(h5frames_scan::new(stack))), "scan")
    })
}

/// Closes a scan that no other thread is still using. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_close(scan: *mut h5frames_scan) {
    guard(|| {
        // SAFETY: The handle came from `Box::into_raw`, and the caller gives it up.
        drop((!scan.is_null()).then(|| unsafe { Box::from_raw(scan) }));
        Ok(())
    });
}

/// Writes three numbers: the frames (the missing ones included), the rows and the columns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_get_shape(scan: *const h5frames_scan, shape: *mut u64) -> h5frames_status {
    // SAFETY: The caller vouches for the handle, and for room for three numbers.
    guard(|| unsafe {
        let stack = &get(scan, "scan")?.stack;
        let [rows, columns] = stack.frame_shape();
        put(shape.cast(), [stack.len(), rows, columns], "shape")
    })
}

/// Gives the type that holds every source's pixels without loss.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_get_dtype(
    scan: *const h5frames_scan,
    dtype: *mut h5frames_dtype,
) -> h5frames_status {
    // SAFETY: The caller vouches for both pointers.
    guard(|| unsafe { put(dtype, dtype::to_code(get(scan, "scan")?.stack.dtype())?, "dtype") })
}

/// Gives the geometry that the first source states.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_get_geometry(
    scan: *const h5frames_scan,
    geometry: *mut h5frames_geometry,
) -> h5frames_status {
    guard(|| {
        // SAFETY: The caller vouches for the handle.
        let stated = unsafe { get(scan, "scan") }?.stack.geometry()?;
        let filled = h5frames_geometry {
            beam_center: stated.beam_center.unwrap_or([f64::NAN; 2]),
            pixel_size_m: stated.pixel_size_m.unwrap_or([f64::NAN; 2]),
            distance_m: stated.distance_m.unwrap_or(f64::NAN),
            wavelength_m: stated.wavelength_m.unwrap_or(f64::NAN),
        };
        // SAFETY: The caller vouches for the room.
        unsafe { put(geometry, filled, "geometry") }
    })
}

/// Copies the first source's `pixel_mask`, or zeros if it has none. `count` must be rows * columns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_get_pixel_mask(
    scan: *const h5frames_scan,
    flags: *mut u32,
    count: usize,
) -> h5frames_status {
    guard(|| {
        // SAFETY: The caller vouches for the handle.
        let stack = &unsafe { get(scan, "scan") }?.stack;
        let [rows, columns] = stack.frame_shape();
        if count as u64 != rows * columns {
            return Err(refusal(format!("`count` is {count}, but a frame has {rows}x{columns} pixels")));
        }
        // SAFETY: The caller lends room for `count` flags, which are only written.
        let flags = unsafe { output(flags, count, "flags") }?;
        match stack.pixel_mask()? {
            Some(mask) => flags.iter_mut().zip(mask).for_each(|(out, flags)| *out = flags),
            None => flags.fill(0),
        }
        Ok(())
    })
}

/// Gives the number of sources that were joined, with patterns expanded. A Dectris series is one source.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_get_source_count(
    scan: *const h5frames_scan,
    count: *mut usize,
) -> h5frames_status {
    // SAFETY: The caller vouches for both pointers.
    guard(|| unsafe { put(count, get(scan, "scan")?.source_shapes().len(), "count") })
}

/// Gives the leading axes that were flattened into one source's frames; a 2-D dataset has none.
///
/// `*axes` leads to `*rank` lengths, and stays valid until the scan is closed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_get_source_axes(
    scan: *const h5frames_scan,
    source: usize,
    axes: *mut *const u64,
    rank: *mut usize,
) -> h5frames_status {
    // SAFETY: The caller vouches for the three pointers.
    guard(|| unsafe {
        let shapes = get(scan, "scan")?.source_shapes();
        let beyond = || format!("source {source} is out of range: there are {}", shapes.len());
        let shape = shapes.get(source).ok_or_else(|| Error::new(ErrorKind::OutOfRange, beyond()))?;
        put(axes, shape.as_ptr(), "axes")?;
        put(rank, shape.len(), "rank")
    })
}
