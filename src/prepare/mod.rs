//! Turning stored frames into prepared ones, a band of rows at a time.
//!
//! [`pipeline`] lists the steps in their order, and each has a file. Which pixels are valid is decided in
//! [`validity`], while they are decoded.

mod bin;
mod correct;
mod decode;
mod frame_masks;
mod gather;
mod masks;
mod orient;
mod overwrite;
mod pipeline;
mod pixels;
mod planes;
mod sqrt;
mod sums;
mod validity;

pub use decode::{decode_into, locate};
pub use gather::gather;
pub use masks::Masks;
pub use overwrite::overwrite;
pub use pipeline::Pipeline;
pub use planes::{PlaneBand, PlaneBlock, suits_planes};
pub use sums::{add, exact};
