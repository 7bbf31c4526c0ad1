//! An array that an option takes.

use std::ffi::{OsStr, OsString};
use std::sync::Arc;

use super::array_file::read_array;
use crate::buffer::Values;
use crate::error::Result;
use crate::hdf5::file::Access;

#[derive(Clone, Debug)]
pub enum ArrayInput {
    /// A `.npy` or `.tif` file, or `FILE::/path`.
    File(OsString),
    Memory(Arc<Values>),
}

impl ArrayInput {
    pub fn source(&self) -> Option<&OsStr> {
        if let Self::File(source) = self { Some(source) } else { None }
    }

    /// Its values. Booleans are bytes.
    pub fn load(&self, access: &Access) -> Result<Arc<Values>> {
        match self {
            Self::File(source) => read_array(source, access).map(|array| Arc::new(array.values)),
            Self::Memory(values) => Ok(values.clone()),
        }
    }
}
