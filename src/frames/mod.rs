//! A scan as one stack of frames.
//!
//! Opening: [`sources`] expands the names, [`discover`] finds the frames in each file, [`dectris`] numbers a
//! series of data files, and [`detector`] reads what the file says of them.
//!
//! Reading: a [`Selection`] becomes a [`job`], which [`tiling`] cuts into units. A [`worker`] gets a unit from
//! its [`frame_reader`] one cache-sized band at a time, and prepares each for a sink: [`dense`], [`reduce`],
//! [`stats`] or [`sparse`].

mod batches;
mod bin;
mod by_pixel;
mod cache;
mod dectris;
mod dense;
mod detector;
mod discover;
mod frame_reader;
mod job;
mod list;
mod nexus;
mod orientation;
mod part;
mod reduce;
mod selection;
mod sources;
mod sparse;
mod stack;
mod stats;
mod survey;
mod tiling;
mod window;
mod worker;

pub use batches::{Batch, Batches};
pub use dense::Rows;
pub use detector::Geometry;
pub use list::Frames;
pub use reduce::Reduction;
pub use selection::{Invalid, Progress, Selection};
pub use sources::Source;
pub use sparse::{Sparse, SparseOptions};
pub use stack::FrameStack;
pub use stats::Stats;
pub use survey::{Fault, Info, Origin};
pub use window::Center;
