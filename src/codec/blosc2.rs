//! Blosc2 (filter 32026): a [frame](super::blosc2_frame) of [Blosc chunks](super::blosc_chunk).
//!
//! The filter writes one Blosc chunk into each frame. A direct-chunk writer may write several.

use super::blosc;
use super::blosc_chunk::BloscChunk;
use super::blosc_header::{Body, Header};
use super::blosc2_frame::Frame;
use super::blosc2_grid::Grid;
use super::input::Input;
use super::method::{Context, Needs, PartDecoder};
use crate::error::{Result, ensure};

/// The parameters from this one on are the shape of the dataset's chunks.
const SHAPE_PARAMETER: usize = 8;

/// How many Blosc chunks a frame may hold, since each has buffers of its own.
const MOST_CHUNKS: usize = 4096;
/// Padding may make an array this many times as long.
const MOST_PADDING_FACTOR: usize = 16;
/// However short an array is, it may be padded to this many bytes.
const ALWAYS_ALLOWED_PADDED_LEN: usize = 32 << 20;

/// An entry of the index with its top bit set is no position. Its top byte holds a special value's code.
const SPECIAL_BIT: u8 = 0x80;

pub fn needs(parameters: &[u32]) -> Needs {
    // In a chunk of several frames a block spans frames too, so reading one frame decodes much of the others.
    let is_deep = match parameters.get(SHAPE_PARAMETER..) {
        Some([leading @ .., _rows, _columns]) => leading.iter().any(|&len| len > 1),
        _ => false,
    };
    if is_deep || blosc::needs(parameters) == Needs::Everything {
        Needs::Everything
    } else {
        // The index, which every read needs, lies at the end of the frame.
        Needs::Scattered
    }
}

pub fn decoder() -> Box<dyn PartDecoder> {
    Box::<Blosc2>::default()
}

#[derive(Default)]
struct Blosc2 {
    grid: Grid,
    index: BloscChunk,
    chunks: Vec<BloscChunk>,
}

impl PartDecoder for Blosc2 {
    fn open(&mut self, input: &mut Input, context: &Context) -> Result<usize> {
        let frame = Frame::read(input, context.element_size)?;
        check_sizes(&frame.grid, context)?;
        let entries = self.read_index(input, &frame)?;
        // A row of the array passes through several chunks, or through the blocks of a verbatim one.
        if entries.len() > 1 {
            input.fetch_all()?;
        }
        self.chunks.resize_with(entries.len(), BloscChunk::default);
        for (number, (chunk, entry)) in self.chunks.iter_mut().zip(entries).enumerate() {
            let header = chunk_header(input, &frame, number, entry)?;
            if frame.is_array && header.body == Body::Verbatim {
                input.fetch_all()?;
            }
            let slots = if !frame.is_array {
                1
            } else if header.block_len == frame.grid.block_len() {
                frame.grid.blocks_in_use()
            } else {
                // These blocks are not the array's, so a read may come back to any of them.
                usize::MAX
            };
            chunk.open(input, header, slots)?;
        }
        self.grid = frame.grid;
        Ok(self.grid.total())
    }

    fn has_checksums(&self) -> bool {
        self.chunks.iter().any(BloscChunk::has_checksums)
    }

    fn copy(&mut self, input: &mut Input, mut at: usize, mut out: &mut [u8]) -> Result<()> {
        while !out.is_empty() {
            let run = self.grid.run_at(at);
            let (now, later) = out.split_at_mut(out.len().min(run.len));
            self.chunks[run.chunk].copy(input, run.offset, now)?;
            at += now.len();
            out = later;
        }
        Ok(())
    }
}

impl Blosc2 {
    /// Decodes the index, which has one entry for each Blosc chunk.
    fn read_index(&mut self, input: &mut Input, frame: &Frame) -> Result<Vec<u64>> {
        let mut entries = vec![0; frame.grid.chunks()];
        let bytes = bytemuck::cast_slice_mut(&mut entries);
        let header = Header::read(input, frame.index_start)?;
        ensure!(header.total == bytes.len(), Damaged, "the Blosc2 index does not list every chunk once");
        self.index.open(input, header, 1)?;
        self.index.copy(input, 0, bytes)?;
        Ok(entries)
    }
}

/// Refuses a frame that would take far more memory or time than the dataset's chunk justifies.
fn check_sizes(grid: &Grid, context: &Context) -> Result<()> {
    context.check_claim("blosc2", grid.total())?;
    let chunks = grid.chunks();
    ensure!(
        chunks <= MOST_CHUNKS,
        Unsupported,
        "a Blosc2 frame of more than {MOST_CHUNKS} chunks is not supported"
    );
    let padded = chunks.saturating_mul(grid.chunk_len());
    ensure!(
        padded <= (MOST_PADDING_FACTOR * grid.total()).max(ALWAYS_ALLOWED_PADDED_LEN),
        Unsupported,
        "a Blosc2 frame that pads {} bytes to {padded} is not supported",
        grid.total()
    );
    Ok(())
}

/// The header of a Blosc chunk, or one that stands for it if its entry in the index says all.
fn chunk_header(input: &mut Input, frame: &Frame, number: usize, entry: u64) -> Result<Header> {
    let mut total = frame.grid.chunk_len();
    if !frame.is_array {
        total = total.min(frame.grid.total() - number * total);
    }
    let [.., top_byte] = entry.to_le_bytes();
    if top_byte & SPECIAL_BIT != 0 {
        let body = Body::special(top_byte & !SPECIAL_BIT)?;
        return Ok(Header { body, total, element_size: frame.element_size, ..Header::default() });
    }
    let header = Header::read(input, frame.chunks_start + entry as usize)?;
    ensure!(header.total == total, Damaged, "a Blosc2 chunk holds {} bytes instead of {total}", header.total);
    Ok(header)
}
