//! What each kind of writer does in its own way.
//!
//! A convention is one file that implements [`Convention`](convention::Convention), and one row of the [`table`].

mod convention;
mod cxi;
mod data_exchange;
mod dectris;
pub mod dectris_series;
mod hdf5_image;
mod lima;
pub mod nexus;
mod nexus_axes;
mod nexus_geometry;
mod numbering;
mod swissfel;
mod table;
mod velox;

pub use convention::StatedAxes;
pub use table::{axes, detector, geometry, is_auxiliary, masks, modules, roles, usual_frames};
