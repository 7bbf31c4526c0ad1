//! A few numbers for each frame.

use std::marker::PhantomData;

use bytemuck::cast_slice_mut;

use super::band::Band;
use super::per_frame::entries_of;
use super::reducer::{Needs, Outline, Pixel, Reducer};
use crate::buffer::{Buffer, Values};
use crate::dtype::{Dtype, Element, MOST_PARTIAL_TERMS, Real};
use crate::error::Result;
use crate::limits::{reserve, zeroed};
use crate::prepare::{add, exact};
use crate::request::Side;
use crate::simd::vectorised;

/// Pixels are counted in 16 bits, so many at a time.
const COUNTED_AT_A_TIME: usize = 1 << 15;
/// Floats are summed in so many independent lanes, which the compiler can vectorise.
const LANES: usize = 16;

/// Columns with one row for each prepared frame. Invalid pixels are left out.
#[derive(Debug)]
#[non_exhaustive]
pub struct Stats {
    /// The frame's number in the stack.
    pub frame: Vec<u64>,
    /// The sum, exact for integers: `uint64`, `int64` or `float64`.
    pub total: Values,
    /// The largest value in the same type, or 0 if no pixel is valid.
    pub max: Values,
    /// How many pixels are not zero.
    pub nonzero: Vec<u64>,
    /// How many pixels are invalid.
    pub invalid: Vec<u64>,
    /// The centre of mass as `[row, column]` of the stored frame; NaN where the total is 0.
    pub center_of_mass: Vec<[f64; 2]>,
}

impl Stats {
    /// The centre of mass of all the frames together, unless they have no mass.
    pub(crate) fn overall_center(self) -> Result<Option<[f64; 2]>> {
        let totals = self.total.converted(Dtype::F64)?;
        let mut mass = 0.0;
        let mut moments = [0.0; 2];
        for (total, center) in totals.as_slice::<f64>().unwrap_or_default().iter().zip(&self.center_of_mass) {
            if *total != 0.0 {
                mass += total;
                moments = [0, 1].map(|axis| moments[axis] + total * center[axis]);
            }
        }
        Ok((mass != 0.0).then(|| moments.map(|moment| moment / mass)))
    }
}

/// The reducer of [`Selection::stats`](crate::Selection::stats).
#[derive(Debug, Default)]
pub struct Measure<T> {
    pixel: PhantomData<T>,
}

impl<T: Pixel> Measure<T> {
    /// Makes the reducer.
    pub fn new() -> Self {
        Self::default()
    }
}

/// What has been seen of one frame.
#[derive(Clone, Copy, Default)]
pub struct Tally<W> {
    total: W,
    max: Option<W>,
    nonzero: u64,
    valid: u64,
    /// The sums of value times row and of value times column, in the prepared frame.
    moments: [f64; 2],
}

/// The columns as far as they are filled in, and what it takes to fill in more.
pub struct Columns {
    stats: Stats,
    pixels: u64,
    window: [Side; 2],
    bin: f64,
}

/// A worker's sums down the columns of a band.
#[derive(Default)]
pub struct ColumnSums(Buffer);

impl<T: Pixel> Reducer for Measure<T> {
    type Pixel = T;
    type Worker = ColumnSums;
    type Partial = Vec<Tally<T::Wide>>;
    type Total = Columns;
    type Output = Stats;

    /// The centre of mass is in the stored frame's coordinates, and nothing else depends on the orientation.
    fn needs(&self) -> Needs {
        Needs { orients_itself: true, ..Needs::default() }
    }

    fn start(&mut self, outline: &Outline) -> Result<Columns> {
        let plan = &outline.job.plan;
        let len = outline.frames();
        let mut stats = Stats {
            frame: plan.frame_numbers(),
            total: Values::zeroed(T::Wide::DTYPE, &[len])?,
            max: Values::zeroed(T::Wide::DTYPE, &[len])?,
            nonzero: zeroed(len)?,
            invalid: zeroed(len)?,
            center_of_mass: Vec::new(),
        };
        reserve(&mut stats.center_of_mass, len)?;
        Ok(Columns { stats, pixels: plan.pixels() as u64, window: plan.window, bin: plan.bin as f64 })
    }

