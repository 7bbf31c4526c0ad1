//! The number types in which weighted sums are worked out.

use std::ops::{Add, RangeInclusive};

use bytemuck::Pod;

use crate::dtype::{Dtype, Real};

/// How many terms are summed before they are added to a total.
///
/// In `f32`, each of the seven additions rounds, as do the weight, the pixel and their product. Ten roundings of
/// 6e-8 each stay below a millionth. Eight 16-bit integers are summed exactly.
pub const GROUP: usize = 8;

/// With a weight of such a size, neither a product with a 32-bit integer nor a group leaves the normal range of `f32`.
pub const SINGLE_PRECISION_WEIGHTS: RangeInclusive<f64> = 1e-30..=1e25;

/// A type in which a group is summed.
pub trait Lane: Pod + Default + Add<Output = Self> {
    /// The type in which the groups are added up.
    type Total: Pod + Default + Add<Output = Self::Total>;

    /// The sizes of the pixels that it is usual for. Only those get a vector kernel, which saves compiling.
    const USUAL_PIXEL_SIZES: RangeInclusive<usize>;
    /// Whether it is usual for floats, and not for integers.
    const IS_FOR_FLOATS: bool;

    fn of<T: Real>(pixel: T) -> Self;
    fn widened(self) -> Self::Total;
}

macro_rules! lane {
    ($lane:ty => $total:ty, $sizes:expr, $is_for_floats:expr, $convert:path) => {
        impl Lane for $lane {
            type Total = $total;
            const USUAL_PIXEL_SIZES: RangeInclusive<usize> = $sizes;
            const IS_FOR_FLOATS: bool = $is_for_floats;

            #[inline(always)]
            fn of<T: Real>(pixel: T) -> Self {
                $convert(pixel)
            }

            #[inline(always)]
            fn widened(self) -> $total {
                self.into()
            }
        }
    };
}

lane!(f32 => f64, 1..=4, false, Real::cast);
lane!(f64 => f64, 4..=4, true, Real::cast);
lane!(i64 => i64, 4..=4, false, Real::cast);
// No pixel has the size 0, so this rare lane gets no vector kernel.
lane!(i128 => i128, 0..=0, false, Real::to_i128);

/// A type in which weights are kept.
pub trait Weight: Copy + Default + Send + Sync {
    fn of(weight: f64) -> Self;
}

/// The weight of a label's pixels, which takes no memory and no multiplication.
#[derive(Clone, Copy, Default)]
pub struct One;

impl Weight for One {
    fn of(_: f64) -> Self {
        Self
    }
}

impl Weight for f32 {
    fn of(weight: f64) -> Self {
        weight as f32
    }
}

impl Weight for f64 {
    fn of(weight: f64) -> Self {
        weight
    }
}

/// A weight that applies to pixels of the type `L`.
///
/// No product is fused with an addition, since not every processor could give the same bits.
pub trait Times<L>: Weight {
    fn times(self, pixel: L) -> L;
}

impl<L> Times<L> for One {
    #[inline(always)]
    fn times(self, pixel: L) -> L {
        pixel
    }
}

impl Times<f32> for f32 {
    #[inline(always)]
    fn times(self, pixel: f32) -> f32 {
        self * pixel
    }
}

impl<W: Weight + Into<f64>> Times<f64> for W {
    #[inline(always)]
    fn times(self, pixel: f64) -> f64 {
        self.into() * pixel
    }
}

/// The narrowest [`Lane`] that is accurate enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    F32,
    F64,
    I64,
    I128,
}

impl Precision {
    /// `is_exact` asks for integers without any rounding. A frame has under 2³¹ pixels, so no total overflows.
    pub fn of(pixel: Dtype, is_exact: bool) -> Self {
        match pixel.size() {
            // A float may be so large or so small that a product leaves the range of `f32`.
            _ if !pixel.is_integer() => Self::F64,
            1 | 2 => Self::F32,
            4 if is_exact => Self::I64,
            4 => Self::F32,
            _ if is_exact => Self::I128,
            _ => Self::F64,
        }
    }
}
