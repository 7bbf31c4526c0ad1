//! Attributes, and the strings that they share with datasets.

use super::place::Place;
use crate::error::{Result, bail};
use crate::hdf5::format::datatype::{Class, Datatype};
use crate::hdf5::format::global_heap::{GlobalHeap, HeapId};
use crate::hdf5::format::object_header::ObjectHeader;
use crate::hdf5::format::{attribute, text, until_nul};
use crate::limits::{reserve, within};

/// A small named value on a group or dataset.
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
        &self.stored.name
    }

    /// The length of each axis; empty for a scalar, and `[0]` if it has no value.
    pub fn shape(&self) -> &[u64] {
        &self.stored.dataspace.shape
    }

    /// How its values are stored.
    pub fn datatype(&self) -> &Datatype {
        &self.stored.datatype
    }

    /// Its strings, in row-major order.
    pub fn read_strings(&self) -> Result<Vec<String>> {
        self.owner.strings(self.datatype(), &self.stored.bytes)
    }
}

impl Place {
    pub(super) fn attributes(&self, wanted: Option<&str>) -> Result<Vec<Attribute>> {
        let mut found = self.traverse(|metadata| {
            attribute::read(&ObjectHeader::read(metadata, self.address)?, metadata, wanted)
        })?;
        found.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(found.into_iter().map(|stored| Attribute { owner: self.clone(), stored }).collect())
    }

    /// Decodes stored strings of this object.
    pub(crate) fn strings(&self, datatype: &Datatype, bytes: &[u8]) -> Result<Vec<String>> {
        self.traverse(|metadata| {
            let (mut heap, mut strings) = (GlobalHeap::new(metadata), Vec::new());
            let mut total = bytes.len() / datatype.size * size_of::<String>();
            within!(metadata.limits, chunk_bytes, total, "the strings take {total} bytes");
            reserve(&mut strings, bytes.len() / datatype.size)?;
            for element in bytes.chunks_exact(datatype.size) {
                let string = match datatype.class {
                    Class::FixedString(padding) => padding.strip(element),
                    Class::VariableString => {
                        let mut cursor = metadata.cursor(element);
                        match (cursor.u32()?, HeapId::parse(&mut cursor)?) {
                            (len @ 1.., Some(id)) => {
                                until_nul(metadata.cursor(heap.get(id)?).take(len as usize)?)
                            }
                            _ => &[],
                        }
                    }
                    _ => bail!(Request, "the values are {datatype}, not strings"),
                };
                // Many elements may point to one long string.
                total += string.len();
                within!(metadata.limits, chunk_bytes, total, "the strings take over {total} bytes");
                strings.push(text(string));
            }
            Ok(strings)
        })
    }
}
