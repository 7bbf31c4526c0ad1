//! Values as ndarray's users expect them: sliced with `s![]`, and in a type of their choice.

use ndarray::{Array, ArrayD, Axis, IxDyn, SliceArg, SliceInfoElem};

use super::convert::{cast, convert_stored, refuse_complex_as_real};
use crate::buffer::{self, Values};
use crate::dtype::{Dtype, Element};
use crate::error::{Result, error};
use crate::geometry::Span;
use crate::hdf5::file::Dataset;

impl Values {
    /// The numbers as an array of any type. One that the type cannot hold is an error.
    pub fn to_array<T: Element>(&self) -> Result<ArrayD<T>> {
        let mut array = buffer::array(IxDyn(self.shape()))?;
        self.cast_into(bytemuck::cast_slice_mut(array.as_slice_mut().unwrap_or_default()), T::DTYPE)?;
        Ok(array)
    }

    /// The same numbers in another type. One that the type cannot hold is an error.
    pub(crate) fn converted(self, dtype: Dtype) -> Result<Self> {
        if self.dtype() == dtype {
            return Ok(self);
        }
        let mut converted = Self::zeroed(dtype, self.shape())?;
        self.cast_into(converted.as_bytes_mut(), dtype)?;
        Ok(converted)
    }

    fn cast_into(&self, out: &mut [u8], dtype: Dtype) -> Result<()> {
        refuse_complex_as_real(self.dtype(), dtype)?;
        cast(self.as_bytes(), self.dtype(), out, dtype)
    }
}

impl Dataset {
    /// Reads what ndarray's `s![]` selects, with its negative indices, steps and dropped axes.
    ///
    /// ```
    /// let frames = h5frames::File::open("fixtures/eiger/scan_data_000001.h5")?.dataset("entry/data/data")?;
    /// let corner: ndarray::Array2<u32> = frames.slice(ndarray::s![-1, ..8, ..;-2])?;
    /// assert_eq!(corner.dim(), (8, 514));
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn slice<T: Element, S: SliceArg<IxDyn>>(&self, slice: S) -> Result<Array<T, S::OutDim>> {
        let shape = self.shape();
        let outside = || self.blame(error!(OutOfRange, "the slice does not suit the shape {shape:?}"));
        if slice.in_ndim() != shape.len() {
            return Err(outside());
        }
        let taken = slice.as_ref().iter().filter(|element| !element.is_new_axis());
        let spans: Option<Vec<Span>> =
            taken.zip(shape).map(|(element, &len)| ascending(element, len)).collect();
        let mut array = self.read_slice(&spans.ok_or_else(outside)?)?;
        let mut axis = 0;
        for element in slice.as_ref() {
            match element {
                SliceInfoElem::Index(_) => array.index_axis_inplace(Axis(axis), 0),
                SliceInfoElem::NewAxis => array.insert_axis_inplace(Axis(axis)),
                SliceInfoElem::Slice { step: ..0, .. } => array.invert_axis(Axis(axis)),
                SliceInfoElem::Slice { .. } => {}
            }
            axis += usize::from(!element.is_index());
        }
        Ok(array.into_dimensionality().expect("the slice knows how many axes it leaves"))
    }

    /// The value that stands for unwritten ones, as one number of the dataset's own type.
    pub(crate) fn fill_number(&self) -> Result<Values> {
        let dtype = self.dtype()?;
        convert_stored(self.datatype(), self.repeated(self.fill(), 1)?, dtype, &[])
    }
}

/// The indices that one element of a slice takes from an axis, from the lowest up. None if they leave it.
fn ascending(element: &SliceInfoElem, len: u64) -> Option<Span> {
    let absolute = |index: isize| {
        u64::try_from(index).ok().or(len.checked_add_signed(index as i64)).filter(|&at| at <= len)
    };
    match *element {
        SliceInfoElem::Index(index) => absolute(index).map(Span::single),
        SliceInfoElem::Slice { start, end, step } => {
            let start = absolute(start)?;
            let end = end.map_or(Some(len), absolute)?;
            let distance = std::num::NonZero::new(step.unsigned_abs() as u64)?.get();
            let count = end.saturating_sub(start).div_ceil(distance);
            // A negative step counts back from the last index of the range.
            let start = if step < 0 && count > 0 { end - 1 - (count - 1) * distance } else { start };
            Some(Span { start, step: distance, count })
        }
        SliceInfoElem::NewAxis => None,
    }
}
