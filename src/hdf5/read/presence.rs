//! Which frames exist, judged from the metadata alone.

use super::flatten::{Content, Segment};
use super::{Axis, Reader, Region, piece};
use crate::error::{Error, Result, error};
use crate::geometry::{Axes, Span, strides};
use crate::hdf5::file::{ChunkIndex, Dataset, Store};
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
    pub fn reset(&mut self, frames: usize) {
        self.states.clear();
        self.states.resize(frames, State::Unmapped);
        self.reasons.clear();
    }

    pub fn is_missing(&self, frame: usize) -> bool {
        self.states[frame] != State::Present
    }

    /// The runs of frames that are missing for one reason.
    pub fn missing(&self) -> impl Iterator<Item = (std::ops::Range<u64>, Error)> {
        let runs = self
            .states
            .chunk_by(|a, b| a == b)
            .scan(0, |next, run| Some(std::mem::replace(next, *next + run.len())..*next));
        runs.filter(|run| self.is_missing(run.start))
            .map(|run| (run.start as u64..run.end as u64, self.reason(run.start)))
    }

    fn reason(&self, frame: usize) -> Error {
        match self.states[frame] {
            State::Missing(reason) => self.reasons[reason as usize].clone(),
            _ => error!(Missing, "no virtual mapping reaches it"),
        }
    }

    pub fn mark_missing(&mut self, frames: impl IntoIterator<Item = u64>, reason: Error) {
        let state = self.missing_for(reason);
        frames.into_iter().for_each(|frame| self.mark(frame, state));
    }

    fn missing_for(&mut self, reason: Error) -> State {
        if self
            .reasons
            .last()
            .is_none_or(|last| (last.file(), last.reason()) != (reason.file(), reason.reason()))
        {
            self.reasons.push(reason);
        }
        State::Missing(self.reasons.len() as u32 - 1)
    }

    fn mark(&mut self, frame: u64, state: State) {
        let known = &mut self.states[frame as usize];
        if !matches!(known, State::Missing(_)) {
            *known = state;
        }
    }

    fn mark_piece(&mut self, piece: &piece::Piece, state: State) -> Result<()> {
        piece.for_each_run(|_, at| {
            (at..at + piece.run.count).for_each(|frame| self.mark(frame, state));
            Ok(())
        })
    }
}

impl Reader {
    /// Looks up the frames of a region whose output positions are frame numbers, so that its axes within a
    /// frame have a stride of 0.
    pub fn survey(&mut self, dataset: &Dataset, region: &Region, presence: &mut Presence) -> Result<()> {
        let Self { flattener, lookup, raw_files, .. } = self;
        flattener.flatten(dataset, region, &mut |Segment { dataset, region, content, .. }| {
            // The first pixel stands for each frame.
            let first_pixel = |axis: &Axis| Axis {
                span: if axis.stride == 0 { Span::single(axis.span.start) } else { axis.span },
                ..*axis
            };
            let frames = Region { axes: region.axes.iter().map(first_pixel).collect(), at: region.at };
            let within_frame = || {
                region
                    .axes
                    .iter()
                    .map(|axis| if axis.stride == 0 { axis.span.start..axis.span.last() } else { 0..0 })
            };
            let never_written = || dataset.blame(error!(Missing, "it was never written"));
            let state = match (content, &dataset.stored.store) {
                (Content::Unmapped, _) => return Ok(()),
                (Content::Absent(reason), _) => presence.missing_for(reason.clone()),
                (_, Store::Contiguous(None)) => presence.missing_for(never_written()),
                (_, Store::Chunked(index)) => {
                    let more = within_frame()
                        .zip(index.shape())
                        .map(|(ends, len)| ends.end / len - ends.start / len)
                        .collect::<Axes<_>>();
                    let (file, chunks) = (dataset.file(), more.iter().map(|more| more + 1).product::<u64>());
                    if chunks > file.limits().steps {
                        let absent = chunks.saturating_sub(file.view()?.len());
                        within!(
                            file.limits(),
                            steps,
                            absent,
                            "a frame has {chunks} chunks, mostly unwritten"
                        );
                    }
                    let mut unwritten = None;
                    return piece::cut(&frames, index.shape(), &index.key_strides, &mut |piece| {
                        let state = match is_any_written(
                            &mut |key| lookup.next_written(dataset, index, key),
                            index,
                            piece.key,
                            &more,
                        )? {
                            true => State::Present,
                            false => *unwritten.get_or_insert_with(|| presence.missing_for(never_written())),
                        };
                        presence.mark_piece(&piece, state)
                    });
                }
                (_, Store::External(segments)) => {
                    let size = dataset.stored.datatype.size as u64;
                    let len = 1 + within_frame()
                        .zip(strides(dataset.shape()))
                        .map(|(ends, stride)| (ends.end - ends.start) * stride)
                        .sum::<u64>();
                    return piece::cut(&frames, dataset.shape(), &[], &mut |piece| {
                        presence.mark_piece(&piece, State::Present)?;
                        piece.for_each_run(|from, at| {
                            (0..piece.run.count).try_for_each(|i| {
                                let from = from + i * piece.run.from_step;
                                raw_files.visit(
                                    dataset,
                                    segments,
                                    from * size..(from + len) * size,
                                    |_, file| {
                                        file.map_or_else(
                                            |reason| presence.mark_missing([at + i], reason),
                                            drop,
                                        );
                                        Ok(())
                                    },
                                )
                            })
                        })
                    });
                }
                _ => State::Present,
            };
            presence.mark_piece(&piece::Piece::constant(&frames), state)
        })
    }
}

/// Whether a chunk was written in the box that starts at `first` and has `more` chunks along each axis.
fn is_any_written(
    next_written: &mut dyn FnMut(u64) -> Result<u64>,
    index: &ChunkIndex,
    first: u64,
    more: &[u64],
) -> Result<bool> {
    let mut key = next_written(first)?;
    if key == first {
        return Ok(true);
    }
    let last = first + more.iter().zip(&index.key_strides).map(|(more, stride)| more * stride).sum::<u64>();
    while key <= last {
        let is_inside = |(corner, at): (Axes<u64>, Axes<u64>)| {
            (0..at.len()).all(|i| (corner[i]..=corner[i] + more[i]).contains(&at[i]))
        };
        if index.coordinates(first).zip(index.coordinates(key)).is_some_and(is_inside) {
            return Ok(true);
        }
        key = next_written(key + 1)?;
    }
    Ok(false)
}
