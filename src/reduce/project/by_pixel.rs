//! Sorting a strip's terms by pixel, when dark frames first need that.

use std::sync::atomic::Ordering::Relaxed;

use super::arithmetic::{GROUP, Weight};
use super::strip::{ByPixel, PixelTerm, Strip, Terms, Tile, pixel_at, with_terms};
use crate::error::Result;
use crate::limits::{reserve, zeroed};
use crate::simd::TILE_PIXELS;

/// How many of the bits of [`PixelTerm::output_and_group`] tell the groups apart.
pub const GROUP_BITS: u32 = (TILE_PIXELS / GROUP).next_power_of_two().ilog2();

/// Sees to it that the first of some strips is sorted.
///
/// The threads all want the same strips at the same time. So one that finds another at work sorts a later strip
/// instead of waiting.
pub fn sort_first(strips: &[Strip]) -> Result<()> {
    let is_done = || with_terms!(&strips[0].terms, terms => terms.by_pixel.get().is_some());
    for strip in strips {
        if is_done() {
            break;
        }
        if !strip.is_being_sorted.swap(true, Relaxed) {
            with_terms!(&strip.terms, terms => by_pixel(&strip.tiles, terms).map(drop))?;
        }
    }
    Ok(())
}

/// The sorted terms, which are made unless they are there.
pub fn by_pixel<'a, W: Weight>(tiles: &[Tile], terms: &'a Terms<W>) -> Result<&'a ByPixel<W>> {
    if let Some(sorted) = terms.by_pixel.get() {
        return Ok(sorted);
    }
    let sorted = sort(tiles, terms)?;
    Ok(terms.by_pixel.get_or_init(|| sorted))
}

fn sort<W: Weight>(tiles: &[Tile], terms: &Terms<W>) -> Result<ByPixel<W>> {
    let mut starts: Vec<u32> = zeroed(tiles.len() * TILE_PIXELS + 1)?;
    let mut sorted = Vec::new();
    reserve(&mut sorted, terms.groups.len() * GROUP)?;
    for (tile, starts) in tiles.iter().zip(starts.chunks_exact_mut(TILE_PIXELS)) {
        let groups = &terms.groups[tile.groups.clone()];
        // The filling of short groups is sorted too, to the end, since telling it apart would cost more.
        let mut places = [0u32; TILE_PIXELS + 1];
        for group in groups {
            for offset in group.offsets {
                places[pixel_at(offset)] += 1;
            }
        }
        let mut end = sorted.len() as u32;
        for place in &mut places {
            let count = std::mem::replace(place, end);
            end += count;
        }
        starts.copy_from_slice(&places[..TILE_PIXELS]);
        let filling = places[TILE_PIXELS];

        sorted.resize(end as usize, PixelTerm::default());
        let mut output_and_group = u32::MAX;
        for group in groups {
            let has_same_output = output_and_group >> GROUP_BITS == group.output;
            output_and_group =
                if has_same_output { output_and_group + 1 } else { group.output << GROUP_BITS };
            for (offset, weight) in group.offsets.into_iter().zip(group.weights) {
                let place = &mut places[pixel_at(offset)];
                sorted[*place as usize] = PixelTerm { weight, output_and_group };
                *place += 1;
            }
        }
        sorted.truncate(filling as usize);
    }
    starts[tiles.len() * TILE_PIXELS] = sorted.len() as u32;
    sorted.shrink_to_fit();
    Ok(ByPixel { starts, terms: sorted })
}
