//! The pixels above a threshold, as a sparse matrix.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bytemuck::cast_slice;

use super::band::Band;
use super::by_pixel::Sorter;
use super::per_frame::entries_of;
use super::plane_hits::{FrameHits, PlaneHits};
use super::reducer::{Needs, Outline, Pixel, PlaneUse, Reducer};
use super::sparse_matrix::{EntrySink, InMemory, SparseOptions, SparseOutline};
use crate::buffer::Values;
use crate::dtype::{Dtype, Real};
use crate::error::{Result, ensure};
use crate::hdf5::read::cast;
use crate::limits::reserve;
use crate::lock::lock;
use crate::prepare::PlaneBand;
use crate::request::Orientation;
use crate::simd::Level;

/// How many values are searched at a time, with room for all of them to pass.
const SEARCHED_AT_A_TIME: usize = 1 << 17;

/// Finds the entries of each frame.
struct Finder<T> {
    /// For integers the least value that passes, and for floats the greatest that does not. None if none can pass.
    bound: Option<T>,
    shape: [usize; 2],
    orientation: Orientation,
    /// Emptied entries, whose memory has been touched already.
    spares: Mutex<Vec<FrameHits<T>>>,
}

impl<T: Real> Finder<T> {
    fn new(threshold: f64) -> Self {
        let bound = if T::DTYPE.is_integer() { least_above(threshold) } else { Some(T::from_f64(threshold)) };
        Self { bound, shape: [0, 0], orientation: Orientation::default(), spares: Mutex::default() }
    }

    /// The entries of a band's frames, in a run's list that has them for each frame so far.
    fn hits_of<'a>(
        &self,
        run: &'a mut Vec<FrameHits<T>>,
        frames: usize,
        rows: &Range<usize>,
    ) -> &'a mut [FrameHits<T>] {
        let mut spares = None;
        entries_of(run, frames, rows, || {
            spares.get_or_insert_with(|| lock(&self.spares)).pop().unwrap_or_default()
        })
    }

    fn add(&self, run: &mut Vec<FrameHits<T>>, band: &Band<T>) -> Result<()> {
        let frames = self.hits_of(run, band.frames.len(), &band.rows);
        let Some(bound) = self.bound else { return Ok(()) };
        let passes = |value: T| match const { T::DTYPE.kind() } {
            'u' => value >= bound,
            'i' => (value >= bound) & (value != T::default()),
            _ => (value > bound) & (value != T::default()),
        };
        for (hits, rows) in frames.iter_mut().zip(band.each_frame()) {
            for (first, values) in
                (rows.first..).step_by(SEARCHED_AT_A_TIME).zip(rows.values.chunks(SEARCHED_AT_A_TIME))
            {
                let known = hits.pixels.len();
                reserve(&mut hits.pixels, values.len())?;
                Level::current().find(values, passes, first as u32, &mut hits.pixels);
                reserve(&mut hits.values, hits.pixels.len() - known)?;
                hits.values.extend(hits.pixels[known..].iter().map(|&pixel| values[pixel as usize - first]));
            }
            self.orient(hits, &band.rows);
        }
        Ok(())
    }

    /// The greatest count that does not pass, where some can.
    fn bound_on_planes(&self) -> Option<u64> {
        self.bound.map(|least| (least.to_i128() - 1).max(0) as u64)
    }

    /// Adds the entries that were found on a band's bit planes.
    fn add_found(
        &self,
        run: &mut Vec<FrameHits<T>>,
        found: &[FrameHits<T>],
        rows: &Range<usize>,
    ) -> Result<()> {
        let first = (rows.start * self.shape[1]) as u32;
        for (hits, found) in self.hits_of(run, found.len(), rows).iter_mut().zip(found) {
            reserve(&mut hits.pixels, found.pixels.len())?;
            reserve(&mut hits.values, found.values.len())?;
            hits.pixels.extend(found.pixels.iter().map(|pixel| first + pixel));
            hits.values.extend_from_slice(&found.values);
            self.orient(hits, rows);
        }
        Ok(())
    }

    /// Turns a frame's entries once its last rows have come.
    fn orient(&self, hits: &mut FrameHits<T>, rows: &Range<usize>) {
        if rows.end < self.shape[0] || self.orientation.is_as_stored() {
            return;
        }
        let moved =
            hits.pixels.iter().map(|&pixel| self.orientation.position(pixel as usize, self.shape) as u32);
        let mut entries: Vec<(u32, T)> = moved.zip(hits.values.iter().copied()).collect();
        entries.sort_unstable_by_key(|(pixel, _)| *pixel);
        (hits.pixels, hits.values) = entries.into_iter().unzip();
    }
}

