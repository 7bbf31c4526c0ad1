//! One image of all the frames.
//!
//! The image is shared, so that its memory does not grow with the threads. It is cut into the same rows as the
//! bands, and a worker locks only the rows that it adds to.

use std::ops::Range;
use std::str::FromStr;
use std::sync::Mutex;

use bytemuck::cast_slice_mut;
use ndarray::Array2;

use super::band::Band;
use super::moments::Moments;
use super::plane_sums::PlaneSums;
use super::reducer::{Needs, Outline, Pixel, PlaneUse, Reducer};
use super::turns::Turns;
use super::variance::Variance;
use crate::buffer::{Buffer, Values};
use crate::dtype::{Dtype, Element, MOST_PARTIAL_TERMS, Real};
use crate::error::{Error, Result, bail};
use crate::executor;
use crate::limits::zeroed;
use crate::lock::lock;
use crate::prepare::{PlaneBand, add, exact, overwrite};
use crate::request::{Invalid, Orientation, Plan};
use crate::simd::vectorised;

/// No narrow sum overflows within this many frames.
const FRAMES_AT_A_TIME: usize = 1 << 12;
/// How many sums stay in the first-level cache while the frames go by.
const SUMS_IN_CACHE: usize = 2048;
/// Threads that first touch the same huge page both clear one, so each writes this many pixels of the result.
const PIXELS_WRITTEN_TOGETHER: usize = 1 << 19;

/// How frames become one image. Invalid pixels are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// Exact for integers, in 64 bits.
    #[default]
    Sum,
    /// In float64, over the frames in which the pixel is valid; NaN if it never is.
    Mean,
    /// In the type of the frames; 0 for a pixel that is never valid.
    Max,
    /// The mean squared distance from the mean, as NumPy's `var`. Its type and its frames are those of the mean.
    Variance,
}

impl Reduction {
    /// Whether it is an average over the frames in which a pixel is valid.
    fn averages(self) -> bool {
        matches!(self, Self::Mean | Self::Variance)
    }
}

impl FromStr for Reduction {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "sum" => Ok(Self::Sum),
            "mean" => Ok(Self::Mean),
            "max" => Ok(Self::Max),
            "var" => Ok(Self::Variance),
            _ => bail!(Request, "op is sum, mean, max or var, not {name:?}"),
        }
    }
}

/// What [`Image`] makes.
#[derive(Debug)]
#[non_exhaustive]
pub struct ReducedImage {
    /// The image, as `[rows, columns]`.
    pub values: Values,
    /// Whether each pixel is valid in any frame. It is empty after [`Image::without_validity`].
    pub valid: Array2<bool>,
}

/// The reducer of [`Selection::reduce`](crate::Selection::reduce).
pub struct Image<T: Pixel> {
    reduction: Reduction,
    /// Whether it counts the frames in which each pixel is valid.
    counts_valid: bool,
    /// Whether the pixels are sums, which can be invalid and yet not 0.
    has_bins: bool,
    /// Each stretch of rows, with the number of its first row.
    stretches: Vec<(usize, Mutex<Stretch<T>>)>,
}

impl<T: Pixel> Image<T> {
    /// Makes the reducer.
    pub fn new(reduction: Reduction) -> Self {
        Self { reduction, counts_valid: true, has_bins: false, stretches: Vec::new() }
    }

    /// Saves the time that it takes to know which pixels are valid, unless the values depend on that.
    #[must_use]
    pub fn without_validity(self) -> Self {
        // Where no value is below 0, an invalid one cannot be the maximum by mistake.
        let is_signed_max = self.reduction == Reduction::Max && T::DTYPE.kind() != 'u';
        Self { counts_valid: is_signed_max || self.reduction.averages(), ..self }
    }
}

/// The rows of one band, over all the frames so far.
struct Stretch<T: Real> {
    /// The maxima, or the sums of the latest frames in a type that is as narrow as it can be.
    recent: Vec<T::Partial>,
    recent_frames: usize,
    /// The sums of the frames before those. It is empty until there are any.
    earlier: Vec<T::Wide>,
    /// In how many frames each pixel is valid.
    counts: Vec<u32>,
    /// Sums of floats wait here, since they are added in the order of the frames.
    turns: Turns<[T::Partial]>,
    /// What takes the place of the sums where the variance is wanted.
    variance: Option<Variance<T>>,
}

