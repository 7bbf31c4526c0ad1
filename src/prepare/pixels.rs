//! A band on its way through the steps.

use crate::buffer::Buffer;
use crate::dtype::Dtype;
use crate::error::Result;
use crate::hdf5::read::cast;

/// The same rows of some frames, one frame after another.
pub struct Pixels {
    pub dtype: Dtype,
    pub values: Buffer,
    /// 1 for each valid value and 0 for the others. It is empty unless the plan tracks validity.
    pub valid: Buffer,
    spare: Buffer,
}

impl Default for Pixels {
    fn default() -> Self {
        Self {
            dtype: Dtype::U8,
            values: Buffer::default(),
            valid: Buffer::default(),
            spare: Buffer::default(),
        }
    }
}

impl Pixels {
    /// Makes room for so many values. What it then holds is arbitrary.
    pub fn resize(&mut self, dtype: Dtype, count: usize, tracks_validity: bool) -> Result<()> {
        self.dtype = dtype;
        self.values.resize(count * dtype.size())?;
        self.valid.resize(if tracks_validity { count } else { 0 })?;
        Ok(())
    }

    /// Replaces the values with as many of another type. `fill` gets the old ones, their validity and the new ones.
    pub fn replace(&mut self, dtype: Dtype, fill: impl FnOnce(&[u8], &mut [u8], &mut [u8])) -> Result<()> {
        let count = self.values.get::<u8>().len() / self.dtype.size();
        fill(self.values.get(), self.valid.get_mut(), self.spare.resize(count * dtype.size())?);
        std::mem::swap(&mut self.values, &mut self.spare);
        self.dtype = dtype;
        Ok(())
    }

    /// Converts the values, and fails on one that does not fit.
    pub fn convert(&mut self, dtype: Dtype) -> Result<()> {
        if self.dtype != dtype {
            let count = self.values.get::<u8>().len() / self.dtype.size();
            cast(self.values.get(), self.dtype, self.spare.resize(count * dtype.size())?, dtype)?;
            std::mem::swap(&mut self.values, &mut self.spare);
            self.dtype = dtype;
        }
        Ok(())
    }
}
