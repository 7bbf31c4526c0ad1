//! The library's records as dictionaries.

use pyo3::prelude::*;
use serde::Serialize;

use crate::work::detached;

/// Works a record out without the GIL, and gives it the keys that it has in JSON.
pub fn record<T: Serialize + Send>(
    py: Python<'_>,
    work: impl FnOnce() -> h5frames::Result<T> + Send,
) -> PyResult<Bound<'_, PyAny>> {
    Ok(pythonize::pythonize(py, &detached(py, work)?)?)
}
