//! A stack of frames.

use h5frames::FrameStack;
use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::info::{Geometry, Info};
use crate::request::Request;
use crate::selection::Selection;
use crate::work::detached;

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

    fn geometry(&self, py: Python<'_>) -> PyResult<Geometry> {
        detached(py, || self.0.geometry()).map(Geometry::from)
    }

    fn info(&self, py: Python<'_>) -> PyResult<Info> {
        detached(py, || Info::of(&self.0))
    }

    fn select(&self, py: Python<'_>, request: Request<'_>, report: Option<Py<PyAny>>) -> PyResult<Selection> {
        Ok(Selection { inner: request.select(&self.0).or_raise(py)?, report })
    }
}
