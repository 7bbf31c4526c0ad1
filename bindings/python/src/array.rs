//! Sharing memory with NumPy, with no copy in either direction.

use h5frames::{Batch, Values};
use numpy::{PyArray1, PyArrayMethods, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple};

/// The base of an array. Nothing in Rust looks at the values again, so NumPy may write to them.
#[pyclass(frozen, module = "h5frames._h5frames")]
struct Memory {
    address: usize,
    shape: Vec<usize>,
    typestr: String,
    _owner: Box<dyn Send + Sync>,
}

#[pymethods]
impl Memory {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", PyTuple::new(py, &self.shape)?)?;
        interface.set_item("typestr", &self.typestr)?;
        interface.set_item("data", (self.address, false))?;
        Ok(interface)
    }
}

fn adopt<T: Send + Sync + 'static>(
    py: Python<'_>,
    owner: T,
    values: fn(&mut T) -> &mut Values,
) -> PyResult<Bound<'_, PyAny>> {
    static ASARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let mut owner = Box::new(owner);
    let values = values(&mut owner);
    let memory = Memory {
        address: values.as_bytes_mut().as_mut_ptr().expose_provenance(),
        shape: values.shape().to_vec(),
        typestr: format!("<{}{}", values.dtype().kind(), values.dtype().size()),
        _owner: owner,
    };
    ASARRAY.import(py, "numpy", "asarray")?.call1((memory,))
}

pub fn of_values(py: Python<'_>, values: Values) -> PyResult<Bound<'_, PyAny>> {
    adopt(py, values, |values| values)
}

/// The batch's memory is recycled when the array and all its views are gone.
pub fn of_batch(py: Python<'_>, batch: Batch<()>) -> PyResult<Bound<'_, PyAny>> {
    adopt(py, batch, Batch::values_mut)
}

/// Borrows the bytes of the caller's array, unless another read is writing to them.
pub fn borrow<'py>(bytes: &Bound<'py, PyArray1<u8>>) -> PyResult<PyReadwriteArray1<'py, u8>> {
    bytes.try_readwrite().map_err(|_| PyValueError::new_err("the output overlaps one that is being written"))
}

/// Counts and indices are signed in NumPy: `uint64` with `int64` would give floats.
pub fn signed<'py>(py: Python<'py>, numbers: &[u64]) -> Bound<'py, PyArray1<i64>> {
    PyArray1::from_iter(py, numbers.iter().map(|&number| number as i64))
}
