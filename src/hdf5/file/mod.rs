//! Files, groups, datasets and attributes: the structures of [`format`](super::format) as handles.
//!
//! The handles are plain records. [`resolve`] follows the links between them, and [`verify`] tells a file that was
//! added to from one that was overwritten.

mod access;
mod attribute;
mod byte_names;
mod chunk_cache;
mod chunk_index;
mod dataset;
mod group;
mod handle;
mod hyperslab;
mod mapping_index;
mod named_datatype;
mod namesakes;
mod object;
mod path_search;
mod place;
mod raw_file;
mod reference;
mod resolve;
mod samples;
mod unlimited;
mod verify;
mod virtual_dataset;
mod virtual_sources;
mod walk;
mod writing;

pub use access::Access;
pub use attribute::Attribute;
pub use chunk_cache::{CACHE_BYTES, CachedChunk};
pub use chunk_index::{Chunk, ChunkIndex, Page};
pub use dataset::{Dataset, Layout, Mapping, SourceDataset, Store, Virtual};
pub use group::{Group, Link, Object};
pub use handle::{Context, File};
pub use hyperslab::{Hyperslab, Indices, parts as hyperslab_parts};
pub use named_datatype::NamedDatatype;
pub use resolve::STEPS_PER_NESTED_SOURCE;
pub use verify::verify;
pub use virtual_sources::VirtualSource;
pub use walk::Entry;