/// A worker's sums over the frames of one band.
#[derive(Default)]
pub struct BandSums<T: Real> {
    sums: Buffer,
    /// A copy of the band in which the bins that are only partly valid are 0.
    whole_bins: Buffer,
    plane_sums: PlaneSums,
    moments: Option<Moments<T>>,
}

impl<T: Pixel> Reducer for Image<T> {
    type Pixel = T;
    type Worker = BandSums<T>;
    type Partial = ();
    type Total = ();
    type Output = ReducedImage;

    fn needs(&self) -> Needs {
        Needs { validity: self.counts_valid, whole_frames: false, deep_bands: true, orients_itself: true }
    }

    fn start(&mut self, outline: &Outline) -> Result<()> {
        let [rows, columns] = outline.frame_shape();
        self.counts_valid |= outline.request.invalid == Invalid::Nan;
        self.has_bins = outline.job.plan.sums();
        let is_variance = self.reduction == Reduction::Variance;
        for rows in outline.job.tiling.bands(&(0..rows)) {
            let len = rows.len() * columns;
            let mut recent = zeroed(if is_variance { 0 } else { len })?;
            if self.reduction == Reduction::Max && self.counts_valid {
                recent.fill(T::Partial::least());
            }
            let counts = zeroed(if self.counts_valid { len } else { 0 })?;
            let stretch = Stretch {
                recent,
                recent_frames: 0,
                earlier: Vec::new(),
                counts,
                turns: Turns::new(),
                variance: is_variance.then(|| Variance::new(len)).transpose()?,
            };
            self.stretches.push((rows.start, Mutex::new(stretch)));
        }
        Ok(())
    }

    fn add(&self, worker: &mut BandSums<T>, (): &mut (), band: &Band<T>) -> Result<()> {
        band.cut(FRAMES_AT_A_TIME).try_for_each(|band| self.add_band(worker, &band))
    }

    fn use_of_planes(&self) -> Option<PlaneUse> {
        (self.reduction == Reduction::Sum && size_of::<T>() < size_of::<T::Partial>())
            .then_some(PlaneUse::Adding)
    }

    fn add_planes(&self, worker: &mut BandSums<T>, (): &mut (), band: &mut PlaneBand) -> Result<()> {
        worker.plane_sums.sum::<T::Partial>(band, T::DTYPE, &mut worker.sums)?;
        lock(self.stretch_of(&band.rows)).add_sums(worker.sums.get(), band.frames.len())
    }

    fn merge(&self, (): &mut (), (): ()) -> Result<()> {
        Ok(())
    }

    /// The selection's type and its treatment of invalid pixels apply to the image.
    fn finish(self, (): (), outline: &Outline) -> Result<ReducedImage> {
        let request = outline.request;
        let mut image = match self.reduction {
            Reduction::Variance => self.join_variances(outline)?,
            _ => self.join(outline)?,
        };
        let counts: Vec<u32> = self
            .stretches
            .iter()
            .flat_map(|(_, stretch)| std::mem::take(&mut lock(stretch).counts))
            .collect();
        let valid: Vec<u8> = counts.iter().map(|&count| u8::from(count > 0)).collect();

        let wants_nan = request.invalid == Invalid::Nan;
        let dtype = request.dtype.unwrap_or(match self.reduction {
            Reduction::Max => request.output_dtype(outline.job.plan.scan.dtype),
            Reduction::Sum if !wants_nan => image.dtype(),
            _ => Dtype::F64,
        });
        if wants_nan {
            Plan::check_has_nan(dtype)?;
        }
        if wants_nan || self.reduction == Reduction::Mean {
            image = image.converted(Dtype::F64)?;
        }
        if self.reduction == Reduction::Mean {
            for (sum, count) in cast_slice_mut::<u8, f64>(image.as_bytes_mut()).iter_mut().zip(&counts) {
                *sum /= f64::from(*count);
            }
        }
        if request.invalid != Invalid::Keep {
            let dtype = image.dtype();
            overwrite(image.as_bytes_mut(), dtype, &valid, request.invalid);
        }

        let shape = if self.counts_valid { outline.frame_shape() } else { [0, 0] };
        let valid = oriented(Values::from_slice(&shape, &valid)?, request.orientation)?;
        let flags = valid.as_bytes().iter().map(|&flag| flag != 0).collect();
        Ok(ReducedImage {
            values: oriented(image.converted(dtype)?, request.orientation)?,
            valid: Array2::from_shape_vec(request.orientation.shape(shape), flags)
                .expect("there is a flag for each pixel"),
        })
    }
}

