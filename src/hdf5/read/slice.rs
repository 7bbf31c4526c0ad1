//! A checked selection of one dataset, and reading it.

use std::ops::ControlFlow;

use super::convert::Conversion;
use super::locator::Locator;
use super::pass::Pass;
use super::reader::Reader;
use super::region::{Axis, Region};
use super::target::Target;
use super::terms::Reuse;
use super::units::Cuts;
use crate::dtype::Dtype;
use crate::error::{Result, ensure, error};
use crate::executor::Holding;
use crate::geometry::{Span, strides};
use crate::hdf5::file::{Dataset, Hyperslab, Store};
use crate::limits::{product, within};

/// The caller's wish to go on, which any thread may ask for.
pub type Wish<'a> = dyn Fn() -> ControlFlow<()> + Sync + 'a;

/// Fails if the caller no longer wishes to go on.
pub fn ask(proceed: &Wish) -> Result<()> {
    ensure!(proceed().is_continue(), Cancelled, "the read was cancelled");
    Ok(())
}

impl Dataset {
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
    /// Checks some spans and an output type. Without a type, the stored bytes are read as they are.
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
            // Taking all of a span as a part gives one of a single index a step of 1, which cannot overflow.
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
        let dataset = self.dataset;
        let limits = dataset.file().limits();
        let touched = |(axis, len): (&Axis, &u64)| {
            axis.span.count.min(axis.span.count.saturating_mul(axis.span.step).div_ceil(*len))
        };
        let chunks: u64 = dataset
            .chunk_shape()
            .map_or(0, |shape| self.region.axes.iter().zip(shape).map(touched).product());
        if self.bytes <= limits.fill_bytes && chunks <= limits.steps {
            return Ok(());
        }
        // All that the dataset stores is taken to lie within the selection.
        let mut written_chunks = 0u64;
        let mut written_values = 0u64;
        match &dataset.stored.store {
            Store::Chunked(index) => {
                dataset.visit_chunks(|_| {
                    written_chunks += 1;
                    Ok(())
                })?;
                written_values = written_chunks.saturating_mul(index.shape().iter().product());
            }
            Store::Virtual(all) if !dataset.file().context().access.fills_absent => {
                let lens = all.mappings.iter().map(|mapping| Hyperslab::total_len(&mapping.target));
                written_values = lens.fold(0, u64::saturating_add);
            }
            Store::Virtual(_) | Store::Contiguous(None) => {}
            _ => return Ok(()),
        }
        let chunks = chunks.saturating_sub(written_chunks);
        let bytes = self.bytes.saturating_sub(written_values.saturating_mul(self.size));
        within!(limits, fill_bytes, bytes, "{bytes} bytes of the selection may be the fill value");
        within!(limits, steps, chunks, "{chunks} chunks of the selection were never written");
        Ok(())
    }

    pub fn shape(&self) -> Vec<usize> {
        self.region.axes.iter().map(|axis| axis.span.count as usize).collect()
    }

    /// Where to cut it into units of work. None is larger than `most_bytes` for the sake of chunks.
    pub fn cuts(&self, most_bytes: u64) -> Cuts<'_> {
        Cuts::new(self.dataset, &self.region, self.size, most_bytes)
    }

    /// Lends `run` a pass for the units of some cuts, with as many threads as the memory that they hold allows.
    pub fn with_pass(
        &self,
        cuts: &Cuts,
        holding: Holding,
        proceed: &Wish,
        run: impl FnOnce(&Pass<Region>) -> Result<()>,
    ) -> Result<()> {
        let context = self.dataset.file().context();
        let locate = |locator: &mut Locator, unit: &Region| locator.add(self.dataset, unit);
        let threads = holding.and(cuts.decoder_bytes).threads(context.threads(), &context.access.limits);
        let reuse = if cuts.cuts_chunks { Reuse::Cut } else { Reuse::Deep };
        run(&Pass { proceed: &|| ask(proceed), reuse, ..Pass::new(context, threads, &locate) })
    }

    /// Reads all of it.
    pub fn read_into(&self, out: &mut [u8]) -> Result<()> {
        self.read_while(out, &|| ControlFlow::Continue(()))
    }

    /// The same, for as long as the caller wishes to go on.
    pub fn read_while(&self, mut out: &mut [u8], proceed: &Wish) -> Result<()> {
        let cuts = self.cuts(u64::MAX);
        let boxes = cuts.units().flat_map(|unit| {
            let out = out.split_off_mut(..(unit.len() * self.size) as usize).unwrap_or_default();
            cuts.boxes(unit, out)
        });
        let holding = Holding { by_each_thread: 0, result: self.bytes };
        self.with_pass(&cuts, holding, proceed, |pass| {
            pass.for_each(boxes, |reader, (): &mut (), part, mut slices| {
                ask(proceed)?;
                self.read_into_slices(reader, &part, &mut slices)
            })
        })
    }

    /// Reads one of its units.
    pub fn read(&self, reader: &mut Reader, unit: &Region, out: &mut [u8]) -> Result<()> {
        self.read_into_slices(reader, unit, &mut [out])
    }

    /// Reads a region whose output is spread evenly over some slices.
    fn read_into_slices(&self, reader: &mut Reader, part: &Region, slices: &mut [&mut [u8]]) -> Result<()> {
        reader.fill_absent(self.dataset.file().context().access.fills_absent);
        let slice_len = part.len() as usize / slices.len();
        let mut target = Target { slices, slice_len, dtype: self.dtype, inspector: None };
        reader.add(self.dataset, part, 0, &mut target)?;
        reader.finish(&mut target, false)
    }
}
