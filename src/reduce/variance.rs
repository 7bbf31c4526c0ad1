//! The variance of each pixel of some rows, over frames that arrive in any order.

use std::collections::BTreeMap;
use std::ops::Range;

use super::moments::Moments;
use crate::dtype::Real;
use crate::error::Result;

pub struct Variance<T: Real> {
    moments: Moments<T>,
    /// Sums that are rounded are merged in the order of the frames. This is the frame whose turn it is.
    next_frame: usize,
    /// The sums that have come before their turn, by their first frame, each with the frame after its last.
    early: BTreeMap<usize, (usize, Moments<T>)>,
}

impl<T: Real> Variance<T> {
    pub fn new(len: usize) -> Result<Self> {
        Ok(Self { moments: Moments::new(len)?, next_frame: 0, early: BTreeMap::new() })
    }

    /// Takes the sums of some frames, now or when it is their turn.
    pub fn add(&mut self, moments: &Moments<T>, frames: &Range<usize>) {
        if !Moments::<T>::IS_EXACT && frames.start != self.next_frame {
            self.early.insert(frames.start, (frames.end, moments.clone()));
            return;
        }
        self.moments.merge(moments);
        self.next_frame = frames.end;
        while let Some((end, moments)) = self.early.remove(&self.next_frame) {
            self.moments.merge(&moments);
            self.next_frame = end;
        }
    }

    /// Writes the variances, given in how many frames each pixel is valid.
    pub fn write(&self, counts: &[u32], out: &mut [f64]) {
        for (pixel, (out, count)) in out.iter_mut().zip(counts).enumerate() {
            *out = self.moments.variance(pixel, *count);
        }
    }
}
