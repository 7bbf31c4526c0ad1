//! Datasets: their description, and where their values are stored. The `read` layer reads them.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};

use super::attribute::Attribute;
use super::chunk_cache::{CachedChunk, ChunkCache, ChunkVersion};
use super::chunk_index::{Chunk, ChunkIndex, PAGE_LEN, Page};
use super::handle::File;
use super::place::Place;
use super::raw_file::RawFile;
use super::virtual_dataset::{self, Measure};
use crate::codec::Filter;
use crate::error::{Result, ensure, error};
use crate::executor;
use crate::hdf5::format::dataspace::Dataspace;
use crate::hdf5::format::datatype::Datatype;
use crate::hdf5::format::external::{self, Segment};
use crate::hdf5::format::layout::ChunkEntry;
use crate::hdf5::format::object_header::{ObjectHeader, kind};
use crate::hdf5::format::{Metadata, UNLIMITED, fill, filters, layout};
use crate::limits::{product, reserve};
use crate::lock::{lock, remembered};
use crate::storage::{MOST_IN_FLIGHT, View};

/// An array in a file. Clones share it.
///
/// ```
/// let frames = h5frames::File::open("fixtures/eiger/scan_data_000001.h5")?.dataset("entry/data/data")?;
/// assert_eq!(frames.chunk_shape(), Some(&[1, 1062, 1028][..]));
/// let corner = frames.read_slice::<u32>(&[(2..4).into(), (0..9).into()])?;
/// assert_eq!(corner.shape(), [2, 9, 1028]);
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone)]
pub struct Dataset {
    pub(crate) stored: Arc<Stored>,
    field: Option<Arc<Field>>,
}

pub type Virtual = virtual_dataset::Virtual<Dataset>;
pub type Mapping = virtual_dataset::Mapping<Dataset>;
pub type SourceDataset = virtual_dataset::SourceDataset<Dataset>;

/// The part of a stored compound that is read.
struct Field {
    /// The names that lead to it.
    names: Vec<String>,
    offset: usize,
    datatype: Datatype,
}

/// What a dataset's header says.
pub struct Stored {
    pub place: Place,
    pub space: Dataspace,
    pub datatype: Datatype,
    pub fill: fill::Fill,
    pub filters: Vec<Filter>,
    pub store: Store,
    /// One for each segment of external storage.
    pub raw_files: Vec<OnceLock<RawFile>>,
    pub cache: ChunkCache,
    /// What [`storage_checksum`] gave when it was opened.
    pub storage_checksum: u32,
    /// The generation of its file in which it was last known to be unchanged.
    pub verified: AtomicU64,
    /// The page of its chunk index that was read last, with the generation of its file then.
    latest_page: Mutex<Option<(u64, Page)>>,
}

/// A checksum of the messages that say how a dataset's values are stored. Appending changes none of them.
pub fn storage_checksum(header: &ObjectHeader) -> Result<u32> {
    let mut checksum = 0;
    for kind in [kind::DATATYPE, kind::LAYOUT, kind::FILTERS, kind::EXTERNAL] {
        if let Some(body) = header.all(kind).next() {
            checksum = zlib_rs::crc32::crc32(checksum, &body?);
        }
    }
    Ok(checksum)
}

/// A dataset's [`Layout`], with what it takes to find the values.
pub enum Store {
    Compact(Vec<u8>),
    /// The address is undefined until something is written.
    Contiguous(Option<u64>),
    External(Vec<Segment>),
    Chunked(ChunkIndex),
    Virtual(Virtual),
}

/// The bytes that values take in the file, and in memory.
pub struct Sizes {
    pub stored: u64,
    pub decoded: u64,
}

