//! Datasets.

use std::ffi::OsString;
use std::ops::Range;

use crate::basic_index::BasicIndex;
use h5frames::{Dtype, Span};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::array;
use crate::column::{self, Reference};
use crate::datatype::Datatype;
use crate::error::{OrRaise, Parsed};
use crate::node::Node;
use crate::work::{Watch, detached};

/// The start, the step and the count along each axis.
type Spans = Vec<[u64; 3]>;

fn spans(spans: Spans) -> Vec<Span> {
    spans.into_iter().map(|[start, step, count]| Span { start, step, count }).collect()
}

/// The start and the end along each axis, unless everything is selected.
type Bounds = Option<Vec<(u64, u64)>>;

fn bounds(ranges: Option<Vec<Range<u64>>>) -> Bounds {
    ranges.map(|ranges| ranges.into_iter().map(|range| (range.start, range.end)).collect())
}

#[pyclass(frozen, module = "h5frames._h5frames")]
pub struct Dataset(pub h5frames::Dataset);

#[pymethods]
impl Dataset {
    #[getter]
    fn node(&self) -> Node {
        Node(h5frames::Object::Dataset(self.0.clone()))
    }

    #[getter]
    fn has_value(&self) -> bool {
        self.0.has_value()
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

    #[getter]
    fn packed_size(&self) -> Option<usize> {
        self.0.packed_size()
    }

    /// The id, the name and the parameters of each.
    #[getter]
    fn filters(&self) -> Vec<(u16, String, &[u32])> {
        self.0.filters().iter().map(|filter| (filter.id(), filter.to_string(), filter.parameters())).collect()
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
        let mut out = array::borrow(out)?;
        let out = out.as_slice_mut()?;
        let watch = Watch::new();
        watch.run(py, || self.0.read_into_bytes(&spans(part), dtype.0, out, || watch.poll(|_| Ok(()))))
    }

    /// The numbers that a basic index selects, or None for any other index.
    fn read_basic<'py>(
        &self,
        key: &Bound<'py, PyAny>,
        dtype: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Some(index) = BasicIndex::parse(key, self.0.shape()) else { return Ok(None) };
        let own = self.0.dtype().or_raise(key.py())?;
        let watch = Watch::new();
        let read = |out: &mut [u8]| {
            watch.run(key.py(), || self.0.read_into_bytes(&index.spans, own, out, || watch.poll(|_| Ok(()))))
        };
        index.read(dtype, own.size(), read).map(Some)
    }

    fn read_picked_into(
        &self,
        indices: PyReadonlyArray1<'_, u64>,
        others: Spans,
        dtype: Parsed<Dtype>,
        out: &Bound<'_, PyArray1<u8>>,
    ) -> PyResult<()> {
        let py = out.py();
        let indices = indices.as_slice()?;
        let mut out = array::borrow(out)?;
        let out = out.as_slice_mut()?;
        let watch = Watch::new();
        watch.run(py, || {
            self.0.read_picked_into_bytes(indices, &spans(others), dtype.0, out, || watch.poll(|_| Ok(())))
        })
    }

    fn read_packed_into(&self, py: Python<'_>, part: Spans, out: &Bound<'_, PyArray1<u8>>) -> PyResult<()> {
        let mut out = array::borrow(out)?;
        let out = out.as_slice_mut()?;
        let watch = Watch::new();
        watch.run(py, || self.0.read_packed_into(&spans(part), out, || watch.poll(|_| Ok(()))))
    }

    fn read<'py>(&self, py: Python<'py>, part: Spans) -> PyResult<Bound<'py, PyAny>> {
        column::parts(py, detached(py, || self.0.read_column(&spans(part)))?)
    }

    fn region_shape(&self, py: Python<'_>, reference: &Reference) -> PyResult<Vec<u64>> {
        detached(py, || self.0.region_shape(&reference.0))
    }

    fn read_region<'py>(&self, py: Python<'py>, reference: &Reference) -> PyResult<Bound<'py, PyAny>> {
        column::parts(py, detached(py, || self.0.read_region(&reference.0))?)
    }

    fn fill_value<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        column::parts(py, detached(py, || self.0.fill_value())?)
    }

    /// The label and the scales of each axis.
    fn dimensions(&self, py: Python<'_>) -> PyResult<Vec<(String, Vec<Self>)>> {
        let dimensions = detached(py, || self.0.dimensions())?.into_iter();
        Ok(dimensions.map(|axis| (axis.label, axis.scales.into_iter().map(Self).collect())).collect())
    }

    fn scale_name(&self, py: Python<'_>) -> PyResult<Option<String>> {
        detached(py, || self.0.scale_name())
    }

    /// The target, the file, the path and the source of each mapping.
    fn virtual_sources(&self, py: Python<'_>) -> PyResult<Vec<(Bounds, OsString, String, Bounds)>> {
        let mappings = detached(py, || self.0.virtual_sources())?.into_iter();
        Ok(mappings.map(|one| (bounds(one.target), one.file.into(), one.path, bounds(one.source))).collect())
    }
}
