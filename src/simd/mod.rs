//! The vector kernels, written once over [`Vector`](vector::Vector) and chosen at run time.
//!
//! Everything exported from here is memory-safe with any input, though lengths that do not agree may panic.
#![allow(unsafe_code)]

// The kernels.
mod blend;
mod find;
mod lz4;
mod prefetch;
mod tile;
mod transpose;

// Choosing the instructions that a kernel runs with.
mod kernel;
mod level;

// The vector types.
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(test)]
mod tests;

pub(crate) use blend::Blend;
#[cfg(fuzzing)]
pub use level::FORCED;
pub(crate) use level::vectorised;
pub use level::{Level, run_inlined};
pub use lz4::SLACK;
pub use prefetch::prefetch;
pub use tile::{LANES, LitRow, TILE_COLUMNS, TILE_PIXELS, TILE_ROWS, TilePlace};
pub use transpose::{unshuffle, untranspose};
