//! Reading the values of datasets and attributes.

use std::ops::ControlFlow;

use ndarray::{ArrayD, IxDyn};

use super::convert::{Conversion, convert_stored};
use super::locator::Locator;
use super::pass::Pass;
use super::reader::Reader;
use super::region::{Axis, Region};
use super::target::Target;
use crate::buffer::{self, Buffer, Values};
use crate::dtype::{Dtype, Element};
use crate::error::{Result, ensure, error};

use crate::geometry::{Axes, Span, cut, strides, unravel};
use crate::hdf5::file::{Attribute, Dataset, Store};
use crate::limits::{product, within};

/// The output of one unit of work: what it should be for speed, and what it may be for chunks' sake.
const UNIT_BYTES: u64 = 1 << 20;
const MOST_UNIT_BYTES: u64 = 32 << 20;

/// Each method takes one [`Span`] for each leading axis, and the whole of the others.
///
/// Unwritten chunks read as the fill value. An absent virtual source is an error unless the file was opened
/// with [`Missing::Fill`](crate::Missing::Fill). A value that the output type cannot hold is an error too.
impl Dataset {
    /// Reads all the values.
    pub fn read<T: Element>(&self) -> Result<ArrayD<T>> {
        self.read_slice(&[])
    }

    /// Reads some of the values. Every axis stays, even with a length of 1.
    pub fn read_slice<T: Element>(&self, spans: &[Span]) -> Result<ArrayD<T>> {
        let slice = Slice::new(self, spans, Some(T::DTYPE))?;
        let mut array = buffer::array(IxDyn(&slice.shape())).map_err(|error| self.blame(error))?;
        slice.read_into(bytemuck::cast_slice_mut(array.as_slice_mut().unwrap_or_default()))?;
        Ok(array)
    }

    /// Reads some of the values in a type that is chosen at run time, or else in their own.
    pub fn read_values(&self, spans: &[Span], dtype: Option<Dtype>) -> Result<Values> {
        let dtype = dtype.map_or_else(|| self.dtype(), Ok)?;
        let slice = Slice::new(self, spans, Some(dtype))?;
        let mut values = Values::zeroed(dtype, &slice.shape()).map_err(|error| self.blame(error))?;
        slice.read_into(values.as_bytes_mut())?;
        Ok(values)
    }

    /// Reads some of the values into the caller's aligned memory.
    ///
    /// `proceed` is asked before each unit of work, on any of the threads, and can cancel the read by breaking.
    pub fn read_into_bytes(
        &self,
        spans: &[Span],
        dtype: Dtype,
        out: &mut [u8],
        proceed: impl Fn() -> ControlFlow<()> + Sync,
    ) -> Result<()> {
        let slice = Slice::new(self, spans, Some(dtype))?;
        buffer::prepare_output(out, dtype, slice.region.len())?;
        slice.read_while(out, &proceed)
    }

    /// Passes some of the values to `consume` in row-major order, a bounded run of bytes at a time.
    pub fn stream(
        &self,
        spans: &[Span],
        dtype: Dtype,
        consume: impl FnMut(&[u8]) -> Result<()> + Send,
    ) -> Result<()> {
        self.stream_as(spans, Some(dtype), consume)
    }

    /// The same. Without a type, it passes the stored bytes as they are.
    pub(crate) fn stream_as(
        &self,
        spans: &[Span],
        dtype: Option<Dtype>,
        mut consume: impl FnMut(&[u8]) -> Result<()> + Send,
    ) -> Result<()> {
        let slice = Slice::new(self, spans, dtype)?;
        let work = |reader: &mut Reader, (): &mut (), unit: Region, out: &mut Buffer| {
            slice.read(reader, &unit, out.resize((unit.len() * slice.size) as usize)?)
        };
        slice.with_pass(|pass| pass.in_order(slice.units(), work, |out| consume(out.get())))
    }

