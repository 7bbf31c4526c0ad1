//! Exact sums of pixels and of frames.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::buffer::Buffer;
use crate::dtype::{Dtype, Real, with_real};
use crate::error::{Result, ensure};
use crate::simd::vectorised;

/// Adds values to sums, and says whether none overflowed. Sums of a wider type are taken to have room.
#[inline(always)]
pub fn add<S: Real, A: Real>(sums: &mut [A], values: &[S]) -> bool {
    let mut is_exact = true;
    for (sum, value) in sums.iter_mut().zip(values) {
        let (before, value) = (*sum, value.cast::<A>());
        *sum = before.plus(value);
        if const { A::DTYPE.is_integer() && A::DTYPE.size() == S::DTYPE.size() } {
            is_exact &= (*sum < before) == (value < A::default());
        }
    }
    is_exact
}

pub fn exact(is_exact: bool) -> Result<()> {
    ensure!(is_exact, Request, "a sum does not fit in 64 bits");
    Ok(())
}

/// Adds the bins of some frames' bands, which follow each other in `values`, to one band of wide sums.
pub fn add_bins(
    values: &[u8],
    dtype: Dtype,
    width: usize,
    bin: usize,
    sums: &mut [u8],
    row: &mut Buffer,
) -> Result<()> {
    with_real!(dtype, S => {
        let (values, sums) = (cast_slice::<u8, S>(values), cast_slice_mut(sums));
        let terms = values.len() / sums.len();
        match terms <= 1 << 15 {
            true => add_typed::<S, <S as Real>::Partial, <S as Real>::Wide>(values, bin, sums, row.resize_as(width)?),
            false => add_typed::<S, <S as Real>::Wide, <S as Real>::Wide>(values, bin, sums, row.resize_as(width)?),
        }
    })
}

/// Sums down the rows of a bin into `row` first, and then across.
fn add_typed<S: Real, P: Real, W: Real>(
    values: &[S],
    bin: usize,
    sums: &mut [W],
    row: &mut [P],
) -> Result<()> {
    #[inline(always)]
    fn across<S: Real, P: Real, W: Real>(sums: &mut [W], row: &[P], bin: usize) -> bool {
        let mut is_exact = true;
        for (sum, terms) in sums.iter_mut().zip(row.chunks_exact(bin)) {
            for term in terms {
                // Only 64-bit values can overflow 64 bits.
                is_exact &=
                    add(std::slice::from_mut(sum), std::slice::from_ref(term)) | (S::DTYPE.size() < 8);
            }
        }
        is_exact
    }
    let (width, band_len) = (row.len(), sums.len() * bin * bin);
    exact(vectorised!({
        let mut is_exact = true;
        for (i, sums) in sums.chunks_exact_mut(width / bin).enumerate() {
            row.fill(P::default());
            for frame in values.chunks_exact(band_len) {
                for line in frame[i * bin * width..][..bin * width].chunks_exact(width) {
                    is_exact &= add(row, line);
                }
            }
            is_exact &= match bin {
                1 => across::<S, P, W>(sums, row, 1),
                2 => across::<S, P, W>(sums, row, 2),
                4 => across::<S, P, W>(sums, row, 4),
                _ => across::<S, P, W>(sums, row, bin),
            };
        }
        is_exact
    }))
}
