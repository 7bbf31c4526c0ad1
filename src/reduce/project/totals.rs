//! One thread's totals for the frames that it is working on.

use bytemuck::Pod;

use super::arithmetic::{Lane, Precision, Times};
use super::dark::Dark;
use super::strip::{AnyTerms, Strip, Terms};
use super::strip_pixels::Block;
use super::{bright, by_pixel};
use crate::buffer::Buffer;
use crate::error::Result;
use crate::simd::LANES;

/// A frame that comes alone costs the bright way as much as this many that fill their lanes.
const COST_OF_A_LONE_FRAME: usize = 6;

/// The totals of a band's frames: for each batch of [`LANES`] frames and each output, those frames side by side.
#[derive(Default)]
pub struct Totals {
    bytes: Buffer,
    outputs: usize,
}

impl Totals {
    pub fn reset(&mut self, frames: usize, outputs: usize, precision: Precision) -> Result<()> {
        let size = if precision == Precision::I128 { size_of::<i128>() } else { size_of::<f64>() };
        self.outputs = outputs;
        self.bytes.resize(frames.next_multiple_of(LANES) * outputs * size)?.fill(0);
        Ok(())
    }

    pub fn batch<T: Pod>(&mut self, batch: usize) -> &mut [[T; LANES]] {
        &mut self.bytes.get_mut()[batch * self.outputs..][..self.outputs]
    }

    pub fn of_frame<T: Pod>(&self, frame: usize) -> impl Iterator<Item = T> {
        let batch = &self.bytes.get::<[T; LANES]>()[frame / LANES * self.outputs..][..self.outputs];
        batch.iter().map(move |lanes| lanes[frame % LANES])
    }
}

/// One thread's means of adding to totals in one type of lane.
#[derive(Default)]
struct Ways<L: Lane> {
    tile: Buffer,
    dark: Dark<L>,
}

impl<L: Lane> Ways<L> {
    /// Adds the first of some strips, whose terms are given, in whichever way is quickest.
    fn add<W: Times<L>>(
        &mut self,
        strips: &[Strip],
        terms: &Terms<W>,
        block: &Block,
        totals: &mut Totals,
    ) -> Result<()> {
        let strip = &strips[0];
        for batch in 0..block.frames.div_ceil(LANES) {
            let block = block.of_frames(batch * LANES..block.frames.min((batch + 1) * LANES));
            let totals = totals.batch(batch);
            let bright_cost = if block.frames == 1 { COST_OF_A_LONE_FRAME } else { LANES };
            if self.dark.find_hits(strip, terms.by_pixel.get(), &block, bright_cost) {
                by_pixel::sort_first(strips)?;
                self.dark.add_hits(by_pixel::by_pixel(&strip.tiles, terms)?, totals)?;
            } else if block.frames == 1 {
                bright::add_one_frame::<L, W>(strip, &terms.groups, &block, [true; LANES], totals);
            } else {
                bright::add_frames::<L, W>(strip, &terms.groups, &block, &mut self.tile, totals)?;
            }
        }
        Ok(())
    }
}

/// One thread's means of adding to totals in any precision.
#[derive(Default)]
pub struct Adder {
    f32: Ways<f32>,
    f64: Ways<f64>,
    i64: Ways<i64>,
    i128: Ways<i128>,
}

impl Adder {
    /// Adds the first of some strips to the totals of a block's frames.
    pub fn add(
        &mut self,
        strips: &[Strip],
        block: &Block,
        precision: Precision,
        totals: &mut Totals,
    ) -> Result<()> {
        // Only labels and booleans are summed in integers, and all their weights are ones.
        match (&strips[0].terms, precision) {
            (AnyTerms::Ones(terms), Precision::F32) => self.f32.add(strips, terms, block, totals),
            (AnyTerms::Ones(terms), Precision::F64) => self.f64.add(strips, terms, block, totals),
            (AnyTerms::Ones(terms), Precision::I64) => self.i64.add(strips, terms, block, totals),
            (AnyTerms::Ones(terms), Precision::I128) => self.i128.add(strips, terms, block, totals),
            (AnyTerms::Single(terms), Precision::F32) => self.f32.add(strips, terms, block, totals),
            (AnyTerms::Single(terms), _) => self.f64.add(strips, terms, block, totals),
            (AnyTerms::Double(terms), _) => self.f64.add(strips, terms, block, totals),
        }
    }
}
