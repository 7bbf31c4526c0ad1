//! Decoding every frame to see which are missing, damaged or blank.

use std::ops::Range;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::job::Job;
use super::tiling::Unit;
use crate::buffer::Buffer;
use crate::error::{Error, ErrorKind, Result};
use crate::executor::Holding;
use crate::hdf5::read::{Inspector, Origin, Presence, Reader, Run, Unremarkable};
use crate::limits::within;
use crate::prepare::decode_into;
use crate::request::Plan;
use crate::scan::{Fault, Faults, SURVEYED};

/// A long scan is cut into about this many units, so that few lookups suffice where most frames are missing.
const UNITS_OF_A_LONG_SCAN: u64 = 256;
/// In a run of more frames than this, three that fail alike speak for those between them.
const LONG_RUN: u64 = 16;

/// What decoding some frames showed. See [`Selection::checkup`](crate::Selection::checkup).
///
/// It serialises as what `h5frames check --json` prints.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Checkup {
    /// How many frames were looked at.
    pub frames: u64,
    /// The frames that are missing or cannot be read.
    pub faults: Vec<Fault>,
    /// The frames that hold nothing but the fill value. They may never have been written, or be dark.
    pub blank: Vec<Range<u64>>,
}

impl Checkup {
    /// How many frames are missing.
    pub fn missing_frames(&self) -> u64 {
        count(
            self.faults
                .iter()
                .filter(|fault| fault.error.kind() == ErrorKind::Missing)
                .map(|fault| &fault.frames),
        )
    }

    /// How many frames are damaged or cannot be read for another reason.
    pub fn damaged_frames(&self) -> u64 {
        count(self.faults.iter().map(|fault| &fault.frames)) - self.missing_frames()
    }

    /// How many frames are blank.
    pub fn blank_frames(&self) -> u64 {
        count(&self.blank)
    }
}

fn count<'a>(runs: impl IntoIterator<Item = &'a Range<u64>>) -> u64 {
    runs.into_iter().map(|run| run.end - run.start).sum()
}

impl Serialize for Checkup {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(serde::Serialize)]
        struct Blank {
            start: u64,
            stop: u64,
        }
        let blank: Vec<Blank> =
            self.blank.iter().map(|run| Blank { start: run.start, stop: run.end }).collect();
        let mut record = serializer.serialize_struct("Checkup", 6)?;
        record.serialize_field("frames", &self.frames)?;
        record.serialize_field("missing_frames", &self.missing_frames())?;
        record.serialize_field("damaged_frames", &self.damaged_frames())?;
        record.serialize_field("blank_frames", &self.blank_frames())?;
        record.serialize_field("faults", &self.faults)?;
        record.serialize_field("blank", &blank)?;
        record.end()
    }
}

/// What some units showed.
#[derive(Default)]
struct Findings {
    faults: Faults,
    blank: Vec<Range<u64>>,
}

impl Findings {
    fn add_blank(&mut self, frames: Range<u64>) {
        match self.blank.last_mut() {
            Some(last) if last.end == frames.start => last.end = frames.end,
            _ => self.blank.push(frames),
        }
    }
}

impl Job {
    /// Checks the frames of a plain plan of whole frames.
    pub fn check(&self) -> Result<Checkup> {
        let plan = &self.plan;
        let least = SURVEYED.min(plan.len() / UNITS_OF_A_LONG_SCAN);
        let units =
            self.tiling.runs(plan, least, u64::MAX).map(|frames| Unit { frames, rows: 0..plan.shape[0] });
        let work = |reader: &mut Reader, checker: &mut Checker, unit: Unit, findings: &mut Findings| {
            checker.check(reader, self, unit.frames.clone(), findings)?;
            self.report(&unit.frames, &unit.rows)
        };
        let mut all = Findings::default();
        let gather = |findings: &mut Findings| {
            all.faults.append(&mut findings.faults);
            findings.blank.drain(..).for_each(|frames| all.add_blank(frames));
            within!(
                plan.scan.context.access.limits,
                sources,
                all.faults.0.len(),
                "there are very many runs of faulty frames"
            );
            Ok(())
        };
        self.with_pass(Holding::default(), |pass| pass.in_order(units, work, gather))?;
        Ok(Checkup { frames: plan.len(), faults: all.faults.0, blank: all.blank })
    }
}

/// One thread's means of checking frames.
#[derive(Default)]
struct Checker {
    presence: Presence,
    values: Buffer,
    blanks: Blanks,
}

