//! The shape that the frame axis of a result takes, such as the rows and columns of a raster scan.

use std::str::FromStr;

use crate::error::{Error, Result, ensure, error};
use crate::geometry::Index;
use crate::limits::product;
use crate::remedy::Remedy;
use crate::scan::Scan;

/// With the two axes of a frame, this is as many as every version of NumPy allows.
const MOST_AXES: usize = 30;

/// The axes along which a scan's frames were taken. The last one runs fastest.
///
/// It is made from lengths such as `[256, 256]`, or from the text `256x256` or `file`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ScanShape {
    /// The leading axes of the dataset. Several sources, which must be alike, add an axis before those.
    File,
    /// The length of each axis.
    Lengths(Vec<u64>),
}

/// How many stored frames a request has at each stage of choosing them.
pub struct FrameCounts {
    /// Those that it names.
    pub named: u64,
    /// Those that are left when missing ones have been skipped and the shard has been taken.
    pub read: u64,
    /// How many of them are summed into one.
    pub group: u64,
    pub is_sharded: bool,
}

impl ScanShape {
    /// The shape of a result's frame axis, or None if the result holds only a part of what the shape describes.
    pub(crate) fn of_result(&self, scan: &Scan, counts: FrameCounts) -> Result<Option<Vec<u64>>> {
        let lengths = self.lengths(scan)?;
        let positions = product(lengths.iter().copied())?;
        let frames = counts.named / counts.group;
        if positions == counts.read / counts.group && !counts.is_sharded {
            return Ok(Some(lengths));
        }
        if positions == frames && !counts.is_sharded {
            let error = error!(
                Request,
                "the scan's shape {lengths:?} has {positions} positions, but {} frames are missing",
                counts.named - counts.read
            );
            return Err(error.with_remedy(Remedy::set(
                "missing",
                "fill",
                "keeps the others in their places",
            )));
        }
        ensure!(
            [frames, scan.len(), scan.len() / counts.group].contains(&positions),
            Request,
            "the scan's shape {lengths:?} has {positions} positions, but there are {frames} frames"
        );
        Ok(None)
    }

    fn lengths(&self, scan: &Scan) -> Result<Vec<u64>> {
        let lengths = match self {
            Self::File => lengths_in_files(scan)?,
            Self::Lengths(lengths) => lengths.clone(),
        };
        ensure!(
            (1..=MOST_AXES).contains(&lengths.len()),
            Request,
            "a scan's shape has 1 to {MOST_AXES} axes, not {}",
            lengths.len()
        );
        Ok(lengths)
    }
}

fn lengths_in_files(scan: &Scan) -> Result<Vec<u64>> {
    let shapes = scan.scan_shapes();
    let mut lengths = shapes[0].clone();
    if let Some(other) = shapes.iter().find(|shape| **shape != lengths) {
        let error = error!(Request, "the sources have different shapes, {lengths:?} and {other:?}");
        return Err(error.with_remedy(Remedy::choose("scan_shape", "also takes the lengths of the axes")));
    }
    if shapes.len() > 1 || lengths.is_empty() {
        lengths.insert(0, shapes.len() as u64);
    }
    Ok(lengths)
}

impl<I: Index, const N: usize> From<[I; N]> for ScanShape {
    fn from(lengths: [I; N]) -> Self {
        Self::Lengths(lengths.map(Index::to_u64).to_vec())
    }
}

impl FromStr for ScanShape {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "file" {
            return Ok(Self::File);
        }
        let lengths: Result<Vec<u64>, _> =
            text.split(['x', 'X', ',']).map(|len| len.trim().parse()).collect();
        let expected = |_| error!(Request, "expected lengths such as 256x256, or file, not {text:?}");
        lengths.map(Self::Lengths).map_err(expected)
    }
}
