//! One thread's way through a unit: check that the frames exist, decode a band, prepare it, hand it on.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use smallvec::SmallVec;

use super::bin::add_bins;
use super::frame_reader::FrameReader;
use super::job::Job;
use super::selection::Invalid;
use super::tiling::Unit;
use crate::buffer::Buffer;
use crate::dtype::{Dtype, Real, with_real};
use crate::error::Result;
use crate::geometry::cut;
use crate::hdf5::read::cast;
use crate::simd::vectorised;
use crate::storage::Extent;

/// The same rows of some output frames, prepared but not yet oriented.
pub struct Band<'a> {
    pub frames: Range<u64>,
    pub rows: Range<usize>,
    pub values: &'a [u8],
    /// 1 for each valid value, if the job tracks that.
    pub valid: &'a [u8],
}

#[derive(Default)]
pub struct Worker {
    pub frames: FrameReader,
    values: Buffer,
    valid: Buffer,
    sums: Buffer,
    valid_counts: Buffer,
    spare: Buffer,
    cached: [Extent; 2],
}

impl Worker {
    /// Gives each band of a unit to a sink: frames first, then rows.
    pub fn run(&mut self, job: &Job, unit: &Unit, sink: &mut dyn FnMut(Band) -> Result<()>) -> Result<()> {
        let together = (job.tiling.band_frames / job.group).max(1);
        for first in unit.frames.clone().step_by(together as usize) {
            let frames = first..unit.frames.end.min(first + together);
            for (i, rows) in job.tiling.bands(&unit.rows).enumerate() {
                let count = (frames.end - frames.start) as usize * rows.len() * job.shape[1];
                match &job.cached {
                    Some((entry, positions)) => {
                        let (values, valid) =
                            (self.values.resize(count * job.dtype.size())?, self.valid.resize(count)?);
                        entry.read(
                            &mut self.cached,
                            positions.numbers(frames.clone()),
                            &rows,
                            [values, valid],
                        )?;
                    }
                    None => self
                        .prepare(job, &frames, &rows, count, i == 0)
                        .map_err(|error| job.selection.blame(error))?,
                }
                let valid = if job.tracks_validity { self.valid.get() } else { &[][..] };
                sink(Band { frames: frames.clone(), rows, values: self.values.get(), valid })?;
            }
        }
        job.advance(unit)
    }

    /// Leaves the `count` values of a band in `values`, and their validity in `valid`.
    fn prepare(
        &mut self,
        job: &Job,
        frames: &Range<u64>,
        rows: &Range<usize>,
        count: usize,
        is_first_band: bool,
    ) -> Result<()> {
        let mut dtype = job.decoded;
        if job.selection.request.sums() {
            self.sum(job, frames, rows, count, is_first_band)?;
            dtype = dtype.wide();
        } else {
            self.decode(job, frames.clone(), rows, is_first_band)?;
        }
        if let Some(roots) = job.roots {
            self.convert(&mut dtype, roots, count)?;
            let valid = job.tracks_validity.then(|| self.valid.get_mut());
            match roots {
                Dtype::F64 => take_roots(self.values.get_mut(), valid, job.needs.computes, f64::sqrt),
                _ => take_roots(self.values.get_mut(), valid, job.needs.computes, f32::sqrt),
            }
        }
        // Zeros fit any type, and NaN comes after, so that no invalid pixel fails the conversion.
        if job.overwrite != Invalid::Keep && (dtype != job.dtype || job.overwrite == Invalid::Zero) {
            overwrite(self.values.get_mut(), dtype, self.valid.get(), Invalid::Zero);
        }
        self.convert(&mut dtype, job.dtype, count)?;
        if job.overwrite == Invalid::Nan {
            overwrite(self.values.get_mut(), dtype, self.valid.get(), Invalid::Nan);
        }
        Ok(())
    }

