//! Results that are computed from frames while they are in the processor's cache.
//!
//! A [`Reducer`] gets the prepared frames as typed [`Band`]s on many threads, and merges what it makes of them in the
//! order of the frames. [`Selection::run`](crate::Selection::run) runs one, or a tuple of them in a single pass.
//! [`PerFrame`] makes one of a closure.
//!
//! ```
//! use h5frames::reduce::{Image, PerFrame};
//! use h5frames::{FrameStack, Reduction, Rows};
//!
//! let bright_pixels = PerFrame::new(|count: &mut usize, rows: Rows<u32>| {
//!     *count += rows.values.iter().filter(|&&value| value > 400).count();
//! });
//! let scan = FrameStack::open("fixtures/eiger/scan_master.h5")?;
//! let (counts, brightest) = scan.select().run((bright_pixels, Image::new(Reduction::Max)))?;
//! assert_eq!((counts.len(), brightest.values.shape()), (16, &[1062, 1028][..]));
//! # Ok::<(), h5frames::Error>(())
//! ```

mod band;
mod by_pixel;
mod image;
mod moments;
mod per_frame;
mod plane_hits;
mod plane_sums;
mod project;
mod reducer;
mod run;
mod sparse;
mod sparse_matrix;
mod stats;
mod tuples;
mod turns;
mod variance;

pub use band::{Band, Rows};
pub use image::{Image, ReducedImage, Reduction};
pub use per_frame::PerFrame;
pub use project::{Matrix, Project, Projection, Rings, Weights};
pub(crate) use reducer::PlaneUse;
pub use reducer::{Needs, Outline, Pixel, Reducer};
pub(crate) use run::run;
pub use sparse::Hits;
#[cfg(feature = "export")]
pub(crate) use sparse_matrix::{Entries, SparseOutline};
pub use sparse_matrix::{Sparse, SparseOptions};
pub use stats::{Measure, Stats};
