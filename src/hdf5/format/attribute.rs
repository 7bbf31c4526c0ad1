//! Attribute messages, compact and dense (specification IV.A.2.m and v).

use std::cmp::Ordering;

use super::btree2::BTree2;
use super::dataspace::Dataspace;
use super::datatype::Datatype;
use super::fractal_heap::FractalHeap;
use super::object_header::{ObjectHeader, kind};
use super::{Cursor, Metadata, shared, text, until_nul};
use crate::error::Result;
use crate::limits::product;

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: String,
    pub datatype: Datatype,
    pub dataspace: Dataspace,
    pub bytes: Vec<u8>,
}

/// An object's attributes, or only the one with the wanted name; then no other is parsed.
pub fn read(header: &ObjectHeader, metadata: &Metadata, wanted: Option<&str>) -> Result<Vec<Attribute>> {
    let mut attributes = Vec::new();
    let mut add =
        |body: &[u8]| parse(metadata.cursor(body), metadata, wanted).map(|found| attributes.extend(found));
    header.all(kind::ATTRIBUTE).try_for_each(|body| add(&body?))?;
    let dense = header.parse(kind::ATTRIBUTE_INFO, |cursor| {
        let flags = cursor.skip(1)?.u8()?;
        Ok(cursor.skip(if flags & 1 != 0 { 2 } else { 0 })?.maybe_address()?.zip(cursor.maybe_address()?))
    })?;
    if let Some((heap, tree)) = dense.flatten() {
        let mut heap = FractalHeap::read(metadata, heap)?;
        BTree2::read(metadata, tree)?.visit(&|_| Ok(Ordering::Equal), &mut |record| {
            let mut record = metadata.cursor(record);
            let (id, is_shared) = (record.take(8)?, record.u8()? & 2 != 0);
            add(&if is_shared { shared::from_heap(metadata, kind::ATTRIBUTE, id)? } else { heap.get(id)? })
        })?;
    }
    Ok(attributes)
}

fn parse(mut cursor: Cursor, metadata: &Metadata, wanted: Option<&str>) -> Result<Option<Attribute>> {
    metadata.spend(512)?;
    let (version, flags) = (cursor.version(1..=3, "attribute message")?, cursor.u8()?);
    let (name_len, type_len, space_len) = (cursor.u16()?, cursor.u16()?, cursor.u16()?);
    let (padding, flags) = if version == 1 { (8, 0) } else { (1, flags) };
    let name = text(until_nul(cursor.skip((version == 3).into())?.padded(name_len.into(), padding)?));
    if wanted.is_some_and(|wanted| wanted != name) {
        return Ok(None);
    }
    let datatype =
        shared::resolve(metadata, kind::DATATYPE, cursor.padded(type_len.into(), padding)?, flags & 1 != 0)?;
    let dataspace = shared::resolve(
        metadata,
        kind::DATASPACE,
        cursor.padded(space_len.into(), padding)?,
        flags & 2 != 0,
    )?;
    // Every attribute may share one large type, which is many times larger in memory.
    metadata.spend(16 * datatype.len() as u64)?;
    let datatype = Datatype::parse(&mut cursor.over(&datatype), metadata.limits, 0)?;
    let dataspace = Dataspace::parse(&mut cursor.over(&dataspace))?;
    let len = product(dataspace.shape.iter().copied().chain([datatype.size as u64]))?;
    Ok(Some(Attribute { name, datatype, dataspace, bytes: cursor.take(len as usize)?.to_vec() }))
}
