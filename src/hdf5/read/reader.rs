//! One worker: it gathers the pieces of a target, and then decodes each chunk once for all of them.

use smallvec::SmallVec;

use super::chunk_bytes::{ChunkBytes, absence};
use super::convert::Conversion;
use super::crosswise::{Crosswise, Tiles};
use super::external::RawFiles;
use super::flatten::{Content, Flattener, Stretch};
use super::lookup::Lookup;
use super::mover::Mover;
use super::open_chunks::OpenChunks;
use super::piece::{self, Loop, Piece, Usage};
use super::region::Region;
use super::scatter::{has_short_runs, scatter};
use super::target::{Origin, Target, Unremarkable};
use super::terms::{Meter, Terms};
use crate::buffer::Buffer;
use crate::dtype::Dtype;
use crate::error::Result;
use crate::hdf5::file::{Dataset, Store};
use crate::limits::reserve;

/// How many pieces wait at most, which bounds the memory for tiny chunks. For a large target they may take as much
/// memory as it does, so that a list of frames does not come back to each chunk.
const MOST_PIECES: usize = 1 << 14;
/// The most stored bytes that are put in their order before they are converted.
const MOST_STAGED_BYTES: usize = 16 << 20;
/// A new leaf is compared with this many before it.
const LATEST_LEAVES: usize = 64;

#[derive(Default)]
pub struct Reader<'a> {
    pub(super) flattener: Flattener,
    pub(super) queue: Queue<'a>,
}

/// The pieces that wait to be decoded, and the means to do that.
#[derive(Default)]
pub struct Queue<'a> {
    pub lookup: Lookup,
    pub raw_files: RawFiles,
    fills_absent: bool,
    leaves: Vec<Leaf>,
    pieces: Vec<Queued>,
    pub chunks: OpenChunks,
    mover: Mover,
    tiles: Tiles,
    /// Scratch for short runs, and for a whole target's stored values.
    fetched: Buffer,
    staged: Buffer,
    pub meter: Meter<'a>,
}

/// A dataset that pieces come from, and how its values reach the output.
struct Leaf {
    dataset: Dataset,
    via: SmallVec<[Dtype; 4]>,
    tag: usize,
    is_hole: bool,
}

struct Queued {
    layer: u32,
    /// The number of its leaf.
    leaf: u32,
    piece: Piece,
}

impl<'a> Reader<'a> {
    /// Makes it one of the readers of a pass.
    pub(super) fn answer_to(&mut self, terms: &'a Terms<'a>) {
        self.queue.meter.terms = Some(terms);
    }

    /// Sets whether an absent source reads as the fill value instead of failing.
    pub fn fill_absent(&mut self, fills: bool) {
        self.queue.fills_absent = fills;
    }

    /// Queues a region, which must not be empty. Values may reach the target before [`Self::finish`].
    ///
    /// The target's inspector hears the `tag` with the region's values.
    pub fn add(&mut self, dataset: &Dataset, region: &Region, tag: usize, target: &mut Target) -> Result<()> {
        let Self { flattener, queue } = self;
        queue.mover.position = region.at;
        let added = flattener.flatten(dataset, region, &mut |stretch| queue.add(stretch, tag, target));
        added.inspect_err(|_| self.abandon())
    }

    /// Decodes what is queued. With `has_more_rows`, the next target carries on in the same chunks where it can.
    pub fn finish(&mut self, target: &mut Target, has_more_rows: bool) -> Result<()> {
        self.queue.run(target, has_more_rows).inspect_err(|_| self.abandon())
    }

    /// Forgets what is queued.
    pub fn abandon(&mut self) {
        self.queue.pieces.clear();
        self.queue.leaves.clear();
    }

    /// Lets go of its files, which the pool may then close.
    pub fn close_files(&mut self) {
        self.queue.lookup.close_files();
    }

