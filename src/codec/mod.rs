//! Filters. A [`Decoder`] is asked for byte ranges of a chunk, and decodes no more than they need.
//!
//! Each filter has one file here and one row in [`table`].

// From the caller down to the filters.
mod decoder;
mod filter;
mod table;

// The filters.
mod bitshuffle;
mod blosc;
mod blosc2;
mod bzip2;
mod deflate;
mod fletcher32;
mod lz4;
mod lzf;
mod nbit;
mod scale_offset;
mod shuffle;
mod szip;
mod zfp;
mod zstd;

// The parts that filters are made of.
mod bits;
mod blosc2_frame;
mod blosc2_grid;
mod blosc_block;
mod blosc_chunk;
mod blosc_header;
mod blosclz;
mod chain;
mod elements;
mod input;
mod method;

pub use decoder::{Decoder, Pipeline, Registry};
pub use filter::{Filter, has_bit_planes, is_read_from_the_front, is_seekable, keeps_size};
