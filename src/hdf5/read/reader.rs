//! One worker: it gathers the pieces of a tile, and then decodes each chunk once for all of them.

use super::Region;
use super::convert::{Conversion, MarkerRule};
use super::external::RawFiles;
use super::flatten::{Content, Flattener, Segment};
use super::lookup::Lookup;
use super::piece::{self, Piece};
use super::tile::{Mover, Tile};
use crate::codec::{Decoder, Pipeline, is_seekable};
use crate::dtype::Dtype;
use crate::error::{ErrorKind, Result};
use crate::hdf5::file::{Dataset, Store};
use crate::hdf5::format::layout::ChunkEntry;
use crate::limits::within;
use crate::remedy::Remedy;

/// How many pieces wait at most, which bounds the memory for tiny chunks.
const MOST_PIECES: usize = 1 << 14;
/// How many chunks, and how many decoded bytes beyond one chunk's, stay open for the next tile.
const MOST_KEPT: usize = 64;
const MOST_KEPT_BYTES: u64 = 48 << 20;

#[derive(Default)]
pub struct Reader {
    pub(super) flattener: Flattener,
    pub(super) lookup: Lookup,
    pub(super) raw_files: RawFiles,
    queue: Queue,
    /// Whether an absent source reads as the fill value instead of failing.
    pub fills_absent: bool,
}

#[derive(Default)]
struct Queue {
    leaves: Vec<Leaf>,
    /// Each with its layer and the number of its leaf.
    pieces: Vec<(u32, u32, Piece)>,
    kept: Vec<Kept>,
    #[expect(clippy::vec_box, reason = "decoders are large, and move in and out for every chunk")]
    idle: Vec<Box<Decoder>>,
    mover: Mover,
}

/// A dataset that pieces come from, and how its values reach the output.
struct Leaf {
    dataset: Dataset,
    via: smallvec::SmallVec<[Dtype; 4]>,
    markers: MarkerRule,
    is_hole: bool,
}

/// A chunk that the next tile may want more of.
struct Kept {
    dataset: Dataset,
    key: u64,
    bytes: u64,
    decoder: Box<Decoder>,
}

impl Reader {
    /// Queues a region, which must not be empty. Values may reach the tile before [`Self::finish`].
    pub fn add(
        &mut self,
        dataset: &Dataset,
        region: &Region,
        markers: MarkerRule,
        tile: &mut Tile,
    ) -> Result<()> {
        let Self { flattener, lookup, raw_files, queue, fills_absent } = self;
        queue.mover.position = region.at;
        let added =
            flattener.flatten(dataset, region, &mut |Segment { dataset, region, content, via, layer }| {
                if let (Content::Absent(reason), false) = (content, *fills_absent) {
                    return Err(absence(reason.clone()));
                }
                let is_hole = !matches!(content, Content::Stored);
                let mut leaf = None;
                let mut push = |piece| {
                    let number = *leaf.get_or_insert_with(|| queue.leaf(dataset, via, markers, is_hole));
                    queue.pieces.push((layer, number, piece));
                    if queue.pieces.len() < MOST_PIECES {
                        return Ok(());
                    }
                    leaf = None;
                    queue.run(lookup, raw_files, *fills_absent, tile, false)
                };
                match dataset.index() {
                    _ if is_hole => push(Piece::constant(region)),
                    Some(index) => piece::cut(region, index.shape(), &index.key_strides, &mut push),
                    None => piece::cut(region, dataset.shape(), &[], &mut push),
                }
            });
        added.inspect_err(|_| self.abandon())
    }

    /// Decodes what is queued. With `keep`, the next tile carries on in the same chunks where it can.
    pub fn finish(&mut self, tile: &mut Tile, keep: bool) -> Result<()> {
        self.queue
            .run(&mut self.lookup, &mut self.raw_files, self.fills_absent, tile, keep)
            .inspect_err(|_| self.abandon())
    }

