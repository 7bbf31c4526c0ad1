//! Datasets, attributes and their types.

use std::ffi::OsString;

use h5frames::{Dtype, Span};
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::array;
use crate::error::{OrRaise, Parsed};
use crate::group::Group;
use crate::work::{Watch, detached};

/// The start, the step and the count along each axis.
type Spans = Vec<[u64; 3]>;

fn spans(spans: Spans) -> Vec<Span> {
    spans.into_iter().map(|[start, step, count]| Span { start, step, count }).collect()
}

#[pyclass(frozen, module = "h5frames._h5frames")]
pub struct Datatype(pub h5frames::Datatype);

#[pymethods]
impl Datatype {
    fn __str__(&self) -> String {
        self.0.to_string()
    }

    /// NumPy's name, if the values are numbers.
    #[getter]
    fn number(&self) -> Option<&'static str> {
        self.0.dtype().map(Dtype::name)
    }

    #[getter]
    fn is_boolean(&self) -> bool {
        self.0.is_boolean()
    }

    #[getter]
    fn is_string(&self) -> bool {
        self.0.is_string()
    }

    #[getter]
    fn size(&self) -> usize {
        self.0.size()
    }

    #[getter]
    fn fields(&self) -> Vec<(&str, Self)> {
        self.0.fields().map(|(name, datatype)| (name, Self(datatype.clone()))).collect()
    }
}

#[pyclass(frozen, module = "h5frames._h5frames")]
pub struct Attribute(pub h5frames::Attribute);

#[pymethods]
impl Attribute {
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    #[getter]
    fn shape(&self) -> &[u64] {
        self.0.shape()
    }

    #[getter]
    fn datatype(&self) -> Datatype {
        Datatype(self.0.datatype().clone())
    }

    fn read<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        array::of_values(py, self.0.read_values(None).or_raise(py)?)
    }

    fn read_strings(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        detached(py, || self.0.read_strings())
    }
}

#[pyclass(frozen, module = "h5frames._h5frames")]
pub struct Dataset(pub h5frames::Dataset);

#[pymethods]
impl Dataset {
    #[getter]
    fn path(&self) -> &str {
        self.0.path()
    }

    #[getter]
    fn filename(&self) -> OsString {
        self.0.file().path().into()
    }

    #[getter]
    fn shape(&self) -> &[u64] {
        self.0.shape()
    }

    #[getter]
    fn max_shape(&self) -> Vec<Option<u64>> {
        self.0.max_shape()
    }

    #[getter]
    fn chunk_shape(&self) -> Option<&[u64]> {
        self.0.chunk_shape()
    }

    #[getter]
    fn layout(&self) -> String {
        self.0.layout().to_string()
    }

    #[getter]
    fn datatype(&self) -> Datatype {
        Datatype(self.0.datatype().clone())
    }

    /// The id, the name and the parameters of each.
    #[getter]
    fn filters(&self) -> Vec<(u16, String, &[u32])> {
        self.0.filters().iter().map(|filter| (filter.id(), filter.to_string(), filter.parameters())).collect()
    }

    fn root(&self, py: Python<'_>) -> PyResult<Group> {
        detached(py, || self.0.file().root()).map(Group)
    }

    fn attributes(&self, py: Python<'_>) -> PyResult<Vec<Attribute>> {
        Ok(detached(py, || self.0.attributes())?.into_iter().map(Attribute).collect())
    }

    fn attribute(&self, py: Python<'_>, name: &str) -> PyResult<Option<Attribute>> {
        Ok(detached(py, || self.0.attribute(name))?.map(Attribute))
    }

    fn field(&self, py: Python<'_>, name: &str) -> PyResult<Self> {
        self.0.field(name).map(Self).or_raise(py)
    }

    fn read_into(
        &self,
        py: Python<'_>,
        part: Spans,
        dtype: Parsed<Dtype>,
        out: &Bound<'_, PyArray1<u8>>,
    ) -> PyResult<()> {
        let (mut out, watch) = (array::borrow(out)?, Watch::new());
        let out = out.as_slice_mut()?;
        watch.run(py, || self.0.read_into_bytes(&spans(part), dtype.0, out, || watch.poll(|_| Ok(()))))
    }

    fn read_strings(&self, py: Python<'_>, part: Spans) -> PyResult<Vec<String>> {
        detached(py, || self.0.read_strings(&spans(part)))
    }
}
