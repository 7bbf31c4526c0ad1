//! The structures of the HDF5 File Format Specification, version 4.0: one file for each.
//!
//! Nothing here touches a file. Messages parse from a [`Cursor`]; structures that span several blocks
//! fetch them through [`Metadata`], which bounds every traversal.

pub mod attribute;
pub mod btree1;
pub mod btree2;
pub mod cache_image;
mod checksum;
pub mod chunk_array;
mod cursor;
pub mod dataspace;
pub mod datatype;
mod datatype_message;
mod dense;
pub mod external;
pub mod fill;
pub mod filters;
mod fractal_heap;
pub mod global_heap;
pub mod group;
mod header_messages;
pub mod layout;
pub mod link;
pub mod local_heap;
pub mod mapping;
mod metadata;
pub mod number;
pub mod object_header;
mod opening;
mod patience;
mod read_at;
pub mod reference;
pub mod selection;
mod shared;
pub mod superblock;
mod symbol_table;
mod text;

#[cfg(fuzzing)]
pub use cursor::Widths;
pub use cursor::{Cursor, UNLIMITED, offset};
pub use metadata::Metadata;
pub use read_at::ReadAt;
pub use text::{text, until_nul};
