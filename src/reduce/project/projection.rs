//! Weights that are ready to be applied.

use std::fmt;
use std::sync::Arc;

use super::images;
use super::layout::Layout;
use super::weights::Weights;
use crate::dtype::Dtype;
use crate::error::{Result, bail, ensure};
use crate::reduce::image::Reduction;
use crate::remedy::Remedy;
use crate::request::{Center, Numbers};

/// Weights that are laid out for frames of one shape, and whether they give sums or means.
///
/// [`Selection::projection`](crate::Selection::projection) makes one. It serves any number of selections and
/// threads, and is cheap to clone.
#[derive(Clone)]
pub struct Projection {
    pub(super) layout: Arc<Layout>,
    pub(super) is_mean: bool,
    /// What each valid pixel counts for in the divisor of a mean, if that is not 1.
    pub(super) norm: Option<Arc<Vec<f64>>>,
}

impl Projection {
    /// `find_center` is asked for the pixel that rings lie about.
    pub(crate) fn new(
        weights: &Weights,
        op: Reduction,
        norm: Option<&Numbers>,
        frame_shape: [u64; 2],
        threads: usize,
        find_center: &dyn Fn(Center) -> Result<[u64; 2]>,
    ) -> Result<Self> {
        let is_mean = match op {
            Reduction::Sum => false,
            Reduction::Mean => true,
            _ => bail!(Request, [Remedy::set("op", "sum", "adds up")], "weights give only a sum or a mean"),
        };
        ensure!(
            is_mean || norm.is_none(),
            Request,
            [Remedy::set("op", "mean", "divides by it")],
            "a sum has no norm"
        );
        let pixels = frame_shape[0].saturating_mul(frame_shape[1]);
        ensure!(pixels > 0, Request, "frames of the shape {frame_shape:?} have no pixel to weigh");
        ensure!(pixels < 1 << 31, Limit, "weights for {pixels} pixels pass the fixed limit of 2^31");

        let frame_shape = frame_shape.map(|len| len as usize);
        let norm = norm.map(|norm| checked_norm(norm, frame_shape)).transpose()?;
        let layout = match weights {
            Weights::Array(array) => images::lay_out(array, frame_shape, threads)?,
            Weights::Matrix(matrix) => matrix.lay_out(frame_shape, threads)?,
            Weights::Rings(rings) => rings.lay_out(find_center(rings.center)?, frame_shape, threads)?,
        };
        Ok(Self { layout: Arc::new(layout), is_mean, norm: norm.map(Arc::new) })
    }

    /// How many numbers it makes of each frame.
    pub fn outputs(&self) -> usize {
        self.layout.outputs
    }

    /// The type of those numbers for prepared frames of some type.
    ///
    /// It is a 64-bit integer for sums of integers under labels, rings or booleans, and otherwise `float64`.
    pub fn dtype(&self, pixel: Dtype) -> Dtype {
        if self.layout.is_membership && pixel.is_integer() && !self.is_mean {
            pixel.wide()
        } else {
            Dtype::F64
        }
    }

    pub(crate) fn is_mean(&self) -> bool {
        self.is_mean
    }

    /// The rows and the columns outside which it has no weight.
    pub(crate) fn bounds(&self) -> [std::ops::Range<u64>; 2] {
        self.layout.bounds.clone().map(|range| range.start as u64..range.end as u64)
    }

    pub(crate) fn check_frame_shape(&self, frame_shape: [u64; 2]) -> Result<()> {
        let own = self.layout.frame_shape.map(|len| len as u64);
        ensure!(
            own == frame_shape,
            Request,
            "the weights are for frames of the shape {own:?}, not {frame_shape:?}"
        );
        Ok(())
    }
}

fn checked_norm(norm: &Numbers, frame_shape: [usize; 2]) -> Result<Vec<f64>> {
    let shape = norm.shape();
    let is_one_frame = shape.ends_with(&frame_shape) && norm.len() == frame_shape[0] * frame_shape[1];
    ensure!(is_one_frame, Request, "the norm has the shape {shape:?}, but the frames have {frame_shape:?}");
    let values = norm.to_floats()?;
    if let Some(at) = values.iter().position(|value| !value.is_finite()) {
        let row = at / frame_shape[1];
        let column = at % frame_shape[1];
        bail!(Request, "the norm must be finite, but it is {} at {row},{column}", values[at]);
    }
    Ok(values)
}

impl fmt::Debug for Projection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Projection")
            .field("frame_shape", &self.layout.frame_shape)
            .field("outputs", &self.layout.outputs)
            .field("is_mean", &self.is_mean)
            .finish_non_exhaustive()
    }
}
