//! What the fuzz targets need of the crate's insides. It exists only under `cfg(fuzzing)`.

use std::sync::Arc;

use crate::codec::{Decoder, Filter, Pipeline, Registry};
use crate::hdf5::file::Dataset;
use crate::hdf5::format::cache_image::CacheImage;
use crate::hdf5::format::object_header::{ObjectHeader, kind};
use crate::hdf5::format::reference::{self, ObjectReference};
use crate::hdf5::format::selection::Selection;
use crate::hdf5::format::superblock::Superblock;
use crate::hdf5::format::{self, Cursor, Metadata, Widths};
use crate::simd::{FORCED, Level, SLACK};
pub use crate::storage::READS_EXACTLY;
use crate::storage::View;
use crate::{Limits, Result, Storage};

/// Runs `work` at each vector level that the processor has, with its number, and expects one outcome.
pub fn at_each_level<T: PartialEq + std::fmt::Debug>(mut work: impl FnMut(u8) -> T) -> T {
    let mut first = None;
    for (number, level) in (0..).zip(Level::available()) {
        FORCED.set(Some(level));
        let outcome = work(number);
        FORCED.set(None);
        match &first {
            Some(portable) => assert_eq!(&outcome, portable, "{level:?} differs from the portable code"),
            None => first = Some(outcome),
        }
    }
    first.expect("there is a portable level")
}

/// Decodes one LZ4 block between allocations of exactly the promised size, whose spare bytes are `dirt`.
pub fn lz4_block(block: &[u8], len: usize, plane_len: usize, dirt: u8) -> Option<Vec<u8>> {
    let (input, mut out) = ([block, &[dirt; SLACK]].concat(), vec![dirt; len + SLACK]);
    let written = Level::current().lz4(&input, block.len(), &mut out, len, plane_len)?;
    out.truncate(written);
    while out.len() < len {
        out.extend_from_within(written - plane_len..written);
    }
    Some(out)
}

/// How one chunk was encoded.
pub struct Encoding {
    /// The id and the parameters of each filter.
    pub filters: Vec<(u16, Vec<u32>)>,
    /// Bytes per value.
    pub element_size: usize,
    /// Bytes in the decoded chunk.
    pub total: usize,
}

/// Decodes ranges of the chunk in the first `stored` bytes of a file, with buffers that hold `dirt`.
pub fn decode(
    file: impl Storage + 'static,
    stored: usize,
    encoding: &Encoding,
    ranges: &[std::ops::Range<usize>],
    dirt: u8,
) -> Result<Vec<Vec<u8>>> {
    let filter = |(id, parameters)| Filter { id, stored_name: String::new(), parameters };
    let filters: Vec<_> = encoding.filters.iter().cloned().map(filter).collect();
    let &Encoding { element_size, total, .. } = encoding;
    let pipeline =
        Pipeline { filters: &filters, skipped: 0, registry: &Registry::new(), element_size, total };
    let (view, mut decoder) = (View::of(file)?, Decoder::default());

    // A filter that writes only dirt runs twice, so that both of the decoder's buffers hold it.
    let soil = move |_: &[u8], _: &[u32], out: &mut [u8]| {
        out.fill(dirt);
        Ok(out.len())
    };
    let mut registry = Registry::new();
    registry.insert(0, Arc::new(soil));
    let soiling = [(0, vec![]), (0, vec![])].map(filter);
    decoder.open(&view, 0, 0, Pipeline { filters: &soiling, registry: &registry, ..pipeline })?;

    decoder.open(&view, 0, stored as u64, pipeline)?;
    let copy = |range: &std::ops::Range<usize>| {
        let mut out = vec![dirt; range.len()];
        decoder.copy(range.start, &mut out).map(|()| out)
    };
    ranges.iter().map(copy).collect()
}

