//! Reading a list of indices along a dataset's first axis.

use std::ops::ControlFlow;

use super::locator::Locator;
use super::pass::Pass;
use super::reader::Reader;
use super::region::Region;
use super::slice::{Slice, ask};
use super::target::Target;
use super::units::{decoder_bytes, hidden_cost, unit_bytes};
use crate::buffer;
use crate::dtype::Dtype;
use crate::error::Result;
use crate::executor::Holding;
use crate::geometry::Span;
use crate::hdf5::file::Dataset;
use crate::limits::product;

impl Dataset {
    /// Does what [`read_into_bytes`](Self::read_into_bytes) does for any indices along the first axis, in any order.
    ///
    /// The spans are those of the axes after it.
    pub fn read_picked_into_bytes(
        &self,
        indices: &[u64],
        spans: &[Span],
        dtype: Dtype,
        out: &mut [u8],
        proceed: impl Fn() -> ControlFlow<()> + Sync,
    ) -> Result<()> {
        // The row with the highest index stands for them all, since the others are in range if it is.
        let highest = indices.iter().max().map_or(Span::from(0..0), |&index| Span::single(index));
        let row = Slice::new(self, &[&[highest], spans].concat(), Some(dtype))?;
        buffer::prepare_output(out, dtype, product([row.region.len(), indices.len() as u64])?)?;
        if out.is_empty() {
            return Ok(());
        }
        let context = self.file().context();
        let holding = Holding { by_each_thread: decoder_bytes(self), result: out.len() as u64 };
        let cost =
            self.chunk_shape().map_or(1, |chunk| hidden_cost(self, &row.region.axes[1..], &chunk[1..]));
        let least_rows = (unit_bytes(self, out.len() as u64) / cost / row.bytes) as usize;

        // In the order of the file, rows that share their chunks come together. A unit ends between those.
        let mut rows: Vec<(u64, &mut [u8])> =
            indices.iter().copied().zip(out.chunks_mut(row.bytes as usize)).collect();
        rows.sort_by_key(|(index, _)| *index);
        let depth = self.chunk_shape().map_or(1, |shape| shape[0]);
        let mut rows = rows.into_iter().peekable();
        let units = std::iter::from_fn(|| {
            let (mut indices, mut slices): (Vec<u64>, Vec<_>) = rows.by_ref().take(least_rows.max(1)).unzip();
            let layer = indices.last()? / depth;
            while let Some((index, slice)) = rows.next_if(|(index, _)| index / depth == layer) {
                indices.push(index);
                slices.push(slice);
            }
            Some((indices, slices))
        });

        let region_of = |position: usize, index: u64| {
            let mut region = Region { at: position as u64 * row.region.len(), ..row.region.clone() };
            region.axes[0].span = Span::single(index);
            region
        };
        let locate = |locator: &mut Locator, indices: &Vec<u64>| {
            indices.iter().try_for_each(|&index| locator.add(self, &region_of(0, index)))
        };
        let work = |reader: &mut Reader, (): &mut (), indices: Vec<u64>, mut slices: Vec<&mut [u8]>| {
            ask(&proceed)?;
            reader.fill_absent(context.access.fills_absent);
            let slice_len = row.region.len() as usize;
            let mut target = Target { slices: &mut slices, slice_len, dtype: Some(dtype), inspector: None };
            for (position, index) in indices.into_iter().enumerate() {
                reader.add(self, &region_of(position, index), 0, &mut target)?;
            }
            reader.finish(&mut target, false)
        };
        let threads = holding.threads(context.threads(), &context.access.limits);
        Pass { proceed: &|| ask(&proceed), ..Pass::new(context, threads, &locate) }.for_each(units, work)
    }
}