impl<T: Pixel> Image<T> {
    fn stretch_of(&self, rows: &Range<usize>) -> &Mutex<Stretch<T>> {
        &self.stretches[self.stretches.partition_point(|(first, _)| *first < rows.start)].1
    }

    fn add_band(&self, worker: &mut BandSums<T>, band: &Band<T>) -> Result<()> {
        let stretch = self.stretch_of(&band.rows);
        let len = band.frame_len();
        let mut values = band.values;
        // An average has no use for the part of a bin that is valid.
        if self.reduction.averages() && self.has_bins {
            worker.whole_bins.resize_as(values.len())?.copy_from_slice(values);
            overwrite(worker.whole_bins.get_mut(), T::DTYPE, band.valid, Invalid::Zero);
            values = worker.whole_bins.get();
        }
        match self.reduction {
            Reduction::Max => raise(&mut lock(stretch).recent, band, self.counts_valid),
            Reduction::Sum | Reduction::Mean => {
                let sums = worker.sums.resize_as(len)?;
                exact(add_frames(sums, values))?;
                lock(stretch).add_in_turn(sums, band)?;
            }
            Reduction::Variance => {
                let moments = match &mut worker.moments {
                    Some(moments) if moments.capacity() >= len => moments,
                    too_small => too_small.insert(Moments::new(len)?),
                };
                moments.measure(len, values, band.valid);
                if let Some(variance) = &mut lock(stretch).variance {
                    variance.add(moments, band);
                }
            }
        }
        if self.counts_valid {
            // Flags are counted in bytes, for as many frames as a byte can count.
            for frames in band.valid.chunks(usize::from(u8::MAX) * len) {
                let counts = worker.sums.resize(len)?;
                add_frames::<u8, u8>(counts, frames);
                vectorised!(add(&mut lock(stretch).counts, counts));
            }
        }
        Ok(())
    }

    /// Puts the stretches' variances together as one image.
    fn join_variances(&self, outline: &Outline) -> Result<Values> {
        let mut image = Values::zeroed(Dtype::F64, &outline.frame_shape())?;
        let mut left: &mut [f64] = cast_slice_mut(image.as_bytes_mut());
        let parts = self.stretches.iter().map(|(_, stretch)| {
            let len = lock(stretch).counts.len();
            (stretch, left.split_off_mut(..len).unwrap_or_default())
        });
        executor::for_each(outline.job.means.threads, parts, |(): &mut (), (stretch, out)| {
            let mut stretch = lock(stretch);
            if let Some(variance) = stretch.variance.take() {
                variance.write(&stretch.counts, out);
            }
            Ok(())
        })?;
        Ok(image)
    }

    /// Puts the stretches together as one image of the wide type.
    fn join(&self, outline: &Outline) -> Result<Values> {
        let mut image = Values::zeroed(T::Wide::DTYPE, &outline.frame_shape())?;
        let mut left: &mut [T::Wide] = cast_slice_mut(image.as_bytes_mut());
        let longest = self.stretches.iter().map(|(_, stretch)| lock(stretch).recent.len()).max().unwrap_or(0);
        let groups = self.stretches.chunks(PIXELS_WRITTEN_TOGETHER.div_ceil(longest.max(1))).map(|group| {
            let len = group.iter().map(|(_, stretch)| lock(stretch).recent.len()).sum();
            (group, left.split_off_mut(..len).unwrap_or_default())
        });
        executor::for_each(outline.job.means.threads, groups, |(): &mut (), (group, mut out)| {
            for (_, stretch) in group {
                let mut stretch = lock(stretch);
                let out = out.split_off_mut(..stretch.recent.len()).unwrap_or_default();
                stretch.write(out, self.reduction)?;
            }
            Ok(())
        })?;
        Ok(image)
    }
}

