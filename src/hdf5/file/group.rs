//! Groups and their links.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::attribute::Attribute;
use super::dataset::Dataset;
use super::handle::File;
use super::named_datatype::NamedDatatype;
use super::place::Place;
use crate::error::{Error, Result, error};
use crate::hdf5::format::group::Links;
use crate::hdf5::format::link::Target;
use crate::storage::reach::path_from;

/// An object's header mostly fits in this many bytes, and the start of its links or chunk index often does too.
const HEADER_BYTES: u64 = 8 << 10;

/// A folder inside a file.
///
/// ```
/// let data = h5frames::File::open("fixtures/eiger/scan_master.h5")?.group("entry/data")?;
/// assert_eq!(data.links()?[0].name(), "data_000001");
/// assert_eq!(data.dataset("data_000003")?.shape(), [4, 1062, 1028]);
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone)]
pub struct Group {
    pub(crate) place: Place,
    links: Arc<Links>,
}

/// What a path leads to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Object {
    /// A group.
    Group(Group),
    /// A dataset.
    Dataset(Dataset),
    /// A named type.
    Datatype(NamedDatatype),
}

/// One name in a group.
#[derive(Clone, Debug)]
pub struct Link(pub(super) crate::hdf5::format::link::Link);

impl Link {
    /// The name within the group.
    pub fn name(&self) -> &str {
        &self.0.name.text
    }

    /// The path that a soft or external link points to.
    pub fn target_path(&self) -> Option<&str> {
        match &self.0.target {
            Target::Soft(path) | Target::External { path, .. } => Some(path),
            _ => None,
        }
    }

    /// The file that an external link points to, as it is stored.
    pub fn target_file(&self) -> Option<PathBuf> {
        if let Target::External { file, .. } = &self.0.target { Some(path_from(file)) } else { None }
    }
}

impl Group {
    pub(super) fn new(place: Place, links: Links) -> Self {
        Self { place, links: links.into() }
    }

    /// The file that holds it.
    pub fn file(&self) -> &File {
        &self.place.file
    }

    /// Its path within that file.
    pub fn path(&self) -> &str {
        &self.place.path
    }

    /// Its links, sorted by name.
    pub fn links(&self) -> Result<Vec<Link>> {
        let mut links = self.place.traverse(|metadata| self.links.read(metadata, None))?;
        links.sort_by(|a, b| a.name.bytes().cmp(b.name.bytes()));
        Ok(links.into_iter().map(Link).collect())
    }

    /// The link with this name, if there is one, wherever it leads.
    pub fn link(&self, name: &str) -> Result<Option<Link>> {
        Ok(self.place.traverse(|metadata| self.links.read(metadata, Some(name)))?.pop().map(Link))
    }

    /// Its attributes, sorted by name.
    pub fn attributes(&self) -> Result<Vec<Attribute>> {
        self.place.attributes(None)
    }

    /// The attribute with this name, if there is one.
    pub fn attribute(&self, name: &str) -> Result<Option<Attribute>> {
        Ok(self.place.attributes(Some(name))?.pop())
    }

    pub(crate) fn path_of(&self, name: &str) -> String {
        [self.path().trim_end_matches('/'), "/", name].concat()
    }

    pub(crate) fn lacks(&self, name: &str) -> Error {
        error!(ObjectNotFound, "there is no {}", self.path_of(name)).in_file(self.file().path())
    }

    /// Fetches the headers that some of its links lead to from distant storage, all at once.
    pub(crate) fn prefetch<'a>(&self, links: impl IntoIterator<Item = &'a Link>) {
        let file = self.file();
        if !file.context().pool.distance.is_distant() {
            return;
        }
        let header = |link: &Link| -> Option<Range<u64>> {
            let Target::Hard(address) = link.0.target else { return None };
            let start = file.offset_of(address);
            Some(start..start.saturating_add(HEADER_BYTES))
        };
        if let Ok(view) = file.view() {
            view.prefetch(&links.into_iter().filter_map(header).collect::<Vec<_>>());
        }
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Group").field(&self.file().path()).field(&self.path()).finish()
    }
}
