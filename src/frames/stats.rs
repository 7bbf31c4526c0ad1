//! The sink that makes a few numbers of each frame, and the per-frame values that go beside them.

use bytemuck::{cast_slice, cast_slice_mut};

use super::bin::{add, exact};
use super::job::{Job, Needs};
use super::reduce::converted;
use super::selection::Selection;
use super::sources::Source;
use super::tiling::Unit;
use super::worker::Worker;
use crate::buffer::{Buffer, Values};
use crate::dtype::{Dtype, Element, Real, with_real};
use crate::error::{Result, error};
use crate::executor;
use crate::hdf5::file::Dataset;
use crate::limits::reserve;
use crate::simd::vectorised;

/// Columns with one row for each prepared frame. Invalid pixels are left out.
#[derive(Debug)]
#[non_exhaustive]
pub struct Stats {
    /// The frame's number in the stack.
    pub frame: Vec<u64>,
    /// The sum, exact for integers: `uint64`, `int64` or `float64`.
    pub total: Values,
    /// The largest value in the same type, or 0 if no pixel is valid.
    pub max: Values,
    /// How many pixels are not zero.
    pub nonzero: Vec<u64>,
    /// How many pixels are invalid.
    pub invalid: Vec<u64>,
    /// The centre of mass as `[row, column]` of the stored frame; NaN where the total is 0.
    pub center_of_mass: Vec<[f64; 2]>,
}

impl Stats {
    /// The centre of mass of all the frames together.
    pub(super) fn overall_center(self) -> Result<Option<[f64; 2]>> {
        let totals = converted(self.total, Dtype::F64)?;
        let weighed = || {
            totals
                .as_slice::<f64>()
                .unwrap_or_default()
                .iter()
                .zip(&self.center_of_mass)
                .filter(|(total, _)| **total != 0.0)
        };
        let mass: f64 = weighed().map(|(total, _)| total).sum();
        Ok((mass != 0.0).then(|| {
            [0, 1].map(|axis| weighed().map(|(total, center)| total * center[axis]).sum::<f64>() / mass)
        }))
    }
}

impl Selection {
    /// Measures each prepared frame, whatever the number of threads.
    ///
    /// ```
    /// let stats = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?.select().stats()?;
    /// let [row, column] = stats.center_of_mass[0];
    /// assert!((row - 431.0).abs() < 10.0 && (column - 567.0).abs() < 10.0);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn stats(&self) -> Result<Stats> {
        let job = Job::new(
            self,
            Needs { dtype: self.request.dtype, validity: true, computes: true, depth: false },
        )?;
        with_real!(job.dtype, S => measure::<S>(&job)).map_err(|error| self.blame(error))
    }

    /// Reads values that go with the frames, such as positions or a monitor, for the selected ones.
    ///
    /// `source` is `FILE::/path`, or a path that is read from each of the stack's files in turn. Its leading axes
    /// must hold exactly one entry for each frame of the stack. The result is `[frames, values per frame]`;
    /// with [`sum_frames`](Self::sum_frames) it holds the mean of each group.
    ///
    /// ```
    /// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
    /// assert_eq!(scan.select().frames(4..9).per_frame("/entry/sample/x")?.shape(), [5, 1]);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn per_frame(&self, source: impl AsRef<std::ffi::OsStr>) -> Result<Values> {
        let (stack, source) = (&self.stack.0, Source::parse(source));
        let mut datasets: Vec<(Dataset, u64)> = Vec::new();
        match &source.path {
            Some(path) => datasets.push((stack.context.open(&source.file)?.dataset(path)?, self.stack.len())),
            None => {
                for parts in stack.parts.chunk_by(|a, b| a.series.file.id() == b.series.file.id()) {
                    let dataset = parts[0].series.file.dataset(&source.file.to_string_lossy())?;
                    datasets.push((dataset, parts.iter().map(super::part::Part::len).sum()));
                }
            }
        }
        let (mut dtype, mut width) = (datasets[0].0.dtype()?, None);
        for (dataset, frames) in &datasets {
            let shape = dataset.shape();
            let leading = (0..=shape.len()).find(|&axes| shape[..axes].iter().product::<u64>() == *frames);
            let own = leading
                .map(|axes| shape[axes..].iter().product::<u64>())
                .filter(|own| *own <= 1024 && *width.get_or_insert(*own) == *own);
            own.ok_or_else(|| {
                dataset.blame(error!(
                    Request,
                    "its shape is {shape:?}, which is not one short entry for each of the {frames} frames"
                ))
            })?;
            dtype = dtype.promoted(dataset.dtype()?).unwrap_or(Dtype::F64);
        }
        let (width, group) = (width.unwrap_or(1) as usize, self.request.sum_frames as usize);
        let dtype = if group > 1 { Dtype::F64 } else { dtype };
        let (mut all, mut picked, entry) = (Buffer::default(), Buffer::default(), width * dtype.size());
        datasets
            .iter()
            .try_for_each(|(dataset, _)| all.extend(dataset.read_values(&[], Some(dtype))?.as_bytes()))?;
        let frames = &self.settle()?.frames;
        frames
            .numbers(0..frames.len())
            .try_for_each(|frame| picked.extend(&all.get()[frame as usize * entry..][..entry]))?;
        let shape = [frames.len() as usize / group, width];
        if group == 1 {
            return Ok(Values::new(dtype, &shape, picked));
        }
        let mut means = Values::zeroed(dtype, &shape)?;
        for (i, mean) in cast_slice_mut::<u8, f64>(means.as_bytes_mut()).iter_mut().enumerate() {
            *mean = (0..group)
                .map(|j| picked.get::<f64>()[(i / width * group + j) * width + i % width])
                .sum::<f64>()
                / group as f64;
        }
        Ok(means)
    }
}

