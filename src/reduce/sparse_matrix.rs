//! A compressed sparse matrix of frames by pixels, and the options for making one.

use std::path::PathBuf;

use crate::buffer::{Buffer, Values};
use crate::dtype::Dtype;
use crate::error::{Error, Result};

/// What [`Selection::sparse`](crate::Selection::sparse) keeps, and in which order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SparseOptions {
    /// Values above this are kept, except zeros. Default: 0.
    pub threshold: f64,
    /// Sorts by pixel (CSC), which gives each pixel's time series, instead of by frame (CSR).
    pub by_pixel: bool,
    /// The bytes of unfinished work that stay in memory; the rest goes to temporary files. Default: 96 MiB.
    pub memory: usize,
    /// Where those files go, if not to the system's temporary folder.
    pub spill_folder: Option<PathBuf>,
}

impl Default for SparseOptions {
    fn default() -> Self {
        Self { threshold: 0.0, by_pixel: false, memory: 96 << 20, spill_folder: None }
    }
}

impl SparseOptions {
    /// A file without a name, which is gone when it is closed.
    pub(crate) fn spill_file(&self) -> Result<std::fs::File> {
        let folder = self.spill_folder.clone().unwrap_or_else(std::env::temp_dir);
        tempfile::tempfile_in(&folder).map_err(|error| Error::from(error).in_file(&folder))
    }
}

/// A matrix of frames by pixels, as SciPy lays it out.
///
/// Entries `indptr[i]..indptr[i + 1]` belong to frame `i` (CSR) or to pixel `i` (CSC), and their indices count
/// along the other axis, in order. The indices are `int32`, and so is `indptr` unless it needs `int64`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sparse {
    /// `[frames, pixels]`, with a prepared frame's pixels in row-major order.
    pub shape: [u64; 2],
    /// Where each frame's or pixel's entries start, and where the last ones end.
    pub indptr: Values,
    /// The pixel or the frame of each entry.
    pub indices: Values,
    /// The value of each entry.
    pub data: Values,
}

impl Sparse {
    /// The number of entries.
    pub fn nnz(&self) -> usize {
        self.data.shape()[0]
    }
}

/// Receives the bytes of the next entries' indices and values.
pub type Entries<'a> = dyn FnMut(&[u8], &[u8]) -> Result<()> + Send + 'a;

/// All of a matrix but its entries.
pub struct SparseOutline {
    pub shape: [u64; 2],
    pub indptr: Values,
    pub index_dtype: Dtype,
    pub dtype: Dtype,
    pub nnz: u64,
}

/// Where the entries of a matrix go.
pub trait EntrySink: Send {
    type Output;

    /// Takes the bytes of the next entries' indices and values.
    fn extend(&mut self, indices: &[u8], data: &[u8]) -> Result<()>;

    fn finish(self, outline: SparseOutline) -> Self::Output;
}

/// Passes the entries on as they come, so that they need not fit in memory.
impl EntrySink for &mut Entries<'_> {
    type Output = SparseOutline;

    fn extend(&mut self, indices: &[u8], data: &[u8]) -> Result<()> {
        self(indices, data)
    }

    fn finish(self, outline: SparseOutline) -> SparseOutline {
        outline
    }
}

/// Keeps the entries.
#[derive(Default)]
pub struct InMemory {
    indices: Buffer,
    data: Buffer,
}

impl EntrySink for InMemory {
    type Output = Sparse;

    fn extend(&mut self, indices: &[u8], data: &[u8]) -> Result<()> {
        self.indices.extend(indices)?;
        self.data.extend(data)
    }

    fn finish(self, SparseOutline { shape, indptr, index_dtype, dtype, nnz }: SparseOutline) -> Sparse {
        let len = [nnz as usize];
        Sparse {
            shape,
            indptr,
            indices: Values::new(index_dtype, &len, self.indices),
            data: Values::new(dtype, &len, self.data),
        }
    }
}
