//! A scan's frames, and what its files say of them.
//!
//! [`open`] expands the [`sources`] that a user names, and [`discover`] finds the frames in each. The frames of one
//! source are a [`series`], which is stored in one [`volume`] or several. Joined, they are a [`Scan`].

mod channel;
mod conventions;
mod detector;
mod discover;
mod fault;
mod fields;
mod frame_list;
mod info;
mod joined;
mod leads;
mod markers;
mod open;
mod patterns;
mod per_frame;
mod presence;
mod series;
mod sources;
mod volume;

pub use detector::Geometry;
pub use fault::{Fault, Faults};
pub use frame_list::FrameList;
pub use info::{Info, Origin};
pub use joined::{Placement, Scan, is_flagged};
pub use markers::Markers;
pub use open::ScanOptions;
pub use presence::SURVEYED;
pub use series::Series;
pub use sources::{Source, expand};
