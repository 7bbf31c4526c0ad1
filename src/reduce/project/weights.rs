//! The forms that weights come in.

use std::ffi::OsStr;
use std::path::Path;

use super::matrix::Matrix;
use super::rings::Rings;
use crate::error::Result;
use crate::request::{Numbers, Request, extension_of};

/// What [`Selection::projection`](crate::Selection::projection) takes, in the stored frame's coordinates.
///
/// Arrays, a [`Matrix`] and [`Rings`] convert into it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Weights<'a> {
    /// An image of booleans or floats gives one sum, and an array of `(K, rows, columns)` gives K. An image of
    /// integers holds labels: sum `k` is that of the pixels with the label `k + 1`, and 0 is no label.
    Array(Numbers<'a>),
    /// One sum for each row.
    Matrix(Matrix<'a>),
    /// One sum for each ring.
    Rings(Rings),
}

impl Weights<'static> {
    /// Reads a matrix from SciPy's `.npz` file, or an array as [`Numbers::read`] does.
    pub fn read(source: impl AsRef<OsStr>, request: &Request) -> Result<Self> {
        let path = Path::new(source.as_ref());
        if extension_of(path).as_deref() == Some("npz") {
            return read_matrix(path, request).map(Self::Matrix).map_err(|error| error.in_file(path));
        }
        Numbers::read(path, request).map(Self::Array)
    }
}

#[cfg(feature = "export")]
fn read_matrix(path: &Path, request: &Request) -> Result<Matrix<'static>> {
    use crate::error::{bail, ensure};

    let mut npz = crate::request::NpzFile::open(path, &request.access)?;
    ensure!(npz.has("format"), Request, "this is not a sparse matrix, as scipy.sparse.save_npz writes one");
    let &[rows, columns] = &npz.array("shape")?.to_floats()?[..] else {
        bail!(Request, "the matrix does not have two axes in its shape")
    };
    let shape = [rows as u64, columns as u64];
    match npz.text("format")?.as_str() {
        "csr" => Ok(Matrix::csr(shape, npz.array("data")?, npz.array("indices")?, npz.array("indptr")?)),
        "csc" => Ok(Matrix::csc(shape, npz.array("data")?, npz.array("indices")?, npz.array("indptr")?)),
        "coo" => Ok(Matrix::coo(shape, npz.array("data")?, npz.array("row")?, npz.array("col")?)),
        other => bail!(Unsupported, "the matrix has the format {other:?}; save it as csr, csc or coo"),
    }
}

#[cfg(not(feature = "export"))]
fn read_matrix(_: &Path, _: &Request) -> Result<Matrix<'static>> {
    crate::error::bail!(Unsupported, "npz files need the crate's feature `export`")
}

impl<'a, A: Into<Numbers<'a>>> From<A> for Weights<'a> {
    fn from(array: A) -> Self {
        Self::Array(array.into())
    }
}

impl<'a> From<Matrix<'a>> for Weights<'a> {
    fn from(matrix: Matrix<'a>) -> Self {
        Self::Matrix(matrix)
    }
}

impl From<Rings> for Weights<'_> {
    fn from(rings: Rings) -> Self {
        Self::Rings(rings)
    }
}
