//! Writing results as npy, TIFF, raw bytes, npz, PNG, CSV and text, and reading masks.
//!
//! The writers take any sink.
//!
//! ```
//! use h5frames::export::{self, Format};
//!
//! let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
//! let mut npy = std::io::Cursor::new(Vec::new());
//! export::write_frames(&scan.select().roi(0..8, 0..8), Format::Npy, &mut npy, None)?;
//! assert!(npy.get_ref().starts_with(b"\x93NUMPY"));
//! # Ok::<(), h5frames::Error>(())
//! ```

mod array;
mod json;
mod mask;
mod npz;
mod palette;
mod preview;
mod projection;
mod records;
mod sink;
mod table;
mod tiff;

pub use array::{Format, write_dataset, write_frames, write_image};
pub use json::write_json;
pub use mask::read_mask;
pub use npz::write_npz;
pub use preview::write_preview;
pub use projection::{
    write_projection, write_projection_header, write_projection_picture, write_projection_rows,
};
pub use sink::Sink;
pub use table::{write_stats, write_stats_rows, write_text};
