//! The header of a Blosc 2 frame. It is MessagePack in which every field has a fixed width and place.
//!
//! ```text
//! the header, which ends in named metalayers
//! Blosc chunks
//! the index, a Blosc chunk that holds the position of each of the others
//! a trailer
//! ```

use super::blosc2_grid::{Axis, Grid};
use super::input::Input;
use crate::error::{Result, ensure};

const MAGIC: &[u8] = b"\xa8b2frame\0";

// Where the fields start. Each number is big-endian, and follows a byte that gives its type.
const MAGIC_AT: usize = 0x01;
const HEADER_LEN_AT: usize = 0x0b;
const FLAGS_AT: usize = 0x19;
const DECODED_LEN_AT: usize = 0x1e;
const STORED_LEN_AT: usize = 0x27;
const ELEMENT_SIZE_AT: usize = 0x30;
const CHUNK_LEN_AT: usize = 0x3a;
const METALAYER_COUNT_AT: usize = 0x5c;
const METALAYERS_AT: usize = 0x5e;

/// The bits of the flags that give the width of the index's entries, and their value for 64 bits.
const WIDTH_MASK: u8 = 0x30;
const WIDTH_64: u8 = 0x10;
/// The bits of a short string's first byte that give its length.
const NAME_LEN_MASK: u8 = 0x1f;
/// The lengths of numbers together with the byte that gives their type.
const TAGGED_32: usize = 5;
const TAGGED_64: usize = 9;

/// The metalayer that makes a frame an n-dimensional array, under its present name and its first.
const ARRAY_NAMES: [&[u8]; 2] = [b"b2nd", b"caterva"];
const MOST_AXES: usize = 16;

pub struct Frame {
    /// Where the chunks start. The positions in the index count from here.
    pub chunks_start: usize,
    pub index_start: usize,
    pub element_size: usize,
    pub grid: Grid,
    /// Whether it is an n-dimensional array. If not, its last chunk is short instead of padded.
    pub is_array: bool,
}

impl Frame {
    pub fn read(input: &mut Input, dataset_element_size: usize) -> Result<Self> {
        ensure!(input.exactly(MAGIC_AT, MAGIC.len())? == MAGIC, Damaged, "the chunk is not a Blosc2 frame");
        let [flags] = input.array(FLAGS_AT)?;
        ensure!(
            flags & WIDTH_MASK == WIDTH_64,
            Unsupported,
            "Blosc2 frame flags {flags:#04x} are not supported"
        );
        let chunks_start = read_32(input, HEADER_LEN_AT)?;
        let index_start = chunks_start.saturating_add(read_64(input, STORED_LEN_AT)?);
        let element_size = match read_32(input, ELEMENT_SIZE_AT)? {
            // Some versions of Blosc give a size of 1 for any that does not fit into a byte.
            1 if dataset_element_size > usize::from(u8::MAX) => dataset_element_size,
            size => size,
        };

        let array = find_array(input)?;
        let grid = match array {
            Some(at) => array_grid(input, at, element_size)?,
            None => plain_grid(input)?,
        };
        let is_sound = grid.axes.iter().all(|axis| axis.len > 0 && axis.chunk > 0 && axis.block > 0);
        ensure!(is_sound, Damaged, "the Blosc2 frame has a length of zero");
        Ok(Self { chunks_start, index_start, element_size, grid, is_array: array.is_some() })
    }
}

/// Where the contents of the array's metalayer start, if there is one.
fn find_array(input: &mut Input) -> Result<Option<usize>> {
    let mut at = METALAYERS_AT;
    for _ in 0..u16::from_be_bytes(input.array(METALAYER_COUNT_AT)?) {
        // Each entry is a name and the position of a byte string.
        let [tag] = input.array(at)?;
        let name_len = usize::from(tag & NAME_LEN_MASK);
        let is_array = ARRAY_NAMES.contains(&input.exactly(at + 1, name_len)?);
        at += 1 + name_len;
        if is_array {
            return Ok(Some(read_32(input, at + 1)? + TAGGED_32));
        }
        at += TAGGED_32;
    }
    Ok(None)
}

/// Reads the array's metalayer: a version, the rank, and the shapes of the array, a chunk and a block.
fn array_grid(input: &mut Input, at: usize, element_size: usize) -> Result<Grid> {
    let [_tag, _version, rank] = input.array(at)?;
    let rank = usize::from(rank);
    ensure!((1..=MOST_AXES).contains(&rank), Damaged, "the Blosc2 array has {rank} axes");
    // Each shape is one byte that says that a list follows, and then the list.
    let shape = at + 3 + 1;
    let chunk_shape = shape + rank * TAGGED_64 + 1;
    let block_shape = chunk_shape + rank * TAGGED_32 + 1;
    let mut grid = Grid::default();
    for number in 0..rank {
        let scale = if number == rank - 1 { element_size } else { 1 };
        grid.axes.push(Axis {
            len: read_64(input, shape + number * TAGGED_64 + 1)?.saturating_mul(scale),
            chunk: read_32(input, chunk_shape + number * TAGGED_32 + 1)? * scale,
            block: read_32(input, block_shape + number * TAGGED_32 + 1)? * scale,
        });
    }
    Ok(grid)
}

/// Describes a frame whose chunks simply follow each other.
fn plain_grid(input: &mut Input) -> Result<Grid> {
    let len = read_64(input, DECODED_LEN_AT)?;
    let chunk = read_32(input, CHUNK_LEN_AT)?.min(len);
    ensure!(chunk > 0 || len == 0, Unsupported, "Blosc2 chunks of varying length are not supported");
    let mut grid = Grid::default();
    grid.axes.push(Axis { len, chunk, block: chunk });
    Ok(grid)
}

fn read_32(input: &mut Input, at: usize) -> Result<usize> {
    Ok(u32::from_be_bytes(input.array(at)?) as usize)
}

fn read_64(input: &mut Input, at: usize) -> Result<usize> {
    Ok(u64::from_be_bytes(input.array(at)?) as usize)
}
