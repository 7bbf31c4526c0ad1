//! What can be done with a selection of frames.

use std::ffi::OsString;
use std::sync::Arc;

use h5frames::{Correction, Reduction, Result, SparseOptions, Values};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::array::{self, signed};
use crate::batches::Batches;
use crate::error::{OrRaise, Parsed};
use crate::projection::{GivenWeights, Image, Projection};
use crate::request::ArraySetting;
use crate::work::{detached, watched};

type Array<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, module = "h5frames._h5frames")]
pub struct Selection {
    pub inner: h5frames::Selection,
    /// Called with the frames that are done and their total.
    pub report: Option<Py<PyAny>>,
}

#[derive(IntoPyObject)]
struct Columns<'py> {
    frame: Bound<'py, PyArray1<i64>>,
    total: Array<'py>,
    max: Array<'py>,
    nonzero: Bound<'py, PyArray1<i64>>,
    invalid: Bound<'py, PyArray1<i64>>,
    com_row: Bound<'py, PyArray1<f64>>,
    com_col: Bound<'py, PyArray1<f64>>,
}

impl Selection {
    /// Runs work that may be long, so that it can be interrupted and reports its progress.
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&h5frames::Selection) -> Result<T> + Send,
    ) -> PyResult<T> {
        watched(py, &self.inner, self.report.as_ref(), work)
    }
}

