//! Random preparations, and what they should give, worked out one pixel at a time.

use fastrand::Rng;
use h5frames::{FrameStack, Invalid, Selection};
use ndarray::{Array2, Array3};

use crate::{indices, random_span};

/// Stored frames, and which of their pixels are valid.
pub struct Scan {
    pub values: Array3<f64>,
    pub valid: Array3<bool>,
}

#[derive(Clone, Copy, Debug)]
pub struct Pixel {
    /// What a read gives, before `invalid` applies.
    pub value: f64,
    /// What it adds to a computation.
    pub weight: f64,
    pub is_valid: bool,
    /// Its middle in the stored frame.
    pub place: [f64; 2],
}

#[derive(Debug)]
pub struct Recipe {
    pub frames: Vec<u64>,
    pub group: usize,
    pub invalid: Invalid,
    /// The stored rows and columns, which may lie outside the frame.
    sides: [Vec<i64>; 2],
    bin: usize,
    mask_period: Option<usize>,
    transpose: bool,
    flips: [bool; 2],
    sqrt: bool,
    fftshift: bool,
}

fn is_masked(period: usize, (row, column): (usize, usize)) -> bool {
    (3 * row + column).is_multiple_of(period)
}

impl Recipe {
    /// Chooses options among the first `len` frames, and makes the same selection.
    pub fn random(random: &mut Rng, stack: &FrameStack, len: u64) -> (Self, Selection) {
        let (shape, bin, group) =
            (stack.frame_shape(), [1, 1, 2, 3][random.usize(..4)], [1, 1, 1, 2, 3][random.usize(..5)]);
        let mut frames: Vec<u64> = indices(random_span(random, len)).map(|frame| frame as u64).collect();
        while !frames.len().is_multiple_of(group) || random.u8(..4) == 0 {
            frames.push(random.u64(..len));
        }
        let (selection, sides) = if bin == 1 && random.bool() {
            let spans = shape.map(|len| random_span(random, len));
            (
                stack.select().roi(spans[0], spans[1]),
                spans.map(|span| indices(span).map(|at| at as i64).collect()),
            )
        } else {
            let center = shape.map(|len| random.u64(..len));
            let size = shape.map(|len| bin * random.u64(1..=len / bin + 2));
            let side = |axis: usize| {
                (0..size[axis] as i64).map(|at| at + center[axis] as i64 - size[axis] as i64 / 2).collect()
            };
            (stack.select().window(center, size), [0, 1].map(side))
        };
        let [transpose, flip_ud, flip_lr, sqrt, fftshift, is_masking] = [(); 6].map(|()| random.u8(..4) == 0);
        let invalid = [Invalid::Keep, Invalid::Keep, Invalid::Zero, Invalid::Nan][random.usize(..4)];
        let mask_period = is_masking.then(|| random.usize(11..40));
        let mut selection = (selection.frames(frames.clone()).bin(bin).sum_frames(group as u64).sqrt(sqrt))
            .transpose(transpose)
            .flip_ud(flip_ud)
            .flip_lr(flip_lr)
            .fftshift(fftshift)
            .invalid(invalid)
            .threads([1, 2, 7][random.usize(..3)]);
        if let Some(period) = mask_period {
            selection = selection
                .mask(Array2::from_shape_fn(shape.map(|len| len as usize), |at| is_masked(period, at)));
        }
        let (bin, flips) = (bin as usize, [flip_ud, flip_lr]);
        (
            Self { frames, group, invalid, sides, bin, mask_period, transpose, flips, sqrt, fftshift },
            selection,
        )
    }

    pub fn apply(&self, scan: &Scan) -> Array3<Pixel> {
        let axes = if self.transpose { [1, 0] } else { [0, 1] };
        let shape = axes.map(|axis| self.sides[axis].len() / self.bin);
        Array3::from_shape_fn((self.frames.len() / self.group, shape[0], shape[1]), |(frame, row, column)| {
            // Undo the steps, last first.
            let turned = [(0, row), (1, column)].map(|(axis, at)| {
                let len = shape[axis];
                let at = if self.fftshift { (at + len - len / 2) % len } else { at };
                if self.flips[axis] { len - 1 - at } else { at }
            });
            self.pixel(scan, frame, axes.map(|axis| turned[axis]))
        })
    }

    fn pixel(&self, scan: &Scan, frame: usize, at: [usize; 2]) -> Pixel {
        let sides = [0, 1].map(|axis| &self.sides[axis][at[axis] * self.bin..][..self.bin]);
        let (mut stored, mut sum, mut is_valid) = (0.0, 0.0, true);
        for &frame in &self.frames[frame * self.group..][..self.group] {
            for &row in sides[0] {
                for &column in sides[1] {
                    let at = [frame as usize, row as usize, column as usize];
                    let counts = scan.valid.get(at) == Some(&true)
                        && !self.mask_period.is_some_and(|period| is_masked(period, (at[1], at[2])));
                    stored = scan.values.get(at).copied().unwrap_or(0.0);
                    sum += if counts { stored } else { 0.0 };
                    is_valid &= counts;
                }
            }
        }
        let value = match self.sqrt {
            true => (sum as f32).sqrt().into(),
            false if self.bin * self.group > 1 => sum,
            false => stored,
        };
        is_valid &= !value.is_nan();
        let weight = match self.invalid {
            Invalid::Keep if self.sqrt => f64::max(value, 0.0),
            Invalid::Keep => sum,
            _ if is_valid => value,
            _ => 0.0,
        };
        Pixel {
            value,
            weight,
            is_valid,
            place: sides.map(|side| (side[0] + side[self.bin - 1]) as f64 / 2.0),
        }
    }

    /// What `invalid` makes of a value.
    pub fn overwritten(&self, value: f64, is_valid: bool) -> f64 {
        match self.invalid {
            Invalid::Zero if !is_valid => 0.0,
            Invalid::Nan if !is_valid => f64::NAN,
            _ => value,
        }
    }
}

pub fn total<'a>(pixels: impl IntoIterator<Item = &'a Pixel>) -> f64 {
    pixels.into_iter().map(|pixel| pixel.weight).sum()
}

/// The sum of the valid pixels of an invalid bin counts too.
pub fn max<'a>(pixels: impl IntoIterator<Item = &'a Pixel>) -> f64 {
    let counted = pixels.into_iter().filter(|pixel| pixel.is_valid || pixel.weight != 0.0);
    counted.map(|pixel| pixel.weight).reduce(f64::max).unwrap_or(0.0)
}

pub fn mean<'a>(pixels: impl IntoIterator<Item = &'a Pixel>) -> f64 {
    let valid: Vec<_> = pixels.into_iter().filter(|pixel| pixel.is_valid).collect();
    total(valid.iter().copied()) / valid.len() as f64
}
