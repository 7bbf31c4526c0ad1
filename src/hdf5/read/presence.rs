//! Which frames exist, judged from the metadata alone.

use std::ops::Range;

use super::chunk_reader::ChunkReader;
use super::flatten::{Content, Stretch};
use super::lookup::Lookup;
use super::piece::{self, Piece};
use super::reader::Reader;
use super::region::{Axis, Region};
use crate::error::{Error, Result, error};
use crate::geometry::{Axes, Span, strides};
use crate::hdf5::file::{ChunkIndex, Dataset, Store};
use crate::hdf5::format::external::Segment;
use crate::limits::within;

/// What is known of a list of frames. A frame is missing if any source lacks it, or none has it.
#[derive(Default)]
pub struct Presence {
    states: Vec<State>,
    reasons: Vec<Error>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unmapped,
    Present,
    /// With the number of the reason.
    Missing(u32),
}

impl Presence {
    /// Starts again with so many frames, of which nothing is known.
    pub fn reset(&mut self, frames: usize) {
        self.states.clear();
        self.states.resize(frames, State::Unmapped);
        self.reasons.clear();
    }

    pub fn is_missing(&self, frame: usize) -> bool {
        self.states[frame] != State::Present
    }

    /// The runs of frames that are missing for one reason.
    pub fn missing(&self) -> impl Iterator<Item = Range<u64>> {
        let mut end = 0;
        self.states.chunk_by(|a, b| a == b).filter_map(move |run| {
            end += run.len() as u64;
            (run[0] != State::Present).then(|| end - run.len() as u64..end)
        })
    }

    /// Why a frame is missing.
    pub fn reason(&self, frame: u64) -> Error {
        match self.states[frame as usize] {
            State::Missing(reason) => self.reasons[reason as usize].clone(),
            _ => error!(Missing, "no virtual mapping reaches it"),
        }
    }

    pub fn mark_missing(&mut self, frames: impl IntoIterator<Item = u64>, reason: Error) {
        let state = self.missing_for(reason);
        frames.into_iter().for_each(|frame| self.mark(frame, state));
    }

    /// The state of a frame that is missing for a reason. Neighbours mostly have the same one, and share it.
    fn missing_for(&mut self, reason: Error) -> State {
        let is_same = |last: &Error| last.file() == reason.file() && last.reason() == reason.reason();
        if !self.reasons.last().is_some_and(is_same) {
            self.reasons.push(reason);
        }
        State::Missing(self.reasons.len() as u32 - 1)
    }

    /// Sets the state of a frame, unless it is known to be missing.
    fn mark(&mut self, frame: u64, state: State) {
        let known = &mut self.states[frame as usize];
        if !matches!(known, State::Missing(_)) {
            *known = state;
        }
    }

    fn mark_piece(&mut self, piece: &Piece, state: State) -> Result<()> {
        piece.for_each_run(|_, at| {
            (at..at + piece.run.count).for_each(|frame| self.mark(frame, state));
            Ok(())
        })
    }
}

impl Reader<'_> {
    /// Looks up the frames of a region whose output positions are frame numbers, so that its axes within a
    /// frame have a stride of 0.
    pub fn survey(&mut self, dataset: &Dataset, region: &Region, presence: &mut Presence) -> Result<()> {
        let Self { flattener, chunk_reader, .. } = self;
        flattener.flatten(dataset, region, &mut |Stretch { dataset, region, content, .. }| {
            let survey = Survey::of(dataset, region);
            let state = match (content, &dataset.stored.store) {
                (Content::Unmapped, _) => return Ok(()),
                (Content::Absent(reason), _) => presence.missing_for(reason.clone()),
                (_, Store::Contiguous(None)) => presence.missing_for(survey.never_written()),
                (_, Store::Chunked(index)) => {
                    return survey.chunks(index, &mut chunk_reader.lookup, presence);
                }
                (_, Store::External(segments)) => return survey.raw_files(segments, chunk_reader, presence),
                _ => State::Present,
            };
            presence.mark_piece(&Piece::constant(&survey.firsts), state)
        })
    }
}