/// The least integer above a threshold, if the type has one. It is never 0 in an unsigned type.
fn least_above<T: Real>(threshold: f64) -> Option<T> {
    let lowest = if T::DTYPE.kind() == 'u' { 1 } else { T::LOWEST.to_i128() };
    // From 2^53 on, adding 1 to a float would change nothing.
    let least = (threshold.floor() as i128).saturating_add(1).max(lowest);
    (least <= T::HIGHEST.to_i128()).then(|| T::from_i128(least))
}

/// How many entries each frame so far has, and those entries if they are to be sorted by pixel.
pub struct Gathered<T> {
    counts: Vec<u32>,
    sorter: Option<Sorter<T>>,
}

/// The reducer of [`Selection::sparse`](crate::Selection::sparse).
pub struct Hits<T, S = InMemory> {
    finder: Finder<T>,
    options: SparseOptions,
    /// The type of the entries.
    dtype: Dtype,
    sink: Mutex<S>,
}

impl<T: Pixel> Hits<T> {
    /// Makes the reducer.
    pub fn new(options: &SparseOptions) -> Self {
        Self::into_sink(options, InMemory::default())
    }
}

impl<T: Pixel, S: EntrySink> Hits<T, S> {
    pub(crate) fn into_sink(options: &SparseOptions, sink: S) -> Self {
        Self {
            finder: Finder::new(options.threshold),
            options: options.clone(),
            dtype: T::DTYPE,
            sink: Mutex::new(sink),
        }
    }

    /// Converts the entries to a wider type, which is far cheaper than converting the frames.
    pub(crate) fn widening_to(self, dtype: Dtype) -> Self {
        Self { dtype, ..self }
    }
}

impl<T: Pixel, S: EntrySink> Reducer for Hits<T, S> {
    type Pixel = T;
    type Worker = PlaneHits<T>;
    type Partial = Vec<FrameHits<T>>;
    type Total = Gathered<T>;
    type Output = S::Output;

    fn needs(&self) -> Needs {
        Needs { validity: false, orients_itself: true, ..Needs::default() }
    }

    fn start(&mut self, outline: &Outline) -> Result<Gathered<T>> {
        ensure!(!self.options.threshold.is_nan(), Request, "the threshold is not a number");
        let pixels = outline.job.plan.pixels();
        let shape = [outline.frames(), pixels];
        let fits = shape.iter().all(|&len| i32::try_from(len).is_ok());
        ensure!(fits, Limit, "a sparse matrix of {shape:?} passes the fixed limit of 2^31 on each axis");
        self.finder.shape = outline.frame_shape();
        self.finder.orientation = outline.request.orientation;
        let mut counts = Vec::new();
        reserve(&mut counts, outline.frames())?;
        Ok(Gathered {
            counts,
            sorter: self.options.by_pixel.then(|| Sorter::new(pixels, &self.options)).transpose()?,
        })
    }

    fn add(&self, _: &mut PlaneHits<T>, run: &mut Self::Partial, band: &Band<T>) -> Result<()> {
        self.finder.add(run, band)
    }

    fn bytes_of(&self, run: &Self::Partial) -> Option<usize> {
        Some(run.iter().map(|hits| size_of_val(&hits.pixels[..]) + size_of_val(&hits.values[..])).sum())
    }

