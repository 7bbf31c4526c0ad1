//! What groups, datasets and named types share: a place in a file, and attributes.

use std::ffi::OsString;

use pyo3::prelude::*;

use crate::column;
use crate::datatype::Datatype;
use crate::work::detached;

#[pyclass(frozen, module = "h5frames._h5frames")]
pub struct Node(pub h5frames::Object);

#[pymethods]
impl Node {
    #[getter]
    fn path(&self) -> &str {
        self.0.path()
    }

    #[getter]
    fn filename(&self) -> OsString {
        self.0.file().path().into()
    }

    #[getter]
    fn address(&self) -> u64 {
        self.0.address()
    }

    fn attributes(&self, py: Python<'_>) -> PyResult<Vec<Attribute>> {
        Ok(detached(py, || self.0.attributes())?.into_iter().map(Attribute).collect())
    }

    fn attribute(&self, py: Python<'_>, name: &[u8]) -> PyResult<Option<Attribute>> {
        let find = || match str::from_utf8(name) {
            Ok(name) => self.0.attribute(name),
            Err(_) => Ok(self.0.attributes()?.into_iter().find(|attribute| attribute.name_bytes() == name)),
        };
        Ok(detached(py, find)?.map(Attribute))
    }
}

#[pyclass(frozen, module = "h5frames._h5frames")]
pub struct Attribute(h5frames::Attribute);

#[pymethods]
impl Attribute {
    #[getter]
    fn name(&self) -> &[u8] {
        self.0.name_bytes()
    }

    /// An attribute without a value has no shape.
    #[getter]
    fn shape(&self) -> Option<&[u64]> {
        self.0.has_value().then(|| self.0.shape())
    }

    #[getter]
    fn datatype(&self) -> Datatype {
        Datatype(self.0.datatype().clone())
    }

    fn read<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        column::parts(py, detached(py, || self.0.read_column())?)
    }
}
