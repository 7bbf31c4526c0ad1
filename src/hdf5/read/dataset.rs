//! Reading the values of datasets and attributes.

use std::ops::ControlFlow;

use ndarray::{ArrayD, IxDyn};

use super::convert::convert_stored;
use super::reader::Reader;
use super::region::Region;
use super::slice::Slice;
use crate::buffer::{self, Buffer, Values};
use crate::dtype::{Dtype, Element};
use crate::error::Result;
use crate::executor::{Holding, MOST_HELD_BYTES};
use crate::geometry::Span;
use crate::hdf5::file::{Attribute, Dataset};

/// Each method takes one [`Span`] for each leading axis, and the whole of the others.
///
/// Unwritten chunks read as the fill value. An absent virtual source is an error unless the file was opened
/// with [`Missing::Fill`](crate::Missing::Fill). A value that the output type cannot hold is an error too.
impl Dataset {
    /// Reads all the values.
    pub fn read<T: Element>(&self) -> Result<ArrayD<T>> {
        self.read_slice(&[])
    }

    /// Reads some of the values. Every axis stays, even with a length of 1.
    pub fn read_slice<T: Element>(&self, spans: &[Span]) -> Result<ArrayD<T>> {
        let slice = Slice::new(self, spans, Some(T::DTYPE))?;
        let mut array = buffer::array(IxDyn(&slice.shape())).map_err(|error| self.blame(error))?;
        slice.read_into(bytemuck::cast_slice_mut(array.as_slice_mut().unwrap_or_default()))?;
        Ok(array)
    }

    /// Reads some of the values in a type that is chosen at run time, or else in their own.
    pub fn read_values(&self, spans: &[Span], dtype: Option<Dtype>) -> Result<Values> {
        let dtype = dtype.map_or_else(|| self.dtype(), Ok)?;
        let slice = Slice::new(self, spans, Some(dtype))?;
        let mut values = Values::zeroed(dtype, &slice.shape()).map_err(|error| self.blame(error))?;
        slice.read_into(values.as_bytes_mut())?;
        Ok(values)
    }

    /// Reads some of the values into the caller's aligned memory.
    ///
    /// `proceed` is asked every few milliseconds, on any of the threads, and can cancel the read by breaking.
    pub fn read_into_bytes(
        &self,
        spans: &[Span],
        dtype: Dtype,
        out: &mut [u8],
        proceed: impl Fn() -> ControlFlow<()> + Sync,
    ) -> Result<()> {
        let slice = Slice::new(self, spans, Some(dtype))?;
        buffer::prepare_output(out, dtype, slice.region.len())?;
        slice.read_while(out, &proceed)
    }

    /// Passes some of the values to `consume` in row-major order, a bounded run of bytes at a time.
    pub fn stream(
        &self,
        spans: &[Span],
        dtype: Dtype,
        consume: impl FnMut(&[u8]) -> Result<()> + Send,
    ) -> Result<()> {
        self.stream_as(spans, Some(dtype), consume)
    }

    /// The same. Without a type, it passes the stored bytes as they are.
    pub(crate) fn stream_as(
        &self,
        spans: &[Span],
        dtype: Option<Dtype>,
        mut consume: impl FnMut(&[u8]) -> Result<()> + Send,
    ) -> Result<()> {
        let slice = Slice::new(self, spans, dtype)?;
        let work = |reader: &mut Reader, (): &mut (), unit: Region, out: &mut Buffer| {
            slice.read(reader, &unit, out.resize((unit.len() * slice.size) as usize)?)
        };
        let cuts = slice.cuts(MOST_HELD_BYTES);
        let holding = Holding::in_order(cuts.unit_bytes());
        slice.with_pass(&cuts, holding, &|| ControlFlow::Continue(()), |pass| {
            pass.in_order(cuts.units(), work, |out| consume(out.get()))
        })
    }

    /// The type that the values have in memory, or an error that says why they are not numbers.
    pub fn dtype(&self) -> Result<Dtype> {
        self.datatype().dtype().ok_or_else(|| self.blame(self.datatype().not_numbers()))
    }
}

impl Attribute {
    /// Reads its numbers.
    pub fn read<T: Element>(&self) -> Result<ArrayD<T>> {
        let values = self.read_values(Some(T::DTYPE))?;
        Ok(values.view().expect("the values have the type that was asked for").to_owned())
    }

    /// Reads its numbers in a type that is chosen at run time, or else in their own.
    pub fn read_values(&self, dtype: Option<Dtype>) -> Result<Values> {
        let read = || {
            let dtype = dtype.or(self.datatype().dtype()).ok_or_else(|| self.datatype().not_numbers())?;
            let shape: Vec<_> = self.shape().iter().map(|&len| len as usize).collect();
            convert_stored(self.datatype(), Buffer::copied(&self.stored.bytes)?, dtype, &shape)
        };
        read().map_err(|error| self.owner.blame(error))
    }
}