/// Parses a header message: its kind, the widths of addresses and lengths, and its body.
pub fn message(input: &[u8]) -> Result<()> {
    let &[kind, address, length, ref rest @ ..] = input else { return Ok(()) };
    let [address, length] =
        [address, length].map(|width| if matches!(width, 2 | 4) { width.into() } else { 8 });
    let (cursor, limits) = (&mut Cursor { rest, widths: Widths { address, length } }, &Limits::default());
    match kind.into() {
        kind::DATASPACE => format::dataspace::Dataspace::parse(cursor).map(drop),
        kind::DATATYPE => crate::Datatype::parse(cursor, limits, 0).map(|parsed| drop(parsed.to_string())),
        kind::FILL => format::fill::parse(cursor).map(drop),
        kind::LINK => format::link::Link::parse(cursor).map(drop),
        kind::LAYOUT => format::layout::Layout::parse(cursor).map(drop),
        kind::FILTERS => {
            format::filters::parse(cursor).map(|all| all.iter().for_each(|f| drop(f.to_string())))
        }
        _ => format::mapping::parse(*cursor, limits).map(drop),
    }
}

/// Inputs for [`message`], from whatever looks like an object header in a file.
pub fn messages_in(file: &[u8]) -> Result<Vec<Vec<u8>>> {
    let (view, limits) = (View::of(file.to_vec())?, Limits::default());
    let (superblock, mut found) = (Superblock::find(&view, view.len())?, Vec::new());
    let Widths { address, length } = superblock.widths;
    for at in
        (0..file.len()).filter(|&at| matches!(file[at..], [b'O', b'H', ..] | [1, 0, 1..16, 0, 1, 0, ..]))
    {
        let metadata = Metadata::new(&view, &superblock, &limits);
        let Ok(header) = ObjectHeader::read(&metadata, at as u64) else { continue };
        for kind in [kind::DATASPACE, kind::DATATYPE, kind::FILL, kind::LINK, kind::LAYOUT, kind::FILTERS] {
            let prefix = [kind as u8, address as u8, length as u8];
            found.extend(header.all(kind).flatten().map(|body| [&prefix, &body[..]].concat()));
        }
    }
    Ok(found)
}

const WIDTHS: Widths = Widths { address: 8, length: 8 };
/// No encoding of a reference takes more bytes in a dataset.
const REFERENCE_LEN: usize = 18;

/// Parses a stored reference in each encoding. The rest of the input is the heap object that it points to.
pub fn reference(input: &[u8]) {
    let Some((stored, object)) = input.split_at_checked(REFERENCE_LEN) else { return };
    for encoding in
        [reference::Encoding::OldObject, reference::Encoding::OldRegion, reference::Encoding::Revised]
    {
        let cursor = Cursor { rest: stored, widths: WIDTHS };
        if let Ok(parsed) = ObjectReference::parse(cursor, encoding, |_| Ok(object))
            && let Ok(selection) = Selection::parse(&mut cursor.over(&parsed.selection))
        {
            selection.bounds();
        }
    }
}

/// Inputs for [`reference()`], from the references in a dataset.
pub fn references_in(dataset: &Dataset) -> Result<Vec<Vec<u8>>> {
    if !matches!(dataset.datatype().kind(), crate::Kind::Reference { .. }) {
        return Ok(Vec::new());
    }
    // As a heap ID these bytes are not null, and as a revised reference they start a region.
    let stored = [3; REFERENCE_LEN];
    let seed =
        |region: &ObjectReference| [&stored[..], &region.address.to_le_bytes(), &region.selection].concat();
    Ok(dataset.read_as()?.iter().map(seed).collect())
}

/// Parses a cache image. Whatever one block holds must read the same when it is laid over other bytes.
pub fn cache_image(input: &[u8]) -> Result<()> {
    let image = CacheImage::parse(input.to_vec(), WIDTHS)?;
    // Some of the image's words are the addresses of its blocks.
    for word in input.windows(size_of::<u64>()) {
        let address = Cursor { rest: word, widths: WIDTHS }.length()?;
        let mut read = vec![0; 16].into();
        image.overlay(address, &mut read);
        assert!(image.get(address, 16).is_none_or(|whole| *whole == *read));
    }
    Ok(())
}
