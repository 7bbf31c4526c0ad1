//! One thread's way through a unit: get each band from the cache or prepare it, and hand it on.

use std::ops::Range;

use super::job::{Cached, Job};
use super::tiling::{UNIT_BYTES, Unit};
use crate::error::Result;
use crate::hdf5::read::Reader;
use crate::prepare::Pipeline;
use crate::storage::Extent;

/// How many bytes of a long unit are prepared before the observer gets a chance to cancel.
const BYTES_BETWEEN_REPORTS: usize = 8 * UNIT_BYTES as usize;

/// The same rows of some prepared frames, not yet oriented.
pub struct RawBand<'a> {
    pub frames: Range<u64>,
    pub rows: Range<usize>,
    pub values: &'a [u8],
    /// 1 for each valid value and 0 for the others. It is empty unless the plan tracks validity.
    pub valid: &'a [u8],
}

#[derive(Default)]
pub struct Worker {
    pipeline: Pipeline,
    /// Its places in the cache's arrays.
    cached: [Extent; 2],
}

impl Worker {
    /// Gives each band of a unit to a sink: all the rows of some frames, and then those of the next.
    pub fn run(
        &mut self,
        reader: &mut Reader,
        job: &Job,
        unit: &Unit,
        sink: &mut dyn FnMut(RawBand) -> Result<()>,
    ) -> Result<()> {
        let together = (job.tiling.band_frames / job.plan.group).max(1);
        let mut unreported = 0;
        for first in unit.frames.clone().step_by(together as usize) {
            let frames = first..unit.frames.end.min(first + together);
            for rows in job.tiling.bands(&unit.rows).flat_map(|rows| job.wanted_rows.within(rows)) {
                let needed = match job.plan.gathered() {
                    Some(chosen) => chosen.needed_rows(&rows),
                    None => Some(rows),
                };
                let Some(rows) = needed else { continue };
                self.load(reader, job, &frames, &rows).map_err(|error| job.plan.scan.blame(error))?;
                let pixels = &self.pipeline.pixels;
                sink(RawBand {
                    frames: frames.clone(),
                    rows,
                    values: pixels.values.get(),
                    valid: pixels.valid.get(),
                })?;
                unreported += pixels.values.get::<u8>().len();
                if unreported > BYTES_BETWEEN_REPORTS {
                    job.report(&(0..0), &unit.rows)?;
                    unreported = 0;
                }
            }
        }
        job.report(&unit.frames, &unit.rows)
    }

    /// Decodes a unit of a plain plan straight into one slice for each frame.
    pub fn run_plain(
        &mut self,
        reader: &mut Reader,
        job: &Job,
        unit: &Unit,
        out: &mut [&mut [u8]],
    ) -> Result<()> {
        let Unit { frames, rows } = unit;
        let decoded = self.pipeline.decoder.decode_in_place(
            reader,
            &job.plan,
            &job.masks,
            frames.clone(),
            rows,
            (out, &mut []),
        );
        decoded.map_err(|error| job.plan.scan.blame(error))?;
        job.report(frames, rows)
    }

    /// Writes a unit of a plan that only corrects straight into one slice for each frame.
    pub fn run_corrected(
        &mut self,
        reader: &mut Reader,
        job: &Job,
        unit: &Unit,
        out: &mut [&mut [u8]],
    ) -> Result<()> {
        let plan = &job.plan;
        let together = job.tiling.band_frames as usize;
        let byte_of = |row: usize| (row - unit.rows.start) * plan.shape[1] * plan.dtype.size();
        for (first, out) in unit.frames.clone().step_by(together).zip(out.chunks_mut(together)) {
            let frames = first..first + out.len() as u64;
            for rows in job.tiling.bands(&unit.rows) {
                let bands = out.iter_mut().map(|frame| &mut frame[byte_of(rows.start)..byte_of(rows.end)]);
                let corrected = self.pipeline.correct_into(reader, plan, &job.masks, &frames, &rows, bands);
                corrected.map_err(|error| plan.scan.blame(error))?;
            }
            job.report(&frames, &unit.rows)?;
        }
        Ok(())
    }

    fn load(
        &mut self,
        reader: &mut Reader,
        job: &Job,
        frames: &Range<u64>,
        rows: &Range<usize>,
    ) -> Result<()> {
        if let Some(Cached { entry, positions }) = &job.cached {
            let pixels = &mut self.pipeline.pixels;
            let count = (frames.end - frames.start) as usize * rows.len() * job.plan.shape[1];
            pixels.resize(job.plan.dtype, count, job.plan.tracks_validity)?;
            let out = [pixels.values.get_mut(), pixels.valid.get_mut()];
            // Another host may have removed the entry from under us. The sources give the same band.
            if entry.read(&mut self.cached, positions.numbers(frames.clone()), rows, out).is_ok() {
                return Ok(());
            }
        }
        self.pipeline.prepare(reader, &job.plan, &job.masks, frames, rows, job.tiling.band_frames)
    }
}