    /// The shape that reading these spans gives.
    pub fn slice_shape(&self, spans: &[Span]) -> Result<Vec<u64>> {
        let shape = self.shape();
        let wrong = |cause: String| Err(self.blame(error!(OutOfRange, "{cause} the shape {shape:?}")));
        if spans.len() > shape.len() {
            return wrong(format!("{} axes are too many for", spans.len()));
        }
        if let Some(axis) = spans.iter().zip(shape).position(|(span, len)| !span.lies_in(*len)) {
            return wrong(format!("on axis {axis}, the selection leaves"));
        }
        Ok(spans.iter().map(|span| span.count).chain(shape[spans.len()..].iter().copied()).collect())
    }

    /// The type that the values have in memory, or an error that says why they are not numbers.
    pub fn dtype(&self) -> Result<Dtype> {
        self.datatype().dtype().ok_or_else(|| self.blame(self.datatype().not_numbers()))
    }
}

impl Attribute {
    /// Reads its numbers.
    pub fn read<T: Element>(&self) -> Result<ArrayD<T>> {
        let values = self.read_values(Some(T::DTYPE))?;
        Ok(values.view().expect("the values have the type that was asked for").to_owned())
    }

    /// Reads its numbers in a type that is chosen at run time, or else in their own.
    pub fn read_values(&self, dtype: Option<Dtype>) -> Result<Values> {
        let read = || {
            let dtype = dtype.or(self.datatype().dtype()).ok_or_else(|| self.datatype().not_numbers())?;
            let shape: Vec<_> = self.shape().iter().map(|&len| len as usize).collect();
            convert_stored(self.datatype(), Buffer::copied(&self.stored.bytes)?, dtype, &shape)
        };
        read().map_err(|error| self.owner.blame(error))
    }
}

/// A checked request.
pub struct Slice<'a> {
    dataset: &'a Dataset,
    pub region: Region,
    dtype: Option<Dtype>,
    /// Output bytes per value, and in all.
    pub size: u64,
    pub bytes: u64,
}

impl<'a> Slice<'a> {
    pub fn new(dataset: &'a Dataset, spans: &[Span], dtype: Option<Dtype>) -> Result<Self> {
        let shape = dataset.slice_shape(spans)?;
        let check = || {
            let size = Conversion::new(dataset.datatype(), dtype)?.out_size() as u64;
            within!(
                dataset.file().limits(),
                chunk_bytes,
                dataset.stored.datatype.size,
                "one value is very large"
            );
            let span = |axis: usize| {
                spans.get(axis).map_or((0..shape[axis]).into(), |span| span.part(0..span.count))
            };
            let axes = strides(&shape)
                .into_iter()
                .enumerate()
                .map(|(axis, stride)| Axis { span: span(axis), stride })
                .collect();
            let bytes = product(shape.iter().copied().chain([size]))?;
            let slice = Self { dataset, region: Region { axes, at: 0 }, dtype, size, bytes };
            slice.check_fill()?;
            Ok(slice)
        };
        check().map_err(|error| dataset.blame(error))
    }

    /// Refuses a small file that would have us produce a vast amount of its fill value.
    fn check_fill(&self) -> Result<()> {
        let (dataset, limits) = (self.dataset, self.dataset.file().limits());
        let touched = |(axis, len): (&Axis, &u64)| {
            axis.span.count.min(axis.span.count.saturating_mul(axis.span.step).div_ceil(*len))
        };
        let chunks: u64 = dataset
            .chunk_shape()
            .map_or(0, |shape| self.region.axes.iter().zip(shape).map(touched).product());
        if self.bytes <= limits.fill_bytes && chunks <= limits.steps {
            return Ok(());
        }
        let (mut written_chunks, mut written) = (0u64, 0u64);
        match &dataset.stored.store {
            Store::Chunked(index) => dataset.visit_chunks(|_| {
                (written_chunks, written) =
                    (written_chunks + 1, written.saturating_add(index.shape().iter().product()));
                Ok(())
            })?,
            Store::Virtual(all) if !dataset.file().context().access.fills_absent => {
                written = all
                    .mappings
                    .iter()
                    .flat_map(|mapping| &mapping.target)
                    .fold(0, |sum, part| sum.saturating_add(part.len));
            }
            Store::Virtual(_) | Store::Contiguous(None) => {}
            _ => return Ok(()),
        }
        let (chunks, bytes) = (
            chunks.saturating_sub(written_chunks),
            self.bytes.saturating_sub(written.saturating_mul(self.size)),
        );
        within!(limits, fill_bytes, bytes, "{bytes} bytes of the selection may be the fill value");
        within!(limits, steps, chunks, "{chunks} chunks of the selection were never written");
        Ok(())
    }

