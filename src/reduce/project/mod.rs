//! Weighted sums: a matrix of weights times each frame.
//!
//! [`Weights`] of any form are laid out once, as a [`Projection`]. A frame is cut into *strips* of four rows, and a
//! strip into *tiles* that stay in the first-level cache. A *term* is one weight, with its pixel and the *output*
//! that it counts towards. The terms of one output in one tile are cut into *groups* of eight.
//!
//! That fixes the arithmetic: each group is summed in the order of its pixels, in 32 bits where that is accurate
//! enough, and the groups are added to a wide total in the order of their tiles. There are two ways to do it, which
//! give the same bits, so the quickest is chosen for each strip:
//!
//! - [`bright`] puts sixteen frames side by side in a vector, so that a weight is loaded once for them all. It has a
//!   plainer loop for a frame that comes alone.
//! - [`dark`] visits only the pixels that are not zero.

// What a user gives.
mod matrix;
mod rings;
mod weights;

// Laying it out.
mod by_pixel;
mod images;
mod layout;
mod projection;
mod strip;
mod terms;

// Applying it.
mod arithmetic;
mod bright;
mod dark;
mod divisors;
mod reducer;
mod strip_pixels;
mod sums;
mod totals;

pub use matrix::Matrix;
pub use projection::Projection;
pub use reducer::Project;
pub use rings::Rings;
pub use weights::Weights;
