//! Attributes. The `read` and `values` layers read them.

use super::handle::File;
use super::place::Place;
use crate::error::Result;
use crate::hdf5::format::attribute;
use crate::hdf5::format::datatype::Datatype;
use crate::hdf5::format::object_header::ObjectHeader;

/// A small named value on a group, a dataset or a named type.
///
/// ```
/// let frames = h5frames::File::open("fixtures/eiger/scan_data_000002.h5")?.dataset("entry/data/data")?;
/// let first = frames.attribute("image_nr_low")?.unwrap().read::<u64>()?;
/// assert_eq!(first.first(), Some(&7));
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Attribute {
    pub(crate) owner: Place,
    pub(crate) stored: attribute::Attribute,
}

impl Attribute {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.stored.name.text
    }

    /// Its name as it is stored, which need not be UTF-8.
    pub fn name_bytes(&self) -> &[u8] {
        self.stored.name.bytes()
    }

    /// The length of each axis; empty for a scalar, and `[0]` if it has no value.
    pub fn shape(&self) -> &[u64] {
        &self.stored.dataspace.shape
    }

    /// How its values are stored.
    pub fn datatype(&self) -> &Datatype {
        &self.stored.datatype
    }

    /// Whether it has a shape at all. One without is what h5py calls empty.
    pub fn has_value(&self) -> bool {
        !self.stored.dataspace.is_null
    }

    /// The file that holds it.
    pub fn file(&self) -> &File {
        &self.owner.file
    }
}

impl Place {
    /// The attributes of the object here, sorted by name: all of them, or only the one that is wanted.
    pub(super) fn attributes(&self, wanted: Option<&str>) -> Result<Vec<Attribute>> {
        let mut found = self.traverse(|metadata| {
            attribute::read(&ObjectHeader::read(metadata, self.address)?, metadata, wanted)
        })?;
        found.sort_by(|a, b| a.name.bytes().cmp(b.name.bytes()));
        Ok(found.into_iter().map(|stored| Attribute { owner: self.clone(), stored }).collect())
    }
}
