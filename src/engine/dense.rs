//! Keeping every pixel: in the caller's memory, or as a stream.

use super::job::Job;
use super::tiling::{MOST_BYTES, Unit};
use super::worker::{RawBand, Worker};
use crate::buffer::Buffer;
use crate::error::Result;
use crate::executor::{Holding, MOST_HELD_BYTES};
use crate::hdf5::read::Reader;
use crate::prepare::gather;

/// Threads that first touch the same huge page both clear one, so a unit of a large output spans several.
const FRESH_BYTES: u64 = 8 << 20;
/// Units are not lengthened so far that a thread would get fewer than this many.
const LEAST_UNITS_PER_THREAD: u64 = 16;

/// Takes the next values and their validity.
pub type Consume<'a> = dyn FnMut(&[u8], &[u8]) -> Result<()> + Send + 'a;

/// Where a unit goes: its rows of each of its frames.
#[derive(Default)]
struct Out<'a> {
    values: Vec<&'a mut [u8]>,
    /// Empty unless the caller wants validity.
    valid: Vec<&'a mut [u8]>,
}

/// A stream's reused memory for some whole frames.
#[derive(Default)]
struct Streamed {
    values: Buffer,
    valid: Buffer,
}

impl Job {
    /// Writes all the frames. `valid` is empty, or has a byte for each pixel.
    pub fn read_into(&self, values: &mut [u8], valid: &mut [u8]) -> Result<()> {
        let plan = &self.plan;
        let values = values.chunks_mut(plan.output_bytes().max(1));
        let valid = valid.chunks_mut(plan.output_pixels().max(1));
        if self.tiling.chunk_frames == 1 || plan.frames.span_count() == 1 {
            return self.read_into_frames(values, valid);
        }
        // In the order of the file, frames that share their chunks come together.
        let numbers: Vec<u64> =
            plan.frames.numbers(0..plan.frames.len()).step_by(plan.group as usize).collect();
        let mut order: Vec<u64> = (0..plan.len()).collect();
        order.sort_by_key(|&position| numbers[position as usize]);
        self.subset(&order).read_into_frames(reordered(values, &order), reordered(valid, &order))
    }

