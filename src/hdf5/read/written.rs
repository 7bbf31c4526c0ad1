//! How far a writer has come with the frames of a dataset, so that none is read before it is whole.
//!
//! A chunk that holds one frame is whole once the index lists it. Where several frames share a chunk, or the storage
//! was set aside in advance, only the values can tell: a frame is whole once it, or one after it, is not blank.

use std::collections::HashMap;
use std::ops::Range;

use super::flatten::{Content, Stretch};
use super::lookup::Lookup;
use super::piece;
use super::reader::Reader;
use super::region::{Axis, Region};
use super::target::Target;
use crate::buffer::Buffer;
use crate::error::Result;
use crate::geometry::{Axes, Span, advance, strides};
use crate::hdf5::file::{Dataset, Store};

/// In storage that was set aside in advance, this many bytes after a blank frame are searched for one that is not.
const SEARCHED_BYTES: u64 = 16 << 20;

/// Why a frame cannot be read yet. Each is worse than the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    #[default]
    Nothing,
    /// Its dataset is too short for it, or has none of its chunks.
    Frame,
    /// Its file is absent.
    File,
    /// Some of it may be there, and some not.
    Part,
}

impl Reader<'_> {
    /// Finds what the frames of a region lack. Its output positions count frames, as in [`Self::survey`].
    ///
    /// A dataset whose writer has closed it lacks nothing that could still come.
    pub fn find_lacks(&mut self, dataset: &Dataset, region: &Region, lacks: &mut [Lack]) -> Result<()> {
        let Self { flattener, chunk_reader, .. } = self;
        flattener.flatten(dataset, region, &mut |Stretch { dataset, region, content, .. }| {
            let mut note = |at: u64, lack: Lack| {
                lacks[at as usize] = lack.max(lacks[at as usize]);
                Ok(())
            };
            match content {
                Content::Absent(reason) => {
                    let lack = if reason.is_absence() { Lack::File } else { Lack::Frame };
                    for_each_frame(region, |at, _| note(at, lack))
                }
                Content::Stored if dataset.file().superblock().is_live => {
                    let mut leaf = Leaf::new(dataset, &mut chunk_reader.lookup)?;
                    let mut lack = Lack::Nothing;
                    for_each_frame(region, |at, share| {
                        // The frames after one that is partly there must wait for it, so they are not searched.
                        if lack != Lack::Part {
                            lack = leaf.lack(share)?;
                        }
                        note(at, lack)
                    })
                }
                Content::Stored | Content::Unmapped => Ok(()),
            }
        })
    }
}

/// Gives the output position of each frame of a region, and the frame's share of it.
fn for_each_frame(region: &Region, mut visit: impl FnMut(u64, &[Span]) -> Result<()>) -> Result<()> {
    let frames_along =
        |axis: usize| if region.axes[axis].stride == 0 { 1 } else { region.axes[axis].span.count };
    let mut index = Axes::from_elem(0, region.axes.len());
    loop {
        let steps = || region.axes.iter().zip(&index);
        let own = |(axis, &i): (&Axis, &u64)| {
            if axis.stride == 0 { axis.span } else { Span::single(axis.span.at(i)) }
        };
        let at = region.at + steps().map(|(axis, i)| axis.stride * i).sum::<u64>();
        visit(at, &steps().map(own).collect::<Axes<Span>>())?;
        if !advance(&mut index, frames_along) {
            return Ok(());
        }
    }
}

/// A dataset that stores its own values, and is being written.
struct Leaf<'a> {
    dataset: &'a Dataset,
    lookup: &'a mut Lookup,
    is_set_aside: bool,
    /// The latest search of each tile, by the tile's first index along the axes after the first.
    searches: HashMap<Axes<u64>, Search>,
}

/// What some planes of one tile turned out to hold.
struct Search {
    planes: Range<u64>,
    /// The index of their last value that is not blank.
    last_value: Option<Axes<u64>>,
}

impl Search {
    fn has_values_from(&self, first: &Axes<u64>) -> bool {
        self.planes.contains(&first[0]) && self.last_value.as_ref().is_some_and(|last| last >= first)
    }
}

impl<'a> Leaf<'a> {
    fn new(dataset: &'a Dataset, lookup: &'a mut Lookup) -> Result<Self> {
        Ok(Self { dataset, lookup, is_set_aside: dataset.is_set_aside()?, searches: HashMap::new() })
    }

