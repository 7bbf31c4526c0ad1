//! Getting the pieces of one dataset out of their chunks and into a target, each in the way that suits its shape.

use smallvec::SmallVec;

use super::chunk_bytes::ChunkBytes;
use super::convert::Conversion;
use super::crosswise::{Crosswise, Tiles};
use super::external::RawFiles;
use super::lookup::Lookup;
use super::mover::Mover;
use super::open_chunks::OpenChunks;
use super::piece::{Loop, Piece, Usage};
use super::scatter::{WOVEN_BYTES, has_short_runs, scatter, weave};
use super::target::{Origin, Target, Unremarkable};
use super::terms::Meter;
use crate::buffer::Buffer;
use crate::dtype::Dtype;
use crate::error::Result;
use crate::hdf5::file::{Dataset, Store};

/// The most stored bytes that are held so as to put them in their order.
const MOST_STAGED_BYTES: usize = 16 << 20;
/// A wider gap between the bytes that are wanted is quicker to skip than to read.
const WIDEST_GAP_BYTES: usize = 16 << 10;
const CACHE_LINE: usize = 64;

/// A dataset that pieces come from, and how its values reach the output.
pub struct Leaf {
    pub dataset: Dataset,
    /// The types of the virtual datasets on the way to it, outermost first.
    pub via: SmallVec<[Dtype; 4]>,
    /// These two are passed on to an inspector, as an [`Origin`].
    pub tag: usize,
    pub is_hole: bool,
}

/// A piece that waits to be read.
pub struct Queued {
    /// Where pieces overlap, the one with the higher layer wins.
    pub layer: u32,
    /// The number of its leaf.
    pub leaf: u32,
    pub piece: Piece,
}

/// One worker's open files and chunks, and its buffers.
#[derive(Default)]
pub struct ChunkReader<'a> {
    pub lookup: Lookup,
    pub raw_files: RawFiles,
    pub chunks: OpenChunks,
    pub mover: Mover,
    pub meter: Meter<'a>,
    pub fills_absent: bool,
    tiles: Tiles,
    /// Scratch for short runs, for pieces that lie side by side, and for a whole target's stored values.
    fetched: Buffer,
    packed: Buffer,
    staged: Buffer,
}

/// What holds for all the pieces of a leaf.
#[derive(Clone, Copy)]
struct Task<'a> {
    dataset: &'a Dataset,
    conversion: &'a Conversion,
    /// Whether the next target is likely to go on in the same chunks.
    has_more_rows: bool,
    is_hole: bool,
}

impl Task<'_> {
    /// Whether whole stored elements go into a target as they are, and unseen.
    fn only_copies(&self, target: &Target) -> bool {
        self.conversion.is_identity()
            && self.conversion.size == self.dataset.stored.datatype.size
            && !target.is_inspected()
    }
}

