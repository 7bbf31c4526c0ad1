//! The rows that a result looks at, where those are not all.

use std::ops::Range;
use std::sync::Arc;

use super::tiling::Tiling;
use crate::request::Plan;

/// A gap of fewer stored bytes holds no whole block of any usual codec, so skipping it would save nothing.
const SMALLEST_GAP_BYTES: u64 = 1 << 10;

/// Ranges of prepared rows, in order and apart from each other.
#[derive(Clone)]
pub struct WantedRows(Arc<[Range<usize>]>);

impl WantedRows {
    fn all() -> Self {
        Self(std::iter::once(0..usize::MAX).collect())
    }

    /// All the rows, unless the plan gathers chosen pixels: then each band from its first row with one to its last.
    pub(super) fn of(plan: &Plan, tiling: &Tiling) -> Self {
        let Some(chosen) = plan.gathered() else { return Self::all() };
        let bands = tiling.bands(&(0..plan.shape[0]));
        Self::new(plan, bands.filter_map(|rows| chosen.needed_rows(&rows)).collect())
    }

    /// The ranges may come in any order, and overlap.
    pub fn new(plan: &Plan, mut ranges: Vec<Range<usize>>) -> Self {
        let row_bytes = plan.scan.frame_shape[1] * plan.scan.dtype.size() as u64;
        let smallest_gap = SMALLEST_GAP_BYTES.div_ceil(row_bytes.max(1)) as usize;
        ranges.retain(|range| !range.is_empty());
        ranges.sort_by_key(|range| range.start);
        let mut joined: Vec<Range<usize>> = Vec::new();
        for range in ranges {
            match joined.last_mut() {
                Some(last) if range.start.saturating_sub(last.end) < smallest_gap => {
                    last.end = last.end.max(range.end)
                }
                _ => joined.push(range),
            }
        }
        Self(joined.into())
    }

    /// The parts of some rows that are wanted.
    pub fn within(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let first = self.0.partition_point(|wanted| wanted.end <= rows.start);
        let overlapping = self.0[first..].iter().take_while(move |wanted| wanted.start < rows.end);
        overlapping.map(move |wanted| wanted.start.max(rows.start)..wanted.end.min(rows.end))
    }
}
