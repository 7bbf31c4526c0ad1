//! The reducer that applies a projection.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::cast_slice;

use super::projection::Projection;
use super::strip_pixels::Block;
use super::sums::Sums;
use crate::buffer::Values;
use crate::dtype::Dtype;
use crate::error::{Result, ensure};
use crate::limits::within;
use crate::prepare::PlaneBand;
use crate::reduce::band::Band;
use crate::reduce::plane_hits::PlaneHits;
use crate::reduce::reducer::{Needs, Outline, Pixel, PlaneUse, Reducer};
use crate::remedy::Remedy;
use crate::request::{Invalid, Plan, Side};

/// The reducer of [`Selection::project`](crate::Selection::project), which gives `(frames, K)` values.
///
/// The selection may have a rectangle, if that holds all the weights.
///
/// ```
/// use h5frames::reduce::{Measure, Project};
/// use h5frames::{Center, FrameStack, Reduction, Rings};
///
/// let scan = FrameStack::open("fixtures/eiger/scan_master.h5")?.select();
/// let rings = Rings::new([0.0, 40.0, f64::INFINITY])?.about(Center::Beam);
/// let projection = scan.projection(rings, Reduction::Sum, None)?;
/// let (sums, stats) = scan.run((Project::<u32>::new(&projection), Measure::new()))?;
/// assert_eq!(sums.as_slice::<u64>().unwrap()[..2].iter().sum::<u64>(), stats.total.as_slice().unwrap()[0]);
/// # Ok::<(), h5frames::Error>(())
/// ```
pub struct Project<T> {
    projection: Projection,
    /// The stored frame's row and column at which a prepared frame starts.
    corner: [usize; 2],
    pixel: PhantomData<T>,
}

impl<T: Pixel> Project<T> {
    /// Makes the reducer.
    pub fn new(projection: &Projection) -> Self {
        Self { projection: projection.clone(), corner: [0, 0], pixel: PhantomData }
    }

    fn block_of<'a>(&self, band: &Band<'a, T>) -> Block<'a> {
        let [top, left] = self.corner;
        Block {
            dtype: T::DTYPE,
            bytes: cast_slice(band.values),
            frames: band.frames.len(),
            rows: top + band.rows.start..top + band.rows.end,
            columns: left..left + band.columns,
        }
    }
}

/// The result, and how many of its bytes are written.
pub struct Table {
    values: Values,
    written: usize,
}

impl Table {
    fn new(projection: &Projection, outline: &Outline, pixel: Dtype) -> Result<Self> {
        let shape = [outline.frames(), projection.outputs()];
        let count = (shape[0] as u64).saturating_mul(shape[1] as u64);
        let limits = &outline.job.plan.scan.context.access.limits;
        within!(limits, weighted_sums, count, "the result would have the shape {shape:?}");
        Ok(Self { values: Values::zeroed(projection.dtype(pixel), &shape)?, written: 0 })
    }
}

impl<T: Pixel> Reducer for Project<T> {
    type Pixel = T;
    type Worker = (Sums, PlaneHits<T>);
    type Partial = Vec<u64>;
    type Total = Table;
    type Output = Values;

    fn needs(&self) -> Needs {
        Needs { validity: self.projection.is_mean, deep_bands: true, ..Needs::default() }
    }

    fn wanted_rows(&self) -> Option<Vec<Range<usize>>> {
        let in_window = |rows: Range<usize>| rows.start - self.corner[0]..rows.end - self.corner[0];
        Some(self.projection.layout.weighted_rows().map(in_window).collect())
    }

    fn start(&mut self, outline: &Outline) -> Result<Table> {
        self.corner = outline.job.plan.window.map(|side| side.inside.start as usize);
        check_plan(&self.projection, &outline.job.plan)?;
        Table::new(&self.projection, outline, T::DTYPE)
    }

    fn add(&self, (sums, _): &mut Self::Worker, results: &mut Vec<u64>, band: &Band<T>) -> Result<()> {
        sums.add(&self.projection, &self.block_of(band), band.valid, results)
    }

    fn use_of_planes(&self) -> Option<PlaneUse> {
        Some(PlaneUse::Searching)
    }

    fn add_planes(
        &self,
        (sums, hits): &mut Self::Worker,
        results: &mut Vec<u64>,
        band: &mut PlaneBand,
    ) -> Result<()> {
        hits.with_values(band, |band| sums.add(&self.projection, &self.block_of(band), &[], results))
    }

    fn merge(&self, table: &mut Table, results: Vec<u64>) -> Result<()> {
        let bytes: &[u8] = cast_slice(&results);
        table.values.as_bytes_mut()[table.written..][..bytes.len()].copy_from_slice(bytes);
        table.written += bytes.len();
        Ok(())
    }

    fn finish(self, table: Table, _: &Outline) -> Result<Values> {
        Ok(table.values)
    }
}

/// Refuses a plan whose prepared frames the weights do not fit.
fn check_plan(projection: &Projection, plan: &Plan) -> Result<()> {
    projection.check_frame_shape(plan.scan.frame_shape)?;
    let holds = |side: &Side, bounds: &Range<u64>| {
        let inside = side.inside.start..side.inside.start + side.inside.count;
        let is_plain = !side.is_padded() && (side.inside.step == 1 || side.len == 1);
        is_plain && inside.start <= bounds.start && bounds.end <= inside.end
    };
    let holds_the_weights =
        plan.window.iter().zip(&projection.bounds()).all(|(side, bounds)| holds(side, bounds));
    ensure!(
        plan.bin == 1 && holds_the_weights,
        Request,
        "weighted sums need every pixel that has a weight, unbinned"
    );
    // A pixel that is valid in only some of the summed frames would count in the sum, but not in the divisor.
    ensure!(
        !(projection.is_mean && plan.sums() && plan.overwrite == Invalid::Keep),
        Request,
        [Remedy::set("invalid", "zero", "leaves those out")],
        "a weighted mean cannot take pixels that are valid in only some of the summed frames"
    );
    Ok(())
}