impl Checker {
    /// Checks the frames at some positions. Where one fails, it halves them until the culprit is alone.
    fn check(
        &mut self,
        reader: &mut Reader,
        job: &Job,
        positions: Range<u64>,
        findings: &mut Findings,
    ) -> Result<()> {
        let plan = &job.plan;
        let len = positions.end - positions.start;
        let error = match plan.scan.survey(reader, &plan.frames, positions.clone(), &mut self.presence) {
            Ok(()) if self.presence.missing().next().is_some() => {
                return self.check_between_gaps(reader, job, positions, findings);
            }
            Ok(()) => match self.decode(reader, job, &positions) {
                Ok(()) => {
                    let frames = plan.frames.numbers(positions).zip(&self.blanks.is_blank);
                    frames
                        .filter(|(_, is_blank)| **is_blank)
                        .for_each(|(frame, _)| findings.add_blank(frame..frame + 1));
                    return Ok(());
                }
                Err(error) => error,
            },
            Err(error) if self.spoils_them_all(reader, plan, &positions, &error) => {
                blame(plan, positions, error, findings);
                return Ok(());
            }
            Err(error) => error,
        };
        // A limit would be met again by each frame, and says nothing of the data.
        if matches!(error.kind(), ErrorKind::Limit | ErrorKind::Cancelled) {
            return Err(error);
        }
        if len == 1 {
            blame(plan, positions, error, findings);
            return Ok(());
        }
        let middle = positions.start + len / 2;
        self.check(reader, job, positions.start..middle, findings)?;
        self.check(reader, job, middle..positions.end, findings)
    }

    /// Lists the missing ones of the frames that were just surveyed, and checks the others.
    fn check_between_gaps(
        &mut self,
        reader: &mut Reader,
        job: &Job,
        positions: Range<u64>,
        findings: &mut Findings,
    ) -> Result<()> {
        let presence = std::mem::take(&mut self.presence);
        let mut next = positions.start;
        for gap in presence.missing() {
            let reason = presence.reason(gap.start).with_kind(ErrorKind::Missing);
            let gap = positions.start + gap.start..positions.start + gap.end;
            if next < gap.start {
                self.check(reader, job, next..gap.start, findings)?;
            }
            next = gap.end;
            blame(&job.plan, gap, reason, findings);
        }
        if next < positions.end { self.check(reader, job, next..positions.end, findings) } else { Ok(()) }
    }

    /// Decodes frames that all exist, in parts of bounded size that follow their chunks.
    fn decode(&mut self, reader: &mut Reader, job: &Job, positions: &Range<u64>) -> Result<()> {
        let plan = &job.plan;
        let len = (positions.end - positions.start) as usize;
        self.blanks.is_blank.clear();
        self.blanks.is_blank.resize(len, true);
        let together = job.tiling.band_frames as usize;
        for first in (0..len).step_by(together) {
            let count = together.min(len - first);
            for rows in job.tiling.bands(&(0..plan.shape[0])) {
                let band_bytes = rows.len() * plan.shape[1] * plan.dtype.size();
                let mut out: Vec<_> =
                    self.values.resize(count * band_bytes)?.chunks_mut(band_bytes).collect();
                let start = positions.start + first as u64;
                self.blanks.first = first;
                decode_into(reader, plan, start..start + count as u64, &rows, &mut out, &mut self.blanks)?;
            }
        }
        Ok(())
    }

    /// Whether the failure of a survey holds for each of its frames.
    ///
    /// A file that cannot be opened, or one damaged block of a chunk index, may stand before millions of them.
    fn spoils_them_all(
        &mut self,
        reader: &mut Reader,
        plan: &Plan,
        positions: &Range<u64>,
        error: &Error,
    ) -> bool {
        let scan = &plan.scan;
        let len = positions.end - positions.start;
        let volume = scan.volume_of(plan.frames.at(positions.start));
        if !scan.shares(&plan.frames, positions.clone()).all(|share| std::ptr::eq(share.volume, volume)) {
            return false;
        }
        let Some(dataset) = volume.opened() else { return true };
        let is_one_run = plan.frames.runs(positions.clone()).nth(1).is_none();
        let fails_alike = |at: u64| {
            scan.survey(reader, &plan.frames, at..at + 1, &mut self.presence)
                .is_err_and(|own| own.reason() == error.reason())
        };
        len > LONG_RUN
            && is_one_run
            && error.kind() != ErrorKind::Limit
            && dataset.chunk_shape().is_some()
            && [positions.start, positions.start + len / 2, positions.end - 1].into_iter().all(fails_alike)
    }
}

/// Records an error as the fault of the frames at some positions.
fn blame(plan: &Plan, positions: Range<u64>, error: Error, findings: &mut Findings) {
    let error = plan.scan.blame(error).without_frame();
    plan.frames.runs(positions).for_each(|frames| findings.faults.add(frames, error.clone()));
}

/// Notices which frames hold anything but the fill value of the dataset that stores them.
#[derive(Default)]
struct Blanks {
    is_blank: Vec<bool>,
    /// Which of those frames the first slice of the read is.
    first: usize,
    /// The bytes of one fill value, or none for values that stand for nothing.
    fill: Vec<u8>,
}

impl Inspector for Blanks {
    fn begin(&mut self, origin: Origin) -> Unremarkable {
        let fill = origin.dataset.fill_number().ok().filter(|_| !origin.is_hole);
        self.fill = fill.map(|fill| fill.as_bytes().to_vec()).unwrap_or_default();
        Unremarkable::ALL
    }

    fn wants_values(&self) -> bool {
        true
    }

    fn inspect(&mut self, run: Run, values: &mut [u8]) -> Result<()> {
        let is_blank = &mut self.is_blank[self.first + run.slice];
        if *is_blank && !self.fill.is_empty() {
            // Values are all alike if they equal themselves shifted by one.
            let size = self.fill.len();
            *is_blank = values.starts_with(&self.fill) && values[size..] == values[..values.len() - size];
        }
        Ok(())
    }
}
