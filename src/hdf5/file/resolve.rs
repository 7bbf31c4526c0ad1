//! Opening objects, and following paths through links and from file to file.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::dataset::{Dataset, SourceDataset};
use super::group::{Group, Link, Object};
use super::handle::File;
use super::named_datatype::NamedDatatype;
use super::place::Place;
use crate::error::{Result, bail, error};
use crate::executor;
use crate::geometry::Axes;
use crate::hdf5::format::Metadata;
use crate::hdf5::format::datatype::Datatype;
use crate::hdf5::format::group::Links;
use crate::hdf5::format::link::Target;
use crate::hdf5::format::object_header::{ObjectHeader, kind};
use crate::limits::within;
use crate::storage::reach::Referrer;

/// Hard links can run in a circle too, so a stretch of this many counts as one hop.
const HARD_LINKS_PER_HOP: u64 = 32;
/// What opening a source of a nested virtual dataset counts for against the limit on steps.
pub const STEPS_PER_NESTED_SOURCE: u64 = 64;

/// How far one request has gone through files that refer to each other.
#[derive(Default)]
pub struct Trail {
    /// The links that were followed for the current path.
    hops: Cell<u64>,
    /// How many unlimited virtual datasets are waiting for their sources.
    depth: Cell<u64>,
    /// How many sources were opened for virtual datasets inside others.
    pub nested_sources: Cell<u64>,
    /// The metadata read for the objects along the path, which share one budget. Virtual sources have their own.
    pub spent: Cell<u64>,
}

impl File {
    /// The group `/`.
    pub fn root(&self) -> Result<Group> {
        let place = Place::root(self);
        let links = place.traverse(|metadata| {
            let links = Links::of(&ObjectHeader::read(metadata, place.address)?, metadata)?;
            links.ok_or_else(|| error!(Damaged, "the root is not a group"))
        })?;
        Ok(Group::new(place, links))
    }

    /// The dataset at a path, through any links.
    pub fn dataset(&self, path: &str) -> Result<Dataset> {
        self.root()?.dataset(path)
    }

    /// The group at a path, through any links.
    pub fn group(&self, path: &str) -> Result<Group> {
        self.root()?.group(path)
    }
}

