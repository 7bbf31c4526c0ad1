//! The sink that makes one image of all the frames.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Mutex;

use bytemuck::cast_slice;
use ndarray::Array2;

use super::bin::{add, exact};
use super::job::{Job, Needs};
use super::selection::{Invalid, Selection};
use super::tiling::Unit;
use super::worker::{Band, Worker, overwrite};
use crate::buffer::{Buffer, Values};
use crate::dtype::{Dtype, Element, Real, with_real};
use crate::error::{Error, Result, bail, ensure};
use crate::executor;
use crate::hdf5::read::cast;
use crate::lock::lock;
use crate::remedy::Remedy;
use crate::simd::vectorised;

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
}

impl FromStr for Reduction {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "sum" => Ok(Self::Sum),
            "mean" => Ok(Self::Mean),
            "max" => Ok(Self::Max),
            _ => bail!(Request, "op is sum, mean or max, not {name:?}"),
        }
    }
}

impl Selection {
    /// Makes one image of the prepared frames, whatever the number of threads.
    ///
    /// Here [`dtype`](Self::dtype) and [`invalid`](Self::invalid) apply to the image, in which a pixel is valid
    /// if it is in any frame.
    ///
    /// ```
    /// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
    /// let mean = scan.select().reduce(h5frames::Reduction::Mean)?;
    /// assert!(mean.view::<f64>().unwrap()[[520, 0]].is_nan(), "row 520 lies between the modules");
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn reduce(&self, reduction: Reduction) -> Result<Values> {
        Ok(self.reduced(reduction, false)?.0)
    }

    /// The same, and which pixels of the image are valid.
    pub fn reduce_with_validity(&self, reduction: Reduction) -> Result<(Values, Array2<bool>)> {
        let (image, valid) = self.reduced(reduction, true)?;
        let (shape, valid) = ([image.shape()[0], image.shape()[1]], valid.as_bytes());
        Ok((image, Array2::from_shape_fn(shape, |(row, column)| valid[row * shape[1] + column] != 0)))
    }

    /// The exact sum of the prepared frames, as a type that must hold it.
    pub fn sum<T: Element>(&self) -> Result<Array2<T>> {
        let image = self.clone().dtype(T::DTYPE).reduce(Reduction::Sum)?;
        let values = image.as_slice().unwrap_or_default().to_vec();
        Ok(Array2::from_shape_vec([image.shape()[0], image.shape()[1]], values)
            .expect("the image has the type that was asked for"))
    }

    fn reduced(&self, reduction: Reduction, wants_validity: bool) -> Result<(Values, Values)> {
        let is_nan = self.request.invalid == Invalid::Nan;
        let is_signed_max =
            reduction == Reduction::Max && (self.stack.dtype().kind() != 'u' || self.request.sqrt);
        let validity = wants_validity || is_nan || is_signed_max || reduction == Reduction::Mean;
        // A mean has no use for the part of a bin that is valid.
        let selection =
            if reduction == Reduction::Mean { &self.clone().invalid(Invalid::Zero) } else { self };
        let job = Job::new(selection, Needs { dtype: None, validity, computes: true, depth: true })?;
        let (mut image, mut counts) =
            (Buffer::zeroed(8 * job.pixels())?, Buffer::zeroed(if validity { 4 * job.pixels() } else { 0 })?);
        with_real!(job.dtype, S => accumulate::<S>(&job, reduction, image.get_mut(), counts.get_mut()))
            .map_err(|error| self.blame(error))?;

        let mut image = Values::new(job.dtype.wide(), &job.shape, image);
        let mut dtype = self.request.dtype.unwrap_or(if reduction == Reduction::Max {
            self.output_dtype()
        } else {
            image.dtype()
        });
        if reduction == Reduction::Mean || is_nan {
            dtype =
                self.request.dtype.unwrap_or(if reduction == Reduction::Max { dtype } else { Dtype::F64 });
            ensure!(
                !is_nan || !dtype.is_integer(),
                Request,
                [Remedy::set("dtype", "float32", "has")],
                "{dtype} has no NaN for invalid pixels"
            );
            image = converted(image, Dtype::F64)?;
        }
        if reduction == Reduction::Mean {
            let sums: &mut [f64] = bytemuck::cast_slice_mut(image.as_bytes_mut());
            sums.iter_mut().zip(counts.get::<u32>()).for_each(|(sum, &count)| *sum /= f64::from(count));
        }
        let mut valid = Values::zeroed(Dtype::U8, &if validity { job.shape } else { [0, 0] })?;
        valid
            .as_bytes_mut()
            .iter_mut()
            .zip(counts.get::<u32>())
            .for_each(|(valid, &count)| *valid = u8::from(count > 0));
        if validity && self.request.invalid != Invalid::Keep {
            let dtype = image.dtype();
            overwrite(image.as_bytes_mut(), dtype, valid.as_bytes(), self.request.invalid);
        }
        Ok((
            self.oriented(converted(image, dtype).map_err(|error| self.blame(error))?)?,
            self.oriented(valid)?,
        ))
    }

    fn oriented(&self, image: Values) -> Result<Values> {
        let (orientation, shape) = (self.request.orientation, [image.shape()[0], image.shape()[1]]);
        if orientation == Default::default() {
            return Ok(image);
        }
        let mut turned = Values::zeroed(image.dtype(), &orientation.shape(shape))?;
        if !shape.contains(&0) {
            orientation.place(
                image.as_bytes(),
                image.dtype().size(),
                0..shape[0],
                shape,
                turned.as_bytes_mut(),
            );
        }
        Ok(turned)
    }
}