    /// Counts bytes that came from elsewhere, so that the pass's caller is asked as often whether to go on.
    pub fn count_work(&mut self, bytes: usize) -> Result<()> {
        self.queue.meter.count_stored(bytes as u64, 0)
    }

    /// The output position at which the last error arose.
    pub fn position(&self) -> u64 {
        self.queue.mover.position
    }

    pub(super) fn take_excess(&mut self) -> Option<f32> {
        self.queue.chunks.excess.take()
    }

    /// Gives the datasets that store a region, and those whose fill value stands in for some of it.
    pub fn leaves(
        &mut self,
        dataset: &Dataset,
        region: &Region,
        mut visit: impl FnMut(&Dataset, Content),
    ) -> Result<()> {
        self.flattener.flatten(dataset, region, &mut |stretch| {
            visit(stretch.dataset, stretch.content);
            Ok(())
        })
    }
}

impl Queue<'_> {
    fn add(&mut self, stretch: Stretch, tag: usize, target: &mut Target) -> Result<()> {
        let Stretch { dataset, region, content, via, layer } = stretch;
        if let (Content::Absent(reason), false) = (content, self.fills_absent) {
            return Err(absence(reason.clone()));
        }
        let is_hole = !matches!(content, Content::Stored);
        let target_bytes = target.slices.len() * target.slices.first().map_or(0, |slice| slice.len());
        let most_pieces = MOST_PIECES.max(target_bytes / size_of::<Queued>());
        let mut known_leaf = None;
        let mut push = |piece| {
            let leaf = *known_leaf.get_or_insert_with(|| self.leaf(dataset, via, tag, is_hole));
            reserve(&mut self.pieces, 1)?;
            self.pieces.push(Queued { layer, leaf, piece });
            if self.pieces.len() < most_pieces {
                return Ok(());
            }
            known_leaf = None;
            self.run(target, false)
        };
        if is_hole { push(Piece::constant(region)) } else { piece::cut(region, dataset, &mut push) }
    }

    /// The number of a leaf, which is added unless it is among the latest.
    fn leaf(&mut self, dataset: &Dataset, via: &[Dtype], tag: usize, is_hole: bool) -> u32 {
        let is_same = |leaf: &Leaf| {
            leaf.dataset.id() == dataset.id()
                && *leaf.via == *via
                && leaf.tag == tag
                && leaf.is_hole == is_hole
        };
        let from_the_end =
            self.leaves.iter().rev().take(LATEST_LEAVES).position(is_same).unwrap_or_else(|| {
                self.leaves.push(Leaf { dataset: dataset.clone(), via: via.into(), tag, is_hole });
                0
            });
        (self.leaves.len() - 1 - from_the_end) as u32
    }

    fn run(&mut self, target: &mut Target, has_more_rows: bool) -> Result<()> {
        let mut leaves = std::mem::take(&mut self.leaves);
        let mut pieces = std::mem::take(&mut self.pieces);
        pieces.sort_by_key(|queued| (queued.layer, queued.leaf, queued.piece.key));

        self.chunks.retain(|chunk| {
            pieces.iter().any(|queued| chunk.is(&leaves[queued.leaf as usize].dataset, queued.piece.key))
        });

        for of_leaf in pieces.chunk_by(|a, b| a.leaf == b.leaf) {
            let leaf = &leaves[of_leaf[0].leaf as usize];
            self.run_leaf(leaf, of_leaf, target, has_more_rows).map_err(|error| leaf.dataset.blame(error))?;
        }
        // The vectors go back for the sake of their memory.
        leaves.clear();
        pieces.clear();
        self.leaves = leaves;
        self.pieces = pieces;
        Ok(())
    }

    fn run_leaf(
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
        let conversion = Conversion::through(dataset.datatype(), via, target.dtype, unremarkable)?;
        let size = conversion.size;
        let count = target.slices.len() * target.slice_len;
        let is_staged = !is_plain(&conversion, target)
            && (conversion.is_identity() || count * size <= MOST_STAGED_BYTES)
            && has_short_runs(&pieces[0].piece, size)
            && dataset.field_names().is_empty()
            && pieces[0].layer == pieces[pieces.len() - 1].layer
            && pieces.iter().map(|queued| queued.piece.len()).sum::<u64>() == count as u64;
        if !is_staged {
            return self.run_chunks(dataset, &conversion, pieces, target, has_more_rows);
        }

        // Short runs that fill the target are first put in their order, and then finished as one long run.
        let as_stored = Conversion::new(dataset.datatype(), None)?;
        let whole = Piece::new(0, 0, 0, &[Loop { count: count as u64, from_step: 1, at_step: 1 }]);
        if conversion.is_identity() {
            let mut in_place = Target { slices: target.slices, dtype: None, inspector: None, ..*target };
            self.run_chunks(dataset, &as_stored, pieces, &mut in_place, has_more_rows)?;
            return self.mover.run(&whole, dataset, &conversion, target, |_, _| Ok(()));
        }
        let mut staged = std::mem::take(&mut self.staged);
        let slices = &mut [staged.resize(count * size)?];
        let mut stage = Target { slices, slice_len: count, dtype: None, inspector: None };
        self.run_chunks(dataset, &as_stored, pieces, &mut stage, has_more_rows)?;
        self.mover.run(&whole, dataset, &conversion, target, |at, out| {
            ChunkBytes::Memory(staged.get()).copy(at, out)
        })?;
        self.staged = staged;
        Ok(())
    }

    /// Opens each chunk of one dataset once, for all its pieces.
    fn run_chunks(
        &mut self,
        dataset: &Dataset,
        conversion: &Conversion,
        pieces: &[Queued],
        target: &mut Target,
        has_more_rows: bool,
    ) -> Result<()> {
        let record_size = dataset.stored.datatype.size;
        let may_scatter = is_plain(conversion, target) && conversion.size == record_size;
        for of_chunk in pieces.chunk_by(|a, b| a.piece.key == b.piece.key) {
            self.mover.position = of_chunk[0].piece.at;
            let usage = Usage::of(of_chunk.iter().map(|queued| &queued.piece));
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
                ChunkBytes::Repeated(_) => self.meter.count_fill(used_bytes, self.fills_absent)?,
                _ => self.meter.count_stored(used_bytes, decoded_bytes)?,
            }
            for Queued { piece, .. } in of_chunk {
                if let ChunkBytes::Decoded(decoder) = &mut bytes {
                    let step = piece.step_between_runs().unwrap_or(0).max(piece.run.from_step);
                    decoder.expect(step as usize * record_size, piece.end() as usize * record_size);
                }
                if let Some(crosswise) = Crosswise::of(piece, record_size) {
                    let fetch = |at: usize, out: &mut [u8]| bytes.copy(at, out);
                    crosswise.for_each_tile(&mut self.tiles, fetch, |piece, tile| {
                        self.mover.run(piece, dataset, conversion, target, |at, out| {
                            ChunkBytes::Memory(tile).copy(at, out)
                        })
                    })?;
                } else if may_scatter && has_short_runs(piece, record_size) && bytes.is_stored_here() {
                    scatter(piece, record_size, &mut bytes, target.slices, &mut self.fetched)?;
                } else {
                    self.mover.run(piece, dataset, conversion, target, |at, out| bytes.copy(at, out))?;
                }
            }
            if let Some(chunk) = chunk {
                self.chunks.retire(&mut self.lookup, chunk, &usage, self.meter.reuse(), has_more_rows)?;
            }
        }
        Ok(())
    }
}

/// Whether stored bytes go into a target as they are, and unseen.
fn is_plain(conversion: &Conversion, target: &Target) -> bool {
    conversion.is_identity() && !target.inspector.as_ref().is_some_and(|inspector| inspector.wants_values())
}