    fn decode(&mut self, job: &Job, positions: Range<u64>, rows: &Range<usize>, is_new: bool) -> Result<()> {
        if is_new {
            self.frames.require(job, positions.clone())?;
        }
        let (frames, len) =
            ((positions.end - positions.start) as usize, rows.len() * (job.bin * job.window[1].len) as usize);
        let valid = job.tracks_validity.then(|| self.valid.resize(frames * len)).transpose()?;
        let bytes = len * job.decoded.size();
        let mut out: SmallVec<[_; 16]> =
            self.values.resize(frames * bytes)?.chunks_exact_mut(bytes).collect();
        self.frames.read(job, positions, rows, &mut out, valid)
    }

    /// Bins and sums frames. A group that is too large to decode at once is added up in several goes.
    fn sum(
        &mut self,
        job: &Job,
        frames: &Range<u64>,
        rows: &Range<usize>,
        count: usize,
        is_first_band: bool,
    ) -> Result<()> {
        let (width, bin, binned) = (job.window[1].len as usize, job.bin as usize, rows.len() * job.shape[1]);
        self.sums.resize_as::<u64>(count)?.fill(0);
        self.valid_counts.resize_as::<u64>(if job.tracks_validity { count } else { 0 })?.fill(0);
        let (first, total) = (frames.start * job.group, (frames.end - frames.start) * job.group);
        for go in cut(0..total, job.tiling.band_frames) {
            self.decode(
                job,
                first + go.start..first + go.end,
                rows,
                is_first_band || total > job.tiling.band_frames,
            )?;
            for group in cut(go.clone(), job.group) {
                let pixels = |frame: u64| (frame - go.start) as usize * binned * bin * bin;
                let (from, to, at) =
                    (pixels(group.start), pixels(group.end), (group.start / job.group) as usize * binned * 8);
                let size = job.decoded.size();
                add_bins(
                    &self.values.get()[from * size..to * size],
                    job.decoded,
                    width,
                    bin,
                    &mut self.sums.get_mut()[at..][..binned * 8],
                    &mut self.spare,
                )?;
                if job.tracks_validity {
                    add_bins(
                        &self.valid.get()[from..to],
                        Dtype::U8,
                        width,
                        bin,
                        &mut self.valid_counts.get_mut()[at..][..binned * 8],
                        &mut self.spare,
                    )?;
                }
            }
        }
        std::mem::swap(&mut self.values, &mut self.sums);
        let (valid, counts, all) =
            (self.valid.resize(count)?, self.valid_counts.get::<u64>(), job.bin * job.bin * job.group);
        vectorised!(for (valid, count) in valid.iter_mut().zip(counts) {
            *valid = u8::from(*count == all);
        });
        Ok(())
    }

    fn convert(&mut self, from: &mut Dtype, to: Dtype, count: usize) -> Result<()> {
        if *from != to {
            cast(self.values.get(), *from, self.spare.resize(count * to.size())?, to, false)?;
            std::mem::swap(&mut self.values, &mut self.spare);
            *from = to;
        }
        Ok(())
    }
}

/// The root of a negative value is NaN, and so invalid. For a sink that computes it is 0.
fn take_roots<T: Real>(values: &mut [T], valid: Option<&mut [u8]>, clamps: bool, root: impl Fn(T) -> T) {
    vectorised!({
        for (valid, value) in valid.unwrap_or_default().iter_mut().zip(&*values) {
            *valid &= u8::from(*value >= T::default());
        }
        for value in values {
            *value = root(if clamps & (*value < T::default()) { T::default() } else { *value });
        }
    });
}

pub fn overwrite(values: &mut [u8], dtype: Dtype, valid: &[u8], with: Invalid) {
    with_real!(dtype, T => {
        let (values, with) = (cast_slice_mut::<u8, T>(values), if with == Invalid::Nan { T::MARKER } else { T::default() });
        vectorised!(for (value, valid) in values.iter_mut().zip(valid) {
            *value = if *valid != 0 { *value } else { with };
        });
    });
}
