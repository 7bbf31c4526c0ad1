//! A plan with the means to run it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::cache_entry::CacheEntry;
use super::progress::{Observer, Progress};
use super::tiling::{Depth, Tiling, Unit};
use super::wanted_rows::WantedRows;
use crate::error::{Result, ensure};
use crate::executor::Holding;
use crate::hdf5::read::{Locator, Pass};
use crate::prepare::{Masks, locate};
use crate::request::{Orientation, Plan};
use crate::scan::FrameList;

/// How a job is run, which has no bearing on its result.
#[derive(Clone)]
pub struct Means {
    pub threads: usize,
    pub observer: Option<Observer>,
}

/// A plan, how it is cut up, and what its workers share.
#[derive(Clone)]
pub struct Job {
    pub plan: Plan,
    pub tiling: Tiling,
    pub means: Means,
    /// A worker leaves the other rows out of its bands.
    pub wanted_rows: WantedRows,
    pub(super) cached: Option<Cached>,
    pub(super) masks: Arc<Masks>,
    /// How many stored frames are done. Its subsets count towards this too.
    done: Arc<AtomicU64>,
    /// How many stored frames there are in all. A subset keeps the number of the whole job.
    total: u64,
}

/// Prepared frames that the cache has.
#[derive(Clone)]
pub struct Cached {
    pub entry: Arc<CacheEntry>,
    /// Where each of the job's prepared frames is in the entry.
    pub positions: Arc<FrameList>,
}

impl Job {
    pub fn new(plan: Plan, depth: Depth, means: Means) -> Self {
        let tiling = Tiling::of(&plan, depth);
        Self {
            total: plan.frames.len(),
            wanted_rows: WantedRows::of(&plan, &tiling),
            plan,
            tiling,
            means,
            cached: None,
            masks: Arc::default(),
            done: Arc::default(),
        }
    }

    /// The same job for some of its prepared frames, in any order.
    pub fn subset(&self, positions: &[u64]) -> Self {
        let pick = |Cached { entry, positions: all }: &Cached| Cached {
            entry: entry.clone(),
            positions: all.pick(positions.iter().map(|&at| at..at + 1)).into(),
        };
        Self { plan: self.plan.subset(positions), cached: self.cached.as_ref().map(pick), ..self.clone() }
    }

    /// The same job, with its progress counted from 0.
    pub fn restarted(&self) -> Self {
        Self { done: Arc::default(), ..self.clone() }
    }

    /// The job that fills its entry of the cache, with a progress of its own.
    ///
    /// Frames are turned and pixels are gathered on their way out, so an entry has whole windows as they are stored.
    pub(super) fn for_the_cache(&self) -> Self {
        let plan = Plan { orientation: Orientation::default(), gathers: false, ..self.plan.clone() };
        Self { wanted_rows: WantedRows::of(&plan, &self.tiling), plan, ..self.restarted() }
    }

    /// Units of whole frames. They end between chunks unless that takes over `most` frames.
    pub fn units(&self, most: u64) -> impl Iterator<Item = Unit> + Send + '_ {
        self.tiling.runs(&self.plan, 1, most).map(|frames| Unit { frames, rows: 0..self.plan.shape[0] })
    }

    /// Units of whole frames or, where those are too few, of some of their rows.
    pub fn split_units(&self) -> impl Iterator<Item = Unit> + Send + '_ {
        let runs = self.tiling.runs(&self.plan, 1, u64::MAX);
        runs.flat_map(|run| self.row_split(&run).map(move |rows| Unit { frames: run.clone(), rows }))
    }

    /// The frames and the rows of each band of a unit: all the rows of some frames, and then those of the next.
    pub fn bands<'a>(&'a self, unit: &'a Unit) -> impl Iterator<Item = (Range<u64>, Range<usize>)> + 'a {
        let together = (self.tiling.band_frames / self.plan.group).max(1);
        unit.frames.clone().step_by(together as usize).flat_map(move |first| {
            let frames = first..unit.frames.end.min(first + together);
            let wanted = self.tiling.bands(&unit.rows).flat_map(|rows| self.wanted_rows.within(rows));
            wanted.map(move |rows| (frames.clone(), rows))
        })
    }

    /// Whether its bands are likely to be there as bit planes.
    pub fn offers_planes(&self) -> bool {
        self.tiling.has_planes && self.cached.is_none()
    }

    /// The rows of the units that share one run of frames.
    pub(super) fn row_split(&self, run: &Range<u64>) -> impl Iterator<Item = Range<usize>> + Send + use<> {
        self.tiling.row_split(&self.plan, self.means.threads, run)
    }

    /// Gives `run` a pass for this job's units. `holding` is the memory that it takes beside that of the workers.
    pub fn with_pass(&self, holding: Holding, run: impl FnOnce(&Pass<Unit>) -> Result<()>) -> Result<()> {
        let locate = |locator: &mut Locator, unit: &Unit| match self.cached {
            Some(_) => Ok(()),
            None => self
                .wanted_rows
                .within(unit.rows.clone())
                .try_for_each(|rows| locate(locator, &self.plan, &unit.frames, &rows)),
        };
        let context = &self.plan.scan.context;
        let threads =
            holding.and(self.tiling.worker_bytes).threads(self.means.threads, &context.access.limits);
        run(&Pass { proceed: &|| self.proceed(), ..Pass::new(context, threads, &locate) })
    }

    /// Gives the observer a chance to cancel the job.
    pub fn proceed(&self) -> Result<()> {
        self.report(&(0..0), &(0..0))
    }

    /// Tells the observer of some finished rows of some prepared frames. The observer may cancel the job.
    pub fn report(&self, frames: &Range<u64>, rows: &Range<usize>) -> Result<()> {
        let Some(observer) = &self.means.observer else { return Ok(()) };
        let plan = &self.plan;
        let finished = if rows.end == plan.shape[0] { (frames.end - frames.start) * plan.group } else { 0 };
        let progress = Progress {
            done: self.done.fetch_add(finished, Relaxed) + finished,
            total: self.total,
            bytes_per_frame: plan.window[0].len * plan.window[1].len * plan.scan.dtype.size() as u64,
        };
        ensure!(observer(progress).is_continue(), Cancelled, "the read was cancelled");
        Ok(())
    }
}
