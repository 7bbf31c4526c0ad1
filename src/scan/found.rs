//! Frames that have been found, or named.

use super::fields;
use super::outline::ObjectId;
use super::way::Way;
use crate::error::{ErrorKind, Result};
use crate::hdf5::file::{Dataset, Link, Object};
use crate::remedy::Remedy;

pub struct Found {
    /// The way to the group that holds the link or links to the frames.
    pub way: Way,
    /// The name of that link. It is `data` for a series of links.
    pub name: String,
    pub store: Stored,
    /// Why these are taken for the frames.
    pub reason: &'static str,
}

pub enum Stored {
    Dataset(Dataset),
    /// The `data_NNNNNN` links of a Dectris master, in order.
    Series(Vec<Link>),
}

impl Found {
    pub fn dataset(way: &Way, name: &str, dataset: Dataset, reason: &'static str) -> Self {
        Self { way: way.clone(), name: name.into(), store: Stored::Dataset(dataset), reason }
    }

    /// What tells its dataset from any other, if it has only one.
    pub fn id(&self) -> Option<ObjectId> {
        if let Stored::Dataset(dataset) = &self.store { Some(dataset.stored.place.id()) } else { None }
    }

    /// The images that a group has under a name.
    pub fn images(way: &Way, name: &str, reason: &'static str) -> Result<Option<Self>> {
        match follow(way, name)? {
            Some(Object::Dataset(dataset)) if holds_images(&dataset) => {
                Ok(Some(Self::dataset(way, name, dataset, reason)))
            }
            _ => Ok(None),
        }
    }

    /// The images called `data` in the group at a path.
    pub fn data_in(start: &Way, path: &str, reason: &'static str) -> Result<Option<Self>> {
        match start.along(path)? {
            Some(way) => Self::images(&way, "data", reason),
            None => Ok(None),
        }
    }
}

/// What a name leads to. A link to an absent file is an error, since those were probably the frames.
pub fn follow(way: &Way, name: &str) -> Result<Option<Object>> {
    let holder = way.group();
    let Some(link) = holder.link(name)? else {
        return if name.contains('/') { fields::optional(holder.get(name)) } else { Ok(None) };
    };
    holder.follow(&link).map(Some).map_err(|error| match error.kind() {
        ErrorKind::FileNotFound => error
            .with_note(format_args!("the link is {}", way.path_of(name)))
            .with_remedy(Remedy::choose("dataset", "names frames that are elsewhere")),
        _ => error,
    })
}

/// Whether a dataset has plain numbers on two axes or more.
pub fn holds_images(dataset: &Dataset) -> bool {
    dataset.shape().len() >= 2 && dataset.datatype().dtype().is_some()
}
