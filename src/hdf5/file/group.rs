//! Groups, and following paths through their links.

use std::cell::Cell;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Attribute, Dataset, File, Place};
use crate::error::{Result, bail, error};
use crate::hdf5::format::Metadata;
use crate::hdf5::format::datatype::Datatype;
use crate::hdf5::format::group::Links;
use crate::hdf5::format::link::Target;
use crate::hdf5::format::object_header::{ObjectHeader, kind};
use crate::limits::within;
use crate::storage::reach::{Referrer, path_from};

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
    Datatype(Datatype),
}

/// One name in a group.
#[derive(Clone, Debug)]
pub struct Link(pub(super) crate::hdf5::format::link::Link);

impl Link {
    /// The name within the group.
    pub fn name(&self) -> &str {
        &self.0.name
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

/// How far one request has gone through files that refer to each other.
#[derive(Default)]
pub struct Trail {
    /// Links followed for the current path.
    pub hops: Cell<u64>,
    /// Unlimited virtual datasets that are waiting for their sources, and the sources opened for them.
    pub depth: Cell<u64>,
    pub nested_opens: Cell<u64>,
    /// Metadata read for the objects along the path, which share one budget. Virtual sources have their own.
    pub spent: Cell<u64>,
}

impl Object {
    pub(super) fn open(place: Place, trail: &Trail) -> Result<Self> {
        place.traverse(|metadata| {
            if trail.depth.get() > 0 {
                return Self::parse(&place, metadata, trail);
            }
            let object =
                metadata.spend(trail.spent.get()).and_then(|()| Self::parse(&place, metadata, trail));
            trail.spent.set(metadata.spent());
            object
        })
    }

    fn parse(place: &Place, metadata: &Metadata, trail: &Trail) -> Result<Self> {
        let header = ObjectHeader::read(metadata, place.address)?;
        if header.has(kind::LAYOUT) {
            return Dataset::open(place.clone(), &header, metadata, trail).map(Self::Dataset);
        }
        if let Some(links) = Links::of(&header, metadata)? {
            return Ok(Self::Group(Group { place: place.clone(), links: links.into() }));
        }
        let datatype = header.parse(kind::DATATYPE, |cursor| Datatype::parse(cursor, metadata.limits, 0))?;
        datatype.map(Self::Datatype).ok_or_else(|| error!(Damaged, "the object is no group, dataset or type"))
    }
}

impl Group {
    pub(super) fn root(file: &File) -> Result<Self> {
        let place = Place { file: file.clone(), address: file.0.superblock.root, path: "/".into() };
        let links = place.traverse(|metadata| {
            let links = Links::of(&ObjectHeader::read(metadata, place.address)?, metadata)?;
            links.ok_or_else(|| error!(Damaged, "the root is not a group"))
        })?;
        Ok(Self { place, links: links.into() })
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
        links.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(links.into_iter().map(Link).collect())
    }

    /// The link with this name, if there is one, wherever it leads.
    pub fn link(&self, name: &str) -> Result<Option<Link>> {
        Ok(self.place.traverse(|metadata| self.links.read(metadata, Some(name)))?.pop().map(Link))
    }

    /// What one of its links leads to.
    pub fn follow(&self, link: &Link) -> Result<Object> {
        self.step(link, &Trail::default())
    }

    /// The object at a path from here or, if it starts with `/`, from the root.
    pub fn get(&self, path: &str) -> Result<Object> {
        self.resolve(path, &Trail::default())
    }

    /// The dataset at a path.
    pub fn dataset(&self, path: &str) -> Result<Dataset> {
        match self.get(path)? {
            Object::Dataset(dataset) => Ok(dataset),
            _ => Err(error!(Request, "{path} is not a dataset").in_file(self.file().path())),
        }
    }

    /// The group at a path.
    pub fn group(&self, path: &str) -> Result<Self> {
        match self.get(path)? {
            Object::Group(group) => Ok(group),
            _ => Err(error!(Request, "{path} is not a group").in_file(self.file().path())),
        }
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

    pub(crate) fn lacks(&self, name: &str) -> crate::Error {
        error!(ObjectNotFound, "there is no {}", self.path_of(name)).in_file(self.file().path())
    }

    pub(super) fn resolve(&self, path: &str, trail: &Trail) -> Result<Object> {
        let root = self.file().0.superblock.root;
        let mut object = match path.starts_with('/') && self.place.address != root {
            true => {
                Object::open(Place { file: self.file().clone(), address: root, path: "/".into() }, trail)?
            }
            false => Object::Group(self.clone()),
        };
        for (count, name) in (1u64..).zip(path.split('/').filter(|name| !matches!(*name, "" | "."))) {
            // Hard links can run in a circle too, so a long stretch of them counts as a hop.
            if count.is_multiple_of(32) {
                self.hop(path, trail)?;
            }
            let Object::Group(group) = object else {
                return Err(error!(
                    ObjectNotFound,
                    "there is no {path}: what precedes {name} is not a group"
                )
                .in_file(self.file().path()));
            };
            let link = group.link(name)?.ok_or_else(|| group.lacks(name))?;
            object = group.step(&link, trail)?;
        }
        Ok(object)
    }

    fn hop(&self, to: &str, trail: &Trail) -> Result<()> {
        trail.hops.set(trail.hops.get() + 1);
        within!(
            self.file().limits(),
            link_hops,
            trail.hops.get(),
            "the links to {to:.200} run in a circle or are too many"
        );
        Ok(())
    }

    pub(super) fn step(&self, link: &Link, trail: &Trail) -> Result<Object> {
        let path = self.path_of(link.name());
        let hop = |to: &str| self.hop(to, trail);
        let followed = || match &link.0.target {
            &Target::Hard(address) => {
                Object::open(Place { file: self.file().clone(), address, path: path.clone() }, trail)
            }
            Target::Soft(to) => hop(to).and_then(|()| self.resolve(to, trail)),
            Target::External { file, path: to } => {
                hop(to)?;
                self.file().linked(file, Referrer::Link)?.root()?.resolve(to, trail)
            }
            Target::Custom(class) => {
                bail!(Unsupported, "user-defined links (class {class}) are not followed")
            }
        };
        followed().map_err(|error| error.in_object(self.file().path(), &path))
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Group").field(&self.file().path()).field(&self.path()).finish()
    }
}
