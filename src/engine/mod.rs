//! Running a plan: its units, its workers, their order, and the cache.
//!
//! A [`Job`] is a plan with the means to run it. [`tiling`] cuts it into units, and a [`Worker`] prepares a unit one
//! cache-sized band at a time. The bands go to a reducer, or are written out as they are by [`dense`].

mod batches;
mod cache;
mod cache_entry;
mod check;
mod chunking;
mod dense;
mod job;
mod progress;
mod tiling;
mod wanted_rows;
mod worker;

pub use batches::{Batch, Batches};
pub use cache::Cache;
pub use check::Checkup;
pub use job::{Job, Means};
pub use progress::{Observer, Progress};
pub use tiling::{Depth, Unit};
pub use wanted_rows::WantedRows;
pub use worker::{RawBand, Worker};