impl Object {
    /// Opens the object whose header is at a place.
    pub(crate) fn open(place: Place, trail: &Trail) -> Result<Self> {
        place.traverse(|metadata| {
            let is_virtual_source = trail.depth.get() > 0;
            if is_virtual_source {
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
            let measure = |sources: &[Arc<SourceDataset>]| measure_sources(&place.file, sources, trail);
            return Dataset::parse(place.clone(), &header, metadata, &measure).map(Self::Dataset);
        }
        if let Some(links) = Links::of(&header, metadata)? {
            return Ok(Self::Group(Group::new(place.clone(), links)));
        }
        let datatype = header.parse(kind::DATATYPE, |cursor| Datatype::parse(cursor, metadata.limits, 0))?;
        let datatype = datatype.ok_or_else(|| error!(Damaged, "the object is no group, dataset or type"))?;
        Ok(Self::Datatype(NamedDatatype { place: place.clone(), datatype }))
    }

    /// Samples a dataset that is handed out. It may be read much later, by when its file may have been overwritten.
    pub(super) fn sampled(self) -> Self {
        if let Self::Dataset(dataset) = &self {
            dataset.sample_at_opening();
        }
        self
    }
}

impl Group {
    /// What one of its links leads to.
    pub fn follow(&self, link: &Link) -> Result<Object> {
        self.step(link, &Trail::default()).map(Object::sampled)
    }

    /// The object at a path from here or, if it starts with `/`, from the root.
    pub fn get(&self, path: &str) -> Result<Object> {
        self.resolve(path, &Trail::default()).map(Object::sampled)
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

    fn resolve(&self, path: &str, trail: &Trail) -> Result<Object> {
        let mut object = if path.starts_with('/') && self.place.address != self.file().superblock().root {
            Object::open(Place::root(self.file()), trail)?
        } else {
            Object::Group(self.clone())
        };
        let names = path.split('/').filter(|name| !matches!(*name, "" | "."));
        for (count, name) in (1u64..).zip(names) {
            if count.is_multiple_of(HARD_LINKS_PER_HOP) {
                self.hop(path, trail)?;
            }
            let Object::Group(group) = object else {
                let error = error!(ObjectNotFound, "there is no {path}: what precedes {name} is not a group");
                return Err(error.in_file(self.file().path()));
            };
            let link = group.link(name)?.ok_or_else(|| group.lacks(name))?;
            object = group.step(&link, trail)?;
        }
        Ok(object)
    }

    /// Counts one link on the way to a path against the limit.
    fn hop(&self, to: &str, trail: &Trail) -> Result<()> {
        let hops = trail.hops.get() + 1;
        trail.hops.set(hops);
        within!(
            self.file().limits(),
            link_hops,
            hops,
            "the links to {to:.200} run in a circle or are too many"
        );
        Ok(())
    }

    /// Follows one of its links, as part of a longer request.
    pub(super) fn step(&self, link: &Link, trail: &Trail) -> Result<Object> {
        let path = self.path_of(link.name());
        let follow = || match &link.0.target {
            &Target::Hard(address) => {
                Object::open(Place { file: self.file().clone(), address, path: path.clone() }, trail)
            }
            Target::Soft(to) => {
                self.hop(to, trail)?;
                self.resolve(to, trail)
            }
            Target::External { file, path: to } => {
                self.hop(to, trail)?;
                self.file().linked(file, Referrer::Link)?.root()?.resolve(to, trail)
            }
            Target::Custom(class) => {
                bail!(Unsupported, "user-defined links (class {class}) are not followed")
            }
        };
        follow().map_err(|error| error.in_object(self.file().path(), &path))
    }
}

impl SourceDataset {
    /// Opens it for a virtual dataset in `from`. A failure is not remembered, since the file may be there next time.
    pub fn open(&self, from: &File) -> Result<&Dataset> {
        self.open_along(from, &Trail::default())
    }

    fn open_along(&self, from: &File, trail: &Trail) -> Result<&Dataset> {
        if let Some(dataset) = self.opened.get() {
            return Ok(dataset);
        }
        let file =
            if self.file == b"." { from.clone() } else { from.linked(&self.file, Referrer::VirtualSource)? };
        trail.hops.set(0);
        match file.root()?.resolve(&self.path, trail)? {
            Object::Dataset(dataset) => Ok(self.opened.get_or_init(|| dataset)),
            _ => bail!(Damaged, "the virtual source {} is not a dataset", self.path),
        }
    }
}

/// Opens the sources of an unlimited virtual dataset to see their shapes. An absent one gives the reason instead.
fn measure_sources(
    file: &File,
    sources: &[Arc<SourceDataset>],
    trail: &Trail,
) -> Result<Vec<Result<Axes<u64>>>> {
    let measure = |source: &SourceDataset, trail: &Trail| {
        let depth = trail.depth.get();
        within!(
            file.limits(),
            nesting,
            depth,
            "virtual datasets refer to each other in a circle or too deeply"
        );
        let nested = trail.nested_sources.get() + u64::from(depth > 0);
        trail.nested_sources.set(nested);
        let steps = STEPS_PER_NESTED_SOURCE * nested;
        within!(file.limits(), steps, steps, "nested virtual datasets have very many sources");
        trail.depth.set(depth + 1);
        let opened = source.open_along(file, trail);
        trail.depth.set(depth);
        match opened {
            Ok(dataset) => Ok(Ok(dataset.shape().into())),
            Err(reason) if reason.is_absence() => Ok(Err(reason)),
            Err(error) => Err(error),
        }
    };
    if trail.depth.get() == 0 && file.context().pool.distance.is_distant() {
        let threads = file.context().waiting_threads();
        // Each source has a trail of its own, and all of them spend the one limit.
        let total = AtomicU64::new(trail.nested_sources.get());
        let shapes = executor::map(threads, sources.iter(), |source| {
            let before = total.load(Relaxed);
            let own = Trail { nested_sources: before.into(), ..Trail::default() };
            let shape = measure(source, &own);
            total.fetch_add(own.nested_sources.get() - before, Relaxed);
            shape
        });
        trail.nested_sources.set(total.into_inner());
        return shapes;
    }
    sources.iter().map(|source| measure(source, trail)).collect()
}
