//! A pure-Rust HDF5 reader that decodes only the part of each detector frame that you ask for.
//!
//! There are two levels. [`FrameStack`] is a scan's frames, wherever they are stored, and a [`Selection`] of
//! it reads, sums, measures or streams them. [`File`] is any HDF5 file, with its [`Group`]s and [`Dataset`]s.
//!
//! ```
//! use h5frames::{Center, File, FrameStack, Invalid};
//!
//! let scan = FrameStack::open("fixtures/eiger/scan_master.h5")?;
//! let frames = scan.select().window(Center::Beam, [128, 128]).invalid(Invalid::Zero).read::<f32>()?;
//! let x = File::open("fixtures/eiger/scan_master.h5")?.dataset("/entry/sample/x")?.read::<f64>()?;
//! assert_eq!((frames.dim(), x.len()), ((16, 128, 128), 16));
//! # Ok::<(), h5frames::Error>(())
//! ```
//!
//! Handles are `Send + Sync` and cheap to clone. There is no global lock, and files are never written to or
//! locked. No input makes this crate panic, hang or invent a frame: see [`Limits`] and [`Missing`].
//!
//! # Features
//!
//! - `export`: the `export` module.
//! - `remote`: URLs of `http`, `https`, `s3` and `gs` in place of paths.
//! - `cli` (default): the `h5frames` binary, and `export`.

#[cfg(not(all(target_pointer_width = "64", target_endian = "little")))]
compile_error!("h5frames needs a little-endian, 64-bit target");

mod api;
mod atomic;
mod bit_planes;
mod buffer;
mod codec;
mod dtype;
mod engine;
mod errands;
mod error;
mod escaped;
mod executor;
#[cfg(feature = "export")]
pub mod export;
#[cfg(fuzzing)]
pub mod fuzzing;
mod geometry;
mod hdf5;
mod limits;
mod lock;
mod npy;
mod pages;
mod prepare;
pub mod reduce;
mod remedy;
mod request;
mod scan;
mod short_copies;
mod simd;
mod storage;
mod url;

pub use api::{Arrival, Follower, FrameStack, OpenOptions, Selection};
#[doc(hidden)]
pub use atomic::AtomicFile;
pub use buffer::Values;
pub use codec::Filter;
pub use dtype::{Dtype, Element};
pub use engine::{Batch, Batches, Checkup, Progress};
pub use error::{Error, ErrorKind, Result};
#[doc(hidden)]
pub use escaped::Escaped;
pub use geometry::{Index, Span};
pub use hdf5::file::{
    Attribute, Chunk, Dataset, Entry, File, Group, Layout, Link, NamedDatatype, Object, VirtualSource,
};
pub use hdf5::format::datatype::{Datatype, Kind};
pub use hdf5::format::reference::ObjectReference;
#[doc(hidden)]
pub use hdf5::values::numpy_type_in_tag;
pub use hdf5::values::{ByteStrings, Column, Dimension};
pub use limits::Limits;
pub use reduce::{Matrix, Projection, Reduction, Rings, Rows, Sparse, SparseOptions, Stats, Weights};
pub use remedy::{Remedy, Setting};
pub use request::{
    AxisRange, Center, Correction, Frames, Invalid, Missing, Number, Numbers, OptionGroup, OptionKind,
    OptionSpec, Reference, Request, ScanShape,
};
pub use scan::{Fault, Geometry, Info, MaskInfo, Origin, Role, RoleCounts, Source};
pub use storage::{FileState, Io, RemoteFile, Reply, Storage, Store};
pub use url::{is_url, without_secrets};
/// The crates whose types are in this one's interface.
pub use {half, ndarray, num_complex};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct RustPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/hdf5.md")]
struct Hdf5Page;