pub fn converted(values: Values, dtype: Dtype) -> Result<Values> {
    if values.dtype() == dtype {
        return Ok(values);
    }
    let mut out = Values::zeroed(dtype, values.shape())?;
    cast(values.as_bytes(), values.dtype(), out.as_bytes_mut(), dtype, false)?;
    Ok(out)
}

/// One band of the image, which workers add their frames to.
struct Strip<'a, W> {
    image: &'a mut [W],
    /// In how many frames each pixel is valid.
    counts: &'a mut [u32],
    /// Floats are added in the order of the frames: the next one, and what has come early by its first.
    next: u64,
    early: BTreeMap<u64, (u64, Vec<W>)>,
}

#[derive(Default)]
struct Scratch {
    worker: Worker,
    partial: Buffer,
}

fn accumulate<S: Real>(
    job: &Job,
    reduction: Reduction,
    image: &mut [S::Wide],
    mut counts: &mut [u32],
) -> Result<()> {
    if reduction == Reduction::Max && job.needs.validity {
        image.fill(S::Wide::LOWEST);
    }
    let mut strips = Vec::new();
    let (mut image_left, len) = (&mut *image, |rows: &std::ops::Range<usize>| rows.len() * job.shape[1]);
    for rows in job.tiling.bands(&(0..job.shape[0])) {
        let (image, counts) = (image_left.split_off_mut(..len(&rows)), counts.split_off_mut(..len(&rows)));
        let strip = Strip {
            image: image.unwrap_or_default(),
            counts: counts.unwrap_or_default(),
            next: 0,
            early: BTreeMap::new(),
        };
        strips.push((rows.start, Mutex::new(strip)));
    }
    let work = |Scratch { worker, partial }: &mut Scratch, unit: Unit, (): &mut ()| {
        worker.run(job, &unit, &mut |band| {
            let strip = &strips[strips.partition_point(|(first, _)| *first < band.rows.start)].1;
            let len = band.rows.len() * job.shape[1];
            match reduction {
                Reduction::Max => raise::<S>(&band, &mut lock(strip)),
                _ => add_band::<S>(&band, partial.resize_as(len)?, strip)?,
            }
            if job.needs.validity {
                for frames in band.valid.chunks(255 * len) {
                    let partial = partial.resize(len)?;
                    add_frames::<u8, u8>(partial, frames);
                    vectorised!(add(lock(strip).counts, partial));
                }
            }
            Ok(())
        })
    };
    // In order, so that only a bounded number of units can come early.
    executor::in_order(job.threads(), job.split_units(), work, |()| Ok(()))?;
    drop(strips);
    if reduction == Reduction::Max {
        image
            .iter_mut()
            .filter(|value| **value == S::Wide::LOWEST)
            .for_each(|value| *value = Default::default());
    }
    Ok(())
}

/// Sums frames that follow each other in `values`, and says whether no sum overflowed.
fn add_frames<S: Real, A: Real>(sums: &mut [A], values: &[S]) -> bool {
    let len = sums.len();
    vectorised!({
        let mut is_exact = true;
        // A stretch of sums stays in the first-level cache while the frames go by.
        for (i, sums) in sums.chunks_mut(2048).enumerate() {
            sums.fill(A::default());
            for frame in values.chunks_exact(len) {
                is_exact &= add(sums, &frame[2048 * i..]);
            }
        }
        is_exact
    })
}

fn add_band<S: Real>(band: &Band, partial: &mut [S::Partial], strip: &Mutex<Strip<S::Wide>>) -> Result<()> {
    let mut is_exact = add_frames::<S, _>(partial, cast_slice(band.values));
    let strip = &mut *lock(strip);
    if !S::DTYPE.is_integer() && band.frames.start != strip.next {
        strip
            .early
            .insert(band.frames.start, (band.frames.end, partial.iter().map(|sum| sum.cast()).collect()));
        return Ok(());
    }
    is_exact &= vectorised!(add(strip.image, partial));
    strip.next = band.frames.end;
    while let Some((end, sums)) = strip.early.remove(&strip.next) {
        vectorised!(add(strip.image, &sums));
        strip.next = end;
    }
    exact(is_exact)
}

fn raise<S: Real>(band: &Band, strip: &mut Strip<S::Wide>) {
    let (values, image) = (cast_slice::<u8, S>(band.values), &mut *strip.image);
    let len = image.len();
    vectorised!(for (i, frame) in values.chunks_exact(len).enumerate() {
        let higher = |max: &mut S::Wide, value: &S, counts: bool| {
            *max = if counts & (value.cast::<S::Wide>() > *max) { value.cast() } else { *max }
        };
        match band.valid.get(i * len..(i + 1) * len) {
            // An invalid bin still has the sum of its valid pixels.
            Some(valid) => {
                for ((max, value), valid) in image.iter_mut().zip(frame).zip(valid) {
                    higher(max, value, (*valid != 0) | (*value != S::default()));
                }
            }
            None => {
                for (max, value) in image.iter_mut().zip(frame) {
                    higher(max, value, true);
                }
            }
        }
    });
}
