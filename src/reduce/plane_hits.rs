//! Finding the few bright pixels of dark frames on their bit planes.

use super::band::Band;
use crate::bit_planes::{GROUP, GROUP_WORDS, groups_of};
use crate::buffer::Buffer;
use crate::dtype::Real;
use crate::error::Result;
use crate::hdf5::read::not_as_planes;
use crate::prepare::{PlaneBand, PlaneBlock};
use crate::simd::vectorised;

/// Each hit is put together bit by bit. With more than one in this many pixels, whole values are quicker to search.
const LEAST_PIXELS_PER_HIT: usize = 24;
const WORD_BITS: usize = u64::BITS as usize;

/// Some pixels of one frame, in row-major order.
#[derive(Default)]
pub struct FrameHits<T> {
    pub pixels: Vec<u32>,
    pub values: Vec<T>,
}

impl<T> FrameHits<T> {
    pub fn clear(&mut self) {
        self.pixels.clear();
        self.values.clear();
    }
}

/// One thread's hits in the frames of a band.
#[derive(Default)]
pub struct PlaneHits<T> {
    frames: Vec<FrameHits<T>>,
    /// Holds nothing but zeros from one band to the next.
    zeros: Buffer,
}

impl<T: Real> PlaneHits<T> {
    /// Finds the valid pixels of each frame that are above a bound. Their positions count from the band's first row.
    pub fn find(&mut self, band: &mut PlaneBand, bound: u64) -> Result<&[FrameHits<T>]> {
        self.frames.resize_with(band.frames.len(), FrameHits::default);
        self.frames.iter_mut().for_each(FrameHits::clear);
        let most_hits = band.frame_len() / LEAST_PIXELS_PER_HIT;
        let unmasked = band.visit(&mut |block| {
            let hits = &mut self.frames[block.frame];
            // Tiles and modules that lie side by side come one after the other.
            let is_in_order = hits.pixels.last().is_none_or(|&last| (last as usize) < block.position);
            if !is_in_order || hits.pixels.len() > most_hits {
                return Err(not_as_planes());
            }
            vectorised!(find_in_block(&block, bound, hits))
        })?;
        if let Some(unmasked) = unmasked.flags() {
            for FrameHits { pixels, values } in &mut self.frames {
                let mut flags = pixels.iter().map(|&pixel| unmasked[pixel as usize]);
                values.retain(|_| flags.next() != Some(0));
                pixels.retain(|&pixel| unmasked[pixel as usize] != 0);
            }
        }
        Ok(&self.frames)
    }

    /// Gives `consume` a dark band as values. To write its few counts into zeros is quicker than to decode them all.
    pub fn with_values(
        &mut self,
        band: &mut PlaneBand,
        consume: impl FnOnce(&Band<T>) -> Result<()>,
    ) -> Result<()> {
        self.find(band, 0)?;
        let frame_len = band.frame_len();
        let values = self.zeros.resize_as::<T>(band.frames.len() * frame_len)?;
        for (frame, hits) in values.chunks_mut(frame_len).zip(&self.frames) {
            hits.pixels.iter().zip(&hits.values).for_each(|(&pixel, &value)| frame[pixel as usize] = value);
        }
        let columns = frame_len / band.rows.len();
        let outcome = consume(&Band {
            frames: band.frames.clone(),
            rows: band.rows.clone(),
            columns,
            values,
            valid: &[],
            run: band.frames.clone(),
        });
        for (frame, hits) in values.chunks_mut(frame_len).zip(&self.frames) {
            hits.pixels.iter().for_each(|&pixel| frame[pixel as usize] = T::default());
        }
        outcome
    }
}

/// Appends a block's valid pixels that are above the bound.
#[inline(always)]
fn find_in_block<T: Real>(block: &PlaneBlock, bound: u64, hits: &mut FrameHits<T>) -> Result<()> {
    let PlaneBlock { planes, elements, .. } = block;
    for (group, _) in groups_of(elements.clone()) {
        let valid = block.rule.valid(planes, group).ok_or_else(not_as_planes)?;
        let words = (planes.above(bound, group) & valid).0;
        let mut lit_words = 0u32;
        for (number, word) in words.iter().enumerate() {
            lit_words |= u32::from(*word != 0) << number;
        }
        let mut word = 0;
        let mut first = 0;
        while word | u64::from(lit_words) != 0 {
            // Whether a word has more hits cannot be predicted, so the next is taken without a branch.
            let is_spent = word == 0;
            let next = lit_words.trailing_zeros() as usize % GROUP_WORDS;
            word = std::hint::select_unpredictable(is_spent, words[next], word);
            first = std::hint::select_unpredictable(is_spent, group * GROUP + WORD_BITS * next, first);
            lit_words &= lit_words.wrapping_sub(is_spent.into());

            let element = first + word.trailing_zeros() as usize;
            word &= word - 1;
            if elements.contains(&element) {
                hits.pixels.push((block.position + element - elements.start) as u32);
                hits.values.push(T::from_i128(planes.value(element).into()));
            }
        }
    }
    Ok(())
}
