//! Datasets: their description, and where their values are stored. The `read` layer reads them.

use std::fmt;
use std::sync::Arc;

use super::group::Trail;
use super::{Attribute, Chunk, ChunkIndex, File, Place, Virtual};
use crate::codec::Filter;
use crate::error::{Result, ensure, error};
use crate::hdf5::format::dataspace::Dataspace;
use crate::hdf5::format::datatype::Datatype;
use crate::hdf5::format::external::{self, Segment};
use crate::hdf5::format::object_header::{ObjectHeader, kind};
use crate::hdf5::format::{Metadata, UNLIMITED, fill, filters, layout};
use crate::limits::{product, reserve};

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
    /// The names that lead from the stored compound to the field that is read, and its offset and type.
    field: Option<Arc<(Vec<String>, usize, Datatype)>>,
}

pub struct Stored {
    pub place: Place,
    pub space: Dataspace,
    pub datatype: Datatype,
    /// One stored element, or nothing for zeros.
    pub fill: Vec<u8>,
    pub filters: Vec<Filter>,
    pub store: Store,
}

pub enum Store {
    Compact(Vec<u8>),
    /// The address is undefined until something is written.
    Contiguous(Option<u64>),
    External(Vec<Segment>),
    Chunked(ChunkIndex),
    Virtual(Virtual),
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
    pub(super) fn open(
        place: Place,
        header: &ObjectHeader,
        metadata: &Metadata,
        trail: &Trail,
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
                Store::Virtual(Virtual::read(&place.file, metadata, id, &mut space, trail)?)
            }
        };
        product(space.shape.iter().copied().chain([size]))?;
        let filters =
            header.parse(kind::FILTERS, filters::parse)?.filter(|_| matches!(store, Store::Chunked(_)));
        Ok(Self {
            stored: Stored { place, space, datatype, fill, filters: filters.unwrap_or_default(), store }
                .into(),
            field: None,
        })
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

    /// How long each axis may grow; `None` is unlimited.
    pub fn max_shape(&self) -> Vec<Option<u64>> {
        self.stored.space.max_shape.iter().map(|&max| (max != UNLIMITED).then_some(max)).collect()
    }

    /// How its values are stored.
    pub fn datatype(&self) -> &Datatype {
        self.field.as_ref().map_or(&self.stored.datatype, |field| &field.2)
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
        let field = (names, self.field_offset() + member.offset, member.datatype.clone());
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
        Ok(consume(&view.read(chunk.address, chunk.size as usize).map_err(|error| self.blame(error))?))
    }

    /// How many bytes its written values take as stored, and decoded.
    pub(crate) fn sizes(&self) -> Result<(u64, u64)> {
        let (mut stored, mut decoded) = (0u64, 0u64);
        let all = self.len() * self.stored.datatype.size as u64;
        match &self.stored.store {
            Store::Chunked(index) => self.visit_chunks(|chunk| {
                (stored, decoded) = (stored.saturating_add(chunk.size), decoded.saturating_add(index.bytes));
                Ok(())
            })?,
            Store::Contiguous(None) | Store::Virtual(_) => {}
            _ => (stored, decoded) = (all, all),
        }
        Ok((stored, decoded.min(all)))
    }

    pub(crate) fn visit_chunks(&self, mut visit: impl FnMut(Chunk) -> Result<()>) -> Result<()> {
        let (Some(index), view) = (self.index(), self.file().view()?) else { return Ok(()) };
        let (mut key, mut count) = (0, 0);
        while key != u64::MAX {
            let page = index.page(&self.file().metadata(&view), key).map_err(|error| self.blame(error))?;
            // An array whose blocks are all the same one would list billions.
            count += page.from(key).len() as u64;
            view.check(0, count).map_err(|_| {
                self.blame(error!(Damaged, "the chunk index lists more chunks than the file has bytes"))
            })?;
            for (coordinates, entry) in
                page.from(key).iter().filter_map(|(key, entry)| Some((index.coordinates(*key)?, entry)))
            {
                let start = coordinates.iter().zip(index.shape()).map(|(at, len)| at * len).collect();
                let address = self.file().offset_of(entry.address);
                visit(Chunk { start, address, size: entry.size, filter_mask: entry.filter_mask })?;
            }
            key = page.keys.end;
        }
        Ok(())
    }

    pub(crate) fn len(&self) -> u64 {
        self.shape().iter().product()
    }

    pub(crate) fn index(&self) -> Option<&ChunkIndex> {
        if let Store::Chunked(index) = &self.stored.store { Some(index) } else { None }
    }

    pub(crate) fn field_names(&self) -> &[String] {
        self.field.as_ref().map_or(&[], |field| &field.0)
    }

    pub(crate) fn field_offset(&self) -> usize {
        self.field.as_ref().map_or(0, |field| field.1)
    }

    /// Tells apart the datasets that are open at one time.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.stored).addr()
    }

    pub(crate) fn blame(&self, error: crate::Error) -> crate::Error {
        self.stored.place.blame(error)
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Dataset").field(&self.file().path()).field(&self.path()).field(&self.shape()).finish()
    }
}
