//! Questions about a whole stack: which frames exist, which are damaged, and what it is made of.

use std::collections::HashSet;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::dectris;
use super::detector::Geometry;
use super::frame_reader::{FrameReader, whole_frame};
use super::job::Job;
use super::list::FrameList;
use super::selection::Selection;
use super::stack::{FrameStack, Stack};
use super::tiling::Unit;
use super::worker::Worker;
use crate::buffer::Buffer;
use crate::error::{Error, ErrorKind, Result};
use crate::executor;
use crate::geometry::cut;
use crate::hdf5::file::{Dataset, Missing};
use crate::hdf5::read::{Content, MarkerRule, Reader};

/// How many frames are looked up at a time.
const SURVEYED: u64 = 1 << 12;

/// Consecutive frames that are missing or cannot be read, for one reason.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fault {
    /// Their numbers in the stack.
    pub frames: Range<u64>,
    /// The reason. Its kind is [`ErrorKind::Missing`] for missing frames.
    pub error: Error,
}

fn note(faults: &mut Vec<Fault>, frames: Range<u64>, error: Error) {
    let is_same = |a: &Error, b: &Error| (a.kind(), a.file(), a.reason()) == (b.kind(), b.file(), b.reason());
    match faults.last_mut() {
        Some(last) if last.frames.end == frames.start && is_same(&last.error, &error) => {
            last.frames.end = frames.end
        }
        _ => faults.push(Fault { frames, error }),
    }
}

/// What a stack is made of. See [`FrameStack::info`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Info {
    /// The frames that are missing.
    pub missing: Vec<Fault>,
    /// How many frames the Dectris masters announce. More than the stack has means that it was ended early.
    pub planned_frames: Option<u64>,
    /// The datasets that were joined.
    pub origins: Vec<Origin>,
    /// Each pipeline of filters that stores some of the frames, such as `shuffle+deflate` or `none`.
    pub codecs: Vec<String>,
    /// The size of the datasets that store the frames, as stored.
    pub stored_bytes: u64,
    /// Their decoded size over that, unless nothing is stored.
    pub compression_ratio: Option<f64>,
    /// The channel that is read and all the channels, where there are any.
    pub channel: Option<(String, Vec<String>)>,
    /// What the first source says of the set-up.
    pub geometry: Geometry,
    /// The path of the first source's mask and how many pixels it flags, or why it cannot be read.
    pub mask: Result<Option<(String, u64)>>,
    /// Which stored values count as markers, and why.
    pub markers: String,
}

/// One dataset of a stack.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Origin {
    /// Where it was found or, if it is absent, what its link names.
    pub file: PathBuf,
    /// Its path in that file.
    pub dataset: String,
    /// Its frames' numbers in the stack.
    pub frames: Range<u64>,
}

impl Stack {
    /// The missing frames of a list, by their positions in it.
    fn missing(&self, list: &FrameList, threads: usize) -> Result<Vec<Fault>> {
        let mut faults = Vec::new();
        let work = |reader: &mut FrameReader, positions: Range<u64>, found: &mut Vec<Fault>| {
            reader.survey(self, list, positions.clone())?;
            found.extend(reader.presence.missing().map(|(run, reason)| {
                Fault {
                    frames: positions.start + run.start..positions.start + run.end,
                    error: reason
                        .with_kind(ErrorKind::Missing)
                        .in_file(self.part_of(list.at(positions.start + run.start)).series.file.path()),
                }
            }));
            Ok(())
        };
        executor::in_order(threads, cut(0..list.len(), SURVEYED), work, |found| {
            found.drain(..).for_each(|fault| note(&mut faults, fault.frames, fault.error));
            Ok(())
        })?;
        Ok(faults)
    }

    /// A list without its missing frames.
    pub fn present(&self, list: &FrameList, threads: usize) -> Result<FrameList> {
        let faults = self.missing(list, threads)?;
        let starts = [0].into_iter().chain(faults.iter().map(|fault| fault.frames.end));
        let ends = faults.iter().map(|fault| fault.frames.start).chain([list.len()]);
        Ok(list.pick(starts.zip(ends).map(|(start, end)| start..end)))
    }
}

impl FrameStack {
    /// The frames that are missing. This opens every file, but decodes nothing.
    ///
    /// ```
    /// assert!(h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?.missing_frames()?.is_empty());
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn missing_frames(&self) -> Result<Vec<Fault>> {
        self.0.missing(
            &std::iter::once((0..self.len()).into()).collect(),
            executor::threads(self.0.context.options.threads),
        )
    }