    fn add(&self, sums: &mut ColumnSums, tallies: &mut Self::Partial, band: &Band<T>) -> Result<()> {
        let tallies = entries_of(tallies, band.frames.len(), &band.rows, Tally::default);
        for (tally, rows) in tallies.iter_mut().zip(band.each_frame()) {
            exact(tally.add_sums(rows.values, band.rows.start, sums.0.resize_as(band.columns)?))?;
            tally.add_counts(rows.values, rows.valid);
        }
        Ok(())
    }

    fn merge(
        &self,
        Columns { stats, pixels, window, bin }: &mut Columns,
        tallies: Self::Partial,
    ) -> Result<()> {
        for tally in tallies {
            let at = stats.center_of_mass.len();
            cast_slice_mut(stats.total.as_bytes_mut())[at] = tally.total;
            cast_slice_mut(stats.max.as_bytes_mut())[at] = tally.max.unwrap_or_default();
            stats.nonzero[at] = tally.nonzero;
            stats.invalid[at] = *pixels - tally.valid;
            let total = tally.total.to_f64();
            // A bin stands for the point in its middle.
            let center =
                |axis: usize| window[axis].coordinate((tally.moments[axis] / total + 0.5) * *bin - 0.5);
            stats.center_of_mass.push(if total == 0.0 { [f64::NAN; 2] } else { [0, 1].map(center) });
        }
        Ok(())
    }

    /// Frames without pixels have had no band.
    fn finish(self, Columns { mut stats, .. }: Columns, outline: &Outline) -> Result<Stats> {
        stats.center_of_mass.resize(outline.frames(), [f64::NAN; 2]);
        Ok(stats)
    }
}

impl<W: Real> Tally<W> {
    /// Adds some rows to the total and the moments, and says whether no sum overflowed.
    fn add_sums<S: Real>(&mut self, values: &[S], first_row: usize, columns: &mut [S::Partial]) -> bool {
        let mut is_exact = true;
        let first_rows = (first_row..).step_by(MOST_PARTIAL_TERMS);
        for (first_row, values) in first_rows.zip(values.chunks(MOST_PARTIAL_TERMS * columns.len())) {
            vectorised!({
                columns.fill(Default::default());
                for (row, values) in (first_row..).zip(values.chunks_exact(columns.len())) {
                    is_exact &= add(columns, values);
                    self.moments[0] += row as f64 * row_total(values);
                }
            });
            for (column, sum) in columns.iter().enumerate() {
                self.moments[1] += column as f64 * sum.to_f64();
                is_exact &= add(std::slice::from_mut(&mut self.total), std::slice::from_ref(sum));
            }
        }
        is_exact
    }

    /// Adds some pixels to the maximum and the counts.
    fn add_counts<S: Real>(&mut self, values: &[S], valid: &[u8]) {
        vectorised!(for (values, valid) in
            values.chunks(COUNTED_AT_A_TIME).zip(valid.chunks(COUNTED_AT_A_TIME))
        {
            // As a local constant this is blended in. A captured one would have the loop choose between addresses.
            let least = S::least();
            let mut max = least;
            let mut nonzero = 0u16;
            let mut valid_count = 0u16;
            for (&value, &valid) in values.iter().zip(valid) {
                // An invalid bin still has the sum of its valid pixels.
                let is_nonzero = value != S::default();
                let value = if is_nonzero | (valid != 0) { value } else { least };
                max = if value > max { value } else { max };
                nonzero = nonzero.wrapping_add(is_nonzero.into());
                valid_count = valid_count.wrapping_add(valid.into());
            }
            self.nonzero += u64::from(nonzero);
            self.valid += u64::from(valid_count);
            if nonzero | valid_count != 0 && self.max.is_none_or(|known| max.cast::<W>() > known) {
                self.max = Some(max.cast());
            }
        });
    }
}

/// The sum of a row. Only the centre of mass uses it, so it need not be exact.
#[inline(always)]
fn row_total<S: Real>(values: &[S]) -> f64 {
    if const { S::DTYPE.is_integer() && S::DTYPE.size() < 8 } {
        let mut total = 0.0;
        for values in values.chunks(MOST_PARTIAL_TERMS) {
            let mut sum = S::Partial::default();
            for value in values {
                sum = sum.plus(value.cast());
            }
            total += sum.to_f64();
        }
        return total;
    }
    let mut lanes = [0.0f64; LANES];
    for values in values.chunks(LANES) {
        add(&mut lanes, values);
    }
    lanes.iter().sum()
}
