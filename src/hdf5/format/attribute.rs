//! Attribute messages, compact and dense (specification IV.A.2.m and v).

use super::cursor::Cursor;
use super::dataspace::Dataspace;
use super::datatype::Datatype;
use super::dense::DenseStorage;
use super::header_messages::{IS_SHARED, Message, kind};
use super::metadata::Metadata;
use super::object_header::ObjectHeader;
use super::shared::{self, HEAP_ID_LEN};
use super::text::{Name, ensure_unambiguous, stored_form, until_nul};
use crate::error::Result;
use crate::limits::product;

/// The flags of an attribute message.
const HAS_SHARED_DATATYPE: u8 = 1 << 0;
const HAS_SHARED_DATASPACE: u8 = 1 << 1;
/// Version 1 pads the name, the type and the dataspace to a multiple of this.
const OLD_ALIGNMENT: usize = 8;

/// The flag of an attribute info message that has a field for the highest creation order.
const TRACKS_CREATION_ORDER: u8 = 1 << 0;

/// A record of the name index is a heap ID, the message's flags, a creation order and the name's hash.
const NAME_HASH_AT: usize = HEAP_ID_LEN + 1 + 4;

/// What a listed attribute takes in memory, beyond its stored bytes.
const ATTRIBUTE_COST: u64 = 512;
/// How many times larger a type may be in memory than in the file. Every attribute may share one large type.
const DATATYPE_GROWTH: u64 = 16;

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Name,
    pub datatype: Datatype,
    pub dataspace: Dataspace,
    /// All its values, as they are stored.
    pub bytes: Vec<u8>,
}

/// An object's attributes, or only the one with the wanted name; then no other is parsed.
pub fn read(header: &ObjectHeader, metadata: &Metadata, wanted: Option<&str>) -> Result<Vec<Attribute>> {
    let mut attributes = Vec::new();
    for body in header.all(kind::ATTRIBUTE) {
        attributes.extend(parse(&body?, metadata, wanted)?);
    }
    if let Some(dense) = header.parse(kind::ATTRIBUTE_INFO, parse_info)?.flatten() {
        dense.visit(metadata, stored_form(wanted), NAME_HASH_AT, |record, heap| {
            let mut record = metadata.cursor(record);
            let id = record.take(HEAP_ID_LEN)?;
            let is_shared = record.u8()? & IS_SHARED != 0;
            let body =
                if is_shared { shared::from_heap(metadata, kind::ATTRIBUTE, id)? } else { heap.get(id)? };
            attributes.extend(parse(&body, metadata, wanted)?);
            Ok(())
        })?;
    }
    if wanted.is_some() {
        ensure_unambiguous(attributes.iter().map(|attribute| &attribute.name))?;
    }
    Ok(attributes)
}

/// Parses the attribute info message, which has no addresses while all the attributes are in the header.
fn parse_info(cursor: &mut Cursor) -> Result<Option<DenseStorage>> {
    let _version = cursor.u8()?;
    if cursor.u8()? & TRACKS_CREATION_ORDER != 0 {
        let _highest_order = cursor.u16()?;
    }
    let heap = cursor.maybe_address()?;
    let name_index = cursor.maybe_address()?;
    Ok(heap.zip(name_index).map(|(heap, name_index)| DenseStorage { heap, name_index }))
}

/// Parses one message, unless another name is wanted.
fn parse(body: &[u8], metadata: &Metadata, wanted: Option<&str>) -> Result<Option<Attribute>> {
    metadata.spend(ATTRIBUTE_COST)?;
    let mut cursor = metadata.cursor(body);
    let version = cursor.version(1..=3, "attribute message")?;
    let flags = cursor.u8()?;
    // In version 1 the byte of flags is reserved, and may hold anything.
    let has = |flag: u8| version > 1 && flags & flag != 0;
    let alignment = if version == 1 { OLD_ALIGNMENT } else { 1 };
    let name_len = cursor.u16()?.into();
    let datatype_len = cursor.u16()?.into();
    let dataspace_len = cursor.u16()?.into();
    if version == 3 {
        let _character_set = cursor.u8()?;
    }
    let name = Name::new(until_nul(cursor.padded(name_len, alignment)?));
    if wanted.is_some_and(|wanted| wanted != name.text) {
        return Ok(None);
    }

    let message =
        Message { body: cursor.padded(datatype_len, alignment)?, is_shared: has(HAS_SHARED_DATATYPE) };
    let datatype = shared::resolve(metadata, kind::DATATYPE, message)?;
    metadata.spend(DATATYPE_GROWTH * datatype.len() as u64)?;
    let datatype = Datatype::parse(&mut cursor.over(&datatype), metadata.limits, 0)?;

    let message =
        Message { body: cursor.padded(dataspace_len, alignment)?, is_shared: has(HAS_SHARED_DATASPACE) };
    let dataspace = shared::resolve(metadata, kind::DATASPACE, message)?;
    let dataspace = Dataspace::parse(&mut cursor.over(&dataspace))?;

    let len = product(dataspace.shape.iter().copied().chain([datatype.size as u64]))?;
    Ok(Some(Attribute { name, datatype, dataspace, bytes: cursor.take(len as usize)?.to_vec() }))
}
