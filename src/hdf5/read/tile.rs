//! The output of a read, and moving a piece of a chunk into it.

use super::convert::{Conversion, Verdict};
use super::piece::Piece;
use crate::buffer::Buffer;
use crate::dtype::Dtype;
use crate::error::Result;
use crate::hdf5::file::Dataset;

/// How many values go through the steps at a time, so that they stay in the first-level cache.
const BATCH: usize = 2048;

/// Where a read puts its values: equal parts, whose positions count on from one to the next.
pub struct Tile<'a, 'b> {
    pub parts: &'a mut [&'b mut [u8]],
    /// Values per part.
    pub part_len: usize,
    /// None takes the stored bytes as they are.
    pub dtype: Option<Dtype>,
    pub judge: Option<Judge<'a>>,
}

/// Asks a read to tell valid values from invalid ones.
pub struct Judge<'a> {
    /// For each part, 0 where a value is invalid whatever it is, and 1 elsewhere.
    pub masks: &'a [Option<&'a [u8]>],
    /// Receives 1 for each valid value and 0 for the others.
    pub valid: Option<&'a mut [u8]>,
    pub zeroes_invalid: bool,
}

#[derive(Default)]
pub struct Mover {
    values: Buffer,
    spare: Buffer,
    /// The output position that was being written last.
    pub position: u64,
}

/// Values that have been fetched and follow each other in one part of the tile.
#[derive(Default)]
struct Batch {
    at: usize,
    part: usize,
    within: usize,
    len: usize,
    /// The most that it can hold.
    room: usize,
}

impl Mover {
    /// Moves a piece, whose chunk's bytes `fetch` copies out. Short rows are converted several at a time.
    #[inline]
    pub fn run(
        &mut self,
        piece: &Piece,
        dataset: &Dataset,
        conversion: &Conversion,
        tile: &mut Tile,
        mut fetch: impl FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let (record, size, offset) = (dataset.stored.datatype.size, conversion.size, dataset.field_offset());
        // A constant has a step of 0.
        let step = piece.run.from_step.max(1) as usize * record;
        let is_direct = conversion.is_identity();
        let most = if is_direct && tile.judge.is_none() { usize::MAX } else { BATCH };
        let most_gathered = if step == size { usize::MAX } else { (8 * BATCH / step).max(1) };
        let mut batch = Batch::default();
        piece.for_each_run(|from, at| {
            let (mut from, mut at, end) =
                (from as usize * record + offset, at as usize, (at + piece.run.count) as usize);
            while at < end {
                if at != batch.at + batch.len || batch.len == batch.room {
                    self.finish(&batch, conversion, is_direct, tile)?;
                    let (part, within) = (at / tile.part_len, at % tile.part_len);
                    batch = Batch { at, part, within, len: 0, room: most.min(tile.part_len - within) };
                    self.values.resize(if is_direct { 0 } else { batch.room * size })?;
                    self.position = at as u64;
                }
                let count = (end - at).min(batch.room - batch.len).min(most_gathered);
                let values = if is_direct {
                    &mut tile.parts[batch.part][batch.within * size..]
                } else {
                    self.values.get_mut()
                };
                let values = &mut values[batch.len * size..][..count * size];
                if step == size {
                    fetch(from, values)?;
                } else {
                    fetch(from, self.spare.resize((count - 1) * step + size)?)?;
                    gather(self.spare.get(), step, values, size);
                }
                (from, at, batch.len) = (from + count * step, at + count, batch.len + count);
            }
            Ok(())
        })?;
        self.finish(&batch, conversion, is_direct, tile)
    }

    /// Judges and converts a batch.
    fn finish(
        &mut self,
        &Batch { at, part, within, len, .. }: &Batch,
        conversion: &Conversion,
        is_direct: bool,
        tile: &mut Tile,
    ) -> Result<()> {
        if len == 0 {
            return Ok(());
        }
        let out = &mut tile.parts[part][within * conversion.out_size()..][..len * conversion.out_size()];
        let verdict = tile.judge.as_mut().map(|judge| Verdict {
            mask: judge.masks[part].map(|mask| &mask[within..][..len]),
            valid: judge.valid.as_deref_mut().map(|valid| &mut valid[at..][..len]),
            zeroes_invalid: judge.zeroes_invalid,
        });
        if is_direct {
            verdict.into_iter().for_each(|verdict| conversion.judge(out, verdict));
            return Ok(());
        }
        self.values.resize(len * conversion.size)?;
        conversion.apply(&mut self.values, &mut self.spare, out, verdict)
    }
}

/// Takes the first `size` bytes of every `step`.
fn gather(values: &[u8], step: usize, out: &mut [u8], size: usize) {
    #[inline(always)]
    fn sized(values: &[u8], step: usize, out: &mut [u8], size: usize) {
        out.chunks_exact_mut(size)
            .zip(values.chunks(step))
            .for_each(|(out, value)| out.copy_from_slice(&value[..size]));
    }
    match size {
        1 => sized(values, step, out, 1),
        2 => sized(values, step, out, 2),
        4 => sized(values, step, out, 4),
        8 => sized(values, step, out, 8),
        _ => sized(values, step, out, size),
    }
}
