//! Looking up stored frames and decoding their windows, across the parts of a stack.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::job::{Job, Keep};
use super::list::FrameList;
use super::part::{Part, Series};
use super::stack::Stack;
use crate::error::{Error, ErrorKind, Result, error};
use crate::geometry::Span;
use crate::hdf5::file::{Dataset, Missing};
use crate::hdf5::read::{Axis, Content, Judge, Presence, Reader, Tile};
use crate::remedy::Remedy;

/// Reads windows of stored frames.
#[derive(Default)]
pub struct FrameReader {
    pub reader: Reader,
    /// Of the frames that were last surveyed.
    pub presence: Presence,
    /// The masks of the series that were last read.
    keeps: Vec<(Arc<Series>, Arc<Keep>)>,
}

/// Cuts the frames at some positions of a list along the parts: (part, frames within it, offset of the first).
fn by_part<'a>(
    stack: &'a Stack,
    list: &'a FrameList,
    positions: Range<u64>,
) -> impl Iterator<Item = (&'a Part, Span, u64)> {
    list.spans(positions.clone()).flat_map(move |(position, span)| {
        let mut done = 0;
        std::iter::from_fn(move || {
            let part = (done < span.count).then(|| stack.part_of(span.at(done)))?;
            let (first, own) = (done, span.part(done..span.below(part.frames.end)));
            done += own.count;
            Some((
                part,
                Span { start: own.start - part.frames.start, ..own },
                position + first - positions.start,
            ))
        })
    })
}

/// The two axes of a whole frame, for regions whose output positions are frame numbers.
pub fn whole_frame(stack: &Stack) -> [Axis; 2] {
    stack.frame_shape.map(|len| Axis { span: (0..len).into(), stride: 0 })
}

impl FrameReader {
    /// Looks up which of the frames at these positions exist.
    pub fn survey(&mut self, stack: &Stack, list: &FrameList, positions: Range<u64>) -> Result<()> {
        let Self { reader, presence, .. } = self;
        presence.reset((positions.end - positions.start) as usize);
        by_part(stack, list, positions).try_for_each(|(part, frames, at)| {
            let dataset = match part.open(stack.frame_shape) {
                Err(reason) if reason.is_absence() => {
                    presence.mark_missing(at..at + frames.count, reason);
                    return Ok(());
                }
                opened => opened?,
            };
            let held = part.series.frames_in(dataset);
            let inside = frames.below(held);
            if inside < frames.count {
                let reason =
                    dataset.blame(error!(Missing, "the file ends after {held} of its {} frames", part.len()));
                presence.mark_missing(at + inside..at + frames.count, reason);
            }
            if inside == 0 {
                return Ok(());
            }
            part.series.regions(dataset, frames.part(0..inside), (at, 1), whole_frame(stack), |region| {
                reader.survey(dataset, region, presence)
            })
        })
    }

    /// The same, and fails on a missing frame unless the job fills those in.
    pub fn require(&mut self, job: &Job, positions: Range<u64>) -> Result<()> {
        self.survey(job.stack(), &job.frames, positions.clone())?;
        match self.presence.missing().next().filter(|_| job.selection.request.missing != Missing::Fill) {
            Some((run, reason)) => {
                let reason = reason.at_frame(job.frames.at(positions.start + run.start));
                Err(job.selection.blame(
                    reason
                        .with_kind(ErrorKind::Missing)
                        .with_note("the frame is missing")
                        .with_remedy(Remedy::set("missing", "skip", "leaves it out"))
                        .with_remedy(Remedy::set("missing", "fill", "fills it in")),
                ))
            }
            None => Ok(()),
        }
    }

