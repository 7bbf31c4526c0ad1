//! One thread's way through a unit: get each band from the cache or prepare it, and hand it on.

use std::ops::Range;

use super::job::{Cached, Job};
use super::tiling::Unit;
use crate::error::Result;
use crate::hdf5::read::Reader;
use crate::prepare::{Pipeline, PlaneBand};
use crate::storage::Extent;

/// The same rows of some prepared frames, not yet oriented.
pub struct RawBand<'a> {
    pub frames: Range<u64>,
    pub rows: Range<usize>,
    pub values: &'a [u8],
    /// 1 for each valid value and 0 for the others. It is empty unless the plan tracks validity.
    pub valid: &'a [u8],
}

/// What one thread keeps from one band to the next.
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
        job.bands(unit).try_for_each(|(frames, rows)| sink(self.band(reader, job, frames, rows)?))?;
        job.report(&unit.frames, &unit.rows)
    }

    /// Gets one band from the cache, or prepares it.
    pub fn band(
        &mut self,
        reader: &mut Reader,
        job: &Job,
        frames: Range<u64>,
        rows: Range<usize>,
    ) -> Result<RawBand<'_>> {
        self.load(reader, job, &frames, &rows).map_err(|error| job.plan.scan.blame(error))?;
        let pixels = &self.pipeline.pixels;
        Ok(RawBand { frames, rows, values: pixels.values.get(), valid: pixels.valid.get() })
    }

    /// One band of a job that [offers planes](Job::offers_planes).
    pub fn planes<'a, 'r>(
        &'a mut self,
        reader: &'a mut Reader<'r>,
        job: &'a Job,
        frames: &Range<u64>,
        rows: &Range<usize>,
    ) -> PlaneBand<'a, 'r> {
        PlaneBand {
            frames: frames.start as usize..frames.end as usize,
            rows: rows.clone(),
            plan: &job.plan,
            masks: &job.masks,
            reader,
            decoder: &mut self.pipeline.decoder,
        }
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

    /// Leaves a band in the pipeline's pixels.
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
                return reader.count_work(pixels.values.get::<u8>().len());
            }
        }
        self.pipeline.prepare(reader, &job.plan, &job.masks, frames, rows, job.tiling.band_frames)
    }
}
