//! References, in the original encoding and in that of HDF5 1.12 (specification VIII.B and C).

use serde::Deserialize;

use super::cursor::Cursor;
use super::global_heap::HeapId;
use crate::error::{Result, bail};

/// The types of a revised reference.
const NULL: u8 = 0;
const OBJECT: u8 = 2;
const REGION: u8 = 3;
const ATTRIBUTE: u8 = 4;

/// The flag of a revised reference that names another file.
const IS_EXTERNAL: u8 = 1 << 0;

/// How the references of one type are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    /// The value is the object's address.
    OldObject,
    /// The value leads to a heap object, which holds a dataset's address and a selection.
    OldRegion,
    /// Each value says what it refers to. All but the simplest lie in the heap.
    Revised,
}

/// A pointer to an object, to part of a dataset or to an attribute. The default is null.
///
/// It means something only to the file that it was read from: see [`File::dereference`](crate::File::dereference).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
pub struct ObjectReference {
    /// Where the object's header is. This is 0 in a null reference, since the superblock lies there.
    pub(crate) address: u64,
    /// The file that holds the object, as a stored name. This is empty for the reference's own file.
    pub(crate) file: Vec<u8>,
    /// The selection as it is stored, or nothing.
    pub(crate) selection: Vec<u8>,
    /// The attribute's name, or nothing.
    pub(crate) attribute: Vec<u8>,
}

impl ObjectReference {
    /// Whether it points to nothing.
    pub fn is_null(&self) -> bool {
        self.address == 0
    }

    /// Whether it points to part of a dataset, which [`Dataset::read_region`](crate::Dataset::read_region) reads.
    pub fn is_region(&self) -> bool {
        !self.selection.is_empty()
    }

    /// The name of the object's attribute that it points to, if it points to one.
    pub fn attribute_name(&self) -> Option<String> {
        (!self.attribute.is_empty()).then(|| super::text::text(&self.attribute))
    }

    /// Parses one stored value. `fetch` gives the bytes of a heap object.
    pub(crate) fn parse<'h>(
        mut cursor: Cursor,
        encoding: Encoding,
        fetch: impl FnOnce(HeapId) -> Result<&'h [u8]>,
    ) -> Result<Self> {
        match encoding {
            Encoding::OldObject => Self::parse_address(&mut cursor),
            Encoding::OldRegion => {
                let Some(id) = HeapId::parse(&mut cursor)? else { return Ok(Self::default()) };
                let mut body = cursor.over(fetch(id)?);
                let object = Self::parse_address(&mut body)?;
                Ok(Self { selection: body.rest.to_vec(), ..object })
            }
            Encoding::Revised => {
                let kind = cursor.u8()?;
                let is_external = cursor.u8()? & IS_EXTERNAL != 0;
                if kind == NULL {
                    return Ok(Self::default());
                }
                if kind == OBJECT && !is_external {
                    return Self::parse_revised(cursor, kind, is_external);
                }
                let _len = cursor.u32()?;
                let Some(id) = HeapId::parse(&mut cursor)? else { return Ok(Self::default()) };
                Self::parse_revised(cursor.over(fetch(id)?), kind, is_external)
            }
        }
    }

    fn parse_address(cursor: &mut Cursor) -> Result<Self> {
        Ok(Self { address: cursor.maybe_address()?.unwrap_or(0), ..Self::default() })
    }

    fn parse_revised(mut body: Cursor, kind: u8, is_external: bool) -> Result<Self> {
        // The object's token is its address, in the width of the file that holds it.
        let token_len = body.u8()?;
        let mut reference = Self { address: body.uint(token_len.into())?, ..Self::default() };
        if is_external {
            reference.file = parse_name(&mut body)?;
        }
        match kind {
            OBJECT => {}
            REGION => {
                let _len = body.u32()?;
                let _rank = body.u32()?;
                reference.selection = body.rest.to_vec();
            }
            ATTRIBUTE => reference.attribute = parse_name(&mut body)?,
            _ => bail!(Unsupported, "reference type {kind} is unknown"),
        }
        Ok(reference)
    }
}

fn parse_name(cursor: &mut Cursor) -> Result<Vec<u8>> {
    let len = cursor.u16()?;
    Ok(cursor.take(len.into())?.to_vec())
}
