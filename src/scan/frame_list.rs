//! Lists of frame numbers that are known to be in range.

use std::ops::Range;

use crate::geometry::Span;

/// Frame numbers in any order. A *position* counts along the list.
#[derive(Clone, Debug, Default, Hash)]
pub struct FrameList {
    /// Each span comes with the position of its first frame.
    spans: Vec<(u64, Span)>,
}

impl FrameList {
    /// The frames from 0 up to `len`.
    pub fn up_to(len: u64) -> Self {
        Self::from_iter([Span::from(0..len)])
    }

    pub fn len(&self) -> u64 {
        self.spans.last().map_or(0, |(position, span)| position + span.count)
    }

    pub fn span_count(&self) -> usize {
        self.spans.len()
    }

    /// Adds frames at the end. Those that carry on the last span's even spacing take no more memory.
    pub fn push(&mut self, span: Span) {
        let position = self.len();
        let span = span.part(0..span.count);
        match self.spans.last_mut() {
            _ if span.count == 0 => {}
            Some((_, last)) if span.start > last.last() && carries_on(*last, span) => {
                *last = Span {
                    start: last.start,
                    step: span.start - last.last(),
                    count: last.count + span.count,
                };
            }
            _ => self.spans.push((position, span)),
        }
    }

    /// The frames at these positions, each span with the position of its first.
    pub fn spans(&self, positions: Range<u64>) -> impl Iterator<Item = (u64, Span)> + '_ {
        let from = self.spans.partition_point(|(first, span)| first + span.count <= positions.start);
        self.spans[from..].iter().map_while(move |&(first, span)| {
            let start = positions.start.max(first);
            let end = positions.end.min(first + span.count);
            (start < end).then(|| (start, span.part(start - first..end - first)))
        })
    }

    /// The numbers of the frames at these positions.
    pub fn numbers(&self, positions: Range<u64>) -> impl Iterator<Item = u64> + '_ {
        self.spans(positions).flat_map(|(_, span)| (0..span.count).map(move |i| span.at(i)))
    }

    /// The frames at these positions as runs of consecutive numbers.
    pub fn runs(&self, positions: Range<u64>) -> impl Iterator<Item = Range<u64>> + '_ {
        self.spans(positions).flat_map(|(_, span)| {
            let run_len = if span.step == 1 { span.count } else { 1 };
            (0..span.count).step_by(run_len as usize).map(move |i| span.at(i)..span.at(i) + run_len)
        })
    }

    /// The number of the frame at a position, which must be in the list.
    pub fn at(&self, position: u64) -> u64 {
        self.numbers(position..position + 1).next().unwrap_or(0)
    }

    /// The frames at several ranges of positions.
    pub fn pick(&self, ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        ranges.into_iter().flat_map(|range| self.spans(range)).map(|(_, span)| span).collect()
    }
}

/// Whether two spans, of which the second starts later, are evenly spaced together.
fn carries_on(first: Span, second: Span) -> bool {
    let step = second.start - first.last();
    [first, second].iter().all(|span| span.count == 1 || span.step == step)
}

impl FromIterator<Span> for FrameList {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let mut list = Self::default();
        spans.into_iter().for_each(|span| list.push(span));
        list
    }
}

#[test]
fn evenly_spaced_frames_become_one_span() {
    let numbers = [0, 2, 4, 6, 7, 8, 8, 3];
    let list: FrameList = numbers.map(Span::single).into_iter().collect();
    assert_eq!(list.numbers(0..8).collect::<Vec<_>>(), numbers);
    assert_eq!(list.span_count(), 4);
    assert_eq!(list.runs(2..6).collect::<Vec<_>>(), [4..5, 6..7, 7..9]);
}