    /// Forgets what is queued.
    pub fn abandon(&mut self) {
        self.queue.pieces.clear();
        self.queue.leaves.clear();
    }

    /// The output position at which the last error arose.
    pub fn position(&self) -> u64 {
        self.queue.mover.position
    }

    /// Gives the datasets that store a region, and those whose fill value stands in for some of it.
    pub fn leaves(
        &mut self,
        dataset: &Dataset,
        region: &Region,
        mut visit: impl FnMut(&Dataset, Content),
    ) -> Result<()> {
        self.flattener.flatten(dataset, region, &mut |segment| {
            visit(segment.dataset, segment.content);
            Ok(())
        })
    }
}

fn absence(reason: crate::Error) -> crate::Error {
    reason.with_kind(ErrorKind::Missing).with_note("its values are missing").with_remedy(Remedy::set(
        "missing",
        "fill",
        "reads the fill value instead",
    ))
}

/// Where one chunk's bytes come from.
enum Bytes<'a> {
    Decoded(Box<Decoder>),
    Memory(&'a [u8]),
    /// One element again and again; zeros if it is empty.
    Repeated(&'a [u8]),
    External(&'a Dataset, &'a [crate::hdf5::format::external::Segment], &'a mut RawFiles, bool),
}

impl Bytes<'_> {
    #[inline]
    fn copy(&mut self, at: usize, out: &mut [u8]) -> Result<()> {
        match self {
            Self::Decoded(decoder) => return decoder.copy(at, out),
            Self::Memory(bytes) => out.copy_from_slice(&bytes[at..][..out.len()]),
            Self::Repeated(element) => repeat(element, at, out),
            Self::External(dataset, segments, files, fills_absent) => {
                return files.visit(dataset, segments, at as u64..(at + out.len()) as u64, |share, file| {
                    let out = &mut out[share.start as usize - at..share.end as usize - at];
                    match file {
                        Ok(file) => return file.copy(0, out),
                        Err(_) if *fills_absent => repeat(fill_of(dataset), share.start as usize, out),
                        Err(reason) => return Err(absence(reason)),
                    }
                    Ok(())
                });
            }
        }
        Ok(())
    }
}

fn fill_of(dataset: &Dataset) -> &[u8] {
    let fill = &dataset.stored.fill;
    if fill.len() == dataset.stored.datatype.size { fill } else { &[] }
}

fn repeat(element: &[u8], at: usize, out: &mut [u8]) {
    if element.iter().all(|byte| *byte == element[0]) {
        return out.fill(element.first().copied().unwrap_or(0));
    }
    let mut done = element.len().min(out.len());
    out[..done].iter_mut().enumerate().for_each(|(i, byte)| *byte = element[(at + i) % element.len()]);
    while done < out.len() {
        let more = done.min(out.len() - done);
        out.copy_within(..more, done);
        done += more;
    }
}

impl Queue {
    fn leaf(&mut self, dataset: &Dataset, via: &[Dtype], markers: MarkerRule, is_hole: bool) -> u32 {
        let is_same = |leaf: &Leaf| {
            (leaf.dataset.id(), &leaf.via[..], leaf.markers, leaf.is_hole)
                == (dataset.id(), via, markers, is_hole)
        };
        let back = self.leaves.iter().rev().take(MOST_KEPT).position(is_same).unwrap_or_else(|| {
            self.leaves.push(Leaf { dataset: dataset.clone(), via: via.into(), markers, is_hole });
            0
        });
        (self.leaves.len() - 1 - back) as u32
    }

    fn run(
        &mut self,
        lookup: &mut Lookup,
        raw_files: &mut RawFiles,
        fills_absent: bool,
        tile: &mut Tile,
        keep: bool,
    ) -> Result<()> {
        let (leaves, mut pieces) = (std::mem::take(&mut self.leaves), std::mem::take(&mut self.pieces));
        pieces.sort_by_key(|(layer, leaf, piece)| (*layer, *leaf, piece.key));
        let is_wanted = |kept: &Kept| {
            pieces.iter().any(|(_, leaf, piece)| {
                piece.key == kept.key && leaves[*leaf as usize].dataset.id() == kept.dataset.id()
            })
        };
        self.idle.extend(self.kept.extract_if(.., |kept| !is_wanted(kept)).map(|kept| kept.decoder));
        for of_leaf in pieces.chunk_by(|a, b| a.1 == b.1) {
            let Leaf { dataset, via, markers, is_hole } = &leaves[of_leaf[0].1 as usize];
            let mut run = || {
                let has_markers = dataset
                    .datatype()
                    .dtype()
                    .is_some_and(|stored| markers.applies(stored, dataset.filters()));
                let conversion = Conversion::new(dataset.datatype(), via, tile.dtype, has_markers, *is_hole)?;
                for of_chunk in of_leaf.chunk_by(|a, b| a.2.key == b.2.key) {
                    let key = of_chunk[0].2.key;
                    self.mover.position = of_chunk[0].2.at;
                    let mut bytes = match &dataset.stored.store {
                        Store::Compact(bytes) => Bytes::Memory(bytes),
                        Store::External(segments) => {
                            Bytes::External(dataset, segments, raw_files, fills_absent)
                        }
                        _ => self
                            .open(lookup, dataset, key)?
                            .map_or(Bytes::Repeated(fill_of(dataset)), Bytes::Decoded),
                    };
                    for (.., piece) in of_chunk {
                        self.mover.run(piece, dataset, &conversion, tile, |at, out| bytes.copy(at, out))?;
                    }
                    if let Bytes::Decoded(decoder) = bytes {
                        self.retire(dataset, key, decoder, keep);
                    }
                }
                Ok(())
            };
            run().map_err(|error| dataset.blame(error))?;
        }
        (self.leaves, self.pieces) = (leaves, pieces);
        self.leaves.clear();
        self.pieces.clear();
        Ok(())
    }

    /// A decoder for a chunk, or for contiguous values; none where nothing is stored.
    fn open(&mut self, lookup: &mut Lookup, dataset: &Dataset, key: u64) -> Result<Option<Box<Decoder>>> {
        if let Some(at) =
            self.kept.iter().position(|kept| (kept.key, kept.dataset.id()) == (key, dataset.id()))
        {
            return Ok(Some(self.kept.swap_remove(at).decoder));
        }
        let (file, element_size) = (dataset.file(), dataset.stored.datatype.size);
        let (entry, total) = match &dataset.stored.store {
            Store::Chunked(index) => {
                within!(file.limits(), chunk_bytes, index.bytes, "a chunk holds {} bytes", index.bytes);
                (lookup.chunk(dataset, index, key)?, index.bytes)
            }
            Store::Contiguous(address) => {
                let size = dataset.len() * element_size as u64;
                (address.map(|address| ChunkEntry { address, size, filter_mask: 0 }), size)
            }
            _ => (None, 0),
        };
        let Some(ChunkEntry { address, size, filter_mask }) = entry else { return Ok(None) };
        let registry = &file.context().options.registry;
        let pipeline = Pipeline {
            filters: dataset.filters(),
            skipped: filter_mask,
            registry,
            element_size,
            total: total as usize,
        };
        let mut decoder = self.idle.pop().unwrap_or_default();
        decoder.open(lookup.view(file)?, file.offset_of(address), size, pipeline)?;
        Ok(Some(decoder))
    }

    fn retire(&mut self, dataset: &Dataset, key: u64, decoder: Box<Decoder>, keep: bool) {
        let bytes =
            dataset.index().filter(|_| !is_seekable(dataset.filters())).map_or(0, |index| index.bytes);
        if keep
            && self.kept.len() < MOST_KEPT
            && self.kept.iter().map(|kept| kept.bytes).sum::<u64>() < MOST_KEPT_BYTES
        {
            self.kept.push(Kept { dataset: dataset.clone(), key, bytes, decoder });
        } else {
            self.idle.push(decoder);
        }
    }
}
