//! The commonest NumPy indices, read with no Python in between, so that a loop of small reads is quick.

use h5frames::Span;
use numpy::{PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyInt, PySlice, PyTuple, PyType};

/// An index of integers, ascending slices and an ellipsis, which selects at least one value.
pub struct BasicIndex {
    /// One for each axis.
    pub spans: Vec<Span>,
    /// The shape of the result, which lacks the axes that have an integer.
    shape: Vec<u64>,
    has_ellipsis: bool,
}

impl BasicIndex {
    /// None for any other index, and for a wrong one.
    pub fn parse(key: &Bound<'_, PyAny>, shape: &[u64]) -> Option<Self> {
        static INTEGER: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let py = key.py();
        let items: Vec<_> =
            key.cast::<PyTuple>().map_or_else(|_| vec![key.clone()], |items| items.iter().collect());
        let mut index = Self { spans: Vec::new(), shape: Vec::new(), has_ellipsis: false };
        for item in &items {
            let left = &shape[index.spans.len()..];
            if item.is(py.Ellipsis()) && !index.has_ellipsis {
                index.has_ellipsis = true;
                index.take_whole(left.get(..(shape.len() + 1).checked_sub(items.len())?)?);
            } else if let Ok(slice) = item.cast::<PySlice>() {
                let bounds = slice.indices(*left.first()? as isize).ok().filter(|bounds| bounds.step > 0)?;
                let count = bounds.slicelength as u64;
                let step = if count > 1 { bounds.step as u64 } else { 1 };
                index.spans.push(Span { start: bounds.start as u64, step, count });
                index.shape.push(count);
            } else if item.is_exact_instance_of::<PyInt>()
                || item.is_instance(INTEGER.import(py, "numpy", "integer").ok()?).ok()?
            {
                let len = *left.first()? as i64;
                let at = item.extract::<i64>().ok().filter(|at| (-len..len).contains(at))?.rem_euclid(len);
                index.spans.push((at..at + 1).into());
            } else {
                return None;
            }
        }
        index.take_whole(&shape[index.spans.len()..]);
        (!index.shape.contains(&0)).then_some(index)
    }

    fn take_whole(&mut self, axes: &[u64]) {
        self.spans.extend(axes.iter().map(|&len| Span::from(0..len)));
        self.shape.extend(axes);
    }

    /// Makes the result, an array or a scalar, whose bytes `read` writes. Each value has `size` of them.
    pub fn read<'py>(
        &self,
        dtype: &Bound<'py, PyAny>,
        size: usize,
        read: impl FnOnce(&mut [u8]) -> PyResult<()>,
    ) -> PyResult<Bound<'py, PyAny>> {
        static NDARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let py = dtype.py();
        let ndarray = NDARRAY.import(py, "numpy", "ndarray")?;
        // NumPy allocates, so that a lack of memory is an exception.
        let len = self.shape.iter().fold(size as u64, |len, axis| len.saturating_mul(*axis));
        let bytes = ndarray.call1((len, numpy::dtype::<u8>(py)))?.cast_into::<PyArray1<u8>>()?;
        read(bytes.try_readwrite()?.as_slice_mut()?)?;
        let values = ndarray.call1((PyTuple::new(py, &self.shape)?, dtype, bytes))?;
        if self.shape.is_empty() && !self.has_ellipsis { values.get_item(()) } else { Ok(values) }
    }
}
