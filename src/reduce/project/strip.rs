//! The weights of a few rows, in the order in which they are applied.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use super::arithmetic::{GROUP, One, Weight};
use crate::simd::{LANES, TILE_PIXELS};

/// A short group is filled up with this pixel, which follows a tile's last and is always zero.
pub const NO_PIXEL: u16 = offset_of(TILE_PIXELS);

/// How a group names a tile's pixel: by where its lanes start, which saves the kernel a multiplication.
pub const fn offset_of(pixel: usize) -> u16 {
    (pixel * LANES) as u16
}

pub const fn pixel_at(offset: u16) -> usize {
    offset as usize / LANES
}

/// Some terms of one output in one tile, in the order of their pixels.
#[derive(Clone, Copy)]
pub struct Group<W> {
    pub weights: [W; GROUP],
    /// The pixels, as [`offset_of`] names them.
    pub offsets: [u16; GROUP],
    pub output: u32,
}

impl<W: Weight> Group<W> {
    pub fn empty() -> Self {
        Self { weights: [W::default(); GROUP], offsets: [NO_PIXEL; GROUP], output: 0 }
    }
}

/// A tile that has weights.
pub struct Tile {
    pub first_column: usize,
    /// Its part of the strip's groups, which is sorted by output.
    pub groups: Range<usize>,
}

/// A term as the dark way looks it up.
#[derive(Clone, Copy, Default)]
pub struct PixelTerm<W> {
    pub weight: W,
    /// Its output in the upper bits, and in the lower ones which of that output's groups in the tile it belongs to.
    pub output_and_group: u32,
}

/// The terms of a strip, sorted by tile and then by pixel.
pub struct ByPixel<W> {
    /// Where the terms of each pixel start, and then where the last ones end.
    pub starts: Vec<u32>,
    pub terms: Vec<PixelTerm<W>>,
}

/// The terms of a strip, with weights of one type.
pub struct Terms<W> {
    pub groups: Vec<Group<W>>,
    /// The same again, which is made when the first dark frames come.
    pub by_pixel: OnceLock<ByPixel<W>>,
}

/// The terms of a strip, in the smallest type that holds their weights.
pub enum AnyTerms {
    Ones(Terms<One>),
    Single(Terms<f32>),
    Double(Terms<f64>),
}

/// Evaluates an expression for [`AnyTerms`] of whichever type.
macro_rules! with_terms {
    ($any:expr, $terms:ident => $body:expr) => {
        match $any {
            $crate::reduce::project::strip::AnyTerms::Ones($terms) => $body,
            $crate::reduce::project::strip::AnyTerms::Single($terms) => $body,
            $crate::reduce::project::strip::AnyTerms::Double($terms) => $body,
        }
    };
}
pub(super) use with_terms;

/// A strip that has weights.
pub struct Strip {
    /// The frame's row at which its tiles start.
    pub first_row: usize,
    /// The frame's rows from the first that has weights here to the last.
    pub rows: Range<usize>,
    pub tiles: Vec<Tile>,
    pub terms: AnyTerms,
    /// Whether a thread has begun to sort its terms by pixel.
    pub is_being_sorted: AtomicBool,
}