#[pymethods]
impl Selection {
    #[getter]
    fn dtype(&self) -> &'static str {
        self.inner.output_dtype().name()
    }

    fn shape(&self, py: Python<'_>) -> PyResult<(u64, u64, u64)> {
        self.run(py, h5frames::Selection::shape).map(Into::into)
    }

    fn frame_axes(&self, py: Python<'_>) -> PyResult<Vec<u64>> {
        self.run(py, h5frames::Selection::frame_axes)
    }

    fn array_shape(&self, py: Python<'_>) -> PyResult<Vec<u64>> {
        self.run(py, h5frames::Selection::array_shape)
    }

    fn frames_at(&self, py: Python<'_>, start: u64, stop: u64) -> PyResult<String> {
        Ok(detached(py, || self.inner.frames_at(start..stop))?.to_string())
    }

    /// Returns copies of the dark image and the divisor.
    fn correction<'py>(&self, py: Python<'py>) -> PyResult<Option<(Option<Array<'py>>, Option<Array<'py>>)>> {
        let Some(correction) = self.run(py, h5frames::Selection::correction)? else { return Ok(None) };
        let copy = |image: Arc<Values>| {
            let values = Values::from_bytes(image.dtype(), image.shape(), image.as_bytes()).or_raise(py)?;
            array::of_values(py, values)
        };
        Ok(Some((correction.dark.map(copy).transpose()?, correction.divisor.map(copy).transpose()?)))
    }

    fn reusing(
        &self,
        py: Python<'_>,
        dark: Option<ArraySetting>,
        divisor: Option<ArraySetting>,
    ) -> PyResult<Self> {
        let copy = |image: ArraySetting| image.values(py).map(Arc::new);
        let correction =
            Correction { dark: dark.map(copy).transpose()?, divisor: divisor.map(copy).transpose()? };
        let report = self.report.as_ref().map(|report| report.clone_ref(py));
        Ok(Self { inner: self.inner.clone().reusing(correction), report })
    }

    fn center(&self, py: Python<'_>) -> PyResult<Option<(u64, u64)>> {
        Ok(self.run(py, h5frames::Selection::center)?.map(Into::into))
    }

    fn frame_numbers<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<i64>>> {
        Ok(signed(py, &self.run(py, h5frames::Selection::frame_numbers)?))
    }

    fn blocks(&self, py: Python<'_>, bytes: u64) -> PyResult<Vec<(u64, String)>> {
        let blocks = self.run(py, |selection| selection.blocks(bytes))?;
        Ok(blocks.into_iter().map(|(len, frames)| (len, frames.to_string())).collect())
    }

    fn read<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        array::of_values(py, self.run(py, h5frames::Selection::read_values)?)
    }

    fn read_into(
        &self,
        py: Python<'_>,
        out: &Bound<'_, PyArray1<u8>>,
        valid: Option<&Bound<'_, PyArray1<u8>>>,
    ) -> PyResult<()> {
        let mut out = array::borrow(out)?;
        let out = out.as_slice_mut()?;
        let mut valid = valid.map(array::borrow).transpose()?;
        let valid = valid.as_mut().map(|valid| valid.as_slice_mut()).transpose()?;
        self.run(py, |selection| selection.read_into_bytes(out, valid))
    }

    fn reduce<'py>(&self, py: Python<'py>, op: Parsed<Reduction>) -> PyResult<Array<'py>> {
        array::of_values(py, self.run(py, |selection| selection.reduce(op.0))?)
    }

    fn reduce_with_validity<'py>(
        &self,
        py: Python<'py>,
        op: Parsed<Reduction>,
    ) -> PyResult<(Array<'py>, Bound<'py, PyArray2<bool>>)> {
        let (image, valid) = self.run(py, |selection| selection.reduce_with_validity(op.0))?;
        Ok((array::of_values(py, image)?, valid.into_pyarray(py)))
    }

    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Columns<'py>> {
        let stats = self.run(py, h5frames::Selection::stats)?;
        let center = |axis: usize| PyArray1::from_iter(py, stats.center_of_mass.iter().map(|at| at[axis]));
        Ok(Columns {
            frame: signed(py, &stats.frame),
            nonzero: signed(py, &stats.nonzero),
            invalid: signed(py, &stats.invalid),
            com_row: center(0),
            com_col: center(1),
            total: array::of_values(py, stats.total)?,
            max: array::of_values(py, stats.max)?,
        })
    }

    fn per_frame<'py>(&self, py: Python<'py>, source: OsString) -> PyResult<Array<'py>> {
        array::of_values(py, self.run(py, |selection| selection.per_frame(source))?)
    }

    /// Returns the data, the indices and the index pointers, and then the shape.
    fn sparse<'py>(
        &self,
        py: Python<'py>,
        threshold: f64,
        by_pixel: bool,
        memory: Option<usize>,
    ) -> PyResult<([Array<'py>; 3], (u64, u64))> {
        let mut options = SparseOptions::default();
        options.threshold = threshold;
        options.by_pixel = by_pixel;
        options.memory = memory.map_or(options.memory, |mebibytes| mebibytes.saturating_mul(1 << 20));
        let sparse = self.run(py, |selection| selection.sparse(&options))?;
        let [data, indices, indptr] =
            [sparse.data, sparse.indices, sparse.indptr].map(|values| array::of_values(py, values));
        Ok(([data?, indices?, indptr?], sparse.shape.into()))
    }

    fn projection(
        &self,
        py: Python<'_>,
        weights: GivenWeights,
        op: Parsed<Reduction>,
        norm: Option<Image>,
    ) -> PyResult<Projection> {
        Projection::new(py, &self.inner, weights, op.0, norm)
    }

    fn projected_dtype(&self, projection: &Projection) -> &'static str {
        self.inner.projected_dtype(&projection.0).name()
    }

    fn project<'py>(&self, py: Python<'py>, projection: &Projection) -> PyResult<Array<'py>> {
        array::of_values(py, self.run(py, |selection| selection.project(&projection.0))?)
    }

    fn preview(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        let mut png = Vec::new();
        self.run(py, |selection| h5frames::export::write_preview(selection, &mut png))?;
        Ok(png)
    }

    fn checkup<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize::pythonize(py, &self.run(py, h5frames::Selection::checkup)?)?)
    }

    fn batches(
        &self,
        py: Python<'_>,
        len: usize,
        seed: Option<u64>,
        sample: Option<u64>,
    ) -> PyResult<Batches> {
        // The passes that come before the first batch, for the centre and the cache, can be interrupted here.
        self.run(py, |selection| selection.untyped_batches(len).map(drop))?;
        Batches::new(py, &self.inner, len, seed, sample)
    }
}
