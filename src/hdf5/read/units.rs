//! Cutting a selection of a dataset into units of work that end between its chunks.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::flatten::Content;
use super::reader::Reader;
use super::region::{Axis, Region};
use crate::codec::{has_bit_planes, is_seekable};
use crate::geometry::{Axes, Span, cut, strides, unravel};
use crate::hdf5::file::{Dataset, Layout, Store};

/// The output of one unit of work: what it should be for speed, and what it may be for the sake of any chunks.
const UNIT_BYTES: u64 = 1 << 20;
const MOST_UNIT_BYTES: u64 = 32 << 20;
/// Following a virtual mapping takes a small share of the time that this many bytes from it take.
pub const BYTES_PER_MAPPING: u64 = 32 << 10;
/// Units grow for the sake of mappings only while there are still this many.
const LEAST_UNITS: u64 = 4;
/// A box of a unit has runs of at least this many bytes in the output, so that the list of them stays short.
const LEAST_RUN_BYTES: u64 = 4 << 10;
/// Hopping over bitshuffle's blocks costs this many times less than decoding them.
const HOP_DISCOUNT: f64 = 16.0;
/// What a decoder holds of a chunk that it reads in parts.
const SEEKING_DECODER_BYTES: u64 = 256 << 10;
/// A period up to this long can be rounded up to whole chunks without overflow.
const LONGEST_PERIOD: u64 = 1 << 62;

/// The places of one box in the output, which are of equal length.
type Slices<'a> = SmallVec<[&'a mut [u8]; 1]>;

/// About how much memory it takes to have one chunk of a dataset open.
pub fn decoder_bytes(dataset: &Dataset) -> u64 {
    match dataset.index() {
        // The stored bytes and the decoded ones, or those before and after a filter, are held together.
        Some(index) if !is_seekable(dataset.filters()) => index.bytes.saturating_mul(2),
        _ => SEEKING_DECODER_BYTES,
    }
}

/// The output that each unit of a read of so many bytes should have.
pub fn unit_bytes(dataset: &Dataset, bytes: u64) -> u64 {
    let Store::Virtual(all) = &dataset.stored.store else { return UNIT_BYTES };
    let worth_the_mappings = all.mappings.len() as u64 * BYTES_PER_MAPPING;
    worth_the_mappings.min(bytes / LEAST_UNITS).clamp(UNIT_BYTES, MOST_UNIT_BYTES)
}

/// Where a region, whose output is in row-major order, is cut.
pub struct Cuts<'a> {
    region: &'a Region,
    /// The bytes of one value in the output.
    size: u64,
    /// The shape of the chunks, or ones without any.
    chunk: Axes<u64>,
    has_chunks: bool,
    /// The axis along which the units are cut, unless there is only one value. They have one index of those before it.
    axis: Option<usize>,
    /// They end at multiples of this many indices.
    period: u64,
    /// Whether several units take from one chunk.
    pub cuts_chunks: bool,
    pub decoder_bytes: u64,
}

impl<'a> Cuts<'a> {
    /// Units that take whole layers of compressed chunks, as long as they stay within `most_bytes`.
    pub fn new(dataset: &Dataset, region: &'a Region, size: u64, most_bytes: u64) -> Self {
        let axes = &region.axes;
        let output_bytes = unit_bytes(dataset, region.len() * size);
        let source = first_source(dataset, region).filter(|source| source.shape().len() == axes.len());
        let dataset = source.as_ref().unwrap_or(dataset);
        let chunk = dataset.chunk_shape().map_or_else(|| Axes::from_elem(1, axes.len()), Axes::from_slice);
        // Along a deep axis, the region takes several indices from one chunk.
        let is_deep = |axis: usize| axes[axis].span.count > 1 && chunk[axis] > axes[axis].span.step;
        // A layer of one chunk needs no large unit, since the threads can share that chunk.
        let is_tiled_after =
            |axis: usize| (axis + 1..axes.len()).any(|later| crosses(axes[later].span, chunk[later]));
        let is_layered = |axis: usize| !dataset.filters().is_empty() && is_deep(axis) && is_tiled_after(axis);
        // A chunk that is decoded whole is best left to one unit, where the caller sets no bound on those.
        let takes_any_size = most_bytes == u64::MAX && !is_seekable(dataset.filters());
        let most_along = |axis: usize| {
            if is_layered(axis) || takes_any_size && is_deep(axis) { most_bytes } else { MOST_UNIT_BYTES }
        };

        let axis = (0..axes.len())
            .find(|&axis| axes[axis].span.count > 1 && axes[axis].stride * size <= most_along(axis));
        let period = axis.map_or(1, |axis| {
            let Axis { span, stride } = axes[axis];
            let indices_in = |bytes: u64| {
                let positions = (bytes / (stride * size).max(1)).max(1);
                positions.saturating_mul(span.step).min(LONGEST_PERIOD)
            };
            let worth_a_unit = output_bytes / hidden_cost(dataset, &axes[axis + 1..], &chunk[axis + 1..]);
            indices_in(worth_a_unit).next_multiple_of(chunk[axis]).min(indices_in(most_along(axis)))
        });
        let cuts_chunks =
            axis.is_some_and(|axis| (0..axis).any(is_deep) || !period.is_multiple_of(chunk[axis]));
        Self {
            region,
            size,
            chunk,
            has_chunks: dataset.chunk_shape().is_some(),
            axis,
            period,
            cuts_chunks,
            decoder_bytes: decoder_bytes(dataset),
        }
    }

