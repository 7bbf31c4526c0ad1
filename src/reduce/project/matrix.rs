//! Weights as a sparse matrix.

use std::borrow::Cow;
use std::ops::Range;

use super::layout::{Layout, Slabs};
use super::terms::{Gatherer, check_outputs};
use crate::error::{Result, bail, ensure};
use crate::executor;
use crate::limits::{reserve, zeroed};
use crate::request::Numbers;
use crate::simd::prefetch;

/// Finding a slab's part of a row is worth it for at least this many entries.
const LEAST_ENTRIES_PER_SEARCH: usize = 8;
/// One thread checks and searches rows with about this many entries at a time.
const ENTRIES_PER_TASK: usize = 1 << 18;
/// This many weights are converted at a time.
const CONVERTED_TOGETHER: usize = 256;
/// The entries of the row that comes this much later are fetched ahead.
const ROWS_AHEAD: usize = 2;
const ENTRIES_IN_A_CACHE_LINE: usize = 16;
/// The reciprocal of a frame's width has this many bits after the point.
const RECIPROCAL_BITS: u32 = 63;

/// A sparse matrix with a row for each sum, and a column for each pixel of a frame in row-major order.
///
/// The arrays are SciPy's. Entries may come in any order, and those for the same place are added.
///
/// ```
/// use h5frames::{FrameStack, Matrix, Reduction};
///
/// let scan = FrameStack::open("fixtures/eiger/scan_master.h5")?.select();
/// let beam = 431 * 1028 + 566;
/// let pixels = [beam, beam + 1, beam + 1];
/// let matrix = Matrix::csr([2, 1062 * 1028], [1.0, 0.25, 0.75].as_slice(), &pixels[..], [0, 2, 3].as_slice());
/// assert_eq!(scan.project(&scan.projection(matrix, Reduction::Sum, None)?)?.shape(), [16, 2]);
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Matrix<'a> {
    shape: [u64; 2],
    data: Numbers<'a>,
    rows: Axis<'a>,
    columns: Axis<'a>,
}

/// How the entries' places along one axis are given.
#[derive(Clone, Debug)]
enum Axis<'a> {
    /// As one index for each entry.
    Indices(Numbers<'a>),
    /// As where the entries of each index start, and then where the last ones end.
    Pointers(Numbers<'a>),
}

impl<'a> Matrix<'a> {
    /// Compressed rows, which pyFAI makes. With sorted indices they are laid out quickest.
    pub fn csr(
        shape: [u64; 2],
        data: impl Into<Numbers<'a>>,
        indices: impl Into<Numbers<'a>>,
        indptr: impl Into<Numbers<'a>>,
    ) -> Self {
        Self {
            shape,
            data: data.into(),
            rows: Axis::Pointers(indptr.into()),
            columns: Axis::Indices(indices.into()),
        }
    }

    /// Compressed columns.
    pub fn csc(
        shape: [u64; 2],
        data: impl Into<Numbers<'a>>,
        indices: impl Into<Numbers<'a>>,
        indptr: impl Into<Numbers<'a>>,
    ) -> Self {
        Self {
            shape,
            data: data.into(),
            rows: Axis::Indices(indices.into()),
            columns: Axis::Pointers(indptr.into()),
        }
    }

    /// A row and a column for each entry.
    pub fn coo(
        shape: [u64; 2],
        data: impl Into<Numbers<'a>>,
        rows: impl Into<Numbers<'a>>,
        columns: impl Into<Numbers<'a>>,
    ) -> Self {
        Self {
            shape,
            data: data.into(),
            rows: Axis::Indices(rows.into()),
            columns: Axis::Indices(columns.into()),
        }
    }

    pub(super) fn lay_out(&self, frame_shape: [usize; 2], threads: usize) -> Result<Layout> {
        let pixels = frame_shape[0] * frame_shape[1];
        ensure!(
            self.shape[1] == pixels as u64,
            Request,
            "the matrix has the shape {:?}, but frames of the shape {frame_shape:?} need {pixels} columns",
            self.shape
        );
        let outputs = check_outputs(self.shape[0])?;
        let entries = self.data.len();
        let slabs = Slabs::new(frame_shape, entries, entries / outputs.max(1) / LEAST_ENTRIES_PER_SEARCH);
        let columns = self.columns.indices(pixels, entries)?;
        if let Axis::Pointers(pointers) = &self.rows {
            let starts = checked_pointers(pointers, outputs, entries)?;
            let rows = Rows { starts, columns: Cow::Borrowed(&columns), data: self.data.clone() };
            if let Some(cuts) = rows.cuts(slabs, threads)? {
                return rows.lay_out(slabs, &cuts, threads);
            }
        }
        let rows = Rows::sorted(self, &self.rows.indices(outputs, entries)?, &columns)?;
        let cuts = rows.cuts(slabs, threads)?.expect("the rows were sorted");
        rows.lay_out(slabs, &cuts, threads)
    }
}

impl Axis<'_> {
    /// The index of each entry along an axis of some length. They may lie beyond it.
    fn indices(&self, len: usize, entries: usize) -> Result<Cow<'_, [u32]>> {
        match self {
            Self::Indices(indices) => {
                let count = indices.len();
                ensure!(count == entries, Request, "the matrix has {entries} values, but {count} indices");
                indices.as_indices()
            }
            Self::Pointers(pointers) => {
                let mut indices = zeroed(entries)?;
                for (index, ends) in checked_pointers(pointers, len, entries)?.windows(2).enumerate() {
                    indices[ends[0] as usize..ends[1] as usize].fill(index as u32);
                }
                Ok(indices.into())
            }
        }
    }
}

