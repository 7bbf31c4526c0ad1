//! Stored bytes as they are, for the layer that makes values of any type from them.

use super::chunk_bytes::absence;
use super::flatten::{Content, Stretch};
use super::locator::Locator;
use super::pass::Pass;
use super::reader::Reader;
use super::region::Region;
use super::slice::{Slice, Wish, ask};
use super::target::Target;
use crate::buffer::Buffer;
use crate::dtype::Dtype;
use crate::error::{Result, ensure};
use crate::executor::{Holding, MOST_HELD_BYTES};
use crate::geometry::Span;
use crate::hdf5::file::Dataset;
use crate::limits::product;
use crate::pages;

/// How the stored values of one unit of work become its output.
#[derive(Clone, Copy)]
pub enum Repacking<'a> {
    /// They are read straight into the output, and this finishes them there.
    InPlace(&'a (dyn Fn(&mut [u8]) + Sync)),
    /// This writes the output from them.
    Copying(&'a Repack<'a>),
}

type Repack<'a> = dyn Fn(&[u8], &mut [u8]) -> Result<()> + Sync + 'a;

/// Part of a virtual dataset, as a region of the dataset that supplies it.
pub struct Portion<'a> {
    pub dataset: &'a Dataset,
    pub region: &'a Region,
    /// Whether it is that dataset's fill value, instead of its stored values.
    pub is_fill: bool,
    /// Where portions overlap, the one with the higher layer wins.
    pub layer: u32,
}

impl Dataset {
    /// The region that some spans select, if it may be read.
    pub(crate) fn checked_region(&self, spans: &[Span]) -> Result<Region> {
        Ok(Slice::new(self, spans, None)?.region)
    }

    /// Reads the stored bytes of some values. It must not be virtual, since its sources may store them otherwise.
    pub(crate) fn read_stored(&self, spans: &[Span]) -> Result<Buffer> {
        let slice = Slice::new(self, spans, None)?;
        let mut stored = Buffer::zeroed(slice.bytes as usize)?;
        slice.read_into(stored.get_mut())?;
        Ok(stored)
    }

    /// Reads stored values, and makes output values of `size` bytes from them while they are in the cache.
    pub(crate) fn read_repacked(
        &self,
        spans: &[Span],
        mut out: &mut [u8],
        size: usize,
        repacking: Repacking,
        proceed: &Wish,
    ) -> Result<()> {
        let slice = Slice::new(self, spans, None)?;
        let bytes = product([slice.region.len(), size as u64])?;
        ensure!(out.len() as u64 == bytes, Request, "the output holds {} bytes, not {bytes}", out.len());
        pages::prefer_huge(out);
        let cuts = slice.cuts(MOST_HELD_BYTES);
        let units = cuts.units().filter_map(|unit| {
            let out = out.split_off_mut(..unit.len() as usize * size)?;
            Some((unit, out))
        });
        let work = |reader: &mut Reader, stored: &mut Buffer, unit: Region, out: &mut [u8]| {
            ask(proceed)?;
            match repacking {
                Repacking::InPlace(finish) => slice.read(reader, &unit, out).map(|()| finish(out)),
                Repacking::Copying(write) => {
                    slice.read(reader, &unit, stored.resize((unit.len() * slice.size) as usize)?)?;
                    write(stored.get(), out)
                }
            }
        };
        let held_bytes = if matches!(repacking, Repacking::Copying(_)) { cuts.unit_bytes() } else { 0 };
        let holding = Holding { by_each_thread: held_bytes, result: bytes };
        slice.with_pass(&cuts, holding, proceed, |pass| pass.for_each(units, work))
    }

    /// Reads regions that together fill one output, as numbers of a type or else as stored bytes. None may be empty.
    pub(crate) fn read_regions(&self, regions: &[Region], dtype: Option<Dtype>) -> Result<Buffer> {
        let count = regions.iter().map(Region::len).sum::<u64>() as usize;
        let mut out = Buffer::zeroed(count.saturating_mul(dtype.map_or(self.datatype().size, Dtype::size)))?;
        // One reader takes them all, so that a chunk is decoded once however many of them it holds.
        self.with_one_reader(regions, out.get_mut::<u8>(), |reader, out| {
            reader.fill_absent(self.file().context().access.fills_absent);
            let mut target = Target { slices: &mut [out], slice_len: count, dtype, inspector: None };
            for region in regions {
                reader.add(self, region, 0, &mut target)?;
            }
            reader.finish(&mut target, false)
        })?;
        Ok(out)
    }

    /// Follows the mappings of a virtual dataset for some regions of it.
    pub(crate) fn visit_portions(
        &self,
        regions: &[Region],
        visit: &mut (dyn FnMut(Portion) -> Result<()> + Send),
    ) -> Result<()> {
        let fills_absent = self.file().context().access.fills_absent;
        self.with_one_reader(regions, visit, |reader, visit| {
            let mut emit = |Stretch { dataset, region, content, layer, .. }: Stretch| match content {
                Content::Absent(reason) if !fills_absent => Err(absence(reason.clone())),
                _ => visit(Portion { dataset, region, is_fill: !matches!(content, Content::Stored), layer }),
            };
            let mut filled = regions.iter().filter(|region| region.len() > 0);
            filled.try_for_each(|region| reader.flattener.flatten(self, region, &mut emit))
        })
    }

    /// Runs a pass whose only unit of work is these regions.
    fn with_one_reader<T: Send>(
        &self,
        regions: &[Region],
        output: T,
        work: impl Fn(&mut Reader, T) -> Result<()> + Sync,
    ) -> Result<()> {
        let locate = |locator: &mut Locator, (): &()| {
            regions.iter().filter(|region| region.len() > 0).try_for_each(|region| locator.add(self, region))
        };
        let pass = Pass::new(self.file().context(), 1, &locate);
        pass.for_each(std::iter::once(((), output)), |reader, (): &mut (), (), output| work(reader, output))
    }

    /// The stored bytes of `count` values that each come from one stored element, or are zeros if that is empty.
    pub(crate) fn repeated(&self, element: &[u8], count: u64) -> Result<Buffer> {
        let size = self.datatype().size;
        let mut stored = Buffer::zeroed(product([count, size as u64])? as usize)?;
        if !element.is_empty() {
            let value = &element[self.field_offset()..][..size];
            stored.get_mut::<u8>().chunks_exact_mut(size).for_each(|slot| slot.copy_from_slice(value));
        }
        Ok(stored)
    }
}
