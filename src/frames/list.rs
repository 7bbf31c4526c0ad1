//! Lists of frame numbers.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};
use std::str::FromStr;

use crate::error::{Error, Result, ensure, error};
use crate::geometry::Span;

/// Frame numbers in any order, with repeats allowed.
///
/// It is made from a range, a [`Span`], numbers, or text such as `0:100:2,500,9:`, and displays as such text.
///
/// ```
/// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
/// let frames: h5frames::Frames = "0:6:2,9,14:".parse()?;
/// assert_eq!(scan.select().frames(frames).frame_numbers()?, [0, 2, 4, 9, 14, 15]);
/// assert_eq!(scan.select().frames([3, 3, 1]).frame_numbers()?, [3, 3, 1]);
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frames(Vec<Item>);

/// Without an end it runs to the last frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Item {
    start: u64,
    end: Option<u64>,
    step: u64,
}

impl Frames {
    fn range(start: u64, end: Option<u64>) -> Self {
        Self(vec![Item { start, end, step: 1 }])
    }

    /// Each item as indices of an axis of this length, or an error if it leaves the axis.
    pub fn spans(&self, len: u64) -> Result<Vec<Span>> {
        let span = |&Item { start, end, step }: &Item| {
            let end = end.unwrap_or(len.max(start));
            ensure!(
                step > 0 && start <= end,
                Request,
                "the range {start}:{end}:{step} runs backwards or stands still"
            );
            let named = if end - start == 1 { start.to_string() } else { format!("{start}:{end}") };
            ensure!(end <= len, OutOfRange, "{named} is out of range: there are {len}, numbered from 0");
            Ok(Span { start, step, count: (end - start).div_ceil(step) })
        };
        self.0.iter().map(span).collect()
    }
}

impl From<Range<u64>> for Frames {
    fn from(range: Range<u64>) -> Self {
        Self::range(range.start, Some(range.end))
    }
}

impl From<RangeFrom<u64>> for Frames {
    fn from(range: RangeFrom<u64>) -> Self {
        Self::range(range.start, None)
    }
}

impl From<RangeTo<u64>> for Frames {
    fn from(range: RangeTo<u64>) -> Self {
        Self::range(0, Some(range.end))
    }
}

impl From<RangeFull> for Frames {
    fn from(_: RangeFull) -> Self {
        Self::range(0, None)
    }
}

impl From<Span> for Frames {
    fn from(Span { start, step, count }: Span) -> Self {
        let len = count.checked_sub(1).map_or(0, |steps| steps.saturating_mul(step).saturating_add(1));
        Self(vec![Item { start, end: Some(start.saturating_add(len)), step }])
    }
}

impl FromIterator<u64> for Frames {
    fn from_iter<I: IntoIterator<Item = u64>>(numbers: I) -> Self {
        // The largest number has no end after it; one less is out of range just the same.
        let item = |number: u64| Item {
            start: number.min(u64::MAX - 1),
            end: Some(number.saturating_add(1)),
            step: 1,
        };
        Self(numbers.into_iter().map(item).collect())
    }
}

impl From<Vec<u64>> for Frames {
    fn from(numbers: Vec<u64>) -> Self {
        numbers.into_iter().collect()
    }
}

impl<const N: usize> From<[u64; N]> for Frames {
    fn from(numbers: [u64; N]) -> Self {
        numbers.into_iter().collect()
    }
}

impl FromStr for Frames {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let item = |text: &str| {
            let number =
                |field: &str| if field.is_empty() { Some(None) } else { field.parse::<u64>().ok().map(Some) };
            match text.split(':').map(|field| number(field.trim())).collect::<Option<Vec<_>>>()?[..] {
                [Some(number)] => Self::from([number]).0.pop(),
                [start, end] => Some(Item { start: start.unwrap_or(0), end, step: 1 }),
                [start, end, step] if step != Some(0) => {
                    Some(Item { start: start.unwrap_or(0), end, step: step.unwrap_or(1) })
                }
                _ => None,
            }
        };
        let item = |text| {
            item(text)
                .ok_or_else(|| error!(Request, "{text:?} is not N or START:END[:STEP] in numbers from 0"))
        };
        text.split(',').map(item).collect::<Result<_>>().map(Self)
    }
}

impl std::fmt::Display for Frames {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text = |item: &Item| {
            format!(
                "{}:{}:{}",
                item.start,
                item.end.map(|end| end.to_string()).unwrap_or_default(),
                item.step
            )
        };
        f.write_str(&self.0.iter().map(text).reduce(|a, b| a + "," + &b).unwrap_or("0:0".into()))
    }
}

/// Checked frame numbers. A *position* counts along the list.
#[derive(Clone, Debug, Default)]
pub struct FrameList {
    /// Each with the position of its first frame.
    spans: Vec<(u64, Span)>,
}

impl FrameList {
    pub fn len(&self) -> u64 {
        self.spans.last().map_or(0, |(position, span)| position + span.count)
    }

    /// The frames at these positions, each span with the position of its first.
    pub fn spans(&self, positions: Range<u64>) -> impl Iterator<Item = (u64, Span)> + '_ {
        let from = self.spans.partition_point(|(first, span)| first + span.count <= positions.start);
        self.spans[from..].iter().map_while(move |&(first, span)| {
            let (start, end) = (positions.start.max(first), positions.end.min(first + span.count));
            (start < end).then(|| (start, span.part(start - first..end - first)))
        })
    }

    pub fn numbers(&self, positions: Range<u64>) -> impl Iterator<Item = u64> + '_ {
        self.spans(positions).flat_map(|(_, span)| (0..span.count).map(move |i| span.at(i)))
    }

    pub fn at(&self, position: u64) -> u64 {
        self.numbers(position..position + 1).next().unwrap_or(0)
    }

    pub fn frames(&self, positions: Range<u64>) -> Frames {
        Frames(self.spans(positions).flat_map(|(_, span)| Frames::from(span).0).collect())
    }

    /// The frames at several ranges of positions.
    pub fn pick(&self, ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        ranges.into_iter().flat_map(|range| self.spans(range)).map(|(_, span)| span).collect()
    }
}

impl FromIterator<Span> for FrameList {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let mut list = Self::default();
        for span in spans.into_iter().filter(|span| span.count > 0).map(|span| span.part(0..span.count)) {
            let position = list.len();
            match list.spans.last_mut() {
                Some((_, last)) if (last.step, span.step, span.start) == (1, 1, last.start + last.count) => {
                    last.count += span.count
                }
                _ => list.spans.push((position, span)),
            }
        }
        list
    }
}
