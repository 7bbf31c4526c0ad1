//! One worker: it gathers the pieces of a target, and then decodes each chunk once for all of them.

use smallvec::SmallVec;

use super::convert::Conversion;
use super::crosswise::{Crosswise, Tiles};
use super::external::RawFiles;
use super::flatten::{Content, Flattener, Stretch};
use super::lookup::Lookup;
use super::mover::Mover;
use super::piece::{self, Piece};
use super::region::Region;
use super::target::{Origin, Target, Unremarkable};
use crate::codec::{Decoder, Pipeline, is_seekable};
use crate::dtype::Dtype;
use crate::error::{Error, ErrorKind, Result};
use crate::hdf5::file::{Dataset, Store};
use crate::hdf5::format::external::Segment;
use crate::hdf5::format::layout::ChunkEntry;
use crate::limits::within;
use crate::remedy::Remedy;

/// How many pieces wait at most, which bounds the memory for tiny chunks.
const MOST_PIECES: usize = 1 << 14;
/// How many chunks, and how many decoded bytes beyond one chunk's, stay open for the next target.
const MOST_OPEN: usize = 64;
const MOST_OPEN_BYTES: u64 = 48 << 20;

#[derive(Default)]
pub struct Reader {
    pub(super) flattener: Flattener,
    pub(super) queue: Queue,
}

/// The pieces that wait to be decoded, and the means to do that.
#[derive(Default)]
pub struct Queue {
    pub lookup: Lookup,
    pub raw_files: RawFiles,
    fills_absent: bool,
    leaves: Vec<Leaf>,
    pieces: Vec<Queued>,
    /// The chunks that the next target may want more of.
    open_chunks: Vec<OpenChunk>,
    #[expect(clippy::vec_box, reason = "decoders are large, and move in and out for every chunk")]
    idle: Vec<Box<Decoder>>,
    mover: Mover,
    tiles: Tiles,
    /// The most by which the share of a chunk's stored bytes that was read has passed that of its decoded ones.
    excess: Option<f32>,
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

struct OpenChunk {
    dataset: Dataset,
    key: u64,
    entry: ChunkEntry,
    /// The decoded bytes that its decoder holds.
    bytes: u64,
    is_sampled: bool,
    decoder: Box<Decoder>,
}

impl Reader {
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