/// The share of some frames that one dataset stores.
struct Survey<'a> {
    dataset: &'a Dataset,
    /// The first element of each frame's share, which stands for the frame.
    firsts: Region,
    /// The first and the last index of a share along each axis within a frame, and 0 along the others.
    bounds: Axes<(u64, u64)>,
}

impl<'a> Survey<'a> {
    fn of(dataset: &'a Dataset, region: &Region) -> Self {
        let first = |axis: &Axis| match axis.stride {
            0 => Axis { span: Span::single(axis.span.start), ..*axis },
            _ => *axis,
        };
        let bounds =
            |axis: &Axis| if axis.stride == 0 { (axis.span.start, axis.span.last()) } else { (0, 0) };
        Self {
            dataset,
            firsts: Region { axes: region.axes.iter().map(first).collect(), at: region.at },
            bounds: region.axes.iter().map(bounds).collect(),
        }
    }

    fn never_written(&self) -> Error {
        self.dataset.blame(error!(Missing, "it was never written"))
    }

    /// Marks each frame as present if any chunk of its share was written.
    fn chunks(&self, index: &ChunkIndex, lookup: &mut Lookup, presence: &mut Presence) -> Result<()> {
        // How many chunks a share has after its first, along each axis.
        let further =
            self.bounds.iter().zip(index.shape()).map(|((first, last), len)| last / len - first / len);
        let further: Axes<u64> = further.collect();
        let file = self.dataset.file();
        let chunks: u64 = further.iter().map(|further| further + 1).product();
        // Each written chunk takes at least a byte of the file.
        let unwritten = chunks.saturating_sub(file.stored().len());
        within!(file.limits(), steps, unwritten, "a frame has {chunks} chunks, mostly unwritten");

        let mut missing = None;
        piece::cut(&self.firsts, self.dataset, &mut |piece| {
            let mut next_written = |key| lookup.next_written(self.dataset, index, key);
            let state = match is_any_written(&mut next_written, index, piece.key, &further)? {
                true => State::Present,
                false => *missing.get_or_insert_with(|| presence.missing_for(self.never_written())),
            };
            presence.mark_piece(&piece, state)
        })
    }

    /// Marks each frame as present unless a raw file that holds some of its share is absent.
    fn raw_files(
        &self,
        segments: &[Segment],
        chunk_reader: &mut ChunkReader,
        presence: &mut Presence,
    ) -> Result<()> {
        let size = self.dataset.stored.datatype.size as u64;
        let steps = self.bounds.iter().zip(strides(self.dataset.shape()));
        let len = 1 + steps.map(|((first, last), stride)| (last - first) * stride).sum::<u64>();
        piece::cut(&self.firsts, self.dataset, &mut |piece| {
            presence.mark_piece(&piece, State::Present)?;
            piece.for_each_run(|from, at| {
                for i in 0..piece.run.count {
                    let first = from + i * piece.run.from_step;
                    let bytes = first * size..(first + len) * size;
                    chunk_reader.raw_files.visit(self.dataset, segments, bytes, |_, file| {
                        if let Err(reason) = file {
                            presence.mark_missing([at + i], reason);
                        }
                        Ok(())
                    })?;
                }
                Ok(())
            })
        })
    }
}

/// Whether a chunk was written in the box that starts at the key `first` and has `further` chunks along each axis.
fn is_any_written(
    next_written: &mut dyn FnMut(u64) -> Result<u64>,
    index: &ChunkIndex,
    first: u64,
    further: &[u64],
) -> Result<bool> {
    let mut key = next_written(first)?;
    if key == first {
        return Ok(true);
    }
    let Some(corner) = index.coordinates(first) else { return Ok(false) };
    let is_inside = |at: Axes<u64>| {
        (0..at.len()).all(|axis| (corner[axis]..=corner[axis] + further[axis]).contains(&at[axis]))
    };
    let last =
        first + further.iter().zip(&index.key_strides).map(|(further, stride)| further * stride).sum::<u64>();
    while key <= last {
        if index.coordinates(key).is_some_and(is_inside) {
            return Ok(true);
        }
        key = next_written(key + 1)?;
    }
    Ok(false)
}