    fn shape(&self) -> Vec<usize> {
        self.region.axes.iter().map(|axis| axis.span.count as usize).collect()
    }

    pub fn with_pass(&self, run: impl FnOnce(&Pass<Region>) -> Result<()>) -> Result<()> {
        let context = self.dataset.file().context();
        let locate = |locator: &mut Locator, unit: &Region| locator.add(self.dataset, unit);
        run(&Pass { context, threads: context.threads(), locate: &locate })
    }

    /// Regions that follow each other in the output, cut between chunks where those are small enough.
    pub fn units(&self) -> impl Iterator<Item = Region> + Send {
        let axes = &self.region.axes;
        let split =
            axes.iter().position(|axis| axis.span.count > 1 && axis.stride * self.size <= MOST_UNIT_BYTES);
        let outer: Axes<u64> =
            axes[..split.unwrap_or(axes.len())].iter().map(|axis| axis.span.count).collect();
        (0..if self.bytes == 0 { 0 } else { outer.iter().product() }).flat_map(move |position| {
            let narrow = |region: Region, (axis, at): (usize, u64)| region.part(axis, at..at + 1);
            let region = Region {
                at: 0,
                ..unravel(position, &outer).into_iter().enumerate().fold(self.region.clone(), narrow)
            };
            let (indices, len) = split.map_or((0..1, 1), |split| {
                let Axis { span, stride } = axes[split];
                let len = |bytes: u64| (bytes / (stride * self.size)).max(1).saturating_mul(span.step);
                let chunk = self.dataset.chunk_shape().map_or(1, |shape| shape[split]);
                (
                    span.start..span.last() + 1,
                    len(UNIT_BYTES).min(1 << 62).next_multiple_of(chunk).min(len(MOST_UNIT_BYTES)),
                )
            });
            cut(indices, len).filter_map(move |indices| {
                let Some(split) = split else { return Some(region.clone()) };
                let positions = axes[split].span.below(indices.start)..axes[split].span.below(indices.end);
                (!positions.is_empty()).then(|| Region { at: 0, ..region.part(split, positions) })
            })
        })
    }

    pub fn read_into(&self, out: &mut [u8]) -> Result<()> {
        self.read_while(out, &|| ControlFlow::Continue(()))
    }

    fn read_while(&self, mut out: &mut [u8], proceed: &(dyn Fn() -> ControlFlow<()> + Sync)) -> Result<()> {
        let units = self.units().filter_map(|unit| {
            let out = out.split_off_mut(..(unit.len() * self.size) as usize)?;
            Some((unit, out))
        });
        self.with_pass(|pass| {
            pass.for_each(units, |reader, (): &mut (), unit, out| {
                ensure!(proceed().is_continue(), Cancelled, "the read was cancelled");
                self.read(reader, &unit, out)
            })
        })
    }

    pub fn read(&self, reader: &mut Reader, unit: &Region, out: &mut [u8]) -> Result<()> {
        reader.fill_absent(self.dataset.file().context().access.fills_absent);
        let mut target =
            Target { slices: &mut [out], slice_len: unit.len() as usize, dtype: self.dtype, inspector: None };
        reader.add(self.dataset, unit, 0, &mut target)?;
        reader.finish(&mut target, self.dataset.index().is_some_and(|index| index.bytes > MOST_UNIT_BYTES))
    }
}
