//! Moving a piece of a chunk into the output.

use super::convert::Conversion;
use super::piece::Piece;
use super::target::{Run, Target};
use crate::buffer::Buffer;
use crate::error::Result;
use crate::hdf5::file::Dataset;
use crate::short_copies::copy_spaced;

/// How many values go through the steps at a time, so that they stay in the first-level cache.
const RUN_VALUES: usize = 2048;
/// How many bytes are fetched at a time to pick spaced values from.
const GATHERED_BYTES: usize = 16 << 10;

/// The scratch in which one worker gathers and converts values.
#[derive(Default)]
pub struct Mover {
    values: Buffer,
    spare: Buffer,
    /// The output position that was being written last.
    pub position: u64,
}

impl Mover {
    /// Moves a piece, whose chunk's bytes `fetch` copies out. Short rows are converted several at a time.
    #[inline]
    pub fn run(
        &mut self,
        piece: &Piece,
        dataset: &Dataset,
        conversion: &Conversion,
        target: &mut Target,
        mut fetch: impl FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let record_size = dataset.stored.datatype.size;
        let size = conversion.size;
        let field_offset = dataset.field_offset();
        // A constant has a step of 0.
        let step = piece.run.from_step.max(1) as usize * record_size;
        let is_direct = conversion.is_identity();
        let is_inspected = target.is_inspected();
        let longest_run = if is_direct && !is_inspected { usize::MAX } else { RUN_VALUES };
        let most_gathered = if step == size { usize::MAX } else { (GATHERED_BYTES / step).max(1) };

        // The values that have been fetched but not finished, the position after them, and how many fit.
        let mut run = Run::default();
        let mut run_end = 0;
        let mut room = 0;
        piece.for_each_run(|from, at| {
            let mut from = from as usize * record_size + field_offset;
            let mut at = at as usize;
            let end = at + piece.run.count as usize;
            while at < end {
                if at != run_end || run.len == room {
                    self.finish(run, conversion, is_direct, target)?;
                    run = Run { slice: at / target.slice_len, start: at % target.slice_len, len: 0 };
                    room = longest_run.min(target.slice_len - run.start);
                    self.values.resize(if is_direct { 0 } else { room * size })?;
                    self.position = at as u64;
                }
                let count = (end - at).min(room - run.len).min(most_gathered);
                let values = if is_direct {
                    &mut target.slices[run.slice][run.start * size..]
                } else {
                    self.values.get_mut()
                };
                let values = &mut values[run.len * size..][..count * size];
                if step == size {
                    fetch(from, values)?;
                } else {
                    fetch(from, self.spare.resize((count - 1) * step + size)?)?;
                    copy_spaced(self.spare.get(), step, values, size, size);
                }
                from += count * step;
                at += count;
                run.len += count;
                run_end = at;
            }
            Ok(())
        })?;
        self.finish(run, conversion, is_direct, target)
    }

    /// Has a run inspected, and converts it.
    fn finish(
        &mut self,
        run: Run,
        conversion: &Conversion,
        is_direct: bool,
        target: &mut Target,
    ) -> Result<()> {
        if run.len == 0 {
            return Ok(());
        }
        let out = &mut target.slices[run.slice][run.start * conversion.out_size()..]
            [..run.len * conversion.out_size()];
        let mut inspect = |values: &mut [u8]| match &mut target.inspector {
            Some(inspector) => inspector.inspect(run, values),
            None => Ok(()),
        };
        if is_direct {
            return inspect(out);
        }
        self.values.resize(run.len * conversion.size)?;
        conversion.apply_inspected(&mut self.values, &mut self.spare, out, inspect)
    }
}
