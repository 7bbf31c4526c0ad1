//! One worker: it gathers the pieces of a target, and then decodes each chunk once for all of them.

use super::chunk_bytes::absence;
use super::chunk_reader::{ChunkReader, Leaf, Queued};
use super::flatten::{Content, Flattener, Stretch};
use super::piece::{self, Piece};
use super::region::Region;
use super::target::Target;
use super::terms::Terms;
use crate::dtype::Dtype;
use crate::error::Result;
use crate::hdf5::file::Dataset;
use crate::limits::reserve;

/// How many pieces wait at most, which bounds the memory for tiny chunks. For a large target they may take as much
/// memory as it does, so that a list of frames does not come back to each chunk.
const MOST_PIECES: usize = 1 << 14;
/// A new leaf is compared with this many before it.
const LATEST_LEAVES: usize = 64;

/// Reads regions into a target: [`add`](Self::add) each of them, and then [`finish`](Self::finish).
#[derive(Default)]
pub struct Reader<'a> {
    pub(super) flattener: Flattener,
    pub(super) chunk_reader: ChunkReader<'a>,
    queue: Queue,
}

/// The pieces that wait to be decoded.
#[derive(Default)]
struct Queue {
    leaves: Vec<Leaf>,
    pieces: Vec<Queued>,
}

impl<'a> Reader<'a> {
    /// Makes it one of the readers of a pass.
    pub(super) fn answer_to(&mut self, terms: &'a Terms<'a>) {
        self.chunk_reader.meter.terms = Some(terms);
    }

    /// Sets whether an absent source reads as the fill value instead of failing.
    pub fn fill_absent(&mut self, fills: bool) {
        self.chunk_reader.fills_absent = fills;
    }

    /// Queues a region, which must not be empty. Values may reach the target before [`Self::finish`].
    ///
    /// The target's inspector hears the `tag` with the region's values.
    pub fn add(&mut self, dataset: &Dataset, region: &Region, tag: usize, target: &mut Target) -> Result<()> {
        let Self { flattener, chunk_reader, queue } = self;
        chunk_reader.mover.position = region.at;
        let added =
            flattener.flatten(dataset, region, &mut |stretch| queue.add(chunk_reader, stretch, tag, target));
        added.inspect_err(|_| self.abandon())
    }

    /// Decodes what is queued. With `has_more_rows`, the next target carries on in the same chunks where it can.
    pub fn finish(&mut self, target: &mut Target, has_more_rows: bool) -> Result<()> {
        self.queue.run(&mut self.chunk_reader, target, has_more_rows).inspect_err(|_| self.abandon())
    }

    /// Forgets what is queued.
    pub fn abandon(&mut self) {
        self.queue.pieces.clear();
        self.queue.leaves.clear();
    }

    /// Lets go of its files, which the pool may then close.
    pub fn close_files(&mut self) {
        self.chunk_reader.lookup.close_files();
    }

    /// Counts bytes that came from elsewhere, so that the pass's caller is asked as often whether to go on.
    pub fn count_work(&mut self, bytes: usize) -> Result<()> {
        self.chunk_reader.meter.count_stored(bytes as u64, 0)
    }

    /// The output position at which the last error arose.
    pub fn position(&self) -> u64 {
        self.chunk_reader.mover.position
    }

    /// The most by which its chunks' fronts took more stored bytes than their share, since the last call.
    pub(super) fn take_excess(&mut self) -> Option<f32> {
        self.chunk_reader.chunks.excess.take()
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

impl Queue {
    /// Queues the pieces of a stretch, and reads the queue whenever it is full.
    fn add(
        &mut self,
        reader: &mut ChunkReader,
        stretch: Stretch,
        tag: usize,
        target: &mut Target,
    ) -> Result<()> {
        let Stretch { dataset, region, content, via, layer } = stretch;
        if let Content::Absent(reason) = content
            && !reader.fills_absent
        {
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
            self.run(reader, target, false)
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

    /// Reads all the pieces, from the lowest layer up, and empties the queue.
    fn run(&mut self, reader: &mut ChunkReader, target: &mut Target, has_more_rows: bool) -> Result<()> {
        let mut leaves = std::mem::take(&mut self.leaves);
        let mut pieces = std::mem::take(&mut self.pieces);
        pieces.sort_by_key(|queued| (queued.layer, queued.leaf, queued.piece.key));

        reader.chunks.retain(|chunk| {
            pieces.iter().any(|queued| chunk.is(&leaves[queued.leaf as usize].dataset, queued.piece.key))
        });

        reader.count_holes(&leaves, &pieces)?;
        for of_leaf in pieces.chunk_by(|a, b| a.leaf == b.leaf) {
            let leaf = &leaves[of_leaf[0].leaf as usize];
            reader
                .read_leaf(leaf, of_leaf, target, has_more_rows)
                .map_err(|error| leaf.dataset.blame(error))?;
        }
        // The vectors go back for the sake of their memory.
        leaves.clear();
        pieces.clear();
        self.leaves = leaves;
        self.pieces = pieces;
        Ok(())
    }
}
