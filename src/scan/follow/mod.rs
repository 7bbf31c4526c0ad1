//! Finding the frames that have come to a scan that is being written.
//!
//! A [`Scan`](super::Scan) never changes. So each look that may find something opens the newest few sources of the
//! [`queue`] afresh, as a [`snapshot`], and [`arrivals`] keeps count of the frames from one snapshot to the next.

mod arrivals;
mod queue;
mod snapshot;

pub use arrivals::{Arrivals, Outlook, Patience};
