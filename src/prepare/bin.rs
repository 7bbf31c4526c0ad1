//! The step that sums pixels and frames, exactly.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::pixels::Pixels;
use super::sums::{add, exact};
use crate::buffer::Buffer;
use crate::dtype::{Dtype, MOST_PARTIAL_TERMS, Real, with_real};
use crate::error::Result;
use crate::geometry::cut;
use crate::request::Plan;
use crate::simd::vectorised;

/// The bytes of a sum, whatever its type.
const SUM_BYTES: usize = 8;

/// The sums of one band, to which stored frames are added a few at a time.
#[derive(Default)]
pub struct Binner {
    /// How many sums each prepared frame has in the band.
    frame_len: usize,
    sums: Buffer,
    /// How many valid pixels each sum has.
    valid_counts: Buffer,
    /// Scratch memory for the sums down the columns of one row of bins.
    row: Buffer,
}

impl Binner {
    /// Starts a band of so many prepared frames and rows.
    pub fn start(&mut self, plan: &Plan, frames: usize, rows: usize) -> Result<()> {
        self.frame_len = rows * plan.shape[1];
        let count = frames * self.frame_len;
        self.sums.resize_as::<u64>(count)?.fill(0);
        self.valid_counts.resize_as::<u64>(if plan.tracks_validity { count } else { 0 })?.fill(0);
        Ok(())
    }

    /// Adds some stored frames, which are counted from the band's first.
    pub fn add(&mut self, plan: &Plan, stored: Range<u64>, pixels: &Pixels) -> Result<()> {
        let width = plan.window[1].len as usize;
        let bin = plan.bin as usize;
        let size = pixels.dtype.size();
        let first_pixel = |frame: u64| (frame - stored.start) as usize * self.frame_len * bin * bin;
        for group in cut(stored.clone(), plan.group) {
            let from = first_pixel(group.start)..first_pixel(group.end);
            let first_byte = (group.start / plan.group) as usize * self.frame_len * SUM_BYTES;
            let to = first_byte..first_byte + self.frame_len * SUM_BYTES;
            let values = &pixels.values.get()[from.start * size..from.end * size];
            add_bins(values, pixels.dtype, width, bin, &mut self.sums.get_mut()[to.clone()], &mut self.row)?;
            if plan.tracks_validity {
                let valid = &pixels.valid.get()[from];
                add_bins(valid, Dtype::U8, width, bin, &mut self.valid_counts.get_mut()[to], &mut self.row)?;
            }
        }
        Ok(())
    }

    /// Makes the sums the band's pixels. A sum is valid only if all its terms are.
    pub fn finish(&mut self, plan: &Plan, pixels: &mut Pixels) -> Result<()> {
        std::mem::swap(&mut pixels.values, &mut self.sums);
        pixels.dtype = pixels.dtype.wide();
        let counts = self.valid_counts.get::<u64>();
        let valid = pixels.valid.resize(counts.len())?;
        let terms = plan.bin * plan.bin * plan.group;
        vectorised!(for (valid, count) in valid.iter_mut().zip(counts) {
            *valid = u8::from(*count == terms);
        });
        Ok(())
    }
}

/// Adds the bins of some frames' bands, which follow each other in `values`, to one band of wide sums.
fn add_bins(
    values: &[u8],
    dtype: Dtype,
    width: usize,
    bin: usize,
    sums: &mut [u8],
    row: &mut Buffer,
) -> Result<()> {
    with_real!(dtype, S => {
        let values = cast_slice::<u8, S>(values);
        let sums = cast_slice_mut(sums);
        let terms = values.len() / sums.len();
        match terms <= MOST_PARTIAL_TERMS {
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
                is_exact &= add(std::slice::from_mut(sum), std::slice::from_ref(term))
                    | (S::DTYPE.size() < SUM_BYTES);
            }
        }
        is_exact
    }
    let width = row.len();
    let band_len = sums.len() * bin * bin;
    exact(vectorised!({
        let mut is_exact = true;
        for (i, sums) in sums.chunks_exact_mut(width / bin).enumerate() {
            row.fill(P::default());
            for frame in values.chunks_exact(band_len) {
                for line in frame[i * bin * width..][..bin * width].chunks_exact(width) {
                    is_exact &= add(row, line);
                }
            }
            // The usual bins get loops of their own, in which their size is a constant.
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
