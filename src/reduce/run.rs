//! Running a job into a reducer.

use super::band::Band;
use super::reducer::{Outline, Reducer};
use crate::engine::{Unit, WantedRows, Worker};
use crate::error::Result;
use crate::hdf5::read::Reader;

/// The job's plan must compute, in the reducer's type and with what it needs.
pub fn run<R: Reducer>(mut reducer: R, outline: &Outline) -> Result<R::Output> {
    let mut total = reducer.start(outline)?;
    let mut job = outline.job.clone();
    if let Some(rows) = reducer.wanted_rows() {
        job.wanted_rows = WantedRows::new(&job.plan, rows);
    }
    let job = &job;
    let units: Box<dyn Iterator<Item = Unit> + Send> = if reducer.needs().whole_frames {
        Box::new(job.units(u64::MAX))
    } else {
        Box::new(job.split_units())
    };
    let work = |reader: &mut Reader,
                (worker, own): &mut (Worker, R::Worker),
                unit: Unit,
                partial: &mut R::Partial| {
        worker.run(reader, job, &unit, &mut |band| {
            reducer.add(own, partial, &Band::of(band, job.plan.shape[1]))
        })
    };
    job.with_pass(|pass| {
        pass.in_order(units, work, |partial| reducer.merge(&mut total, std::mem::take(partial)))
    })?;
    reducer.finish(total, outline)
}