    /// What a frame lacks of its share of this dataset.
    fn lack(&mut self, share: &[Span]) -> Result<Lack> {
        let dataset = self.dataset;
        let index = match &dataset.stored.store {
            Store::Chunked(index) => index,
            Store::Contiguous(None) => return Ok(Lack::Frame),
            _ if share.is_empty() => return Ok(Lack::Nothing),
            _ => {
                let all = dataset.shape().iter().map(|&len| 0..len).collect();
                return Ok(if self.shows_values(all, share)? { Lack::Nothing } else { Lack::Part });
            }
        };
        let mut keys = Vec::new();
        let region = Region { axes: share.iter().map(|&span| Axis { span, stride: 0 }).collect(), at: 0 };
        piece::cut(&region, dataset, &mut |piece| {
            keys.push(piece.key);
            Ok(())
        })?;

        let mut written = 0;
        let mut whole = 0;
        for &key in &keys {
            let Some(corner) = index.coordinates(key) else { continue };
            if self.lookup.chunk(dataset, index, key)?.is_none() {
                continue;
            }
            written += 1;
            let lens = corner.iter().zip(index.shape()).zip(dataset.shape());
            let chunk: Axes<_> = lens.map(|((at, len), &end)| at * len..end.min((at + 1) * len)).collect();
            // A chunk is shared if it has room for another frame.
            let is_shared = share
                .iter()
                .zip(index.shape())
                .zip(dataset.max_shape())
                .any(|((span, &len), most)| span.count == 1 && len > 1 && most != Some(1));
            // A writer who has begun the next chunk along the first axis is done with this one.
            let has_a_next = chunk[0].end < dataset.shape()[0];
            let is_passed =
                has_a_next && self.lookup.chunk(dataset, index, key + index.key_strides[0])?.is_some();
            let index_tells = !self.is_set_aside && (!is_shared || is_passed);
            whole += usize::from(index_tells || self.shows_values(chunk, share)?);
        }
        Ok(match written {
            0 => Lack::Frame,
            _ if whole < keys.len() => Lack::Part,
            _ => Lack::Nothing,
        })
    }

    /// Whether a chunk has a value that is not blank in a frame's share of it, or after that.
    fn shows_values(&mut self, mut chunk: Axes<Range<u64>>, share: &[Span]) -> Result<bool> {
        let first: Axes<u64> =
            share.iter().zip(&chunk).map(|(span, own)| span.start.max(own.start)).collect();
        // Values are in the order of their frames only if no axis of frames follows one of pixels.
        let mut after_pixels = share.iter().zip(&chunk).skip_while(|(span, _)| span.count == 1);
        if after_pixels.any(|(span, own)| span.count == 1 && own.end - own.start > 1) {
            return Ok(false);
        }
        let tile: Axes<u64> = chunk[1..].iter().map(|own| own.start).collect();
        if self.searches.get(&tile).is_some_and(|search| search.has_values_from(&first)) {
            return Ok(true);
        }
        chunk[0] = first[0]..self.search_end(&chunk, first[0]);
        let search = Search { planes: chunk[0].clone(), last_value: self.last_value(&chunk)? };
        let has_values = search.has_values_from(&first);
        self.searches.insert(tile, search);
        Ok(has_values)
    }

    /// Where along the first axis a search of a chunk that starts at `start` ends.
    fn search_end(&self, chunk: &[Range<u64>], start: u64) -> u64 {
        if !self.is_set_aside {
            return chunk[0].end;
        }
        let values: u64 = chunk[1..].iter().map(|own| own.end - own.start).product();
        let planes = SEARCHED_BYTES / (values * self.dataset.stored.datatype.size as u64).max(1);
        self.dataset.shape()[0].min(start.saturating_add(planes.max(2)))
    }

    /// The index of the last value in a box that is not blank.
    ///
    /// Unfiltered values are written in place, so while writes go on the last plane with values may be half there.
    fn last_value(&self, searched: &[Range<u64>]) -> Result<Option<Axes<u64>>> {
        let shape: Axes<u64> = searched.iter().map(|own| own.end - own.start).collect();
        let strides = strides(&shape);
        let axes =
            searched.iter().zip(&strides).map(|(own, &stride)| Axis { span: own.clone().into(), stride });
        let region = Region { axes: axes.collect(), at: 0 };
        let size = self.dataset.stored.datatype.size;
        let slice_len = region.len() as usize;
        let mut bytes = Buffer::zeroed(slice_len * size)?;
        let slices = &mut [bytes.get_mut()];
        let mut target = Target::of_stored(slices, slice_len);
        let mut reader = Reader::default();
        reader.add(self.dataset, &region, 0, &mut target)?;
        reader.finish(&mut target, false)?;

        let mut end = self.dataset.len_before_blanks(bytes.get()).div_ceil(size) as u64;
        if self.dataset.filters().is_empty() && !self.dataset.file().stored().is_at_rest()? {
            end = end.saturating_sub(1) / strides[0] * strides[0];
        }
        let index_of = |position: u64| {
            (0..shape.len())
                .map(|axis| searched[axis].start + position / strides[axis] % shape[axis])
                .collect()
        };
        Ok(end.checked_sub(1).map(index_of))
    }
}
