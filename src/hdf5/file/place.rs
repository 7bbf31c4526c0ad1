//! Where an object is.

use super::handle::File;
use crate::error::{Error, Result};
use crate::hdf5::format::Metadata;

/// Where an object's header is, and the path by which it was reached.
#[derive(Clone, Debug)]
pub struct Place {
    pub file: File,
    pub address: u64,
    pub path: String,
}

impl Place {
    pub fn root(file: &File) -> Self {
        Self { file: file.clone(), address: file.superblock().root, path: "/".into() }
    }

    /// Tells objects apart, for as long as their files are open.
    pub fn id(&self) -> (usize, u64) {
        (self.file.id(), self.address)
    }

    /// Names this object in an error.
    pub fn blame(&self, error: Error) -> Error {
        error.in_object(self.file.path(), &self.path)
    }

    /// Runs one traversal of the file's metadata on this object's behalf.
    pub fn traverse<T>(&self, traverse: impl FnOnce(&Metadata) -> Result<T>) -> Result<T> {
        self.file.traverse(traverse).map_err(|error| self.blame(error))
    }
}