fn checked_pointers<'a>(pointers: &'a Numbers, len: usize, entries: usize) -> Result<Cow<'a, [u32]>> {
    let pointers = pointers.as_indices()?;
    let is_sound = pointers.len() == len + 1
        && pointers[0] == 0
        && pointers[len] as usize == entries
        && pointers.is_sorted();
    ensure!(is_sound, Request, "the matrix needs {} index pointers that rise from 0 to {entries}", len + 1);
    Ok(pointers)
}

/// A matrix in compressed rows.
struct Rows<'a> {
    starts: Cow<'a, [u32]>,
    columns: Cow<'a, [u32]>,
    data: Numbers<'a>,
}

impl Rows<'_> {
    /// Sorts entries that come in any order, and joins those for the same place.
    fn sorted(matrix: &Matrix, rows: &[u32], columns: &[u32]) -> Result<Self> {
        ensure!(rows.len() < u32::MAX as usize, Limit, "the matrix passes the fixed limit of 2^32 entries");
        let mut starts: Vec<u32> = zeroed(matrix.shape[0] as usize + 1)?;
        for (&row, &column) in rows.iter().zip(columns) {
            if u64::from(row) >= matrix.shape[0] || u64::from(column) >= matrix.shape[1] {
                bail!(Request, "the matrix has an index that lies outside its shape {:?}", matrix.shape);
            }
            starts[row as usize + 1] += 1;
        }
        for row in 1..starts.len() {
            starts[row] += starts[row - 1];
        }
        let mut next = starts.clone();
        let mut order: Vec<u32> = zeroed(rows.len())?;
        for (entry, &row) in rows.iter().enumerate() {
            order[next[row as usize] as usize] = entry as u32;
            next[row as usize] += 1;
        }

        let weights = matrix.data.to_floats()?;
        let mut sorted_starts = vec![0];
        let mut sorted_columns = Vec::new();
        let mut sorted_weights = Vec::new();
        reserve(&mut sorted_columns, rows.len())?;
        reserve(&mut sorted_weights, rows.len())?;
        for ends in starts.windows(2) {
            let entries = &mut order[ends[0] as usize..ends[1] as usize];
            entries.sort_by_key(|&entry| columns[entry as usize]);
            for same in entries.chunk_by(|&a, &b| columns[a as usize] == columns[b as usize]) {
                sorted_columns.push(columns[same[0] as usize]);
                sorted_weights.push(same.iter().map(|&entry| weights[entry as usize]).sum());
            }
            sorted_starts.push(sorted_columns.len() as u32);
        }
        let data = matrix.data.with_values(sorted_weights);
        Ok(Self { starts: sorted_starts.into(), columns: sorted_columns.into(), data })
    }

    /// For each row, where its entries in each slab start, and then where the last ones end.
    ///
    /// None unless the columns of every row rise and lie in the frame.
    fn cuts(&self, slabs: Slabs, threads: usize) -> Result<Option<Vec<u32>>> {
        let [height, width] = slabs.frame_shape;
        let count = self.starts.len() - 1;
        let rows_per_task = (ENTRIES_PER_TASK * count / self.columns.len().max(1)).max(1);
        let parts = executor::map(threads, (0..count).step_by(rows_per_task), |first| {
            let mut cuts = Vec::new();
            for ends in self.starts[first..].windows(2).take(rows_per_task) {
                let columns = &self.columns[ends[0] as usize..ends[1] as usize];
                let is_inside = columns.last().is_none_or(|&last| (last as usize) < height * width);
                if !(is_inside && rises(columns)) {
                    return Ok(None);
                }
                for slab in 0..slabs.count() {
                    let first_pixel = slabs.rows(slab).start * width;
                    cuts.push(
                        ends[0] + columns.partition_point(|&pixel| (pixel as usize) < first_pixel) as u32,
                    );
                }
                cuts.push(ends[1]);
            }
            Ok(Some(cuts))
        })?;
        Ok(parts.into_iter().collect::<Option<Vec<_>>>().map(|parts| parts.concat()))
    }

    fn lay_out(&self, slabs: Slabs, cuts: &[u32], threads: usize) -> Result<Layout> {
        let outputs = self.starts.len() - 1;
        Layout::new(slabs, outputs, self.data.is_boolean(), threads, &|slab, gatherer| {
            let mut weights = [0.0; CONVERTED_TOGETHER];
            let entries_of = |output: usize| {
                let cuts = &cuts[output * (slabs.count() + 1) + slab..];
                cuts[0] as usize..cuts[1] as usize
            };
            for output in 0..outputs {
                // The next rows' entries lie far away, where the processor would not look of its own accord.
                let later = entries_of((output + ROWS_AHEAD).min(outputs - 1));
                for entry in later.take(CONVERTED_TOGETHER).step_by(ENTRIES_IN_A_CACHE_LINE) {
                    prefetch(&self.columns, entry);
                    self.data.prefetch(entry);
                }
                self.gather(output as u32, entries_of(output), slabs.frame_shape[1], &mut weights, gatherer)?;
            }
            Ok(())
        })
    }

    fn gather(
        &self,
        output: u32,
        entries: Range<usize>,
        width: usize,
        weights: &mut [f64],
        gatherer: &mut Gatherer,
    ) -> Result<()> {
        // A product is quicker than a division, and is exact for a pixel and a width below 2³¹.
        let reciprocal = (1u64 << RECIPROCAL_BITS).div_ceil(width as u64);
        let firsts = entries.clone().step_by(weights.len());
        for (first, pixels) in firsts.zip(self.columns[entries].chunks(weights.len())) {
            self.data.copy_as_floats(first, &mut weights[..pixels.len()]);
            for (&pixel, &weight) in pixels.iter().zip(&*weights).filter(|(_, weight)| **weight != 0.0) {
                let row = ((u128::from(pixel) * u128::from(reciprocal)) >> RECIPROCAL_BITS) as usize;
                gatherer.add(output, [row, pixel as usize - row * width], weight)?;
            }
        }
        Ok(())
    }
}

/// It does not stop early, so that the compiler can vectorise it.
fn rises(numbers: &[u32]) -> bool {
    numbers.windows(2).fold(true, |rises, pair| rises & (pair[0] < pair[1]))
}
