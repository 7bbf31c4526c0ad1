//! Serving ranges of bytes from kernels that give whole elements.

use crate::buffer::Buffer;
use crate::error::Result;

/// The quotient and the remainder. Sizes are nearly always powers of two, and this runs for every row.
#[inline]
pub fn divide(value: usize, size: usize) -> (usize, usize) {
    if size.is_power_of_two() {
        (value >> size.trailing_zeros(), value & (size - 1))
    } else {
        (value / size, value % size)
    }
}

/// Fills `out` with the bytes from `at` on. `get` gives elements of `size` bytes, from a given number on.
///
/// A range cuts through an element only where a filter's element size is not the dataset's.
#[inline]
pub fn copy_bytes(
    size: usize,
    at: usize,
    out: &mut [u8],
    scratch: &mut Buffer,
    get: impl FnOnce(usize, &mut [u8]),
) -> Result<()> {
    let (first, skipped) = divide(at, size);
    let (_, leftover) = divide(out.len(), size);
    if skipped == 0 && leftover == 0 {
        get(first, out);
    } else {
        let elements = scratch.resize((skipped + out.len()).next_multiple_of(size))?;
        get(first, elements);
        out.copy_from_slice(&elements[skipped..][..out.len()]);
    }
    Ok(())
}
