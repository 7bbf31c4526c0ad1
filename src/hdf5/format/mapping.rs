//! The mappings of a virtual dataset, as its global heap object stores them (specification III.F).

use std::sync::Arc;

use super::checksum;
use super::cursor::Cursor;
use super::selection::Selection;
use super::text::text;
use crate::error::{Result, bail, ensure, error};
use crate::limits::{Limits, within};

/// The flags of a mapping in version 1. A repeated name is stored as the number of an earlier mapping.
const REPEATS_FILE: u8 = 1 << 0;
const REPEATS_DATASET: u8 = 1 << 1;
const IS_IN_SAME_FILE: u8 = 1 << 2;

pub struct Mapping {
    /// `.` is the file itself. Both names may hold `%b` and `%%`.
    pub file: Arc<[u8]>,
    pub dataset: Arc<[u8]>,
    /// The elements of that dataset that are used.
    pub source: Selection,
    /// Where they stand in the virtual dataset.
    pub target: Selection,
}

pub fn parse(mut cursor: Cursor, limits: &Limits) -> Result<Vec<Mapping>> {
    ensure!(checksum::is_sealed(cursor.rest), Damaged, "the virtual mappings fail their checksum");
    let version = cursor.version(0..=1, "virtual mappings")?;
    let count = cursor.length()?;
    within!(limits, sources, count, "the virtual dataset has {count} mappings");
    let mut mappings = Vec::new();
    for _ in 0..count {
        let flags = if version == 1 { cursor.u8()? } else { 0 };
        let file = if flags & IS_IN_SAME_FILE != 0 {
            b"."[..].into()
        } else if flags & REPEATS_FILE != 0 {
            earlier(&mappings, cursor.length()?)?.file.clone()
        } else {
            cursor.terminated(1)?.into()
        };
        let dataset = if flags & REPEATS_DATASET != 0 {
            earlier(&mappings, cursor.length()?)?.dataset.clone()
        } else {
            cursor.terminated(1)?.into()
        };
        let source = Selection::parse(&mut cursor)?;
        let target = Selection::parse(&mut cursor)?;
        mappings.push(Mapping { file, dataset, source, target });
    }
    Ok(mappings)
}

fn earlier(mappings: &[Mapping], number: u64) -> Result<&Mapping> {
    mappings
        .get(number as usize)
        .ok_or_else(|| error!(Damaged, "a virtual mapping repeats the name of a later one"))
}

/// Expands a stored name for one block: `%b` becomes the block's number, and `%%` becomes `%`.
pub fn expand(name: &[u8], block: u64) -> Result<Vec<u8>> {
    let mut expanded = Vec::with_capacity(name.len());
    let mut bytes = name.iter().copied();
    while let Some(byte) = bytes.next() {
        if byte != b'%' {
            expanded.push(byte);
            continue;
        }
        match bytes.next() {
            Some(b'b') => expanded.extend(block.to_string().bytes()),
            Some(b'%') => expanded.push(b'%'),
            _ => bail!(Damaged, "the source name {} has a stray %", text(name)),
        }
    }
    Ok(expanded)
}