/// Where a dataset's values are. It displays as a lower-case word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// In its header.
    Compact,
    /// In one stretch of the file.
    Contiguous,
    /// In raw files.
    External,
    /// In chunks, which may be compressed.
    Chunked,
    /// In other datasets.
    Virtual,
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Dataset {
    /// Parses a header. The shape of an unlimited virtual dataset depends on its sources, which `measure` opens.
    pub(super) fn parse(
        place: Place,
        header: &ObjectHeader,
        metadata: &Metadata,
        measure: &Measure<Self>,
    ) -> Result<Self> {
        let lacks = |what: &str| error!(Damaged, "the dataset has no {what}");
        let mut space = header.parse(kind::DATASPACE, Dataspace::parse)?.ok_or_else(|| lacks("shape"))?;
        let datatype = header.parse(kind::DATATYPE, |cursor| Datatype::parse(cursor, metadata.limits, 0))?;
        let datatype = datatype.ok_or_else(|| lacks("type"))?;
        let size = datatype.size as u64;
        let bytes = product(space.shape.iter().copied().chain([size]))?;
        let fill = match header.parse(kind::FILL, fill::parse)? {
            Some(fill) => fill,
            None => header.parse(kind::OLD_FILL, fill::parse_old)?.unwrap_or_default(),
        };
        let segments = header.parse(kind::EXTERNAL, |cursor| external::parse(cursor, metadata))?;
        let too_short = |len: u64| error!(Damaged, "{len} bytes are stored for a dataset of {bytes}");
        let store = match header.parse(kind::LAYOUT, layout::Layout::parse)?.ok_or_else(|| lacks("layout"))? {
            layout::Layout::Compact(stored) if (stored.len() as u64) < bytes => {
                return Err(too_short(stored.len() as u64));
            }
            layout::Layout::Compact(stored) => Store::Compact(stored),
            layout::Layout::Contiguous { address: Some(_), len: Some(len) } if len < bytes => {
                return Err(too_short(len));
            }
            layout::Layout::Contiguous { address, .. } => {
                segments.map_or(Store::Contiguous(address), Store::External)
            }
            layout::Layout::Chunked(chunked) => {
                ensure!(
                    chunked.element_size == size,
                    Damaged,
                    "chunks hold elements of {} bytes, not {size}",
                    chunked.element_size
                );
                Store::Chunked(ChunkIndex::new(chunked, &space)?)
            }
            layout::Layout::Virtual(id) => {
                let shows_losses = place.file.context().access.shows_losses;
                Store::Virtual(Virtual::read(metadata, id, &mut space.shape, shows_losses, measure)?)
            }
        };
        // Unlimited mappings may have changed the shape since it was checked.
        product(space.shape.iter().copied().chain([size]))?;
        let filters =
            header.parse(kind::FILTERS, filters::parse)?.filter(|_| matches!(store, Store::Chunked(_)));
        let segments = if let Store::External(segments) = &store { &segments[..] } else { &[] };
        let stored = Stored {
            raw_files: segments.iter().map(|_| OnceLock::new()).collect(),
            verified: place.file.stored().generation().into(),
            storage_checksum: storage_checksum(header)?,
            latest_page: Mutex::default(),
            cache: ChunkCache::default(),
            filters: filters.unwrap_or_default(),
            place,
            space,
            datatype,
            fill,
            store,
        };
        Ok(Self { stored: stored.into(), field: None })
    }

    /// The file that holds it.
    pub fn file(&self) -> &File {
        &self.stored.place.file
    }

    /// Its path within that file.
    pub fn path(&self) -> &str {
        &self.stored.place.path
    }

    /// The length of each axis; empty for a scalar, and `[0]` if it has no value.
    pub fn shape(&self) -> &[u64] {
        &self.stored.space.shape
    }

    /// Whether it has a shape at all. One without is what h5py calls empty.
    pub fn has_value(&self) -> bool {
        !self.stored.space.is_null
    }

    /// How long each axis may grow; `None` is unlimited.
    pub fn max_shape(&self) -> Vec<Option<u64>> {
        self.stored.space.max_shape.iter().map(|&max| (max != UNLIMITED).then_some(max)).collect()
    }

    /// How its values are stored.
    pub fn datatype(&self) -> &Datatype {
        self.field.as_ref().map_or(&self.stored.datatype, |field| &field.datatype)
    }

    /// Where its values are.
    pub fn layout(&self) -> Layout {
        match self.stored.store {
            Store::Compact(_) => Layout::Compact,
            Store::Contiguous(_) => Layout::Contiguous,
            Store::External(_) => Layout::External,
            Store::Chunked(_) => Layout::Chunked,
            Store::Virtual(_) => Layout::Virtual,
        }
    }

    /// The shape of its chunks, if it has them.
    pub fn chunk_shape(&self) -> Option<&[u64]> {
        self.index().map(ChunkIndex::shape)
    }

    /// Its filters, in the order in which the writer applied them.
    pub fn filters(&self) -> &[Filter] {
        &self.stored.filters
    }

    /// Its attributes, sorted by name.
    pub fn attributes(&self) -> Result<Vec<Attribute>> {
        self.stored.place.attributes(None)
    }

    /// The attribute with this name, if there is one.
    pub fn attribute(&self, name: &str) -> Result<Option<Attribute>> {
        Ok(self.stored.place.attributes(Some(name))?.pop())
    }

    /// One field of a dataset of compounds, as a dataset of the same shape.
    pub fn field(&self, name: &str) -> Result<Self> {
        let member = self.datatype().members().iter().find(|member| member.name == name);
        let member = member
            .ok_or_else(|| self.blame(error!(ObjectNotFound, "{} has no field {name}", self.datatype())))?;
        let names = [self.field_names(), &[name.to_owned()]].concat();
        let field =
            Field { names, offset: self.field_offset() + member.offset, datatype: member.datatype.clone() };
        Ok(Self { stored: self.stored.clone(), field: Some(field.into()) })
    }

    /// The chunks that have been written, for a caller with a decoder of its own.
    ///
    /// ```
    /// let frames = h5frames::File::open("fixtures/eiger/scan_data_000001.h5")?.dataset("entry/data/data")?;
    /// let chunk = &frames.chunks()?[5];
    /// assert_eq!(chunk.start, [5, 0, 0]);
    /// let decoded_size = frames.with_chunk(chunk, |bytes| u64::from_be_bytes(bytes[..8].try_into().unwrap()))?;
    /// assert_eq!(decoded_size, 1062 * 1028 * 4);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn chunks(&self) -> Result<Vec<Chunk>> {
        let mut chunks = Vec::new();
        self.visit_chunks(|chunk| reserve(&mut chunks, 1).map(|()| chunks.push(chunk)))?;
        Ok(chunks)
    }

    /// Lends a chunk's stored bytes, straight from the map where there is one.
    pub fn with_chunk<R>(&self, chunk: &Chunk, consume: impl FnOnce(&[u8]) -> R) -> Result<R> {
        let view = self.file().view()?;
        Ok(consume(&view.read_values(chunk.address, chunk.size as usize).map_err(|error| self.blame(error))?))
    }

    /// How many bytes its written values take.
    pub(crate) fn sizes(&self) -> Result<Sizes> {
        let all = self.decoded_bytes();
        let mut sizes = Sizes { stored: 0, decoded: 0 };
        match &self.stored.store {
            Store::Chunked(index) => self.visit_chunks(|chunk| {
                sizes.stored = sizes.stored.saturating_add(chunk.size);
                sizes.decoded = sizes.decoded.saturating_add(index.bytes).min(all);
                Ok(())
            })?,
            Store::Contiguous(None) | Store::Virtual(_) => {}
            _ => sizes = Sizes { stored: all, decoded: all },
        }
        Ok(sizes)
    }

    /// Visits the written chunks within its present shape, in the order of their keys.
    pub(crate) fn visit_chunks(&self, mut visit: impl FnMut(Chunk) -> Result<()>) -> Result<()> {
        let Some(index) = self.index() else { return Ok(()) };
        let view = self.file().view()?;
        let mut key = 0;
        let mut count = 0;
        let mut prefetched = 0;
        while key != u64::MAX {
            if key >= prefetched && view.is_distant() {
                prefetched = self.prefetch_index(index, key);
            }
            let page = index.page(&self.file().metadata(&view), key).map_err(|error| self.blame(error))?;
            // An array whose blocks are all the same one would list billions.
            count += page.from(key).len() as u64;
            if view.check(0, count).is_err() {
                return Err(
                    self.blame(error!(Damaged, "the chunk index lists more chunks than the file has bytes"))
                );
            }
            for (key, entry) in page.from(key) {
                let Some(coordinates) = index.coordinates(*key) else { continue };
                let start = coordinates.iter().zip(index.shape()).map(|(at, len)| at * len).collect();
                let address = self.file().offset_of(entry.address);
                visit(Chunk { start, address, size: entry.size, filter_mask: entry.filter_mask })?;
            }
            key = page.keys.end;
        }
        Ok(())
    }

    /// Keeps the index of a dataset of a few chunks on distant storage. It mostly came with the header, and by the
    /// time that thousands of such datasets are read it would have to be fetched again.
    pub(crate) fn keep_short_index(&self) {
        const MOST_CHUNKS: u64 = 16;
        let file = self.file();
        let Some(index) = self.index().filter(|index| index.key_count() <= MOST_CHUNKS) else { return };
        if file.context().pool.distance.is_distant() && !file.superblock().is_live {
            // Reading the page is what keeps it. A failure is left for a read to meet.
            let _ = file.view().and_then(|view| self.page(&view, index, 0));
        }
    }

    /// The page of its chunk index around a key. The next read mostly wants the same one, so it is kept.
    pub(crate) fn page(&self, view: &View, index: &ChunkIndex, key: u64) -> Result<Page> {
        let file = self.file();
        let generation = file.stored().generation();
        if let Some((then, page)) = &*lock(&self.stored.latest_page)
            && *then == generation
            && page.keys.contains(&key)
        {
            return Ok(page.clone());
        }
        let page = index.page(&file.metadata(view), key)?;
        if !file.superblock().is_live {
            *lock(&self.stored.latest_page) = Some((generation, page.clone()));
        }
        Ok(page)
    }

    /// Looks up many pages of the index at once, so that their nodes are in memory. Returns the key after them.
    fn prefetch_index(&self, index: &ChunkIndex, from: u64) -> u64 {
        let end = from.saturating_add(MOST_IN_FLIGHT as u64 * PAGE_LEN as u64);
        let keys = (from..end.min(index.key_count())).step_by(PAGE_LEN);
        let _ = executor::for_each(MOST_IN_FLIGHT, keys, |(): &mut (), key| {
            index.page(&self.file().metadata(&self.file().view()?), key).map(drop)
        });
        end
    }

    /// The place of one of its chunks in the cache.
    pub(crate) fn place_in_cache(&self, key: u64, entry: ChunkEntry, bytes: u64) -> Arc<CachedChunk> {
        self.stored.cache.place(key, self.version_of(entry), bytes, &self.file().context().cache_budget)
    }

    /// Whether the cache has one of its chunks decoded.
    pub(crate) fn has_cached(&self, key: u64, entry: ChunkEntry) -> bool {
        self.stored.cache.holds(key, self.version_of(entry))
    }

    fn version_of(&self, entry: ChunkEntry) -> ChunkVersion {
        ChunkVersion { entry, generation: self.file().stored().generation() }
    }

    /// The file of one segment of its external storage. A failure is not remembered.
    pub(crate) fn raw_file(&self, segment: usize) -> Result<&RawFile> {
        let Store::External(segments) = &self.stored.store else {
            unreachable!("only external storage has segments")
        };
        remembered(&self.stored.raw_files[segment], || RawFile::open(self.file(), &segments[segment]))
    }

    /// The stored element that its header gives as the fill value, or nothing for zeros.
    pub(crate) fn declared_fill(&self) -> &[u8] {
        let value = &self.stored.fill.value;
        if value.len() == self.stored.datatype.size { value } else { &[] }
    }

    /// The stored element that unwritten ones read as, or nothing for zeros.
    pub(crate) fn fill(&self) -> &[u8] {
        // The gaps between virtual mappings are filled as they are read, whatever the writer asked.
        let is_unused = self.stored.fill.is_never_used && self.layout() != Layout::Virtual;
        if is_unused { &[] } else { self.declared_fill() }
    }

    /// How many elements it has.
    pub(crate) fn len(&self) -> u64 {
        self.shape().iter().product()
    }

    /// The bytes of all its stored elements without any filters, even if only one field of them is read.
    pub(crate) fn decoded_bytes(&self) -> u64 {
        self.len() * self.stored.datatype.size as u64
    }

    pub(crate) fn index(&self) -> Option<&ChunkIndex> {
        if let Store::Chunked(index) = &self.stored.store { Some(index) } else { None }
    }

    /// The names that lead from a stored compound to the field that is read. There are none if all is read.
    pub(crate) fn field_names(&self) -> &[String] {
        self.field.as_ref().map_or(&[], |field| &field.names)
    }

    /// How many bytes into each stored element that field starts.
    pub(crate) fn field_offset(&self) -> usize {
        self.field.as_ref().map_or(0, |field| field.offset)
    }

    /// Tells apart the datasets that are open at one time.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.stored).addr()
    }

    /// Names it in an error.
    pub(crate) fn blame(&self, error: crate::Error) -> crate::Error {
        self.stored.place.blame(error)
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Dataset").field(&self.file().path()).field(&self.path()).field(&self.shape()).finish()
    }
}
