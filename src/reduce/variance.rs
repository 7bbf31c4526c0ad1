//! The variance of each pixel of some rows, over frames that arrive in any order.

use super::band::Band;
use super::moments::Moments;
use super::turns::Turns;
use crate::dtype::Real;
use crate::error::Result;

/// The moments of one stretch of rows over all the frames so far.
pub struct Variance<T: Real> {
    moments: Moments<T>,
    /// It is not used where the moments are exact.
    turns: Turns<Moments<T>>,
}

impl<T: Real> Variance<T> {
    pub fn new(len: usize) -> Result<Self> {
        Ok(Self { moments: Moments::new(len)?, turns: Turns::new() })
    }

    /// Takes the moments of a band, now or when it is their turn.
    pub fn add(&mut self, moments: &Moments<T>, band: &Band<T>) {
        if Moments::<T>::IS_EXACT {
            return self.moments.merge(moments);
        }
        for (_, due) in self.turns.take(moments, &band.frames, &band.run, Moments::merge) {
            self.moments.merge(&due);
        }
    }

    /// Writes the variances, given in how many frames each pixel is valid.
    pub fn write(&self, counts: &[u32], out: &mut [f64]) {
        for (pixel, (out, count)) in out.iter_mut().zip(counts).enumerate() {
            *out = self.moments.variance(pixel, *count);
        }
    }
}
