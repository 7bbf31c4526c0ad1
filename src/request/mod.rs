//! What a user asks for.
//!
//! A [`Request`] is plain data, and holds the only defaults and checks. Every interface fills it from the one table
//! of [`options`]. It is [`Resolved`] against a scan once, and becomes an immutable [`Plan`] for each result.

mod array_file;
mod array_input;
mod choices;
mod chosen;
mod correction;
mod fields;
mod frames;
#[cfg(feature = "export")]
mod npz_file;
mod numbers;
mod options;
mod orientation;
mod plan;
mod reference_image;
mod resolved;
mod scan_shape;
mod user_mask;
mod window;

#[cfg(feature = "export")]
pub use array_file::tiff_failure;
pub use array_file::{extension_of, is_array_file};
pub use array_input::ArrayInput;
pub use choices::{Invalid, Missing};
pub use chosen::ChosenPixels;
pub use correction::{Correction, Reference};
pub use fields::Request;
pub use frames::{AxisRange, Frames};
#[cfg(feature = "export")]
pub use npz_file::NpzFile;
pub use numbers::{Number, Numbers};
pub use options::{OptionGroup, OptionKind, OptionSpec};
pub use orientation::Orientation;
pub use plan::{Images, Plan, Purpose};
pub use reference_image::ReferenceImage;
pub use resolved::Resolved;
pub use scan_shape::{FrameCounts, ScanShape};
#[cfg(feature = "export")]
pub use user_mask::UserMask;
pub use window::{Center, Side, pixel_in};
