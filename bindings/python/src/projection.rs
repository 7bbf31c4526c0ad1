//! Weights from Python, and what they are laid out as.

use std::ffi::OsString;

use h5frames::{Center, Dtype, Matrix, Numbers, Reduction, Request, Result, Rings, Weights};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::error::{OrRaise, Parsed};
use crate::work::{detached, watched};

#[pyclass(frozen, module = "h5frames._h5frames")]
pub struct Projection(pub h5frames::Projection);

/// The type, the shape and the bytes of an array. Booleans have no type.
#[derive(FromPyObject)]
pub struct ArrayParts<'py>(Option<Parsed<Dtype>>, Vec<usize>, PyReadonlyArray1<'py, u8>);

impl ArrayParts<'_> {
    fn numbers(&self, py: Python<'_>) -> PyResult<Numbers<'_>> {
        let Self(dtype, shape, bytes) = self;
        Numbers::from_bytes(dtype.as_ref().map(|dtype| dtype.0), shape, bytes.as_slice()?).or_raise(py)
    }
}

#[derive(FromPyObject)]
pub enum Image<'py> {
    File(OsString),
    Array(ArrayParts<'py>),
}

/// What `_weights.py` makes of weights. Each form is a dictionary with these keys.
#[derive(FromPyObject)]
pub enum GivenWeights<'py> {
    #[pyo3(from_item_all)]
    File { file: OsString },
    #[pyo3(from_item_all)]
    Array { array: ArrayParts<'py> },
    #[pyo3(from_item_all)]
    Matrix { shape: [u64; 2], csr: [ArrayParts<'py>; 3] },
    #[pyo3(from_item_all)]
    Rings { rings: String, center: Option<String> },
}

impl GivenWeights<'_> {
    fn weights(&self, py: Python<'_>, request: &Request) -> PyResult<Weights<'_>> {
        match self {
            Self::File { file } => detached(py, || Weights::read(file, request)),
            Self::Array { array } => Ok(array.numbers(py)?.into()),
            Self::Matrix { shape, csr: [data, indices, indptr] } => {
                Ok(Matrix::csr(*shape, data.numbers(py)?, indices.numbers(py)?, indptr.numbers(py)?).into())
            }
            Self::Rings { rings, center } => parse_rings(rings, center.as_deref()).or_raise(py),
        }
    }
}

fn parse_rings(rings: &str, center: Option<&str>) -> Result<Weights<'static>> {
    let center: Option<Center> = center.map(str::parse).transpose()?;
    Ok(rings.parse::<Rings>()?.about(center.unwrap_or_default()).into())
}

impl Projection {
    pub fn new(
        py: Python<'_>,
        selection: &h5frames::Selection,
        weights: GivenWeights,
        op: Reduction,
        norm: Option<Image>,
    ) -> PyResult<Self> {
        let request = selection.request();
        let weights = weights.weights(py, request)?;
        let norm = match &norm {
            None => None,
            Some(Image::File(source)) => Some(detached(py, || Numbers::read(source, request))?),
            Some(Image::Array(array)) => Some(array.numbers(py)?),
        };
        watched(py, selection, None, |selection| selection.projection(weights, op, norm.as_ref())).map(Self)
    }
}

#[pymethods]
impl Projection {
    #[getter]
    fn outputs(&self) -> usize {
        self.0.outputs()
    }
}