    /// The same into one slice for each frame.
    fn read_into_frames<'a>(
        &self,
        mut values: impl Iterator<Item = &'a mut [u8]> + Send,
        mut valid: impl Iterator<Item = &'a mut [u8]> + Send,
    ) -> Result<()> {
        let plan = &self.plan;
        let fresh_frames = FRESH_BYTES / plan.frame_bytes().max(1) as u64;
        let least = fresh_frames.min(plan.len() / (LEAST_UNITS_PER_THREAD * self.means.threads as u64));
        let units = self.tiling.runs(plan, least, u64::MAX).flat_map(move |run| {
            let len = (run.end - run.start) as usize;
            let mut left = Out {
                values: values.by_ref().take(len).collect(),
                valid: valid.by_ref().take(len).collect(),
            };
            self.row_split(&run).map(move |rows| {
                let pixels = plan.output_len(&rows);
                let front_of = |frames: &mut Vec<&'a mut [u8]>, len: usize| {
                    frames.iter_mut().filter_map(|frame| frame.split_off_mut(..len)).collect()
                };
                let out = Out {
                    values: front_of(&mut left.values, pixels * plan.dtype.size()),
                    valid: front_of(&mut left.valid, pixels),
                };
                (Unit { frames: run.clone(), rows }, out)
            })
        });
        let holding = Holding { by_each_thread: 0, result: plan.len() * plan.output_bytes() as u64 };
        self.with_pass(holding, |pass| {
            pass.for_each(units, |reader, worker, unit, mut out| self.write(reader, worker, &unit, &mut out))
        })
    }

    /// Passes the frames to `consume` in order, a few at a time.
    pub fn stream(&self, with_validity: bool, consume: &mut Consume) -> Result<()> {
        let plan = &self.plan;
        let frames_in = |bytes: u64| bytes / plan.output_bytes().max(1) as u64;
        let resize = |streamed: &mut Streamed, frames: u64| -> Result<()> {
            streamed.values.resize(frames as usize * plan.output_bytes())?;
            streamed.valid.resize(if with_validity { frames as usize * plan.output_pixels() } else { 0 })?;
            Ok(())
        };
        if self.tiling.has_deep_tiles && self.tiling.chunk_frames > frames_in(MOST_BYTES).max(1) {
            // All threads share one large buffer, each with its own rows.
            let mut streamed = Streamed::default();
            return self.tiling.runs(plan, 1, frames_in(MOST_HELD_BYTES)).try_for_each(|run| {
                resize(&mut streamed, run.end - run.start)?;
                self.subset(&run.collect::<Vec<_>>())
                    .read_into(streamed.values.get_mut(), streamed.valid.get_mut())?;
                consume(streamed.values.get(), streamed.valid.get())
            });
        }
        let work = |reader: &mut Reader, worker: &mut Worker, unit: Unit, streamed: &mut Streamed| {
            resize(streamed, unit.frames.end - unit.frames.start)?;
            let values = streamed.values.get_mut().chunks_mut(plan.output_bytes()).collect();
            let valid = streamed.valid.get_mut().chunks_mut(plan.output_pixels()).collect();
            self.write(reader, worker, &unit, &mut Out { values, valid })
        };
        let most_frames = frames_in(MOST_BYTES);
        let frame_bytes = plan.output_bytes() + if with_validity { plan.output_pixels() } else { 0 };
        let holding =
            Holding::in_order(self.tiling.longest_run(most_frames).min(plan.len()) * frame_bytes as u64);
        let units = self.units(most_frames);
        self.with_pass(holding, |pass| {
            pass.in_order(units, work, |streamed| consume(streamed.values.get(), streamed.valid.get()))
        })
    }

    /// Writes one unit in the most direct way that its plan allows.
    fn write(&self, reader: &mut Reader, worker: &mut Worker, unit: &Unit, out: &mut Out) -> Result<()> {
        let plan = &self.plan;
        if plan.is_plain() && self.cached.is_none() {
            return worker.run_plain(reader, self, unit, &mut out.values);
        }
        if plan.only_corrects() && self.cached.is_none() && out.valid.is_empty() {
            return worker.run_corrected(reader, self, unit, &mut out.values);
        }
        worker.run(reader, self, unit, &mut |band| {
            self.place(unit, &band, band.values, plan.dtype.size(), &mut out.values);
            self.place(unit, &band, band.valid, 1, &mut out.valid);
            Ok(())
        })
    }

    /// Puts a band's values or its flags, of `size` bytes each, into the slices of its unit's frames.
    fn place(&self, unit: &Unit, band: &RawBand, bytes: &[u8], size: usize, out: &mut [&mut [u8]]) {
        let plan = &self.plan;
        let unit_shape = [unit.rows.len(), plan.shape[1]];
        let rows_in_unit = band.rows.start - unit.rows.start..band.rows.end - unit.rows.start;
        let earlier_frames = (band.frames.start - unit.frames.start) as usize;
        let frames = bytes.chunks_exact(band.rows.len() * plan.shape[1] * size);
        for (from, to) in frames.zip(out.iter_mut().skip(earlier_frames)) {
            if let Some(chosen) = plan.gathered() {
                let before = plan.output_len(&(unit.rows.start..band.rows.start));
                gather(chosen, from, size, &band.rows, &mut to[before * size..]);
            } else {
                plan.orientation.place(from, size, rows_in_unit.clone(), unit_shape, to);
            }
        }
    }
}

/// The slices of some frames in another order, or none if there are none.
fn reordered<'a>(
    frames: impl Iterator<Item = &'a mut [u8]>,
    order: &[u64],
) -> impl Iterator<Item = &'a mut [u8]> {
    let mut frames: Vec<_> = frames.collect();
    order.iter().map_while(move |&position| frames.get_mut(position as usize).map(std::mem::take))
}
