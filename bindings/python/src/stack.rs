//! A stack of frames.

use crate::basic_index::BasicIndex;
use h5frames::FrameStack;
use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;

use crate::record::record;
use crate::request::{Settings, fill};
use crate::selection::Selection;
use crate::work::{detached, watched};

#[pyclass(frozen, module = "h5frames._h5frames")]
pub struct Stack(pub FrameStack);

#[pymethods]
impl Stack {
    #[getter]
    fn shape(&self) -> (u64, u64, u64) {
        let [rows, columns] = self.0.frame_shape();
        (self.0.len(), rows, columns)
    }

    #[getter]
    fn dtype(&self) -> &'static str {
        self.0.dtype().name()
    }

    fn scan_shapes(&self) -> Vec<Vec<u64>> {
        self.0.scan_shapes()
    }

    fn mask<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyArray2<bool>>>> {
        Ok(detached(py, || self.0.mask())?.map(|mask| mask.into_pyarray(py)))
    }

    fn pixel_mask<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyArray2<u32>>>> {
        Ok(detached(py, || self.0.pixel_mask())?.map(|mask| mask.into_pyarray(py)))
    }

    fn geometry<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        record(py, || self.0.geometry())
    }

    fn info<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        record(py, || self.0.info())
    }

    /// The pixels that a basic index selects, or None for any other index.
    fn read_basic<'py>(
        &self,
        key: &Bound<'py, PyAny>,
        dtype: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Some(index) = BasicIndex::parse(key, &<[u64; 3]>::from(self.shape())) else { return Ok(None) };
        let selection = self.0.select().frames(index.spans[0]).roi(index.spans[1], index.spans[2]);
        let read = |out: &mut [u8]| {
            watched(key.py(), &selection, None, |selection| selection.read_into_bytes(out, None))
        };
        index.read(dtype, selection.output_dtype().size(), read).map(Some)
    }

    fn select(&self, py: Python<'_>, settings: Settings, report: Option<Py<PyAny>>) -> PyResult<Selection> {
        Ok(Selection { inner: self.0.select_with(fill(py, self.0.request().clone(), settings)?), report })
    }
}
