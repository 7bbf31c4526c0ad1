//! The chunks that one reader has open.

use std::sync::Arc;

use super::caching::{place_in_cache, release_if_done};
use super::chunk_bytes::ChunkBytes;
use super::filled::{Filled, is_deep};
use super::lookup::Lookup;
use super::piece::Usage;
use super::terms::Reuse;
use crate::buffer::Buffer;
use crate::codec::{Decoder, Pipeline, is_seekable};
use crate::error::Result;
use crate::hdf5::file::{CachedChunk, Dataset, Store};
use crate::hdf5::format::layout::ChunkEntry;
use crate::limits::within;

/// How many chunks, and how many decoded bytes beyond one chunk's, stay open for the next target.
const MOST_OPEN: usize = 64;
const MOST_OPEN_BYTES: u64 = 48 << 20;

#[derive(Default)]
pub struct OpenChunks {
    /// The chunks that the next target may want more of.
    kept: Vec<OpenChunk>,
    #[expect(clippy::vec_box, reason = "decoders are large, and move in and out for every chunk")]
    idle: Vec<Box<Decoder>>,
    /// The most by which the share of a chunk's stored bytes that was read has passed that of its decoded ones.
    pub excess: Option<f32>,
}

/// A chunk, or the contiguous values of a dataset.
pub struct OpenChunk {
    dataset: Dataset,
    key: u64,
    entry: ChunkEntry,
    /// The decoded bytes that it holds in memory.
    pub held_bytes: u64,
    /// Whether it has had its chance to leave a sample, by which its file is verified.
    is_sampled: bool,
    contents: Contents,
}

enum Contents {
    /// This reader decodes what it needs of the chunk.
    Own(Box<Decoder>),
    /// The cache has all of it.
    Shared(Arc<CachedChunk>),
}

impl OpenChunk {
    pub fn bytes(&mut self) -> ChunkBytes<'_> {
        match &mut self.contents {
            Contents::Own(decoder) => ChunkBytes::Decoded(decoder),
            Contents::Shared(cached) => ChunkBytes::Memory(cached.bytes()),
        }
    }

    /// Whether it is this chunk of this dataset.
    pub fn is(&self, dataset: &Dataset, key: u64) -> bool {
        self.key == key && self.dataset.id() == dataset.id()
    }
}

impl OpenChunks {
    /// Closes the chunks that are not wanted any more.
    pub fn retain(&mut self, is_wanted: impl Fn(&OpenChunk) -> bool) {
        for chunk in self.kept.extract_if(.., |chunk| !is_wanted(chunk)) {
            if let Contents::Own(decoder) = chunk.contents {
                self.idle.push(decoder);
            }
        }
    }

    /// Opens a chunk of which some is about to be used. None where the file stores no such thing.
    pub fn open(
        &mut self,
        lookup: &mut Lookup,
        dataset: &Dataset,
        usage: &Usage,
        reuse: Reuse,
    ) -> Result<Option<OpenChunk>> {
        let key = usage.key;
        if let Some(at) = self.kept.iter().position(|chunk| chunk.is(dataset, key)) {
            return Ok(Some(self.kept.swap_remove(at)));
        }
        let (entry, total) = match &dataset.stored.store {
            Store::Chunked(index) => {
                within!(
                    dataset.file().limits(),
                    chunk_bytes,
                    index.bytes,
                    "a chunk holds {} bytes",
                    index.bytes
                );
                (lookup.chunk(dataset, index, key)?, index.bytes)
            }
            Store::Contiguous(address) => {
                let size = dataset.decoded_bytes();
                (address.map(|address| ChunkEntry { address, size, filter_mask: 0 }), size)
            }
            _ => (None, 0),
        };
        let Some(entry) = entry else { return Ok(None) };
        let chunk = |contents, held_bytes| {
            Ok(Some(OpenChunk {
                dataset: dataset.clone(),
                key,
                entry,
                held_bytes,
                is_sampled: false,
                contents,
            }))
        };
        if let Some(cached) = place_in_cache(dataset, entry, usage, reuse) {
            match cached.fill(|| self.decode_whole(lookup, dataset, key, entry, total)) {
                Ok(()) => return chunk(Contents::Shared(cached), total),
                // The damage may lie outside the part that is wanted, which then reads as it does without the cache.
                Err(_) => dataset.stored.cache.release(key),
            }
        }
        let decoder = self.start_decoder(lookup, dataset, entry, total)?;
        chunk(Contents::Own(decoder), if is_seekable(dataset.filters()) { 0 } else { total })
    }

