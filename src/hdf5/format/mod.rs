//! The structures of the HDF5 File Format Specification, version 4.0: one file for each.
//!
//! Nothing here touches a file. Messages parse from a [`Cursor`]; structures that span several blocks
//! fetch them through [`Metadata`], which bounds every traversal.

pub mod attribute;
pub mod btree1;
pub mod btree2;
mod checksum;
pub mod chunk_array;
mod cursor;
pub mod dataspace;
pub mod datatype;
pub mod external;
pub mod fill;
pub mod filters;
pub mod fractal_heap;
pub mod global_heap;
pub mod group;
pub mod layout;
pub mod link;
pub mod local_heap;
pub mod mapping;
mod metadata;
pub mod object_header;
mod read_at;
pub mod selection;
mod shared;
pub mod superblock;

pub use cursor::{Cursor, Widths, until_nul};
use metadata::Entered;
pub use metadata::{Metadata, offset};
pub use read_at::ReadAt;

/// A length or count without an end.
pub const UNLIMITED: u64 = u64::MAX;

/// The most axes that HDF5 allows.
const MAX_RANK: usize = 32;

/// Names and strings are UTF-8 or its ASCII subset.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