impl<T: Real> Stretch<T> {
    /// Adds the sums of a band: at once if they are integers, and otherwise when it is their turn.
    fn add_in_turn(&mut self, sums: &[T::Partial], band: &Band<T>) -> Result<()> {
        if T::DTYPE.is_integer() {
            return self.add_sums(sums, band.frames.len());
        }
        let join = |earlier: &mut [T::Partial], later: &[T::Partial]| {
            vectorised!(add(earlier, later));
        };
        for (frames, due) in self.turns.take(sums, &band.frames, &band.run, join) {
            self.add_sums(&due, frames)?;
        }
        Ok(())
    }

    /// Adds the sums of so many frames.
    fn add_sums(&mut self, sums: &[T::Partial], frames: usize) -> Result<()> {
        let is_narrow = size_of::<T::Partial>() < size_of::<T::Wide>();
        if is_narrow && self.recent_frames + frames > MOST_PARTIAL_TERMS {
            self.earlier.resize(sums.len(), T::Wide::default());
            vectorised!(add(&mut self.earlier, &self.recent));
            self.recent.fill(T::Partial::default());
            self.recent_frames = 0;
        }
        if self.recent_frames == 0 {
            // To read fresh memory before writing it would fault twice, and stop the other threads the second time.
            self.recent.copy_from_slice(sums);
        } else {
            exact(vectorised!(add(&mut self.recent, sums)))?;
        }
        self.recent_frames += frames;
        Ok(())
    }

    /// Writes the sums or the maxima, and frees the recent ones.
    fn write(&mut self, out: &mut [T::Wide], reduction: Reduction) -> Result<()> {
        let recent = std::mem::take(&mut self.recent);
        vectorised!(for (out, value) in out.iter_mut().zip(&recent) {
            *out = value.cast();
        });
        exact(vectorised!(add(out, &self.earlier)))?;
        if reduction == Reduction::Max {
            // A pixel that nothing has raised becomes 0.
            for ((out, max), count) in out.iter_mut().zip(&recent).zip(&self.counts) {
                if *count == 0 && *max == T::Partial::least() {
                    *out = T::Wide::default();
                }
            }
        }
        Ok(())
    }
}

/// Sums frames that follow each other in `values`, and says whether no sum overflowed.
fn add_frames<S: Real, A: Real>(sums: &mut [A], values: &[S]) -> bool {
    let len = sums.len();
    vectorised!({
        let mut is_exact = true;
        for (i, sums) in sums.chunks_mut(SUMS_IN_CACHE).enumerate() {
            sums.fill(A::default());
            for frame in values.chunks_exact(len) {
                is_exact &= add(sums, &frame[SUMS_IN_CACHE * i..]);
            }
        }
        is_exact
    })
}

/// Raises the maxima to a band's values.
fn raise<T: Real>(maxima: &mut [T::Partial], band: &Band<T>, uses_validity: bool) {
    let higher = |max: &mut T::Partial, value: &T, counts: bool| {
        *max = if counts & (value.cast::<T::Partial>() > *max) { value.cast() } else { *max }
    };
    vectorised!(for rows in band.each_frame() {
        if uses_validity {
            // An invalid bin still has the sum of its valid pixels.
            for ((max, value), valid) in maxima.iter_mut().zip(rows.values).zip(rows.valid) {
                higher(max, value, (*valid != 0) | (*value != T::default()));
            }
        } else {
            for (max, value) in maxima.iter_mut().zip(rows.values) {
                higher(max, value, true);
            }
        }
    });
}

fn oriented(image: Values, orientation: Orientation) -> Result<Values> {
    let shape = [image.shape()[0], image.shape()[1]];
    if orientation.is_as_stored() {
        return Ok(image);
    }
    let mut turned = Values::zeroed(image.dtype(), &orientation.shape(shape))?;
    if !shape.contains(&0) {
        orientation.place(image.as_bytes(), image.dtype().size(), 0..shape[0], shape, turned.as_bytes_mut());
    }
    Ok(turned)
}
