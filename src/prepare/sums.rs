//! Adding without unnoticed overflow.

use crate::dtype::Real;
use crate::error::{Result, ensure};

/// Adds values to sums, and says whether none overflowed. Sums of a wider type are taken to have room.
#[inline(always)]
pub fn add<S: Real, A: Real>(sums: &mut [A], values: &[S]) -> bool {
    let mut is_exact = true;
    for (sum, value) in sums.iter_mut().zip(values) {
        let before = *sum;
        let value = value.cast::<A>();
        *sum = before.plus(value);
        if const { A::DTYPE.is_integer() && A::DTYPE.size() == S::DTYPE.size() } {
            is_exact &= (*sum < before) == (value < A::default());
        }
    }
    is_exact
}

/// Turns the answer of [`add`] into an error.
pub fn exact(is_exact: bool) -> Result<()> {
    ensure!(is_exact, Request, "a sum does not fit in 64 bits");
    Ok(())
}
