//! The steps of preparation, in their order.

use std::ops::Range;

use super::bin::Binner;
use super::decode::FrameDecoder;
use super::masks::Masks;
use super::pixels::Pixels;
use super::{correct, gather, overwrite, sqrt};
use crate::error::Result;
use crate::geometry::cut;
use crate::hdf5::read::Reader;
use crate::request::{Invalid, Plan};

/// One worker's buffers for the steps.
#[derive(Default)]
pub struct Pipeline {
    pub decoder: FrameDecoder,
    binner: Binner,
    /// The band that was prepared last.
    pub pixels: Pixels,
}

impl Pipeline {
    /// Leaves some rows of some prepared frames in `pixels`. They are not yet oriented.
    ///
    /// At most `together` stored frames are decoded at a time.
    pub fn prepare(
        &mut self,
        reader: &mut Reader,
        plan: &Plan,
        masks: &Masks,
        frames: &Range<u64>,
        rows: &Range<usize>,
        together: u64,
    ) -> Result<()> {
        let Self { decoder, binner, pixels } = self;
        let stored = plan.stored(frames);
        let mut decode = |positions: Range<u64>, pixels: &mut Pixels| {
            decoder.decode(reader, plan, masks, positions, rows, pixels)?;
            correct::correct(plan, rows, pixels)
        };
        if plan.sums() {
            binner.start(plan, (frames.end - frames.start) as usize, rows.len())?;
            for some in cut(0..stored.end - stored.start, together) {
                decode(stored.start + some.start..stored.start + some.end, pixels)?;
                binner.add(plan, some, pixels)?;
            }
            binner.finish(plan, pixels)?;
        } else {
            decode(stored, pixels)?;
        }
        sqrt::take_roots(plan, pixels)?;
        gather::clear_others(plan, rows, pixels);
        overwrite::finish(plan, pixels)
    }

    /// Does the same for a plan that only corrects, straight into one slice for each frame.
    pub fn correct_into<'a>(
        &mut self,
        reader: &mut Reader,
        plan: &Plan,
        masks: &Masks,
        frames: &Range<u64>,
        rows: &Range<usize>,
        out: impl Iterator<Item = &'a mut [u8]>,
    ) -> Result<()> {
        let pixels = &mut self.pixels;
        self.decoder.decode(reader, plan, masks, frames.clone(), rows, pixels)?;
        let stand_in = if plan.overwrite == Invalid::Nan { f32::NAN } else { 0.0 };
        correct::correct_into(plan, rows, pixels.values.get(), pixels.valid.get(), stand_in, out);
        Ok(())
    }
}