    /// Decodes some output rows' worth of the frames that were last required, each into one of `out`.
    pub fn read(
        &mut self,
        job: &Job,
        positions: Range<u64>,
        rows: &Range<usize>,
        out: &mut [&mut [u8]],
        mut valid: Option<&mut [u8]>,
    ) -> Result<()> {
        let (stack, columns) = (job.stack(), job.window[1]);
        let first_row = rows.start as u64 * job.bin;
        let (is_last, rows) =
            (rows.end == job.shape[0], job.window[0].part(first_row..rows.end as u64 * job.bin));
        let len = (rows.len * columns.len) as usize;
        let judges = job.zeroes_invalid || job.tracks_validity;
        if judges {
            self.load_keeps(job, positions.clone())?;
        }
        let Self { reader, presence, keeps } = self;
        let mut masks = SmallVec::<[Option<&[u8]>; 16]>::new();
        for (part, frames, _) in by_part(stack, &job.frames, positions.clone()).filter(|_| judges) {
            let keep = keeps.iter().rfind(|(series, _)| Arc::ptr_eq(series, &part.series));
            let mask = keep.and_then(|(_, keep)| keep.get((first_row * columns.len) as usize..)?.get(..len));
            masks.extend(std::iter::repeat_n(mask, frames.count as usize));
        }
        for (i, out) in out
            .iter_mut()
            .enumerate()
            .filter(|(i, _)| rows.is_padded() || columns.is_padded() || presence.is_missing(*i))
        {
            out.fill(0);
            valid.iter_mut().for_each(|valid| valid[i * len..][..len].fill(0));
        }

        let judge = judges.then(|| Judge {
            masks: &masks,
            valid: valid.as_deref_mut(),
            zeroes_invalid: job.zeroes_invalid,
        });
        let mut tile = Tile { parts: out, part_len: len, dtype: Some(job.decoded), judge };
        let pixels =
            [Axis { span: rows.inside, stride: columns.len }, Axis { span: columns.inside, stride: 1 }];
        reader.fills_absent = job.selection.request.missing == Missing::Fill;
        let blame = |reader: &mut Reader, error: Error| {
            reader.abandon();
            error.at_frame(job.frames.at(positions.start + reader.position() / len as u64))
        };
        for (part, frames, at) in
            by_part(stack, &job.frames, positions.clone()).filter(|_| rows.inside.count > 0)
        {
            let Some(dataset) = part.opened() else { continue };
            let frames = frames.part(0..frames.below(part.series.frames_in(dataset)));
            if frames.count > 0 {
                let markers = job.markers(&part.series).inspect_err(|_| reader.abandon())?;
                let place = (at * len as u64 + rows.before * columns.len + columns.before, len as u64);
                let added = part.series.regions(dataset, frames, place, pixels, |region| {
                    reader.add(dataset, region, markers, &mut tile)
                });
                added.map_err(|error| blame(reader, error))?;
            }
        }
        reader.finish(&mut tile, !is_last || job.tiling.depth > 1).map_err(|error| blame(reader, error))?;

        // Whatever is left of a missing frame is invalid.
        for (i, out) in out.iter_mut().enumerate().filter(|(i, _)| presence.is_missing(*i)) {
            let zeroed = job.zeroes_invalid.then_some(&mut **out);
            valid
                .iter_mut()
                .map(|valid| &mut valid[i * len..][..len])
                .chain(zeroed)
                .for_each(|bytes| bytes.fill(0));
        }
        Ok(())
    }

    fn load_keeps(&mut self, job: &Job, positions: Range<u64>) -> Result<()> {
        let mut used = 0;
        for (part, ..) in by_part(job.stack(), &job.frames, positions) {
            let at = self
                .keeps
                .iter()
                .rposition(|(series, _)| Arc::ptr_eq(series, &part.series))
                .unwrap_or(self.keeps.len());
            if at == self.keeps.len() {
                self.keeps.push((part.series.clone(), job.keep(&part.series)?));
            }
            if at >= used {
                self.keeps.swap(at, used);
                used += 1;
            }
        }
        self.keeps.truncate(used);
        Ok(())
    }
}

/// A dataset that stores some of a frame.
pub fn first_leaf(stack: &Stack, frame: u64) -> Option<Dataset> {
    let part = stack.part_of(frame);
    let (dataset, frame) =
        (part.open(stack.frame_shape).ok().or(part.series.sample.as_ref())?, frame - part.frames.start);
    let (mut first, frames) = (None, Span::single(frame.min(part.series.frames_in(dataset).checked_sub(1)?)));
    let mut note = |leaf: &Dataset, content: Content| {
        if first.is_none() && matches!(content, Content::Stored) {
            first = Some(leaf.clone());
        }
    };
    part.series
        .regions(dataset, frames, (0, 1), whole_frame(stack), |region| {
            Reader::default().leaves(dataset, region, &mut note)
        })
        .ok()?;
    first
}
