//! Values of any type: strings, compounds, arrays, sequences, opaque bytes and references.
//!
//! The `read` layer gives a dataset's stored bytes, and an attribute holds its own. [`decode`] turns either into a
//! [`Column`], from which [`deserialize`] fills a program's own types.

mod assemble;
mod attribute;
mod column;
mod dataset;
mod decode;
mod deserialize;
mod dimensions;
mod packing;
mod region;
mod tag;

pub use column::{ByteStrings, Column};
pub use dimensions::Dimension;
pub use tag::numpy_type_in_tag;
