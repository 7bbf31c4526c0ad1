//! The sums from which each pixel's variance follows, kept so that a large offset costs no precision.

use std::ops::Range;

use crate::dtype::Real;
use crate::error::Result;
use crate::limits::zeroed;
use crate::simd::vectorised;

/// How many pixels' sums stay in the first-level cache while the frames go by.
const PIXELS_IN_CACHE: usize = 512;
/// A square is split into two halves of this many bits.
const HALF_BITS: u32 = u32::BITS;

/// The sums of some pixels over some frames.
#[derive(Clone)]
pub enum Moments<T: Real> {
    Exact(PowerSums<T>),
    Shifted(ShiftedSums<T>),
}

impl<T: Real> Moments<T> {
    /// Whether the order in which frames are merged has no bearing on the result.
    pub const IS_EXACT: bool = T::DTYPE.is_integer() && size_of::<T>() <= size_of::<u32>();

    /// The sums of `len` pixels over no frames.
    pub fn new(len: usize) -> Result<Self> {
        Ok(if Self::IS_EXACT {
            Self::Exact(PowerSums::new(len)?)
        } else {
            Self::Shifted(ShiftedSums::new(len)?)
        })
    }

    /// How many pixels there is room for.
    pub fn capacity(&self) -> usize {
        match self {
            Self::Exact(sums) => sums.values.len(),
            Self::Shifted(sums) => sums.counts.len(),
        }
    }

    /// Sets its first `len` pixels to the sums over some frames of that length, whose invalid values are 0.
    pub fn measure(&mut self, len: usize, values: &[T], valid: &[u8]) {
        for start in (0..len).step_by(PIXELS_IN_CACHE) {
            let pixels = start..len.min(start + PIXELS_IN_CACHE);
            match self {
                Self::Exact(sums) => sums.measure(pixels, values.chunks_exact(len)),
                Self::Shifted(sums) => {
                    sums.measure(pixels, values.chunks_exact(len).zip(valid.chunks_exact(len)))
                }
            }
        }
    }

    /// Adds the sums of later frames.
    pub fn merge(&mut self, later: &Self) {
        match (self, later) {
            (Self::Exact(sums), Self::Exact(later)) => sums.merge(later),
            (Self::Shifted(sums), Self::Shifted(later)) => sums.merge(later),
            _ => unreachable!("the type decides the kind of sums"),
        }
    }

    /// The variance of a pixel that is valid in `count` frames; NaN if that is 0.
    pub fn variance(&self, pixel: usize, count: u32) -> f64 {
        match self {
            Self::Exact(sums) => sums.variance(pixel, count),
            Self::Shifted(sums) => sums.variance(pixel, count),
        }
    }
}

/// Exact sums of integers of up to 32 bits, and of their squares.
#[derive(Clone)]
pub struct PowerSums<T: Real> {
    values: Vec<T::Wide>,
    /// The lower and the upper 32 bits of the squares are summed apart, so that neither sum overflows.
    lower_squares: Vec<u64>,
    upper_squares: Vec<u64>,
}

impl<T: Real> PowerSums<T> {
    fn new(len: usize) -> Result<Self> {
        Ok(Self { values: zeroed(len)?, lower_squares: zeroed(len)?, upper_squares: zeroed(len)? })
    }

