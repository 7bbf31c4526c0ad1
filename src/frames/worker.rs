//! One thread's way through a unit: check that the frames exist, decode a band, prepare it, hand it on.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice_mut;
use smallvec::SmallVec;

use super::bin::add_bins;
use super::job::{Job, Keep};
use super::list::FrameList;
use super::part::{Part, Series};
use super::selection::Invalid;
use super::stack::Stack;
use super::tiling::Unit;
use crate::buffer::Buffer;
use crate::dtype::{Dtype, Real, with_real};
use crate::error::{Error, ErrorKind, Result, error};
use crate::file::{Dataset, Missing};
use crate::geometry::{Span, cut};
use crate::read::{Axis, Content, Judge, Presence, Reader, Tile, cast};
use crate::simd::vectorised;
use crate::source::Extent;

/// The same rows of some output frames, prepared but not yet oriented.
pub struct Band<'a> {
    pub frames: Range<u64>,
    pub rows: Range<usize>,
    pub values: &'a [u8],
    /// 1 for each valid value, if the job tracks that.
    pub valid: &'a [u8],
}

#[derive(Default)]
pub struct Worker {
    pub frames: FrameReader,
    values: Buffer,
    valid: Buffer,
    sums: Buffer,
    valid_counts: Buffer,
    spare: Buffer,
    cached: [Extent; 2],
}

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
                Err(job.selection.blame(reason.amend(
                    ErrorKind::Missing,
                    "; the frame is missing, and --missing skip|fill would leave it out or fill it in",
                )))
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

