//! Filters. A [`Decoder`] is asked for byte ranges of a chunk, and decodes no more than they need.
//!
//! Bitshuffle, LZ4 and Blosc skip whole blocks, deflate stops early, and the rest decode everything.

mod bitshuffle;
mod blocks;
mod blosc;
mod blosclz;
mod bzip2;
mod decoder;
mod deflate;
mod fletcher32;
mod input;
mod lz4;
mod lzf;
mod nbit;
mod scale_offset;
mod szip;
mod zstd;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

pub use decoder::{Decoder, Pipeline};

use crate::error::Result;

const DEFLATE: u16 = 1;
const SHUFFLE: u16 = 2;
const FLETCHER32: u16 = 3;
const SZIP: u16 = 4;
const NBIT: u16 = 5;
const SCALE_OFFSET: u16 = 6;
const BZIP2: u16 = 307;
const LZF: u16 = 32000;
const BLOSC: u16 = 32001;
const LZ4: u16 = 32004;
const BITSHUFFLE: u16 = 32008;
const ZSTD: u16 = 32015;

/// Decodes a whole chunk, given the filter's parameters, and returns the number of bytes produced.
pub type Decode = dyn Fn(&[u8], &[u32], &mut [u8]) -> Result<usize> + Send + Sync;

/// The decoders that a program has registered, by filter id.
pub type Registry = HashMap<u16, Arc<Decode>>;

/// One stage of a dataset's compression. It displays as its name.
///
/// ```
/// let frames = h5frames::File::open("fixtures/eiger/scan_data_000001.h5")?.dataset("entry/data/data")?;
/// let filter = &frames.filters()[0];
/// assert_eq!((filter.id(), filter.to_string()), (32008, "bitshuffle/lz4".into()));
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    pub(crate) id: u16,
    pub(crate) stored_name: String,
    pub(crate) parameters: Vec<u32>,
}

impl Filter {
    /// The number under which The HDF Group has registered it.
    pub fn id(&self) -> u16 {
        self.id
    }

    /// Its `cd_values`.
    pub fn parameters(&self) -> &[u32] {
        &self.parameters
    }

    /// Whether photon-counting detectors are what writes it.
    pub(crate) fn is_a_detectors(&self) -> bool {
        matches!(self.id, BITSHUFFLE | LZ4)
    }
}

/// Whether a part of a chunk costs much less than the whole.
pub fn is_seekable(filters: &[Filter]) -> bool {
    matches!(filters, [] | [Filter { id: BITSHUFFLE | LZ4 | BLOSC | SHUFFLE, .. }])
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.id {
            DEFLATE => "deflate",
            SHUFFLE => "shuffle",
            FLETCHER32 => "fletcher32",
            SZIP => "szip",
            NBIT => "n-bit",
            SCALE_OFFSET => "scale-offset",
            BZIP2 => "bzip2",
            LZF => "lzf",
            BLOSC => "blosc",
            LZ4 => "lz4",
            BITSHUFFLE => bitshuffle::name(&self.parameters),
            ZSTD => "zstd",
            id if self.stored_name.is_empty() => return write!(f, "filter {id}"),
            id => {
                return write!(f, "filter {id} ({})", self.stored_name.split(';').next().unwrap_or_default());
            }
        })
    }
}
