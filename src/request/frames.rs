//! Ranges and lists of indices, as users write them.

use std::fmt;
use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};
use std::str::FromStr;

use crate::error::{Error, Result, ensure, error};
use crate::geometry::{Index, Span};
use crate::scan::{Role, Scan};

/// Evenly spaced indices along an axis whose length is not known yet.
///
/// It is made from any Rust range, a [`Span`], or text such as `5:60`, `9:`, `0:100:2` or `7`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AxisRange {
    start: u64,
    /// Without an end, it runs to that of the axis.
    end: Option<u64>,
    step: u64,
}

impl AxisRange {
    fn new(start: u64, end: Option<u64>) -> Self {
        Self { start, end, step: 1 }
    }

    fn single(index: u64) -> Self {
        // The largest number has no end after it. One less is out of range just the same.
        let index = index.min(u64::MAX - 1);
        Self::new(index, Some(index + 1))
    }

    /// One more than its last index, if it has an end. That is 9 for `0:10:4`, and the start for an empty range.
    fn stop(&self) -> Option<u64> {
        let end = self.end?;
        if end <= self.start {
            return Some(self.start);
        }
        let unused = (end - 1 - self.start) % self.step.max(1);
        Some(end - unused)
    }

    fn runs_forwards(&self) -> bool {
        self.step > 0 && self.end.is_none_or(|end| self.start <= end)
    }

    /// Takes only every `step`th index.
    #[must_use]
    pub fn step_by(self, step: impl Index) -> Self {
        Self { step: step.to_u64(), ..self }
    }

    /// The indices on an axis of this length, or an error if they leave it.
    pub fn span(self, len: u64) -> Result<Span> {
        let Self { start, end, step } = self;
        let end = end.unwrap_or(len.max(start));
        ensure!(
            self.runs_forwards(),
            Request,
            "the range {start}:{end}:{step} runs backwards or stands still"
        );
        let named = || if end - start == 1 { start.to_string() } else { format!("{start}:{end}") };
        ensure!(end <= len, OutOfRange, "{} is out of range: there are {len}, numbered from 0", named());
        Ok(Span { start, step, count: (end - start).div_ceil(step) })
    }
}

impl<I: Index> From<Range<I>> for AxisRange {
    fn from(range: Range<I>) -> Self {
        Self::new(range.start.to_u64(), Some(range.end.to_u64()))
    }
}

impl<I: Index> From<RangeInclusive<I>> for AxisRange {
    fn from(range: RangeInclusive<I>) -> Self {
        Self::new(range.start().to_u64(), Some(range.end().to_u64().saturating_add(1)))
    }
}

impl<I: Index> From<RangeFrom<I>> for AxisRange {
    fn from(range: RangeFrom<I>) -> Self {
        Self::new(range.start.to_u64(), None)
    }
}

impl<I: Index> From<RangeTo<I>> for AxisRange {
    fn from(range: RangeTo<I>) -> Self {
        (0..range.end.to_u64()).into()
    }
}

impl<I: Index> From<RangeToInclusive<I>> for AxisRange {
    fn from(range: RangeToInclusive<I>) -> Self {
        (0..=range.end.to_u64()).into()
    }
}

impl From<RangeFull> for AxisRange {
    fn from(_: RangeFull) -> Self {
        Self::new(0, None)
    }
}

impl From<Span> for AxisRange {
    fn from(Span { start, step, count }: Span) -> Self {
        let len = count.checked_sub(1).map_or(0, |steps| steps.saturating_mul(step).saturating_add(1));
        Self { start, end: Some(start.saturating_add(len)), step }
    }
}

impl FromStr for AxisRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let field = |field: &str| match field.trim() {
            "" => Ok(None),
            digits => digits.parse::<u64>().map(Some),
        };
        match text.split(':').map(field).collect::<Result<Vec<_>, _>>().as_deref() {
            Ok(&[Some(index)]) => Ok(Self::single(index)),
            Ok(&[start, end]) => Ok(Self::new(start.unwrap_or(0), end)),
            Ok(&[start, end, step]) if step != Some(0) => {
                Ok(Self::new(start.unwrap_or(0), end).step_by(step.unwrap_or(1)))
            }
            _ => Err(error!(Request, "{text:?} is not N or START:END[:STEP] in numbers from 0")),
        }
    }
}

impl fmt::Display for AxisRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = self.end.map(|end| end.to_string()).unwrap_or_default();
        write!(f, "{}:{end}:{}", self.start, self.step)
    }
}

/// Frame numbers in any order, with repeats allowed.
///
/// It is made from a range, a [`Span`], numbers, or text such as `0:100:2,500,9:`, and displays as such text.
/// A [`Role`], or its name, stands for the frames that the file says have that role. `projections[0:100]` is some of
/// those, counted among themselves.
///
/// ```
/// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
/// let frames: h5frames::Frames = "0:6:2,9,14:".parse()?;
/// assert_eq!(scan.select().frames(frames).frame_numbers()?, [0, 2, 4, 9, 14, 15]);
/// assert_eq!(scan.select().frames([3, 3, 1]).frame_numbers()?, [3, 3, 1]);
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frames {
    role: Option<Role>,
    ranges: Vec<AxisRange>,
}

