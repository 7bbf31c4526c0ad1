//! Reading a region as the bit planes in which it is stored, where that is possible.

use std::ops::Range;

use super::chunk_bytes::ChunkBytes;
use super::chunk_reader::ChunkReader;
use super::convert::is_native;
use super::flatten::{Content, Stretch};
use super::piece::{self, Piece, Usage};
use super::reader::Reader;
use super::region::Region;
use super::terms::Reuse;
use crate::bit_planes::BitPlanes;
use crate::codec::has_bit_planes;
use crate::dtype::Dtype;
use crate::error::{Error, Result, error};
use crate::hdf5::file::Dataset;

/// Planes are worked on in groups of many elements, so shorter runs than this would waste most of the work.
pub const SHORTEST_PLANE_RUN: u64 = 256;

/// Some neighbouring elements of one block.
pub struct PlaneRun<'a> {
    pub dataset: &'a Dataset,
    pub planes: BitPlanes<'a>,
    /// Which of the block's elements they are.
    pub elements: Range<usize>,
    /// The output position of the first.
    pub at: usize,
}

pub type VisitPlanes<'a> = dyn FnMut(PlaneRun) -> Result<()> + 'a;

/// The error for values that must be read in the usual way.
pub fn not_as_planes() -> Error {
    error!(Unsupported, "the values cannot be read as bit planes")
}

impl Reader<'_> {
    /// Gives the planes of all that is stored of a region, and leaves out what no virtual mapping reaches.
    ///
    /// It fails unless the values are of this type all the way. Their chunks stay open until [`Self::close_chunks`].
    pub fn visit_planes(
        &mut self,
        dataset: &Dataset,
        region: &Region,
        dtype: Dtype,
        visit: &mut VisitPlanes,
    ) -> Result<()> {
        let Self { flattener, chunk_reader, .. } = self;
        // Nothing that has been given can be taken back, so no stretch may cover stored values.
        let mut stored_layer = None;
        flattener.flatten(dataset, region, &mut |Stretch { dataset, region, content, via, layer }| {
            let has_the_type = || {
                let own = dataset.datatype();
                own.dtype() == Some(dtype)
                    && is_native(own)
                    && dataset.field_names().is_empty()
                    && via.iter().all(|other| *other == dtype)
            };
            match content {
                Content::Unmapped if stored_layer.is_none_or(|stored| layer <= stored) => {
                    chunk_reader.meter.count_fill(region.len() * dtype.size() as u64, false)
                }
                Content::Stored if *stored_layer.get_or_insert(layer) == layer && has_the_type() => {
                    piece::cut(region, dataset, &mut |piece| chunk_reader.visit_piece(dataset, &piece, visit))
                }
                _ => Err(not_as_planes()),
            }
        })
    }

    /// Closes every chunk that it has kept open.
    pub fn close_chunks(&mut self) {
        self.chunk_reader.chunks.retain(|_| false);
    }
}

impl ChunkReader<'_> {
    fn visit_piece(&mut self, dataset: &Dataset, piece: &Piece, visit: &mut VisitPlanes) -> Result<()> {
        if piece.run.from_step != 1
            || piece.run.count < SHORTEST_PLANE_RUN
            || !has_bit_planes(dataset.filters())
        {
            return Err(not_as_planes());
        }
        let size = dataset.datatype().size;
        let usage = Usage::of([piece].into_iter());
        let reuse = Reuse::Deep;
        let mut chunk =
            self.chunks.open(&mut self.lookup, dataset, &usage, reuse)?.ok_or_else(not_as_planes)?;
        let ChunkBytes::Decoded(decoder) = chunk.bytes() else { return Err(not_as_planes()) };
        self.meter.count_stored(usage.len * size as u64, 0)?;
        let visited = piece.for_each_run(|from, at| {
            let count = piece.run.count as usize;
            let mut done = 0;
            while done < count {
                let (planes, rest) = decoder.planes(size, from as usize + done)?.ok_or_else(not_as_planes)?;
                let len = rest.len().min(count - done);
                visit(PlaneRun {
                    dataset,
                    planes,
                    elements: rest.start..rest.start + len,
                    at: at as usize + done,
                })?;
                done += len;
            }
            Ok(())
        });
        // Even after a failure the chunk stays open, since the same rows are about to be read as values.
        self.chunks.retire(&mut self.lookup, chunk, &usage, reuse, true).and(visited)
    }
}
