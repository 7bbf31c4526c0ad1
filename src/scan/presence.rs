//! Which of a scan's frames exist, from the metadata alone.

use std::ops::Range;

use super::fault::Faults;
use super::frame_list::FrameList;
use super::joined::{Scan, Share};
use crate::error::{ErrorKind, Result, error};
use crate::geometry::cut;
use crate::hdf5::read::{Locator, Pass, Presence, Reader};
use crate::limits::within;

/// How many frames are looked up at a time. Distant storage gets fewer, so that more lookups wait at once.
pub const SURVEYED: u64 = 1 << 12;
const SURVEYED_FROM_AFAR: u64 = 1 << 7;

/// The missing frames of a scan.
#[derive(Default)]
pub struct Absences {
    pub count: u64,
    /// The first of them, with their reasons.
    pub listed: Faults,
}

impl Scan {
    /// Looks up which of the frames at some positions of a list exist.
    pub fn survey(
        &self,
        reader: &mut Reader,
        list: &FrameList,
        positions: Range<u64>,
        presence: &mut Presence,
    ) -> Result<()> {
        presence.reset((positions.end - positions.start) as usize);
        for Share { volume, frames, before, .. } in self.shares(list, positions.clone()) {
            let dataset = match volume.open(self.frame_shape) {
                Err(reason) if reason.is_absence() => {
                    presence.mark_missing(before..before + frames.count, reason);
                    continue;
                }
                opened => opened?,
            };
            let held = volume.series.frames_in(dataset);
            let inside = frames.below(held);
            if inside < frames.count {
                let reason = error!(Missing, "the file ends after {held} of its {} frames", volume.len());
                presence.mark_missing(before + inside..before + frames.count, dataset.blame(reason));
            }
        }
        self.for_each_region(list, positions, self.by_frame(), |_, dataset, region| {
            reader.survey(dataset, region, presence)
        })
    }

    /// Surveys a whole list, and gives `consume` the first position and the answer of each stretch, in order.
    fn survey_all(
        &self,
        list: &FrameList,
        threads: usize,
        mut consume: impl FnMut(u64, &Presence) -> Result<()> + Send,
    ) -> Result<()> {
        let pool = &self.context.pool;
        let stretches: Box<dyn Iterator<Item = Range<u64>> + Send> = if pool.distance.is_distant() {
            let by_volume =
                self.shares(list, 0..list.len()).map(|share| share.before..share.before + share.frames.count);
            Box::new(by_volume.flat_map(|positions| cut(positions, SURVEYED_FROM_AFAR)))
        } else {
            Box::new(cut(0..list.len(), SURVEYED))
        };
        let work = |reader: &mut Reader,
                    (): &mut (),
                    positions: Range<u64>,
                    (first, presence): &mut (u64, Presence)| {
            *first = positions.start;
            let surveyed = self.survey(reader, list, positions, presence);
            reader.close_files();
            surveyed
        };
        let needs_no_values = |_: &mut Locator, _: &Range<u64>| Ok(());
        let pass = Pass::new(&self.context, pool.waiting_threads(threads), &needs_no_values);
        pass.in_order(stretches, work, |(first, presence)| consume(*first, presence))
    }

    /// Counts the missing frames, and lists the first `most` runs of them.
    pub fn absences(&self, most: usize) -> Result<Absences> {
        let mut absences = Absences::default();
        self.survey_all(&FrameList::up_to(self.len()), self.context.threads(), |first, presence| {
            for run in presence.missing() {
                absences.count += run.end - run.start;
                // One run more shows whether the last one that is wanted goes on.
                if absences.listed.0.len() <= most {
                    let frames = first + run.start..first + run.end;
                    let reason = presence.reason(run.start).with_kind(ErrorKind::Missing);
                    absences
                        .listed
                        .add(frames.clone(), reason.in_file(self.volume_of(frames.start).series.file.path()));
                }
            }
            Ok(())
        })?;
        absences.listed.0.truncate(most);
        Ok(absences)
    }

    /// A list without its missing frames.
    pub fn present(&self, list: &FrameList, threads: usize) -> Result<FrameList> {
        let mut present = FrameList::default();
        let mut keep = |positions: Range<u64>| {
            list.spans(positions).for_each(|(_, span)| present.push(span));
            let runs = present.span_count().saturating_sub(list.span_count());
            within!(self.context.access.limits, steps, runs, "the missing frames leave very many gaps");
            Ok(())
        };
        let mut next = 0;
        self.survey_all(list, threads, |first, presence| {
            for run in presence.missing() {
                keep(next..first + run.start)?;
                next = first + run.end;
            }
            Ok(())
        })?;
        keep(next..list.len())?;
        Ok(present)
    }
}