impl Frames {
    /// Some frames of a scan, as the stack that it was selected from knows them.
    pub(crate) fn of_spans(scan: &Scan, spans: impl IntoIterator<Item = Span>) -> Self {
        Self::of_ranges(spans.into_iter().map(AxisRange::from)).among(scan.role)
    }

    fn of_ranges(ranges: impl IntoIterator<Item = AxisRange>) -> Self {
        Self { role: None, ranges: ranges.into_iter().collect() }
    }

    /// Counts its numbers among the frames of one role, or with None among all the stack's.
    #[must_use]
    pub fn among(self, role: Option<Role>) -> Self {
        Self { role, ..self }
    }

    /// The role among whose frames its numbers count, if there is one.
    pub fn role(&self) -> Option<Role> {
        self.role
    }

    /// Each item as indices of an axis of this length, or an error if it leaves the axis.
    pub fn spans(&self, len: u64) -> Result<Vec<Span>> {
        self.ranges.iter().map(|range| range.span(len)).collect()
    }

    /// Whether it names frames by their own numbers, each once and in order.
    pub(crate) fn is_ascending(&self) -> bool {
        let is_before = |a: &AxisRange, b: &AxisRange| a.stop().is_some_and(|stop| stop <= b.start);
        self.role.is_none()
            && self.ranges.iter().all(AxisRange::runs_forwards)
            && self.ranges.is_sorted_by(is_before)
    }

    /// One more than the last number of an ascending list, unless that runs to the end of the scan.
    pub(crate) fn end(&self) -> Option<u64> {
        self.ranges.last().map_or(Some(0), AxisRange::stop)
    }

    /// The numbers of an ascending list that lie within some bounds.
    pub(crate) fn spans_within(&self, bounds: Range<u64>) -> Result<Vec<Span>> {
        let passed =
            self.ranges.partition_point(|range| range.stop().is_some_and(|stop| stop <= bounds.start));
        let begun = self.ranges[passed..].iter().take_while(|range| range.start < bounds.end);
        let mut spans = Vec::new();
        for range in begun {
            let end = range.end.map_or(bounds.end, |end| end.min(bounds.end));
            let span = AxisRange { end: Some(end), ..*range }.span(bounds.end)?;
            let skipped = span.below(bounds.start);
            if skipped < span.count {
                spans.push(span.part(skipped..span.count));
            }
        }
        Ok(spans)
    }
}

/// Every frame.
impl Default for Frames {
    fn default() -> Self {
        (..).into()
    }
}

impl<R: Into<AxisRange>> From<R> for Frames {
    fn from(range: R) -> Self {
        Self::of_ranges([range.into()])
    }
}

impl From<Role> for Frames {
    fn from(role: Role) -> Self {
        Self::default().among(Some(role))
    }
}

impl<I: Index> FromIterator<I> for Frames {
    fn from_iter<T: IntoIterator<Item = I>>(numbers: T) -> Self {
        Self::of_ranges(numbers.into_iter().map(|number| AxisRange::single(number.to_u64())))
    }
}

impl<I: Index> From<Vec<I>> for Frames {
    fn from(numbers: Vec<I>) -> Self {
        numbers.into_iter().collect()
    }
}

impl<I: Index> From<&[I]> for Frames {
    fn from(numbers: &[I]) -> Self {
        numbers.iter().copied().collect()
    }
}

impl<I: Index, const N: usize> From<[I; N]> for Frames {
    fn from(numbers: [I; N]) -> Self {
        numbers.into_iter().collect()
    }
}

impl FromStr for Frames {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, ranges) = match text.strip_suffix(']').and_then(|text| text.split_once('[')) {
            Some((name, ranges)) => (Some(name), ranges),
            None if text.starts_with(char::is_alphabetic) => (Some(text), ":"),
            None => (None, text),
        };
        let role = |name: &str| {
            let role = Role::ALL.into_iter().find(|role| role.name() == name);
            role.ok_or_else(|| {
                error!(Request, "{text:?} is not N or START:END[:STEP], nor projections, darks or flats")
            })
        };
        let role = name.map(role).transpose()?;
        Ok(Self { role, ranges: ranges.split(',').map(str::parse).collect::<Result<_>>()? })
    }
}

impl fmt::Display for Frames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges: Vec<String> = self.ranges.iter().map(AxisRange::to_string).collect();
        let ranges = if ranges.is_empty() { "0:0".into() } else { ranges.join(",") };
        match self.role {
            Some(role) => write!(f, "{role}[{ranges}]"),
            None => f.write_str(&ranges),
        }
    }
}

#[test]
fn a_list_that_is_followed_ends_after_its_last_frame() {
    let frames = |text: &str| text.parse::<Frames>().unwrap();
    for (text, end) in
        [("7", Some(8)), ("0:10:4", Some(9)), ("0,3:3", Some(3)), ("0:0", Some(0)), ("2:", None)]
    {
        assert!(frames(text).is_ascending(), "{text}");
        assert_eq!(frames(text).end(), end, "{text}");
    }
    for text in ["3,3", "0:10:4,8", "2:,5", "5:3", "18446744073709551615:5", "darks"] {
        assert!(!frames(text).is_ascending(), "{text}");
    }
    assert_eq!(
        frames("0:10:4,9:").spans_within(3..11).unwrap(),
        [Span { start: 4, step: 4, count: 2 }, (9..11).into()]
    );
    assert_eq!(frames("1::18446744073709551615").spans_within(2..5).unwrap(), []);
}