impl Worker {
    /// A dataset that stores some of a frame.
    pub fn first_leaf(stack: &Stack, frame: u64) -> Option<Dataset> {
        let part = stack.part_of(frame);
        let (dataset, frame) =
            (part.open(stack.frame_shape).ok().or(part.series.sample.as_ref())?, frame - part.frames.start);
        let (mut first, frames) =
            (None, Span::single(frame.min(part.series.frames_in(dataset).checked_sub(1)?)));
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

    /// Gives each band of a unit to a sink: frames first, then rows.
    pub fn run(&mut self, job: &Job, unit: &Unit, sink: &mut dyn FnMut(Band) -> Result<()>) -> Result<()> {
        let together = (job.tiling.band_frames / job.group).max(1);
        for first in unit.frames.clone().step_by(together as usize) {
            let frames = first..unit.frames.end.min(first + together);
            for (i, rows) in job.tiling.bands(&unit.rows).enumerate() {
                let count = (frames.end - frames.start) as usize * rows.len() * job.shape[1];
                match &job.cached {
                    Some((entry, positions)) => {
                        let (values, valid) =
                            (self.values.resize(count * job.dtype.size())?, self.valid.resize(count)?);
                        entry.read(
                            &mut self.cached,
                            positions.numbers(frames.clone()),
                            &rows,
                            [values, valid],
                        )?;
                    }
                    None => self
                        .prepare(job, &frames, &rows, count, i == 0)
                        .map_err(|error| job.selection.blame(error))?,
                }
                let valid = if job.tracks_validity { self.valid.get() } else { &[][..] };
                sink(Band { frames: frames.clone(), rows, values: self.values.get(), valid })?;
            }
        }
        job.advance(unit)
    }

    /// Leaves the `count` values of a band in `values`, and their validity in `valid`.
    fn prepare(
        &mut self,
        job: &Job,
        frames: &Range<u64>,
        rows: &Range<usize>,
        count: usize,
        is_first_band: bool,
    ) -> Result<()> {
        let mut dtype = job.decoded;
        if job.selection.request.sums() {
            self.sum(job, frames, rows, count, is_first_band)?;
            dtype = dtype.wide();
        } else {
            self.decode(job, frames.clone(), rows, is_first_band)?;
        }
        if let Some(roots) = job.roots {
            self.convert(&mut dtype, roots, count)?;
            let valid = job.tracks_validity.then(|| self.valid.get_mut());
            match roots {
                Dtype::F64 => take_roots(self.values.get_mut(), valid, job.needs.computes, f64::sqrt),
                _ => take_roots(self.values.get_mut(), valid, job.needs.computes, f32::sqrt),
            }
        }
        // Zeros fit any type, and NaN comes after, so that no invalid pixel fails the conversion.
        if job.overwrite != Invalid::Keep && (dtype != job.dtype || job.overwrite == Invalid::Zero) {
            overwrite(self.values.get_mut(), dtype, self.valid.get(), Invalid::Zero);
        }
        self.convert(&mut dtype, job.dtype, count)?;
        if job.overwrite == Invalid::Nan {
            overwrite(self.values.get_mut(), dtype, self.valid.get(), Invalid::Nan);
        }
        Ok(())
    }

    fn decode(&mut self, job: &Job, positions: Range<u64>, rows: &Range<usize>, is_new: bool) -> Result<()> {
        if is_new {
            self.frames.require(job, positions.clone())?;
        }
        let (frames, len) =
            ((positions.end - positions.start) as usize, rows.len() * (job.bin * job.window[1].len) as usize);
        let valid = job.tracks_validity.then(|| self.valid.resize(frames * len)).transpose()?;
        let bytes = len * job.decoded.size();
        let mut out: SmallVec<[_; 16]> =
            self.values.resize(frames * bytes)?.chunks_exact_mut(bytes).collect();
        self.frames.read(job, positions, rows, &mut out, valid)
    }

    /// Bins and sums frames. A group that is too large to decode at once is added up in several goes.
    fn sum(
        &mut self,
        job: &Job,
        frames: &Range<u64>,
        rows: &Range<usize>,
        count: usize,
        is_first_band: bool,
    ) -> Result<()> {
        let (width, bin, binned) = (job.window[1].len as usize, job.bin as usize, rows.len() * job.shape[1]);
        self.sums.resize_as::<u64>(count)?.fill(0);
        self.valid_counts.resize_as::<u64>(if job.tracks_validity { count } else { 0 })?.fill(0);
        let (first, total) = (frames.start * job.group, (frames.end - frames.start) * job.group);
        for go in cut(0..total, job.tiling.band_frames) {
            self.decode(
                job,
                first + go.start..first + go.end,
                rows,
                is_first_band || total > job.tiling.band_frames,
            )?;
            for group in cut(go.clone(), job.group) {
                let pixels = |frame: u64| (frame - go.start) as usize * binned * bin * bin;
                let (from, to, at) =
                    (pixels(group.start), pixels(group.end), (group.start / job.group) as usize * binned * 8);
                let size = job.decoded.size();
                add_bins(
                    &self.values.get()[from * size..to * size],
                    job.decoded,
                    width,
                    bin,
                    &mut self.sums.get_mut()[at..][..binned * 8],
                    &mut self.spare,
                )?;
                if job.tracks_validity {
                    add_bins(
                        &self.valid.get()[from..to],
                        Dtype::U8,
                        width,
                        bin,
                        &mut self.valid_counts.get_mut()[at..][..binned * 8],
                        &mut self.spare,
                    )?;
                }
            }
        }
        std::mem::swap(&mut self.values, &mut self.sums);
        let (valid, counts, all) =
            (self.valid.resize(count)?, self.valid_counts.get::<u64>(), job.bin * job.bin * job.group);
        vectorised!(for (valid, count) in valid.iter_mut().zip(counts) {
            *valid = u8::from(*count == all);
        });
        Ok(())
    }

    fn convert(&mut self, from: &mut Dtype, to: Dtype, count: usize) -> Result<()> {
        if *from != to {
            cast(self.values.get(), *from, self.spare.resize(count * to.size())?, to, false)?;
            std::mem::swap(&mut self.values, &mut self.spare);
            *from = to;
        }
        Ok(())
    }
}

/// The root of a negative value is NaN, and so invalid. For a sink that computes it is 0.
fn take_roots<T: Real>(values: &mut [T], valid: Option<&mut [u8]>, clamps: bool, root: impl Fn(T) -> T) {
    vectorised!({
        for (valid, value) in valid.unwrap_or_default().iter_mut().zip(&*values) {
            *valid &= u8::from(*value >= T::default());
        }
        for value in values {
            *value = root(if clamps & (*value < T::default()) { T::default() } else { *value });
        }
    });
}

pub fn overwrite(values: &mut [u8], dtype: Dtype, valid: &[u8], with: Invalid) {
    with_real!(dtype, T => {
        let (values, with) = (cast_slice_mut::<u8, T>(values), if with == Invalid::Nan { T::MARKER } else { T::default() });
        vectorised!(for (value, valid) in values.iter_mut().zip(valid) {
            *value = if *valid != 0 { *value } else { with };
        });
    });
}
