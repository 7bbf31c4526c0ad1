//! Bounds on what a file may make us do.

use crate::error::{Result, bail, error};

/// Bounds on the work and memory that a file can demand.
///
/// The defaults lie above what detectors write. A file that passes one is refused with an error that
/// names the field to raise.
///
/// ```
/// let mut limits = h5frames::Limits::default();
/// limits.frame_pixels = 64 * 64;
/// let opened = h5frames::OpenOptions::new().limits(limits).open_stack(["fixtures/eiger/scan_master.h5"]);
/// assert_eq!(opened.unwrap_err().kind(), h5frames::ErrorKind::Limit);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Pixels in one frame or window. Default: 2²⁸.
    pub frame_pixels: u64,
    /// Frames in one stack. Default: 2²⁵.
    pub frames: u64,
    /// Decoded bytes in one chunk, or in the strings, records and sequences of one read. Default: 2 GiB.
    pub chunk_bytes: u64,
    /// Bytes that one read may take from fill values instead of the file. Frames may take 1,024 more for each byte
    /// that is stored. Default: 4 GiB.
    pub fill_bytes: u64,
    /// Files in one stack, or mappings in one virtual dataset. Default: 2²⁰.
    pub sources: u64,
    /// Depth of groups, types and virtual datasets inside each other. Default: 32.
    pub nesting: u64,
    /// Soft and external links followed for one path; 32 hard links count as one. Default: 32.
    pub link_hops: u64,
    /// Bytes of metadata read for one path, listing or index, or of heaps for one read. Default: 1 GiB.
    pub metadata_bytes: u64,
    /// Objects, mappings or unwritten chunks visited for one search or piece of a read. Heap objects that
    /// values share count too. Default: 2²².
    pub steps: u64,
    /// Values in one result of weighted sums, at eight bytes each. Default: 2³⁰.
    pub weighted_sums: u64,
    /// Bytes that the threads of one read hold together, or as many as its result in memory has. Nothing is refused
    /// for this one: where frames or chunks are large, fewer threads work. Default: 192 MiB.
    pub buffer_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            frame_pixels: 1 << 28,
            frames: 1 << 25,
            chunk_bytes: 2 << 30,
            fill_bytes: 4 << 30,
            sources: 1 << 20,
            nesting: 32,
            link_hops: 32,
            metadata_bytes: 1 << 30,
            steps: 1 << 22,
            weighted_sums: 1 << 30,
            buffer_bytes: 192 << 20,
        }
    }
}

impl Limits {
    /// Sets the field with this name.
    pub fn set(&mut self, name: &str, value: u64) -> Result<()> {
        let mut fields = [
            ("frame_pixels", &mut self.frame_pixels),
            ("frames", &mut self.frames),
            ("chunk_bytes", &mut self.chunk_bytes),
            ("fill_bytes", &mut self.fill_bytes),
            ("sources", &mut self.sources),
            ("nesting", &mut self.nesting),
            ("link_hops", &mut self.link_hops),
            ("metadata_bytes", &mut self.metadata_bytes),
            ("steps", &mut self.steps),
            ("weighted_sums", &mut self.weighted_sums),
            ("buffer_bytes", &mut self.buffer_bytes),
        ];
        match fields.iter_mut().find(|(known, _)| *known == name) {
            Some((_, field)) => **field = value,
            None => bail!(
                Request,
                "there is no limit {name:?}; the limits are {}",
                fields.map(|f| f.0).join(", ")
            ),
        }
        Ok(())
    }
}

/// Returns a `Limit` error if an amount passes the named field of a [`Limits`].
macro_rules! within {
    ($limits:expr, $field:ident, $amount:expr, $($what:tt)+) => {
        if $amount as u64 > $limits.$field {
            $crate::error::bail!(
                Limit,
                [$crate::remedy::Remedy::set("limit", concat!(stringify!($field), "=N"), "raises it")],
                "{}: that passes the limit {name}={}",
                format_args!($($what)+),
                $limits.$field,
                name = stringify!($field)
            );
        }
    };
}
pub(crate) use within;

/// Allocates zeros, and reports memory that cannot be had as an error. Large pages stay untouched.
pub(crate) fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| out_of_memory(len.saturating_mul(size_of::<T>())))
}

/// Makes room in a growing vector, and reports memory that cannot be had as an error.
pub(crate) fn reserve<T>(vector: &mut Vec<T>, more: usize) -> Result<()> {
    let total = vector.len().saturating_add(more);
    vector.try_reserve(more).map_err(|_| out_of_memory(total.saturating_mul(size_of::<T>())))
}

pub(crate) fn out_of_memory(bytes: usize) -> crate::Error {
    error!(Limit, "{bytes} bytes of memory cannot be had; select less, or read in batches")
}

/// The product of sizes that came from a file, which is an error from 2⁶³ on.
pub(crate) fn product(sizes: impl IntoIterator<Item = u64>) -> Result<u64> {
    let fits = |n: &u64| i64::try_from(*n).is_ok();
    // Axes of length 0 count as 1 for the check, so that every partial product is safe too.
    let mut bound = 1u64;
    let mut exact = 1u64;
    for size in sizes {
        let next = bound.checked_mul(size.max(1)).filter(fits);
        bound = next.ok_or_else(|| error!(Limit, "a size passes the fixed limit of 2^63"))?;
        exact *= size;
    }
    Ok(exact)
}
