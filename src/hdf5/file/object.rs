//! What objects of every kind have: a place in a file, and attributes.

use super::attribute::Attribute;
use super::group::Object;
use super::handle::File;
use super::place::Place;
use crate::error::Result;

impl Object {
    /// The file that holds it.
    pub fn file(&self) -> &File {
        &self.place().file
    }

    /// Its path within that file.
    pub fn path(&self) -> &str {
        &self.place().path
    }

    /// Where its header is in that file. All the hard links to one object give the same address.
    pub fn address(&self) -> u64 {
        self.place().address
    }

    /// Its attributes, sorted by name.
    pub fn attributes(&self) -> Result<Vec<Attribute>> {
        self.place().attributes(None)
    }

    /// The attribute with this name, if there is one.
    pub fn attribute(&self, name: &str) -> Result<Option<Attribute>> {
        Ok(self.place().attributes(Some(name))?.pop())
    }

    fn place(&self) -> &Place {
        match self {
            Self::Group(group) => &group.place,
            Self::Dataset(dataset) => &dataset.stored.place,
            Self::Datatype(datatype) => &datatype.place,
        }
    }
}