    /// The most output that one unit has.
    pub fn unit_bytes(&self) -> u64 {
        let Some(Axis { span, stride }) = self.axis.map(|axis| self.region.axes[axis]) else {
            return self.size;
        };
        self.period.div_ceil(span.step).min(span.count) * stride * self.size
    }

    /// Regions that follow each other in the output. The output of each starts at 0.
    pub fn units(&self) -> impl Iterator<Item = Region> + Send {
        let axes = &self.region.axes;
        let outer: Axes<u64> =
            axes[..self.axis.unwrap_or(axes.len())].iter().map(|axis| axis.span.count).collect();
        let count = if self.region.len() * self.size == 0 { 0 } else { outer.iter().product() };
        (0..count).flat_map(move |position| {
            let mut row = self.region.clone();
            for (axis, at) in unravel(position, &outer).into_iter().enumerate() {
                row = row.part(axis, at..at + 1);
            }
            let span = self.axis.map_or(Span::single(0), |axis| axes[axis].span);
            positions_between(span, self.period).map(move |positions| match self.axis {
                Some(axis) => Region { at: 0, ..row.part(axis, positions) },
                None => Region { at: 0, ..row.clone() },
            })
        })
    }

    /// Cuts a large unit and its output across a later axis, so that several threads can each take some of its chunks.
    pub fn boxes<'o>(&self, unit: Region, out: &'o mut [u8]) -> SmallVec<[(Region, Slices<'o>); 1]> {
        let mut later = self.axis.map_or(0..0, |axis| axis + 1..unit.axes.len());
        let across = later.find(|&axis| self.has_chunks && crosses(unit.axes[axis].span, self.chunk[axis]));
        let has_long_rows =
            |&axis: &usize| unit.axes[axis].span.count * unit.axes[axis].stride * self.size > LEAST_RUN_BYTES;
        let Some(across) = across.filter(has_long_rows).filter(|_| out.len() as u64 > 2 * UNIT_BYTES) else {
            return smallvec![(unit, smallvec![out])];
        };
        let Axis { span, stride } = unit.axes[across];
        let index_bytes = stride * self.size;
        let mut rows: Vec<_> = out.chunks_mut((span.count * index_bytes) as usize).collect();
        let run_bytes = LEAST_RUN_BYTES.max(UNIT_BYTES / rows.len() as u64);
        let period = run_bytes.div_ceil(index_bytes).saturating_mul(span.step).min(LONGEST_PERIOD);
        let cut_out = |positions: Range<u64>| {
            let len = ((positions.end - positions.start) * index_bytes) as usize;
            let slices = rows.iter_mut().filter_map(|row| row.split_off_mut(..len)).collect();
            (packed(unit.part(across, positions)), slices)
        };
        positions_between(span, period.next_multiple_of(self.chunk[across])).map(cut_out).collect()
    }
}

/// The dataset that stores the first element of a large region of a virtual one. Its chunks stand for all.
fn first_source(dataset: &Dataset, region: &Region) -> Option<Dataset> {
    if dataset.layout() != Layout::Virtual || region.len() < UNIT_BYTES {
        return None;
    }
    let first = (0..region.axes.len()).fold(region.clone(), |region, axis| region.part(axis, 0..1));
    let mut source = None;
    let note = |leaf: &Dataset, content: Content| {
        if matches!(content, Content::Stored) {
            source = Some(leaf.clone());
        }
    };
    // Whatever is wrong with it is for the read to report.
    Reader::default().leaves(dataset, &first, note).ok()?;
    source
}

/// How many times its output a read costs that takes these parts of the chunks along its last axes.
pub fn hidden_cost(dataset: &Dataset, axes: &[Axis], chunk: &[u64]) -> u64 {
    if dataset.filters().is_empty() {
        return 1;
    }
    let growth = |(axis, len): (&Axis, &u64)| {
        let count = axis.span.count.max(1);
        let chunks = (count.saturating_mul(axis.span.step).div_ceil(*len)).min(count);
        chunks as f64 * *len as f64 / count as f64
    };
    let discount = if has_bit_planes(dataset.filters()) { HOP_DISCOUNT } else { 1.0 };
    (axes.iter().zip(chunk).map(growth).product::<f64>() / discount).max(1.0) as u64
}

/// Whether a span reaches more than one chunk of this length.
fn crosses(span: Span, chunk: u64) -> bool {
    span.count > 1 && span.start / chunk != span.last() / chunk
}

/// The positions in a span between each multiple of `period` and the next.
fn positions_between(span: Span, period: u64) -> impl Iterator<Item = Range<u64>> {
    let positions = move |indices: Range<u64>| span.below(indices.start)..span.below(indices.end);
    cut(span.start..span.last() + 1, period).map(positions).filter(|positions| !positions.is_empty())
}

/// The same elements, for an output that holds only them.
fn packed(mut region: Region) -> Region {
    let shape: Axes<u64> = region.axes.iter().map(|axis| axis.span.count).collect();
    for (axis, stride) in region.axes.iter_mut().zip(strides(&shape)) {
        axis.stride = stride;
    }
    Region { at: 0, ..region }
}
