//! The mappings of a virtual dataset, as its global heap object stores them (specification III.F).

use std::sync::Arc;

use super::selection::Selection;
use super::{Cursor, checksum};
use crate::error::{Result, ensure, error};
use crate::limits::{Limits, within};

pub struct Mapping {
    /// `.` is the file itself. Both names may hold `%b` and `%%`.
    pub file: Arc<[u8]>,
    pub dataset: Arc<[u8]>,
    pub source: Selection,
    pub target: Selection,
}

pub fn parse(mut cursor: Cursor, limits: &Limits) -> Result<Vec<Mapping>> {
    ensure!(checksum::is_sealed(cursor.rest), Damaged, "the virtual mappings fail their checksum");
    let (version, count) = (cursor.version(0..=1, "virtual mappings")?, cursor.length()?);
    within!(limits, sources, count, "the virtual dataset has {count} mappings");
    let mut mappings: Vec<Mapping> = Vec::new();
    for _ in 0..count {
        let flags = if version == 1 { cursor.u8()? } else { 0 };
        let mut name = |is_repeated: bool, of: fn(&Mapping) -> &Arc<[u8]>| -> Result<Arc<[u8]>> {
            if !is_repeated {
                return Ok(cursor.terminated(1)?.into());
            }
            let earlier = mappings.get(cursor.length()? as usize);
            earlier
                .map(of)
                .cloned()
                .ok_or_else(|| error!(Damaged, "a virtual mapping repeats the name of a later one"))
        };
        let file =
            if flags & 4 != 0 { b"."[..].into() } else { name(flags & 1 != 0, |mapping| &mapping.file)? };
        let dataset = name(flags & 2 != 0, |mapping| &mapping.dataset)?;
        mappings.push(Mapping {
            file,
            dataset,
            source: Selection::parse(&mut cursor)?,
            target: Selection::parse(&mut cursor)?,
        });
    }
    Ok(mappings)
}

/// Expands a stored name for one block.
pub fn expand(name: &[u8], block: u64) -> Result<Vec<u8>> {
    let mut expanded = Vec::with_capacity(name.len());
    let mut bytes = name.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, if byte == b'%' { bytes.next() } else { None }) {
            (b'%', Some(b'b')) => expanded.extend(block.to_string().bytes()),
            (b'%', next) if next != Some(b'%') => {
                return Err(error!(Damaged, "the source name {} has a stray %", super::text(name)));
            }
            _ => expanded.push(byte),
        }
    }
    Ok(expanded)
}