#[derive(Clone, Copy, Default)]
struct Tally<W> {
    total: W,
    max: Option<W>,
    nonzero: u64,
    valid: u64,
    /// The sums of value times row and of value times column, in the prepared frame.
    moments: [f64; 2],
}

fn measure<S: Real>(job: &Job) -> Result<Stats> {
    let (len, width, dtype) = (job.len() as usize, job.shape[1], S::Wide::DTYPE);
    let (mut total, mut max) = (Values::zeroed(dtype, &[len])?, Values::zeroed(dtype, &[len])?);
    let (mut nonzero, mut invalid, mut center_of_mass) =
        (crate::limits::zeroed(len)?, crate::limits::zeroed(len)?, Vec::new());
    reserve(&mut center_of_mass, len)?;
    center_of_mass.resize(len, [f64::NAN; 2]);
    let work = |(worker, columns): &mut (Worker, Buffer), unit: Unit, tallies: &mut Vec<Tally<S::Wide>>| {
        tallies.clear();
        tallies.resize((unit.frames.end - unit.frames.start) as usize, Tally::default());
        worker.run(job, &unit, &mut |band| {
            let len = band.rows.len() * width;
            let frames = cast_slice::<u8, S>(band.values).chunks_exact(len).zip(band.valid.chunks_exact(len));
            for (tally, (values, valid)) in
                tallies[(band.frames.start - unit.frames.start) as usize..].iter_mut().zip(frames)
            {
                exact(tally.add(values, valid, band.rows.start, columns.resize_as(width)?))?;
            }
            Ok(())
        })
    };
    let mut at = 0;
    executor::in_order(job.threads(), job.units(u64::MAX), work, |tallies| {
        for tally in tallies {
            cast_slice_mut(total.as_bytes_mut())[at] = tally.total;
            cast_slice_mut(max.as_bytes_mut())[at] = tally.max.unwrap_or_default();
            (nonzero[at], invalid[at]) = (tally.nonzero, job.pixels() as u64 - tally.valid);
            let middle_of_bin =
                |axis: usize| (tally.moments[axis] / tally.total.to_f64() + 0.5) * job.bin as f64 - 0.5;
            if tally.total != Default::default() {
                center_of_mass[at] = [0, 1].map(|axis| job.window[axis].coordinate(middle_of_bin(axis)));
            }
            at += 1;
        }
        Ok(())
    })?;
    Ok(Stats { frame: job.selection.frame_numbers()?, total, max, nonzero, invalid, center_of_mass })
}

impl<W: Real> Tally<W> {
    /// Adds the rows of one band, and says whether no sum overflowed.
    fn add<S: Real>(&mut self, values: &[S], valid: &[u8], first_row: usize, columns: &mut [W]) -> bool {
        let is_exact = vectorised!({
            let mut is_exact = true;
            columns.fill(W::default());
            for (row, values) in (first_row..).zip(values.chunks_exact(columns.len())) {
                is_exact &= add(columns, values);
                self.moments[0] += row as f64 * total::<S, W>(values);
            }
            for (values, valid) in values.chunks(1 << 15).zip(valid.chunks(1 << 15)) {
                let (mut max, mut nonzero, mut valid_count) = (S::LOWEST, 0u16, 0u16);
                for (value, valid) in values.iter().zip(valid) {
                    // An invalid bin still has the sum of its valid pixels.
                    let is_nonzero = *value != S::default();
                    let value = if is_nonzero | (*valid != 0) { *value } else { S::LOWEST };
                    max = if value > max { value } else { max };
                    (nonzero, valid_count) =
                        (nonzero.wrapping_add(is_nonzero.into()), valid_count.wrapping_add((*valid).into()));
                }
                (self.nonzero, self.valid) =
                    (self.nonzero + u64::from(nonzero), self.valid + u64::from(valid_count));
                if nonzero | valid_count != 0 && self.max.is_none_or(|known| max.cast::<W>() > known) {
                    self.max = Some(max.cast());
                }
            }
            is_exact
        });
        columns.iter().enumerate().fold(is_exact, |is_exact, (column, sum)| {
            self.moments[1] += column as f64 * sum.to_f64();
            is_exact & add(std::slice::from_mut(&mut self.total), std::slice::from_ref(sum))
        })
    }
}

/// The sum of a row. Only the centre of mass uses it, so it need not be exact.
#[inline(always)]
fn total<S: Real, W: Real>(values: &[S]) -> f64 {
    if const { S::DTYPE.is_integer() && S::DTYPE.size() < 8 } {
        let mut sum = W::default();
        for value in values {
            sum = sum.plus(value.cast());
        }
        return sum.to_f64();
    }
    let mut lanes = [0.0f64; 16];
    for values in values.chunks(16) {
        add(&mut lanes, values);
    }
    lanes.iter().sum()
}
