//! Running a job into a reducer.

use super::band::Band;
use super::reducer::{Outline, Reducer};
use crate::engine::{Job, Unit, WantedRows, Worker};
use crate::error::{ErrorKind, Result};
use crate::executor::Holding;
use crate::hdf5::read::Reader;

/// After this many bands in a row that could not be taken as bit planes, the rest of their unit is not tried.
const MOST_REFUSALS: u32 = 2;

/// Runs that may turn out large start this many at a time, until one has shown its size.
const FIRST_RUNS: usize = 4;

/// Runs the outline's job into a reducer. Its plan must compute, in the reducer's type and with what it needs.
pub fn run<R: Reducer>(mut reducer: R, outline: &Outline) -> Result<R::Output> {
    let mut total = reducer.start(outline)?;
    let mut job = outline.job.clone();
    if let Some(rows) = reducer.wanted_rows() {
        job.wanted_rows = WantedRows::new(&job.plan, rows);
    }
    let job = &job;
    let limits = &job.plan.scan.context.access.limits;
    let units: Box<dyn Iterator<Item = Unit> + Send> = if reducer.needs().whole_frames {
        Box::new(job.units(u64::MAX))
    } else {
        Box::new(job.split_units())
    };
    let work =
        |reader: &mut Reader, workers: &mut (Worker, R::Worker), unit: Unit, partial: &mut R::Partial| {
            add_unit(&reducer, job, &unit, reader, workers, partial)
        };
    let may_be_large = reducer.bytes_of(&R::Partial::default()).is_some();
    let how_many_fit =
        |partial: Option<&R::Partial>| match partial.and_then(|partial| reducer.bytes_of(partial)) {
            Some(bytes) => Holding::in_order(bytes as u64).threads(usize::MAX, limits).max(FIRST_RUNS),
            None if may_be_large => FIRST_RUNS,
            None => usize::MAX,
        };
    job.with_pass(Holding::default(), |pass| {
        pass.in_order_as_fit(units, work, how_many_fit, |partial| {
            reducer.merge(&mut total, std::mem::take(partial))
        })
    })?;
    reducer.finish(total, outline)
}

/// Gives each band of a unit to the reducer: as bit planes if it can take those, and otherwise as values.
fn add_unit<R: Reducer>(
    reducer: &R,
    job: &Job,
    unit: &Unit,
    reader: &mut Reader,
    (worker, own): &mut (Worker, R::Worker),
    partial: &mut R::Partial,
) -> Result<()> {
    let run = unit.frames.start as usize..unit.frames.end as usize;
    let tries_planes = job.offers_planes() && reducer.use_of_planes().is_some();
    let mut refusals = 0;
    for (frames, rows) in job.bands(unit) {
        if tries_planes && refusals < MOST_REFUSALS {
            match reducer.add_planes(own, partial, &mut worker.planes(reader, job, &frames, &rows)) {
                Ok(()) => {
                    refusals = 0;
                    continue;
                }
                Err(error) if is_final(error.kind()) => return Err(error),
                Err(_) => refusals += 1,
            }
        }
        let band = Band::of(worker.band(reader, job, frames, rows)?, job.plan.shape[1]);
        reducer.add(own, partial, &Band { run: run.clone(), ..band })?;
    }
    job.report(&unit.frames, &unit.rows)
}

/// Whether an error ends the job, although it might not be met again if the band were read as values.
fn is_final(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::Cancelled | ErrorKind::Limit | ErrorKind::Io | ErrorKind::Request)
}
