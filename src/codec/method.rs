//! The ways in which a filter can be undone. A filter's file provides one of them.

use std::ops::Range;

use super::input::Input;
use crate::bit_planes::BitPlanes;
use crate::error::{Result, ensure};

/// Takes a stored chunk and the filter's parameters, and returns how many bytes it wrote to the output.
type DecodeWhole = fn(&[u8], &[u32], &mut [u8]) -> Result<usize>;

/// How a built-in filter is undone.
#[derive(Clone, Copy)]
pub enum Method {
    /// Decodes a whole chunk.
    Whole(DecodeWhole),
    /// Verifies a checksum that follows the data, and returns the data.
    Verify(fn(&[u8]) -> Result<&[u8]>),
    /// Makes a decoder that gives any part of a chunk, and forecasts from the parameters what a part needs.
    InParts(fn() -> Box<dyn PartDecoder>, fn(&[u32]) -> Needs),
}

/// What it takes to give an early part of a decoded chunk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    /// Only the front of the stored bytes is read.
    Front,
    /// Little is decoded, but it is gathered from all over the stored bytes.
    Scattered,
    /// The whole chunk is decoded.
    Everything,
}

/// Undoes a filter for only the bytes that are asked for. It serves one chunk after another.
pub trait PartDecoder: Send + Sync {
    /// Starts on a chunk, and returns its decoded length.
    fn open(&mut self, input: &mut Input, context: &Context) -> Result<usize>;

    /// Whether the open chunk holds checksums, so that all of it must be decoded to verify them.
    fn has_checksums(&self) -> bool {
        false
    }

    /// Fills `out` with the decoded bytes from `at` on. The caller keeps within the decoded length.
    fn copy(&mut self, input: &mut Input, at: usize, out: &mut [u8]) -> Result<()>;

    /// The block that holds an element of `size` bytes, if it has that as bit planes.
    fn planes<'a>(
        &'a mut self,
        _input: &'a mut Input,
        _size: usize,
        _element: usize,
    ) -> Result<Option<PlanesFrom<'a>>> {
        Ok(None)
    }
}

/// The bit planes of a block, and its elements from the one that was asked for to its last.
pub type PlanesFrom<'a> = (BitPlanes<'a>, Range<usize>);

/// What the dataset tells a filter about a chunk.
pub struct Context<'a> {
    pub parameters: &'a [u32],
    /// The size of the dataset's values in bytes.
    pub element_size: usize,
    /// The most bytes that the filter may produce.
    pub room: usize,
}

impl Context<'_> {
    /// Refuses a decoded length that a header claims, before any memory is spent on it.
    pub fn check_claim(&self, filter: &str, len: usize) -> Result<()> {
        let room = self.room;
        ensure!(len <= room, Damaged, "{filter} claims {len} bytes for a chunk of at most {room}");
        Ok(())
    }
}