    /// Describes the stack. This opens every file, but decodes no frame.
    ///
    /// ```
    /// let info = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?.info()?;
    /// assert_eq!((info.origins.len(), &info.codecs[..]), (3, &["bitshuffle/lz4".to_owned()][..]));
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn info(&self) -> Result<Info> {
        let (stack, missing) = (&*self.0, self.missing_frames()?);
        let (mut leaves, mut seen, mut origins, mut reader) =
            (Vec::new(), HashSet::new(), Vec::new(), Reader::default());
        for part in &stack.parts {
            let (file, dataset) = match (part.opened(), part.link()) {
                (Some(dataset), _) => (dataset.file().path().to_owned(), dataset.path()),
                (_, link) => (
                    link.and_then(|link| link.target_file()).unwrap_or_default(),
                    link.and_then(|link| link.target_path()).unwrap_or_default(),
                ),
            };
            origins.push(Origin { file, dataset: dataset.to_owned(), frames: part.frames.clone() });
            let Some(dataset) = part.opened() else { continue };
            let mut add = |leaf: &Dataset, content: Content| {
                if matches!(content, Content::Stored) && seen.insert(leaf.stored.place.id()) {
                    leaves.push(leaf.clone());
                }
            };
            for frames in cut(0..part.series.frames_in(dataset), SURVEYED) {
                part.series.regions(dataset, frames.into(), (0, 1), whole_frame(stack), |region| {
                    reader.leaves(dataset, region, &mut add)
                })?;
            }
        }
        let (mut codecs, mut stored_bytes, mut decoded) = (Vec::new(), 0u64, 0.0);
        for leaf in &leaves {
            let codec = leaf
                .filters()
                .iter()
                .map(ToString::to_string)
                .reduce(|a, b| format!("{a}+{b}"))
                .unwrap_or("none".into());
            if !codecs.contains(&codec) {
                codecs.push(codec);
            }
            let (stored, held) = leaf.sizes()?;
            (stored_bytes, decoded) = (stored_bytes.saturating_add(stored), decoded + held as f64);
        }
        let series = &stack.parts[0].series;
        let flagged = |mask: ndarray::Array2<bool>| mask.iter().filter(|&&flags| flags).count() as u64;
        let mask = stack
            .mask(series)
            .and_then(|mask| Ok(mask.map(|mask| mask.path().to_owned()).zip(self.mask()?.map(flagged))));
        let masters = stack.parts.chunk_by(|a, b| Arc::ptr_eq(&a.series, &b.series));
        let planned = masters
            .map(|parts| parts[0].link().map_or(Ok(None), |_| dectris::planned(&parts[0].series.holder)));
        let planned_frames = planned
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .try_fold(0u64, |sum, planned| sum.checked_add(planned?));
        Ok(Info {
            missing,
            planned_frames,
            origins,
            codecs,
            stored_bytes,
            compression_ratio: (stored_bytes > 0).then(|| decoded / stored_bytes as f64),
            channel: series
                .channel_name()
                .map(str::to_owned)
                .zip(series.channel.as_ref().map(|channel| channel.names.clone())),
            geometry: self.geometry()?,
            mask,
            markers: self.marker_rule(leaves.first())?,
        })
    }

    fn marker_rule(&self, leaf: Option<&Dataset>) -> Result<String> {
        let is_counting = self.0.detector(&self.0.parts[0].series)?.is_photon_counting;
        let (stored, filters) = leaf
            .map_or(Ok((self.dtype(), &[][..])), |leaf| leaf.dtype().map(|dtype| (dtype, leaf.filters())))?;
        let rule = if is_counting { MarkerRule::All } else { MarkerRule::ByStorage };
        let maximum = u64::MAX >> (64 - 8 * stored.size().min(8));
        Ok(match stored.kind() {
            _ if !rule.applies(stored, filters) => {
                format!("none: nothing shows that these {stored} values come from a photon-counting detector")
            }
            'u' if stored.size() >= 4 => format!("{maximum}, the maximum of {stored}"),
            'u' if is_counting => {
                format!("{maximum}, the maximum of {stored}: the file names a photon-counting detector")
            }
            'u' => format!("{maximum}, the maximum of {stored}: the frames have a detector's compression"),
            'i' => "negative values: the file names a photon-counting detector".into(),
            _ => "NaN".into(),
        })
    }
}