    /// Decodes all of a chunk, which has `total` bytes then, for the cache.
    fn decode_whole(
        &mut self,
        lookup: &mut Lookup,
        dataset: &Dataset,
        key: u64,
        entry: ChunkEntry,
        total: u64,
    ) -> Result<Buffer> {
        let mut decoder = self.start_decoder(lookup, dataset, entry, total)?;
        let decoded = decoder.take_all()?;
        dataset.sample_read(
            lookup.view(dataset.file())?,
            Some((key, entry)),
            decoder.stored_reached() as u64,
        )?;
        self.idle.push(decoder);
        Ok(decoded)
    }

    fn start_decoder(
        &mut self,
        lookup: &mut Lookup,
        dataset: &Dataset,
        entry: ChunkEntry,
        total: u64,
    ) -> Result<Box<Decoder>> {
        let file = dataset.file();
        // libhdf5 ignores whatever follows the values of a chunk that was written past all filters.
        let size = if entry.filter_mask == u32::MAX { entry.size.min(total) } else { entry.size };
        let pipeline = Pipeline {
            filters: dataset.filters(),
            skipped: entry.filter_mask,
            registry: &file.context().access.registry,
            element_size: dataset.stored.datatype.size,
            total: total as usize,
        };
        let mut decoder = self.idle.pop().unwrap_or_default();
        decoder.open(lookup.view(file)?, file.offset_of(entry.address), size, pipeline)?;
        Ok(decoder)
    }

    /// Notes how much of a chunk was read, and closes it unless the next target is likely to want more of it.
    pub fn retire(
        &mut self,
        lookup: &mut Lookup,
        chunk: OpenChunk,
        usage: &Usage,
        reuse: Reuse,
        has_more_rows: bool,
    ) -> Result<()> {
        let OpenChunk { dataset, key, entry, .. } = &chunk;
        let index = dataset.index();
        match &chunk.contents {
            Contents::Own(decoder) => {
                let reached = decoder.stored_reached() as u64;
                if let Some(index) = index {
                    let decoded_share =
                        (usage.end * dataset.stored.datatype.size as u64) as f32 / index.bytes as f32;
                    let excess = reached as f32 / entry.size as f32 - decoded_share;
                    self.excess = Some(self.excess.map_or(excess, |known| known.max(excess)));
                }
                // Contiguous values are one long chunk, so each read of them is a place of its own.
                if !chunk.is_sampled || index.is_none() {
                    dataset.sample_read(
                        lookup.view(dataset.file())?,
                        index.map(|_| (*key, *entry)),
                        reached,
                    )?;
                }
            }
            Contents::Shared(cached) => release_if_done(dataset, cached, usage, reuse),
        }

        let has_more = match index {
            Some(index) => (has_more_rows || is_deep(index)) && usage.end < Filled::of(index, *key).end,
            None => has_more_rows,
        };
        let has_room = || {
            self.kept.len() < MOST_OPEN
                && self.kept.iter().map(|kept| kept.held_bytes).sum::<u64>() < MOST_OPEN_BYTES
        };
        if has_more && has_room() {
            self.kept.push(OpenChunk { is_sampled: true, ..chunk });
        } else if let Contents::Own(decoder) = chunk.contents {
            self.idle.push(decoder);
        }
        Ok(())
    }
}
