//! One read from start to end: its units go to the threads, and its files are verified afterwards.

use std::collections::HashMap;
use std::sync::Mutex;

use super::ahead::{Ahead, Fetching, Locate};
use super::reader::Reader;
use super::terms::{Proceed, Reuse, Terms};
use crate::error::{ErrorKind, Result};
use crate::executor;
use crate::hdf5::file::{Context, Dataset, verify};
use crate::lock::lock;

/// Runs units of work that read datasets. `U` describes a unit.
pub struct Pass<'a, U> {
    pub context: &'a Context,
    pub threads: usize,
    /// Lists the bytes of a unit. It is called only on distant storage.
    pub locate: &'a Locate<'a, U>,
    /// Each reader asks it every few milliseconds.
    pub proceed: &'a Proceed<'a>,
    pub reuse: Reuse,
}

/// What the readers of a pass report after each unit.
struct Reports {
    /// The datasets that were read, by their id.
    datasets: Mutex<HashMap<usize, Dataset>>,
    fetching: Fetching,
}

impl<'a, U: Clone + Send> Pass<'a, U> {
    /// A pass that cannot be cancelled, and whose units end between chunks.
    pub fn new(context: &'a Context, threads: usize, locate: &'a Locate<'a, U>) -> Self {
        Self { context, threads, locate, proceed: &|| Ok(()), reuse: Reuse::Deep }
    }

    /// The terms for some units, which takes a look at the first two.
    fn terms_for<T>(&self, mut units: impl Iterator<Item = T>) -> (Terms<'a>, impl Iterator<Item = T>) {
        let first = units.next();
        let mut others = units.peekable();
        let reuse = if others.peek().is_none() { Reuse::Any } else { self.reuse };
        (Terms::new(reuse, self.proceed, &self.context.access.limits), first.into_iter().chain(others))
    }

    /// Runs `work` on every unit and what goes with it, with one reader and one `W` for each thread.
    pub fn for_each<P: Send, W: Default>(
        &self,
        units: impl Iterator<Item = (U, P)> + Send,
        work: impl Fn(&mut Reader, &mut W, U, P) -> Result<()> + Sync,
    ) -> Result<()> {
        let (terms, units) = self.terms_for(units);
        let reports = Reports::new();
        let outcome = std::thread::scope(|scope| {
            let mut units = Ahead::new(scope, units, &self.context.pool, self.locate, &reports.fetching);
            executor::for_each(self.threads, &mut units, |state: &mut (_, W), ((unit, payload), _held)| {
                let (reader, worker) = state;
                Reader::answer_to(reader, &terms);
                let outcome = work(reader, worker, unit, payload);
                reports.collect(reader);
                outcome
            })
        });
        reports.verify(outcome)
    }

    /// Runs `work` on every unit to fill a reused `B`, and passes those to `consume` in the order of the units.
    pub fn in_order<W: Default, B: Default + Send>(
        &self,
        units: impl Iterator<Item = U> + Send,
        work: impl Fn(&mut Reader, &mut W, U, &mut B) -> Result<()> + Sync,
        consume: impl FnMut(&mut B) -> Result<()> + Send,
    ) -> Result<()> {
        self.in_order_as_fit(units, work, |_| usize::MAX, consume)
    }

    /// The same for results whose size is not known in advance. See [`executor::in_order`].
    pub fn in_order_as_fit<W: Default, B: Default + Send>(
        &self,
        units: impl Iterator<Item = U> + Send,
        work: impl Fn(&mut Reader, &mut W, U, &mut B) -> Result<()> + Sync,
        how_many_fit: impl Fn(Option<&B>) -> usize + Sync,
        consume: impl FnMut(&mut B) -> Result<()> + Send,
    ) -> Result<()> {
        let (terms, units) = self.terms_for(units);
        let reports = Reports::new();
        let outcome = std::thread::scope(|scope| {
            let units = units.map(|unit| (unit, ()));
            let mut units = Ahead::new(scope, units, &self.context.pool, self.locate, &reports.fetching);
            let work = |state: &mut (_, W), ((unit, ()), _held), result: &mut B| {
                let (reader, worker) = state;
                Reader::answer_to(reader, &terms);
                let outcome = work(reader, worker, unit, result);
                reports.collect(reader);
                outcome
            };
            executor::in_order(self.threads, &mut units, work, how_many_fit, consume)
        });
        reports.verify(outcome)
    }
}

impl Reports {
    fn new() -> Self {
        Self { datasets: Mutex::default(), fetching: Fetching::new() }
    }

    /// Takes what a reader has learnt since its last unit.
    fn collect(&self, reader: &mut Reader) {
        let datasets = reader.flattener.take_visited();
        if !datasets.is_empty() {
            lock(&self.datasets).extend(datasets.into_iter().map(|dataset| (dataset.id(), dataset)));
        }
        if let Some(excess) = reader.take_excess() {
            self.fetching.learn_excess(excess);
        }
    }

    /// A file that was overwritten voids the result. It also explains whatever else went wrong.
    fn verify(&self, outcome: Result<()>) -> Result<()> {
        if outcome.as_ref().is_err_and(|error| matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::Io)) {
            return outcome;
        }
        match verify(lock(&self.datasets).values()) {
            Err(error) if outcome.is_ok() || error.kind() == ErrorKind::Changed => Err(error),
            _ => outcome,
        }
    }
}