    fn measure<'a>(&mut self, pixels: Range<usize>, frames: impl Iterator<Item = &'a [T]>) {
        let sums = &mut self.values[pixels.clone()];
        let lower = &mut self.lower_squares[pixels.clone()];
        let upper = &mut self.upper_squares[pixels.clone()];
        sums.fill(T::Wide::default());
        lower.fill(0);
        upper.fill(0);
        vectorised!(for frame in frames {
            let squares = lower.iter_mut().zip(upper.iter_mut());
            for ((sum, (lower, upper)), value) in sums.iter_mut().zip(squares).zip(&frame[pixels.clone()]) {
                let magnitude = u64::from(value.cast::<i64>().unsigned_abs() as u32);
                let square = magnitude.wrapping_mul(magnitude);
                *sum = sum.plus(value.cast());
                *lower = lower.wrapping_add(square & u64::from(u32::MAX));
                *upper = upper.wrapping_add(square >> HALF_BITS);
            }
        });
    }

    fn merge(&mut self, later: &Self) {
        add_to(&mut self.values, &later.values);
        add_to(&mut self.lower_squares, &later.lower_squares);
        add_to(&mut self.upper_squares, &later.upper_squares);
    }

    fn variance(&self, pixel: usize, count: u32) -> f64 {
        let sum = self.values[pixel].to_i128().unsigned_abs();
        let squares =
            (u128::from(self.upper_squares[pixel]) << HALF_BITS) + u128::from(self.lower_squares[pixel]);
        let spread = (u128::from(count) * squares).saturating_sub(sum * sum);
        spread as f64 / f64::from(count).powi(2)
    }
}

fn add_to<A: Real>(sums: &mut [A], terms: &[A]) {
    vectorised!(for (sum, term) in sums.iter_mut().zip(terms) {
        *sum = sum.plus(*term);
    });
}

/// Sums of each value's distance from its pixel's first valid value, and of the squares of those distances.
#[derive(Clone)]
pub struct ShiftedSums<T> {
    origins: Vec<T>,
    counts: Vec<u32>,
    distances: Vec<f64>,
    squares: Vec<f64>,
}

impl<T: Real> ShiftedSums<T> {
    fn new(len: usize) -> Result<Self> {
        Ok(Self {
            origins: zeroed(len)?,
            counts: zeroed(len)?,
            distances: zeroed(len)?,
            squares: zeroed(len)?,
        })
    }

    fn measure<'a>(&mut self, pixels: Range<usize>, frames: impl Iterator<Item = (&'a [T], &'a [u8])>) {
        let len = pixels.len();
        let origins = &mut self.origins[pixels.start..][..len];
        let counts = &mut self.counts[pixels.start..][..len];
        let distances = &mut self.distances[pixels.start..][..len];
        let squares = &mut self.squares[pixels.start..][..len];
        counts.fill(0);
        distances.fill(0.0);
        squares.fill(0.0);
        vectorised!(for (values, valid) in frames {
            let values = &values[pixels.start..][..len];
            let valid = &valid[pixels.start..][..len];
            for i in 0..len {
                let origin = if counts[i] == 0 { values[i] } else { origins[i] };
                let distance = if valid[i] != 0 { difference(values[i], origin) } else { 0.0 };
                origins[i] = origin;
                counts[i] = counts[i].wrapping_add(valid[i].into());
                distances[i] += distance;
                squares[i] += distance * distance;
            }
        });
    }

    fn merge(&mut self, later: &Self) {
        vectorised!(for i in 0..self.counts.len() {
            if later.counts[i] == 0 {
                continue;
            }
            if self.counts[i] == 0 {
                self.origins[i] = later.origins[i];
            }
            // Measured from this origin, each of the later distances is longer by the same shift.
            let shift = difference(later.origins[i], self.origins[i]);
            let shifts = shift * f64::from(later.counts[i]);
            self.squares[i] += later.squares[i] + shift * (2.0 * later.distances[i] + shifts);
            self.distances[i] += later.distances[i] + shifts;
            self.counts[i] = self.counts[i].wrapping_add(later.counts[i]);
        });
    }

    fn variance(&self, pixel: usize, count: u32) -> f64 {
        let mean = self.distances[pixel] / f64::from(count);
        let variance = self.squares[pixel] / f64::from(count) - mean * mean;
        if variance < 0.0 { 0.0 } else { variance }
    }
}

/// Integers are subtracted before they are rounded.
#[inline(always)]
fn difference<T: Real>(value: T, origin: T) -> f64 {
    if const { !T::DTYPE.is_integer() } {
        return value.to_f64() - origin.to_f64();
    }
    let wrapped = value.cast::<u64>().wrapping_sub(origin.cast());
    if value >= origin { wrapped as f64 } else { -(wrapped.wrapping_neg() as f64) }
}
