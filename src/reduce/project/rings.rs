//! Rings about a centre, as labels.

use std::str::FromStr;

use super::images;
use super::layout::Layout;
use super::terms::check_outputs;
use crate::error::{Error, Result, ensure, error};
use crate::request::Center;

/// Rings about a pixel. Ring `i` holds the pixels at a distance from `edges[i]` up to, but not at, `edges[i + 1]`.
///
/// As text they are their edges, or `START:STOP:WIDTH` for rings of one width that cover those radii.
///
/// ```
/// use h5frames::Rings;
///
/// assert_eq!("0,20,40,50".parse::<Rings>()?, Rings::new([0.0, 20.0, 40.0, 50.0])?);
/// assert_eq!("0:50:20".parse::<Rings>()?.edges(), [0.0, 20.0, 40.0, 50.0]);
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Rings {
    edges: Vec<f64>,
    pub(crate) center: Center,
}

/// A last ring that is thinner than this share of the others comes from rounding, as with `0:2.1:0.7`.
const THINNEST_LAST_RING: f64 = 1e-9;

impl Rings {
    /// Rings about the middle of the frame. The edges are in pixels, and the last may be infinite.
    pub fn new(edges: impl Into<Vec<f64>>) -> Result<Self> {
        let edges = edges.into();
        ensure!(edges.len() >= 2, Request, "rings need at least two edges, an inner and an outer one");
        check_outputs(edges.len() as u64 - 1)?;
        let is_radius = edges[0] >= 0.0;
        ensure!(is_radius, Request, "the edges of rings start at 0 or more, not at {}", edges[0]);
        for pair in edges.windows(2) {
            let rises = pair[0] < pair[1];
            ensure!(rises, Request, "the edges of rings must rise, but {} follows {}", pair[1], pair[0]);
        }
        Ok(Self { edges, center: Center::Middle })
    }

    /// The same rings about another pixel, which is found as for a window.
    pub fn about(self, center: impl Into<Center>) -> Self {
        Self { center: center.into(), ..self }
    }

    /// The radii between the rings, with the innermost and the outermost.
    pub fn edges(&self) -> &[f64] {
        &self.edges
    }

    fn of_one_width(start: f64, stop: f64, width: f64) -> Result<Self> {
        let is_sound = start < stop && width > 0.0 && (stop - start).is_finite() && width.is_finite();
        ensure!(is_sound, Request, "there are no rings of the width {width} from {start} to {stop}");
        let count = check_outputs(((stop - start) / width - THINNEST_LAST_RING).ceil().max(1.0) as u64)?;
        let inner_edges = (0..count).map(|ring| start + ring as f64 * width);
        Self::new(inner_edges.chain([stop]).collect::<Vec<_>>())
    }

    pub(super) fn lay_out(
        &self,
        center: [u64; 2],
        frame_shape: [usize; 2],
        threads: usize,
    ) -> Result<Layout> {
        let edges = &self.edges;
        images::of_labels(edges.len() - 1, frame_shape, threads, &|row, labels| {
            let down = row as f64 - center[0] as f64;
            // Most pixels lie between the same two edges as their neighbour.
            let mut between = 0.0..0.0;
            let mut label = 0;
            for (column, out) in labels.iter_mut().enumerate() {
                let across = column as f64 - center[1] as f64;
                let radius = (down * down + across * across).sqrt();
                if !between.contains(&radius) {
                    let passed = edges.partition_point(|&edge| edge <= radius);
                    let inner = edges[..passed].last().copied().unwrap_or(0.0);
                    between = inner..edges.get(passed).copied().unwrap_or(f64::INFINITY);
                    label = if passed == edges.len() { 0 } else { passed };
                }
                *out = label as f64;
            }
        })
    }
}

impl FromStr for Rings {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wrong =
            || error!(Request, "rings are edges such as 0,40,50,90, or START:STOP:WIDTH, not {text:?}");
        let numbers = |separator: char| -> Result<Vec<f64>> {
            text.split(separator).map(|number| number.trim().parse().map_err(|_| wrong())).collect()
        };
        if !text.contains(':') {
            return Self::new(numbers(',')?);
        }
        match numbers(':')?[..] {
            [start, stop, width] => Self::of_one_width(start, stop, width),
            _ => Err(wrong()),
        }
    }
}
