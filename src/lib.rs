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
//! # Layers
//!
//! Imports point down this list.
//!
//! | Modules | Job |
//! |---|---|
//! | `bin`, `export` | Arguments, progress and the sandbox; npy, npz, TIFF, PNG and CSV |
//! | `frames` | A scan as a stack: discovery, masks, windows, preparation, reductions, batches |
//! | `read` | A selection becomes pieces of chunks, with virtual datasets flattened, and threads decode them |
//! | `file` | Groups, datasets, attributes and links; the six chunk indexes behind one lookup |
//! | `format`, `codec` | Bytes to structures; filters that decode byte ranges |
//! | `source`, `simd` | Maps, positional reads and memory; vector kernels. All `unsafe` code is here |
//! | `error`, `limits`, `dtype`, `geometry`, `buffer`, `npy`, `atomic` | Used by all |
//!
//! # Features
//!
//! - `export`: the `export` module.
//! - `cli` (default): the `h5frames` binary, and `export`.

#[cfg(not(all(target_pointer_width = "64", target_endian = "little")))]
compile_error!("h5frames needs a little-endian, 64-bit target");

mod atomic;
mod buffer;
mod codec;
mod dtype;
mod error;
mod escaped;
mod executor;
#[cfg(feature = "export")]
pub mod export;
mod frames;
#[cfg(fuzzing)]
pub mod fuzzing;
mod geometry;
mod hdf5;
mod limits;
mod lock;
mod npy;
mod pages;
mod remedy;
mod simd;
mod storage;

#[doc(hidden)]
pub use atomic::AtomicFile;
pub use buffer::Values;
pub use codec::Filter;
pub use dtype::{Dtype, Element};
pub use error::{Error, ErrorKind, Result};
#[doc(hidden)]
pub use escaped::Escaped;
pub use frames::{
    Batch, Batches, Center, Fault, FrameStack, Frames, Geometry, Info, Invalid, Origin, Progress, Reduction,
    Rows, Selection, Source, Sparse, SparseOptions, Stats,
};
pub use geometry::Span;
pub use hdf5::file::{
    Attribute, Chunk, Dataset, Entry, File, Group, Layout, Link, Missing, Object, OpenOptions,
};
pub use hdf5::format::datatype::Datatype;
pub use limits::Limits;
pub use remedy::{Remedy, Setting};
pub use storage::{Io, Storage};
/// The crates whose types are in this one's interface.
pub use {half, ndarray, num_complex};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
