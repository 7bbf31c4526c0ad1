//! Applying every weight of a strip, which suits frames with counts in many pixels.

use bytemuck::cast_slice;

use super::arithmetic::{GROUP, Lane, Times};
use super::strip::{Group, Strip, pixel_at};
use super::strip_pixels::Block;
use crate::buffer::Buffer;
use crate::dtype::{Real, with_real};
use crate::error::Result;
use crate::simd::{LANES, Level, TILE_COLUMNS, TILE_PIXELS, TilePlace, vectorised};

/// A tile's buffer has a pixel's lanes at any 16-bit offset, so that the kernel checks no index. Little of it is used.
const TILE_BUFFER_LEN: usize = (1 << u16::BITS) + LANES;

/// Adds a strip of up to [`LANES`] frames to their totals.
pub fn add_frames<L: Lane, W: Times<L>>(
    strip: &Strip,
    groups: &[Group<W>],
    block: &Block,
    buffer: &mut Buffer,
    totals: &mut [[L::Total; LANES]],
) -> Result<()> {
    let buffer: &mut [L; TILE_BUFFER_LEN] =
        buffer.resize_as(TILE_BUFFER_LEN)?.try_into().expect("it has just been given this length");
    // The lanes beyond the last frame repeat it.
    let frame_starts = std::array::from_fn(|frame| frame.min(block.frames - 1) * block.frame_len());
    for tile in &strip.tiles {
        let place = TilePlace { frame_starts, row_starts: block.row_starts(strip, tile.first_column) };
        let (pixels, after) =
            buffer.as_chunks_mut().0.split_first_chunk_mut().expect("it is longer than a tile");
        load_tile(block, &place, pixels);
        after[0] = [L::default(); LANES];
        add_groups(&groups[tile.groups.clone()], buffer, totals);
    }
    Ok(())
}

fn load_tile<L: Lane>(block: &Block, place: &TilePlace, out: &mut [[L; LANES]; TILE_PIXELS]) {
    with_real!(block.dtype, T => load_typed::<T, L>(block.values(), place, out));
}

fn load_typed<T: Real, L: Lane>(values: &[T], place: &TilePlace, out: &mut [[L; LANES]; TILE_PIXELS]) {
    if const {
        T::DTYPE.is_integer() != L::IS_FOR_FLOATS
            && *L::USUAL_PIXEL_SIZES.start() <= size_of::<T>()
            && size_of::<T>() <= *L::USUAL_PIXEL_SIZES.end()
    } {
        return Level::current().side_by_side(values, place, L::of, out);
    }
    for (row_start, out) in place.row_starts.iter().zip(out.chunks_exact_mut(TILE_COLUMNS)) {
        for (frame, frame_start) in place.frame_starts.iter().enumerate() {
            for (lanes, value) in out.iter_mut().zip(&values[frame_start + row_start..]) {
                lanes[frame] = L::of(*value);
            }
        }
    }
}

#[inline(never)]
fn add_groups<L: Lane, W: Times<L>>(
    groups: &[Group<W>],
    tile: &[L; TILE_BUFFER_LEN],
    totals: &mut [[L::Total; LANES]],
) {
    vectorised!(for group in groups {
        // Without the box, the compiler gives the sums only as many lanes in a vector as the wider totals have.
        let sums = std::hint::black_box(sums_of(group, tile));
        let totals = &mut totals[group.output as usize];
        for lane in 0..LANES {
            totals[lane] = totals[lane] + sums[lane].widened();
        }
    });
}

#[inline(always)]
fn sums_of<L: Lane, W: Times<L>>(group: &Group<W>, tile: &[L; TILE_BUFFER_LEN]) -> [L; LANES] {
    let mut sums = [L::default(); LANES];
    for term in 0..GROUP {
        let pixels = &tile[usize::from(group.offsets[term])..][..LANES];
        for lane in 0..LANES {
            let product = group.weights[term].times(pixels[lane]);
            sums[lane] = if term == 0 { product } else { sums[lane] + product };
        }
    }
    sums
}

/// Adds a strip of one frame to the totals of the chosen lanes, as if each of those had that frame.
pub fn add_one_frame<L: Lane, W: Times<L>>(
    strip: &Strip,
    groups: &[Group<W>],
    block: &Block,
    is_chosen: [bool; LANES],
    totals: &mut [[L::Total; LANES]],
) {
    // With a length that is a power of two, an index is brought into range without a branch.
    let mut pixels = [L::default(); (TILE_PIXELS + 1).next_power_of_two()];
    for tile in &strip.tiles {
        let row_starts = block.row_starts(strip, tile.first_column);
        for (start, out) in row_starts.into_iter().zip(pixels.as_chunks_mut().0) {
            load_row(block, start, out);
        }
        vectorised!(for group in &groups[tile.groups.clone()] {
            let mut sum = L::default();
            for term in 0..GROUP {
                sum = sum + group.weights[term].times(pixels[pixel_at(group.offsets[term]) % pixels.len()]);
            }
            let totals = &mut totals[group.output as usize];
            for lane in 0..LANES {
                totals[lane] =
                    totals[lane] + if is_chosen[lane] { sum.widened() } else { Default::default() };
            }
        });
    }
}

fn load_row<L: Lane>(block: &Block, start: usize, out: &mut [L; TILE_COLUMNS]) {
    with_real!(block.dtype, T => {
        for (out, value) in out.iter_mut().zip(&cast_slice::<u8, T>(block.bytes)[start..][..TILE_COLUMNS]) {
            *out = L::of(*value);
        }
    });
}