    /// Decodes what is queued. With `keeps_chunks`, the next target carries on in the same chunks where it can.
    pub fn finish(&mut self, target: &mut Target, keeps_chunks: bool) -> Result<()> {
        self.queue.run(target, keeps_chunks).inspect_err(|_| self.abandon())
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

    /// The output position at which the last error arose.
    pub fn position(&self) -> u64 {
        self.queue.mover.position
    }

    pub(super) fn take_excess(&mut self) -> Option<f32> {
        self.queue.excess.take()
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

pub fn absence(reason: Error) -> Error {
    let remedy = Remedy::set("missing", "fill", "reads the fill value instead");
    reason.with_kind(ErrorKind::Missing).with_note("its values are missing").with_remedy(remedy)
}

impl Queue {
    fn add(&mut self, stretch: Stretch, tag: usize, target: &mut Target) -> Result<()> {
        let Stretch { dataset, region, content, via, layer } = stretch;
        if let (Content::Absent(reason), false) = (content, self.fills_absent) {
            return Err(absence(reason.clone()));
        }
        let is_hole = !matches!(content, Content::Stored);
        let mut known_leaf = None;
        let mut push = |piece| {
            let leaf = *known_leaf.get_or_insert_with(|| self.leaf(dataset, via, tag, is_hole));
            self.pieces.push(Queued { layer, leaf, piece });
            if self.pieces.len() < MOST_PIECES {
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
        let from_the_end = self.leaves.iter().rev().take(MOST_OPEN).position(is_same).unwrap_or_else(|| {
            self.leaves.push(Leaf { dataset: dataset.clone(), via: via.into(), tag, is_hole });
            0
        });
        (self.leaves.len() - 1 - from_the_end) as u32
    }

    fn run(&mut self, target: &mut Target, keeps_chunks: bool) -> Result<()> {
        let mut leaves = std::mem::take(&mut self.leaves);
        let mut pieces = std::mem::take(&mut self.pieces);
        pieces.sort_by_key(|queued| (queued.layer, queued.leaf, queued.piece.key));

        let is_wanted = |open: &OpenChunk| {
            let is_its = |queued: &Queued| {
                queued.piece.key == open.key && leaves[queued.leaf as usize].dataset.id() == open.dataset.id()
            };
            pieces.iter().any(is_its)
        };
        self.idle.extend(self.open_chunks.extract_if(.., |open| !is_wanted(open)).map(|open| open.decoder));

        for of_leaf in pieces.chunk_by(|a, b| a.leaf == b.leaf) {
            let leaf = &leaves[of_leaf[0].leaf as usize];
            self.run_leaf(leaf, of_leaf, target, keeps_chunks).map_err(|error| leaf.dataset.blame(error))?;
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
        keeps_chunks: bool,
    ) -> Result<()> {
        let Leaf { dataset, via, tag, is_hole } = leaf;
        let unremarkable = match &mut target.inspector {
            Some(inspector) => inspector.begin(Origin { dataset, tag: *tag, is_hole: *is_hole }),
            None => Unremarkable::ALL,
        };
        let conversion = Conversion::through(dataset.datatype(), via, target.dtype, unremarkable)?;
        for of_chunk in pieces.chunk_by(|a, b| a.piece.key == b.piece.key) {
            self.mover.position = of_chunk[0].piece.at;
            let mut chunk = self.open(dataset, of_chunk[0].piece.key)?;
            let mut bytes = match (&mut chunk, &dataset.stored.store) {
                (Some(chunk), _) => Bytes::Decoded(&mut chunk.decoder),
                (None, Store::Compact(bytes)) => Bytes::Memory(bytes),
                (None, Store::External(segments)) => Bytes::External {
                    dataset,
                    segments,
                    files: &mut self.raw_files,
                    fills_absent: self.fills_absent,
                },
                (None, _) => Bytes::Repeated(dataset.fill()),
            };
            for Queued { piece, .. } in of_chunk {
                let fetch = |at: usize, out: &mut [u8]| bytes.copy(at, out);
                match Crosswise::of(piece, dataset.stored.datatype.size) {
                    None => self.mover.run(piece, dataset, &conversion, target, fetch)?,
                    Some(crosswise) => crosswise.for_each_tile(&mut self.tiles, fetch, |piece, tile| {
                        self.mover.run(piece, dataset, &conversion, target, |at, out| {
                            Bytes::Memory(tile).copy(at, out)
                        })
                    })?,
                }
            }
            if let Some(chunk) = chunk {
                let end = of_chunk.iter().map(|queued| queued.piece.end()).max().unwrap_or(0);
                self.retire(chunk, end, keeps_chunks)?;
            }
        }
        Ok(())
    }

    /// Opens a chunk, or contiguous values. None where the file stores no such thing.
    fn open(&mut self, dataset: &Dataset, key: u64) -> Result<Option<OpenChunk>> {
        if let Some(at) =
            self.open_chunks.iter().position(|open| open.key == key && open.dataset.id() == dataset.id())
        {
            return Ok(Some(self.open_chunks.swap_remove(at)));
        }
        let file = dataset.file();
        let element_size = dataset.stored.datatype.size;
        let (entry, total) = match &dataset.stored.store {
            Store::Chunked(index) => {
                within!(file.limits(), chunk_bytes, index.bytes, "a chunk holds {} bytes", index.bytes);
                (self.lookup.chunk(dataset, index, key)?, index.bytes)
            }
            Store::Contiguous(address) => {
                let size = dataset.len() * element_size as u64;
                (address.map(|address| ChunkEntry { address, size, filter_mask: 0 }), size)
            }
            _ => (None, 0),
        };
        let Some(entry) = entry else { return Ok(None) };
        // libhdf5 ignores whatever follows the values of a chunk that was written past all filters.
        let size = if entry.filter_mask == u32::MAX { entry.size.min(total) } else { entry.size };
        let pipeline = Pipeline {
            filters: dataset.filters(),
            skipped: entry.filter_mask,
            registry: &file.context().access.registry,
            element_size,
            total: total as usize,
        };
        let mut decoder = self.idle.pop().unwrap_or_default();
        decoder.open(self.lookup.view(file)?, file.offset_of(entry.address), size, pipeline)?;
        let bytes = if is_seekable(dataset.filters()) { 0 } else { total };
        Ok(Some(OpenChunk { dataset: dataset.clone(), key, entry, bytes, is_sampled: false, decoder }))
    }

    /// Notes how much of a chunk was read for its elements before `end`, and closes it or keeps it open.
    fn retire(&mut self, chunk: OpenChunk, end: u64, keeps_chunks: bool) -> Result<()> {
        let OpenChunk { dataset, key, entry, decoder, .. } = &chunk;
        let reached = decoder.stored_reached() as u64;
        if let Some(index) = dataset.index() {
            let decoded_share = (end * dataset.stored.datatype.size as u64) as f32 / index.bytes as f32;
            let excess = reached as f32 / entry.size as f32 - decoded_share;
            self.excess = Some(self.excess.map_or(excess, |known| known.max(excess)));
        }
        // Contiguous values are one long chunk, so each read of them is a place of its own.
        if !chunk.is_sampled || dataset.index().is_none() {
            let view = self.lookup.view(dataset.file())?;
            dataset.sample_read(view, dataset.index().map(|_| (*key, *entry)), reached)?;
        }

        let has_room = || {
            self.open_chunks.len() < MOST_OPEN
                && self.open_chunks.iter().map(|open| open.bytes).sum::<u64>() < MOST_OPEN_BYTES
        };
        // A chunk that holds several planes is likely to be wanted for the next of them.
        let is_deep =
            dataset.chunk_shape().is_some_and(|shape| shape.iter().rev().skip(2).any(|&len| len > 1));
        if (keeps_chunks || is_deep) && has_room() {
            self.open_chunks.push(OpenChunk { is_sampled: true, ..chunk });
        } else {
            self.idle.push(chunk.decoder);
        }
        Ok(())
    }
}

/// Where one chunk's bytes come from.
enum Bytes<'a> {
    Decoded(&'a mut Decoder),
    Memory(&'a [u8]),
    /// One element again and again; zeros if it is empty.
    Repeated(&'a [u8]),
    External {
        dataset: &'a Dataset,
        segments: &'a [Segment],
        files: &'a mut RawFiles,
        fills_absent: bool,
    },
}

impl Bytes<'_> {
    #[inline]
    fn copy(&mut self, at: usize, out: &mut [u8]) -> Result<()> {
        match self {
            Self::Decoded(decoder) => return decoder.copy(at, out),
            Self::Memory(bytes) => out.copy_from_slice(&bytes[at..][..out.len()]),
            Self::Repeated(element) => repeat(element, at, out),
            Self::External { dataset, segments, files, fills_absent } => {
                return files.visit(dataset, segments, at as u64..(at + out.len()) as u64, |share, file| {
                    let out = &mut out[share.start as usize - at..share.end as usize - at];
                    match file {
                        Ok(file) => return file.copy(0, out),
                        Err(_) if *fills_absent => repeat(dataset.fill(), share.start as usize, out),
                        Err(reason) => return Err(absence(reason)),
                    }
                    Ok(())
                });
            }
        }
        Ok(())
    }
}

/// Fills `out` with the bytes from `at` on of an endless row of one element.
fn repeat(element: &[u8], at: usize, out: &mut [u8]) {
    if element.iter().all(|byte| *byte == element[0]) {
        return out.fill(element.first().copied().unwrap_or(0));
    }
    let mut done = element.len().min(out.len());
    for (i, byte) in out[..done].iter_mut().enumerate() {
        *byte = element[(at + i) % element.len()];
    }
    while done < out.len() {
        let more = done.min(out.len() - done);
        out.copy_within(..more, done);
        done += more;
    }
}