    fn use_of_planes(&self) -> Option<PlaneUse> {
        self.finder.bound.map(|_| PlaneUse::Searching)
    }

    fn add_planes(
        &self,
        worker: &mut PlaneHits<T>,
        run: &mut Self::Partial,
        band: &mut PlaneBand,
    ) -> Result<()> {
        let found = worker.find(band, self.finder.bound_on_planes().unwrap_or_default())?;
        self.finder.add_found(run, found, &band.rows)
    }

    fn merge(&self, gathered: &mut Gathered<T>, mut run: Self::Partial) -> Result<()> {
        let mut sink = lock(&self.sink);
        for FrameHits { pixels, values } in &mut run {
            match &mut gathered.sorter {
                Some(sorter) => sorter.add(gathered.counts.len() as u32, pixels, values)?,
                None => extend_as::<T>(&mut *sink, cast_slice(pixels), cast_slice(values), self.dtype)?,
            }
            gathered.counts.push(pixels.len() as u32);
            pixels.clear();
            values.clear();
        }
        lock(&self.finder.spares).extend(run);
        Ok(())
    }

    fn finish(self, gathered: Gathered<T>, outline: &Outline) -> Result<S::Output> {
        let mut sink = self.sink.into_inner().unwrap_or_else(PoisonError::into_inner);
        let Gathered { mut counts, sorter } = gathered;
        // Frames without pixels have had no band.
        counts.resize(outline.frames(), 0);
        if let Some(sorter) = sorter {
            counts = sorter.finish(&mut |indices, data| {
                outline.job.proceed()?;
                extend_as::<T>(&mut sink, indices, data, self.dtype)
            })?;
        }
        let nnz: u64 = counts.iter().map(|&count| u64::from(count)).sum();
        let mut indptr = Values::zeroed(index_dtype(nnz), &[counts.len() + 1])?;
        let size = indptr.dtype().size();
        let mut end = 0u64;
        for (bytes, count) in indptr.as_bytes_mut().chunks_exact_mut(size).skip(1).zip(counts) {
            end += u64::from(count);
            bytes.copy_from_slice(&end.to_le_bytes()[..size]);
        }
        let shape = [outline.frames() as u64, outline.job.plan.pixels() as u64];
        Ok(sink.finish(SparseOutline { shape, indptr, index_dtype: Dtype::I32, dtype: self.dtype, nnz }))
    }
}

/// Passes on entries of the type `T` as another type.
fn extend_as<T: Pixel>(sink: &mut impl EntrySink, indices: &[u8], values: &[u8], dtype: Dtype) -> Result<()> {
    if dtype == T::DTYPE {
        return sink.extend(indices, values);
    }
    let mut widened = Values::zeroed(dtype, &[values.len() / size_of::<T>()])?;
    cast(values, T::DTYPE, widened.as_bytes_mut(), dtype)?;
    sink.extend(indices, widened.as_bytes())
}

/// The type of index pointers up to `largest`.
fn index_dtype(largest: u64) -> Dtype {
    if i32::try_from(largest).is_ok() { Dtype::I32 } else { Dtype::I64 }
}

#[test]
fn only_integers_above_the_threshold_pass() {
    assert_eq!(least_above::<u64>(9007199254740992.0), Some(9007199254740993));
    assert_eq!(least_above::<i64>(-9223372036854775808.0), Some(i64::MIN + 1));
    let thresholds = [f64::NEG_INFINITY, -2.5, 0.0, 126.5, 127.0, 255.0, f64::INFINITY];
    assert_eq!(
        thresholds.map(least_above::<i8>),
        [Some(-128), Some(-2), Some(1), Some(127), None, None, None]
    );
    assert_eq!(
        thresholds.map(least_above::<u8>),
        [Some(1), Some(1), Some(1), Some(127), Some(128), None, None]
    );
}

#[test]
fn indices_widen_when_they_must() {
    assert_eq!([(1 << 31) - 1, 1 << 31].map(index_dtype), [Dtype::I32, Dtype::I64]);
}
