//! A scan's frames, and what its files say of them.
//!
//! [`open`] expands the [`sources`] that a user names, and [`discover`] finds the frames in each. The frames of one
//! source are a [`series`], which is stored in one [`volume`] or several. Joined, they are a [`Scan`].
//!
//! What a file means is left to the [`conventions`]. They look at the [`site`] of a series, which is the groups
//! around the [`way`] to it, and answer with its [`axis_order`], [`detector`], masks, [`geometry`] and roles.

mod arrangement;
mod axis_order;
mod by_role;
mod candidate;
mod channel;
mod conventions;
mod detector;
mod discover;
mod fault;
mod fields;
mod file_mask;
mod follow;
mod found;
mod frame_list;
mod gaps;
mod geometry;
mod info;
mod joined;
mod leads;
mod markers;
mod open;
mod outline;
mod patterns;
mod per_frame;
mod presence;
mod quantity;
mod repeats;
mod role;
mod search;
mod series;
mod site;
mod sources;
mod volume;
mod way;

pub use arrangement::Placement;
pub use axis_order::{AxisKind, AxisOrder};
pub use by_role::RoleFrames;
pub use fault::{Fault, Faults};
pub use file_mask::is_flagged;
pub use follow::{Arrivals, Outlook, Patience};
pub use frame_list::FrameList;
pub use geometry::Geometry;
pub use info::{Info, MaskInfo, Origin, RoleCounts};
pub use joined::Scan;
pub use markers::{Counts, Doubt, Markers};
pub use open::ScanOptions;
pub use presence::SURVEYED;
pub use role::Role;
pub use series::Series;
pub use sources::{Source, expand};
pub use volume::Volume;
