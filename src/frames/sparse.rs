//! The sink that keeps the pixels above a threshold, as a compressed sparse matrix of frames by pixels.

use std::path::PathBuf;

use bytemuck::cast_slice;

use super::by_pixel::Sorter;
use super::job::{Job, Needs};
use super::selection::Selection;
use super::tiling::Unit;
use super::worker::Worker;
use crate::buffer::{Buffer, Values};
use crate::dtype::{Dtype, Real, with_real};
use crate::error::{Result, ensure};
use crate::executor;
use crate::limits::reserve;
use crate::simd::Level;

/// What [`Selection::sparse`] keeps, and in which order.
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
        tempfile::tempfile_in(&folder).map_err(|error| crate::Error::from(error).in_file(&folder))
    }
}

/// A matrix of frames by pixels, as SciPy lays it out.
///
/// Entries `indptr[i]..indptr[i + 1]` belong to frame `i` (CSR) or to pixel `i` (CSC), and their indices count
/// along the other axis, in order. Indices are `int32`, or `int64` where they must be.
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
pub struct SparseArray {
    pub shape: [u64; 2],
    pub indptr: Values,
    pub index_dtype: Dtype,
    pub dtype: Dtype,
    pub nnz: u64,
}

impl Selection {
    /// Finds the valid pixels above a threshold in each prepared frame.
    ///
    /// ```
    /// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
    /// let hits = scan.select().sparse(&h5frames::SparseOptions::default())?;
    /// assert_eq!(hits.shape, [16, 1062 * 1028]);
    /// assert_eq!(hits.nnz() as u64, scan.select().stats()?.nonzero.iter().sum::<u64>());
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn sparse(&self, options: &SparseOptions) -> Result<Sparse> {
        let (mut indices, mut data) = (Buffer::default(), Buffer::default());
        let array = self.stream_sparse(options, &mut |more_indices, more_data| {
            indices.extend(more_indices).and_then(|()| data.extend(more_data))
        })?;
        let len = [array.nnz as usize];
        let (indices, data) =
            (Values::new(array.index_dtype, &len, indices), Values::new(array.dtype, &len, data));
        Ok(Sparse { shape: array.shape, indptr: array.indptr, indices, data })
    }

    pub(crate) fn stream_sparse(
        &self,
        options: &SparseOptions,
        entries: &mut Entries,
    ) -> Result<SparseArray> {
        ensure!(!options.threshold.is_nan(), Request, "the threshold is not a number");
        // SciPy has no float16, and no entry is NaN.
        let dtype = self.clone().invalid(super::Invalid::Keep).output_dtype();
        let dtype = if dtype == Dtype::F16 { Dtype::F32 } else { dtype };
        let job =
            Job::new(self, Needs { dtype: Some(dtype), validity: false, computes: true, depth: false })?;
        let shape = [job.len(), job.pixels() as u64];
        ensure!(
            shape.iter().all(|&len| i32::try_from(len).is_ok()),
            Limit,
            "a sparse matrix of {shape:?} passes the fixed limit of 2^31 on each axis"
        );
        let counts = with_real!(dtype, S => gather::<S>(&job, options, entries))?;

        let nnz: u64 = counts.iter().map(|&count| u64::from(count)).sum();
        let mut indptr = Values::zeroed(index_dtype(nnz), &[counts.len() + 1])?;
        let (size, mut end) = (indptr.dtype().size(), 0u64);
        for (bytes, count) in indptr.as_bytes_mut().chunks_exact_mut(size).skip(1).zip(counts) {
            end += u64::from(count);
            bytes.copy_from_slice(&end.to_le_bytes()[..size]);
        }
        Ok(SparseArray { shape, indptr, index_dtype: Dtype::I32, dtype, nnz })
    }
}

fn index_dtype(largest: u64) -> Dtype {
    if i32::try_from(largest).is_ok() { Dtype::I32 } else { Dtype::I64 }
}

/// How many values are searched at a time, with room for all of them to pass.
const STRETCH: usize = 1 << 17;

/// The entries of one frame.
#[derive(Default)]
struct Hits<S> {
    pixels: Vec<u32>,
    values: Vec<S>,
}

/// Passes the entries on, and returns how many each frame or pixel has.
fn gather<S: Real>(job: &Job, options: &SparseOptions, entries: &mut Entries) -> Result<Vec<u32>> {
    let (orientation, threshold) = (job.selection.request.orientation, options.threshold);
    // The least value that passes.
    let least = match S::DTYPE.is_integer() {
        true => Some(S::from_f64((threshold.floor() + 1.0).max(if S::DTYPE.kind() == 'u' {
            1.0
        } else {
            f64::MIN
        })))
        .filter(|_| threshold < S::HIGHEST.to_f64()),
        false => Some(S::from_f64(threshold)),
    };
    let passes = |value: S, least: S| match const { S::DTYPE.kind() } {
        'u' => value >= least,
        'i' => (value >= least) & (value != S::default()),
        _ => (value > least) & (value != S::default()),
    };
    let work = |worker: &mut Worker, unit: Unit, frames: &mut Vec<Hits<S>>| {
        frames.resize_with((unit.frames.end - unit.frames.start) as usize, Hits::default);
        worker.run(job, &unit, &mut |band| {
            let (first, len) = (band.rows.start * job.shape[1], band.rows.len() * job.shape[1]);
            let frames = &mut frames[(band.frames.start - unit.frames.start) as usize..];
            for ((hits, values), least) in frames
                .iter_mut()
                .zip(cast_slice::<u8, S>(band.values).chunks_exact(len))
                .zip(least.iter().cycle())
            {
                for (first, values) in (first..).step_by(STRETCH).zip(values.chunks(STRETCH)) {
                    let (known, least) = (hits.pixels.len(), *least);
                    reserve(&mut hits.pixels, values.len())?;
                    Level::current().find(
                        values,
                        |value| passes(value, least),
                        first as u32,
                        &mut hits.pixels,
                    );
                    reserve(&mut hits.values, hits.pixels.len() - known)?;
                    hits.values
                        .extend(hits.pixels[known..].iter().map(|&pixel| values[pixel as usize - first]));
                }
            }
            Ok(())
        })?;
        for hits in frames.iter_mut().filter(|_| orientation != Default::default()) {
            let moved =
                hits.pixels.iter().map(|&pixel| orientation.position(pixel as usize, job.shape) as u32);
            let mut sorted: Vec<_> = moved.zip(hits.values.iter().copied()).collect();
            sorted.sort_unstable_by_key(|entry| entry.0);
            (hits.pixels, hits.values) = sorted.into_iter().unzip();
        }
        Ok(())
    };
    let mut sorter = options.by_pixel.then(|| Sorter::<S>::new(job.pixels(), options)).transpose()?;
    let (mut counts, mut frame) = (crate::limits::zeroed::<u32>(job.len() as usize)?, 0);
    executor::in_order(job.threads(), job.units(u64::MAX), work, |frames| {
        for Hits { pixels, values } in frames {
            match &mut sorter {
                Some(sorter) => sorter.add(frame as u32, pixels, values)?,
                None => entries(cast_slice(pixels), cast_slice(values))?,
            }
            (counts[frame], frame) = (pixels.len() as u32, frame + 1);
            pixels.clear();
            values.clear();
        }
        Ok(())
    })?;
    sorter.map_or(Ok(counts), |sorter| sorter.finish(entries))
}

#[test]
fn indices_widen_when_they_must() {
    assert_eq!([(1 << 31) - 1, 1 << 31].map(index_dtype), [Dtype::I32, Dtype::I64]);
}