impl ChunkReader<'_> {
    /// Counts the holes of a target as fill values, but for what the other pieces are going to cover.
    pub fn count_holes(&mut self, leaves: &[Leaf], pieces: &[Queued]) -> Result<()> {
        if !leaves.iter().any(|leaf| leaf.is_hole) {
            return Ok(());
        }
        let bytes_in = |is_hole: bool| -> u64 {
            let sized = pieces.iter().map(|queued| (&leaves[queued.leaf as usize], queued.piece.len()));
            sized
                .filter(|(leaf, _)| leaf.is_hole == is_hole)
                .map(|(leaf, len)| len * leaf.dataset.datatype().size as u64)
                .sum()
        };
        self.meter.count_fill(bytes_in(true).saturating_sub(bytes_in(false)), self.fills_absent)
    }

    /// Reads pieces that are sorted by their layer and their chunk.
    pub fn read_leaf(
        &mut self,
        leaf: &Leaf,
        pieces: &[Queued],
        target: &mut Target,
        has_more_rows: bool,
    ) -> Result<()> {
        let Leaf { dataset, via, tag, is_hole } = leaf;
        let unremarkable = match &mut target.inspector {
            Some(inspector) => inspector.begin(Origin { dataset, tag: *tag, is_hole: *is_hole }),
            None => Unremarkable::ALL,
        };
        let conversion = &Conversion::through(dataset.datatype(), via, target.dtype, unremarkable)?;
        let task = Task { dataset, conversion, has_more_rows, is_hole: *is_hole };
        let count = target.len();
        let is_staged = !task.only_copies(target)
            && (conversion.is_identity() || count * conversion.size <= MOST_STAGED_BYTES)
            && has_short_runs(&pieces[0].piece, conversion.size)
            && dataset.field_names().is_empty()
            && pieces[0].layer == pieces[pieces.len() - 1].layer
            && pieces.iter().map(|queued| queued.piece.len()).sum::<u64>() == count as u64;
        if is_staged {
            self.read_staged(task, pieces, target)
        } else {
            self.read_chunks(task, pieces, target)
        }
    }

    /// Puts short runs that fill the target in their order, and then inspects and converts them as one long run.
    fn read_staged(&mut self, task: Task, pieces: &[Queued], target: &mut Target) -> Result<()> {
        let Task { dataset, conversion, .. } = task;
        let copying = Task { conversion: &Conversion::new(dataset.datatype(), None)?, ..task };
        let count = target.len();
        let whole = Piece::new(0, 0, 0, &[Loop { count: count as u64, from_step: 1, at_step: 1 }]);
        if conversion.is_identity() {
            self.read_chunks(copying, pieces, &mut Target::of_stored(target.slices, target.slice_len))?;
            // The values are in their place, so nothing is fetched and they are only inspected.
            return self.mover.run(&whole, dataset, conversion, target, |_, _| Ok(()));
        }
        let mut staged = std::mem::take(&mut self.staged);
        self.read_chunks(
            copying,
            pieces,
            &mut Target::of_stored(&mut [staged.resize(count * conversion.size)?], count),
        )?;
        self.mover.run(&whole, dataset, conversion, target, |at, out| {
            ChunkBytes::Memory(staged.get()).copy(at, out)
        })?;
        self.staged = staged;
        Ok(())
    }

    /// Reads sorted pieces a chunk at a time, or several chunks at a time where narrow ones lie side by side.
    fn read_chunks(&mut self, task: Task, mut pieces: &[Queued], target: &mut Target) -> Result<()> {
        let may_weave = task.only_copies(target);
        while let Some(of_chunk) = pieces.chunk_by(|a, b| a.piece.key == b.piece.key).next() {
            let side_by_side = if may_weave { count_side_by_side(pieces, task.conversion.size) } else { 0 };
            self.mover.position = of_chunk[0].piece.at;
            if side_by_side > 1 {
                self.read_side_by_side(task, &pieces[..side_by_side], target)?;
                pieces = &pieces[side_by_side..];
            } else {
                self.read_chunk(task, of_chunk.iter().map(|queued| &queued.piece), target)?;
                pieces = &pieces[of_chunk.len()..];
            }
        }
        Ok(())
    }

    /// Reads narrow neighbours into scratch one by one, and then weaves them into the target together.
    fn read_side_by_side(&mut self, task: Task, pieces: &[Queued], target: &mut Target) -> Result<()> {
        let first = &pieces[0].piece;
        let len = first.len() as usize;
        let size = task.conversion.size;
        // An odd number of cache lines keeps the pieces from pushing each other out of the cache.
        let stride = ((len * size).div_ceil(CACHE_LINE) | 1) * CACHE_LINE;
        let mut packed = std::mem::take(&mut self.packed);
        for (queued, out) in pieces.iter().zip(packed.resize(pieces.len() * stride)?.chunks_mut(stride)) {
            let slices = &mut [&mut out[..len * size]];
            self.read_chunk(task, [&queued.piece.packed()].into_iter(), &mut Target::of_stored(slices, len))
                .inspect_err(|_| self.mover.position = queued.piece.at)?;
        }
        weave(first, size, packed.get(), stride, target.slices)?;
        self.packed = packed;
        Ok(())
    }

    /// Opens one chunk, for all its pieces.
    fn read_chunk<'p>(
        &mut self,
        task: Task,
        pieces: impl Iterator<Item = &'p Piece> + Clone,
        target: &mut Target,
    ) -> Result<()> {
        let Task { dataset, conversion, has_more_rows, is_hole } = task;
        let record_size = dataset.stored.datatype.size;
        let usage = Usage::of(pieces.clone());
        let mut chunk = self.chunks.open(&mut self.lookup, dataset, &usage, self.meter.reuse())?;
        let decoded_bytes = chunk.as_ref().map_or(0, |chunk| chunk.held_bytes);
        let mut bytes = match (&mut chunk, &dataset.stored.store) {
            (Some(chunk), _) => chunk.bytes(),
            (None, Store::Compact(bytes)) => ChunkBytes::Memory(bytes),
            (None, Store::External(segments)) => ChunkBytes::External {
                dataset,
                segments,
                files: &mut self.raw_files,
                fills_absent: self.fills_absent,
            },
            (None, _) => ChunkBytes::Repeated(dataset.fill()),
        };
        let used_bytes = usage.len * conversion.size as u64;
        match bytes {
            // The fill values of holes have been counted already, so only the time that they take is.
            _ if is_hole => self.meter.count_stored(0, used_bytes)?,
            ChunkBytes::Repeated(_) => self.meter.count_fill(used_bytes, self.fills_absent)?,
            _ => self.meter.count_stored(used_bytes, decoded_bytes)?,
        }

        let may_scatter = task.only_copies(target) && bytes.is_stored_here();
        for piece in pieces {
            if let ChunkBytes::Decoded(decoder) = &mut bytes {
                let burst = piece.burst((WIDEST_GAP_BYTES / record_size.max(1)) as u64);
                decoder.expect(burst as usize * record_size, piece.end() as usize * record_size);
            }
            if let Some(crosswise) = Crosswise::of(piece, record_size) {
                let fetch = |at: usize, out: &mut [u8]| bytes.copy(at, out);
                crosswise.for_each_tile(&mut self.tiles, fetch, |piece, tile| {
                    self.mover.run(piece, dataset, conversion, target, |at, out| {
                        ChunkBytes::Memory(tile).copy(at, out)
                    })
                })?;
            } else if may_scatter && has_short_runs(piece, record_size) {
                scatter(piece, record_size, &mut bytes, target.slices, &mut self.fetched)?;
            } else {
                self.mover.run(piece, dataset, conversion, target, |at, out| bytes.copy(at, out))?;
            }
        }
        match chunk {
            Some(chunk) => {
                self.chunks.retire(&mut self.lookup, chunk, &usage, self.meter.reuse(), has_more_rows)
            }
            None => Ok(()),
        }
    }
}

/// How many of the first pieces are under half a cache line wide, lie side by side, and are alone in their chunks.
fn count_side_by_side(pieces: &[Queued], size: usize) -> usize {
    let first = &pieces[0].piece;
    let run_bytes = first.run.count as usize * size;
    if !(1..CACHE_LINE / 2).contains(&run_bytes) || first.step_between_runs().is_none() {
        return 0;
    }
    let most = (WOVEN_BYTES / run_bytes).min(MOST_STAGED_BYTES / (first.len() as usize * size));
    let is_next = |&number: &usize| {
        let piece = &pieces[number].piece;
        let is_alone = pieces.get(number + 1).is_none_or(|next| next.piece.key != piece.key);
        is_alone && (number == 0 || pieces[number - 1].piece.is_left_of(piece))
    };
    (0..most.min(pieces.len())).take_while(is_next).count()
}
