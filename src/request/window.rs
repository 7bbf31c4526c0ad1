//! Which pixels of a frame are wanted.

use std::ops::Range;
use std::str::FromStr;

use crate::error::{Error, Result, ensure, error};
use crate::geometry::{Index, Span};

/// The pixel about which a window is placed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Center {
    /// `frame_shape / 2`.
    #[default]
    Middle,
    /// As `[row, column]`.
    At([u64; 2]),
    /// The pixel that holds the file's beam centre.
    Beam,
    /// The rounded centre of mass of the valid pixels of the selected frames, the same for every shard.
    Auto,
}

impl<I: Index> From<[I; 2]> for Center {
    fn from(pixel: [I; 2]) -> Self {
        Self::At(pixel.map(Index::to_u64))
    }
}

impl<I: Index> From<(I, I)> for Center {
    fn from((row, column): (I, I)) -> Self {
        [row, column].into()
    }
}

impl FromStr for Center {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let pixel = || {
            text.split_once(',')
                .and_then(|(row, column)| Some([row.trim().parse().ok()?, column.trim().parse().ok()?]))
        };
        match text {
            "beam" => Ok(Self::Beam),
            "auto" => Ok(Self::Auto),
            _ => pixel().map(Self::At).ok_or_else(|| {
                error!(Request, "a centre is ROW,COLUMN in whole pixels from 0, beam or auto, not {text:?}")
            }),
        }
    }
}

/// The rows or the columns of a window.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Side {
    /// The indices that lie in the frame.
    pub inside: Span,
    /// How much of the window comes before them.
    pub before: u64,
    /// The length of the window, with what lies outside the frame.
    pub len: u64,
}

impl Side {
    /// A side that lies wholly in the frame.
    pub fn of(span: Span) -> Self {
        Self { inside: span.part(0..span.count), before: 0, len: span.count }
    }

    /// The one crop rule: the window starts at `center - len / 2`.
    pub fn about(center: u64, len: u64, frame_len: u64) -> Self {
        let inside = center.saturating_sub(len / 2)..(center + len.div_ceil(2)).min(frame_len);
        Self { inside: inside.into(), before: (len / 2).saturating_sub(center), len }
    }

    /// The same for a range of its own positions.
    pub fn part(&self, range: Range<u64>) -> Self {
        let clamp = |position: u64| position.saturating_sub(self.before).min(self.inside.count);
        let inside = self.inside.part(clamp(range.start)..clamp(range.end));
        let len = range.end - range.start;
        Self { inside, before: self.before.saturating_sub(range.start).min(len), len }
    }

    /// Whether some of it lies outside the frame.
    pub fn is_padded(&self) -> bool {
        self.inside.count < self.len
    }

    /// The frame's coordinate of a position, which may be fractional or outside.
    pub fn coordinate(&self, position: f64) -> f64 {
        self.inside.start as f64 + (position - self.before as f64) * self.inside.step as f64
    }
}

/// Checks that a pixel lies in the frame.
pub fn pixel_in(pixel: [f64; 2], frame_shape: [u64; 2], what: &str) -> Result<[u64; 2]> {
    let is_inside = (0..2).all(|axis| (0.0..frame_shape[axis] as f64).contains(&pixel[axis]));
    ensure!(
        is_inside,
        Request,
        "the {what} {},{} lies outside the frame of {}x{}",
        pixel[0],
        pixel[1],
        frame_shape[0],
        frame_shape[1]
    );
    Ok(pixel.map(|coordinate| coordinate as u64))
}