impl Selection {
    /// Decodes the whole of each selected frame, and lists those that are missing or damaged.
    ///
    /// ```
    /// assert!(h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?.select().check()?.is_empty());
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn check(&self) -> Result<Vec<Fault>> {
        let mut selection = self.unprepared().sum_frames(1).missing(Missing::Error);
        selection.cache = None;
        let job = selection.dense_job(self.stack.dtype(), false)?;
        let most = super::tiling::MOST_BYTES / job.frame_bytes() as u64;
        let mut faults = Vec::new();
        let work = |(worker, buffer): &mut (Worker, Buffer), unit: Unit, found: &mut Vec<Fault>| {
            check(&job, &mut worker.frames, buffer, unit.frames.clone(), found)?;
            job.advance(&unit)
        };
        let units = job
            .runs(SURVEYED.min(job.len() / 256), most)
            .map(|frames| Unit { frames, rows: 0..job.shape[0] });
        executor::in_order(job.threads(), units, work, |found| {
            found.drain(..).for_each(|fault| note(&mut faults, fault.frames, fault.error));
            Ok(())
        })?;
        Ok(faults)
    }
}

/// Halves the frames until each half is sound, is missing, or is one frame.
fn check(
    job: &Job,
    reader: &mut FrameReader,
    buffer: &mut Buffer,
    positions: Range<u64>,
    faults: &mut Vec<Fault>,
) -> Result<()> {
    let (stack, len) = (job.stack(), positions.end - positions.start);
    let mut report = |error: Error| {
        let error = job.selection.blame(error).without_frame();
        let spans = job.frames.spans(positions.clone()).map(|(_, span)| span);
        let runs = spans.flat_map(|span| {
            cut(0..span.count, if span.step == 1 { u64::MAX } else { 1 })
                .map(move |run| span.at(run.start)..span.at(run.end - 1) + 1)
        });
        runs.for_each(|frames| note(faults, frames, error.clone()));
        Ok(())
    };
    let part = stack.part_of(job.frames.at(positions.start));
    let is_in_part = || {
        job.frames
            .spans(positions.clone())
            .all(|(_, span)| part.frames.contains(&span.start) && part.frames.contains(&span.last()))
    };
    // One damaged block of a chunk index may stand before millions of frames, so three speak for a long run.
    let fails_throughout = |reader: &mut FrameReader, error: &Error| {
        let is_indexed = part.opened().is_some_and(|dataset| dataset.index().is_some());
        let is_run =
            || job.frames.spans(positions.clone()).all(|(_, span)| (span.step, span.count) == (1, len));
        let fails = |at: u64| {
            reader.survey(stack, &job.frames, at..at + 1).is_err_and(|own| own.reason() == error.reason())
        };
        (len > 16 && error.kind() != ErrorKind::Limit && is_indexed && is_run() && is_in_part())
            && [positions.start, positions.start + len / 2, positions.end - 1].into_iter().all(fails)
    };
    let outcome = match reader.survey(stack, &job.frames, positions.clone()) {
        Err(error) if fails_throughout(reader, &error) => return report(error),
        Err(error) if part.opened().is_none() && is_in_part() => return report(error),
        Err(error) => Err(Some(error)),
        Ok(()) => match reader.presence.missing().next() {
            Some((run, reason)) if run == (0..len) => return report(reason.with_kind(ErrorKind::Missing)),
            None if len == 1
                || len * job.frame_bytes() as u64
                    <= if job.tiling.depth > 1 { super::tiling::MOST_BYTES } else { 1 << 20 } =>
            {
                Ok(())
            }
            _ => Err(None),
        },
    };
    let outcome = outcome.and_then(|()| {
        let mut out: Vec<_> =
            buffer.resize(len as usize * job.frame_bytes())?.chunks_mut(job.frame_bytes()).collect();
        Ok(reader.read(job, positions.clone(), &(0..job.shape[0]), &mut out, None)?)
    });
    match outcome {
        Ok(()) => Ok(()),
        // A limit would be met again by each frame, and says nothing of the data.
        Err(Some(error)) if error.kind() == ErrorKind::Limit => Err(error),
        Err(Some(error)) if len == 1 => report(error),
        Err(_) => {
            let middle = positions.start + len / 2;
            check(job, reader, buffer, positions.start..middle, faults)?;
            check(job, reader, buffer, middle..positions.end, faults)
        }
    }
}
