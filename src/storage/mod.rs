//! Where bytes come from: a memory map, positional reads, a [`Store`] for URLs, or a [`Storage`] of the caller's.
//!
//! A [`StoredFile`] is a file's identity, and holds nothing open. Bytes are read through a [`View`] of it, and a
//! chunk through an [`Extent`]. The files of one scan share a [`Pool`], which bounds their descriptors and their
//! cached [`blocks`], and measures the [`distance`] to them.

mod backend;
mod blocks;
mod disk;
mod distance;
mod extent;
mod fetch;
mod handle;
#[cfg(feature = "remote")]
mod network;
mod pool;
pub mod reach;
mod remote_file;
mod resident;
mod spares;
mod stamp;
mod store;
mod stored_file;
mod view;
mod watch;

pub use backend::{Io, Opener, Storage};
pub use distance::MOST_IN_FLIGHT;
pub use extent::Extent;
pub use fetch::{Claim, REQUEST_BYTES};
pub use pool::Pool;
pub use remote_file::RemoteFile;
pub use stamp::Stamp;
pub use store::{FileState, Reply, Store};
pub use stored_file::{Identity, StoredFile};
#[cfg(fuzzing)]
pub use view::READS_EXACTLY;
pub use view::View;
pub use watch::Watch;
