//! Listing the mappings of a virtual dataset as they are stored.

use std::ops::Range;
use std::path::PathBuf;

use super::dataset::Dataset;
use crate::error::Result;
use crate::hdf5::format::global_heap::GlobalHeap;
use crate::hdf5::format::layout::Layout;
use crate::hdf5::format::object_header::{ObjectHeader, kind};
use crate::hdf5::format::{mapping, text};
use crate::storage::reach::path_from;

/// One mapping of a virtual dataset. In both names, `%b` stands for the number of a block.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VirtualSource {
    /// The source's file, as it is stored. `.` is the virtual dataset's own.
    pub file: PathBuf,
    /// The source's path in that file.
    pub path: String,
    /// The smallest box around what is taken from the source, unless all of it is.
    pub source: Option<Vec<Range<u64>>>,
    /// The smallest box around where that goes, unless it fills the dataset. An unlimited axis ends at `u64::MAX`.
    pub target: Option<Vec<Range<u64>>>,
}

impl Dataset {
    /// Its mappings, of which only a virtual dataset has any. No source is opened.
    pub fn virtual_sources(&self) -> Result<Vec<VirtualSource>> {
        let place = &self.stored.place;
        place.traverse(|metadata| {
            let layout = ObjectHeader::read(metadata, place.address)?.parse(kind::LAYOUT, Layout::parse)?;
            let Some(Layout::Virtual(Some(id))) = layout else { return Ok(Vec::new()) };
            let mut heap = GlobalHeap::default();
            let mut sources = Vec::new();
            for stored in mapping::parse(metadata.cursor(heap.get(metadata, id)?), metadata.limits)? {
                // Every mapping may repeat one long name.
                metadata.spend((stored.file.len() + stored.dataset.len()) as u64)?;
                sources.push(VirtualSource {
                    file: path_from(&stored.file),
                    path: text(&stored.dataset),
                    source: stored.source.bounds(),
                    target: stored.target.bounds(),
                });
            }
            Ok(sources)
        })
    }
}
