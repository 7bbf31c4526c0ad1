//! Handing on the frames of a scan while it is being written.

use std::ffi::{OsStr, OsString};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ndarray::Array3;

use super::open_options::{OpenOptions, owned_names};
use super::selection::Selection;
use super::stack::FrameStack;
use crate::dtype::Element;
use crate::engine::{Observer, Progress};
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::geometry::Span;
use crate::hdf5::file::Access;
use crate::remedy::Remedy;
use crate::request::{Missing, Request};
use crate::scan::{Arrivals, FrameList, Outlook, Patience, Scan};
use crate::url::is_url;

/// How often the files are polled.
const POLL: Duration = Duration::from_millis(8);
/// Where a poll is slow, the pause after it lasts this many times as long, but no longer than the slowest.
const POLL_RARITY: u32 = 100;
const SLOWEST_POLL: Duration = Duration::from_secs(1);
/// A read that fails while the scan is being written is tried again for this long.
const RETRIED_FOR: Duration = Duration::from_secs(1);

/// Gives the frames of a scan as they come: each once, in order, and only when it is whole.
///
/// It ends when the planned frames have come or the writer has closed the file, or when no frame has come for its
/// timeout. That is an error if planned frames are still missing.
///
/// ```
/// use std::time::Duration;
///
/// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
/// let mut follower = scan.select().roi(0..64, 0..64).follow(Duration::from_secs(10))?;
/// let mut seen = Vec::new();
/// while let Some(stats) = follower.next_with(5, |frames| frames.stats())? {
///     seen.extend(stats.frame);
/// }
/// assert_eq!(seen, Vec::from_iter(0..16));
/// # Ok::<(), h5frames::Error>(())
/// ```
pub struct Follower {
    arrivals: Arrivals,
    request: Request,
    timeout: Duration,
    observer: Option<Observer>,
    /// The frames that are chosen, whole and not yet handed on, of all those before `considered`.
    due: FrameList,
    /// The number of the first frame that has not come yet.
    considered: u64,
    /// The first selection that was read. It has settled the window, the masks and the correction for all.
    model: Option<Selection>,
    has_ended: bool,
    notice: Option<Error>,
}

/// Some frames that have come, from [`Follower::batches`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Arrival<T> {
    /// The prepared frames.
    pub frames: Array3<T>,
    /// The number of each in the whole scan.
    pub frame_numbers: Vec<u64>,
}

impl OpenOptions {
    /// Follows sources, as [`Selection::follow`] does. None of them needs to exist yet.
    pub fn follow(
        &self,
        sources: impl IntoIterator<Item = impl AsRef<OsStr>>,
        timeout: Duration,
    ) -> Result<Follower> {
        Follower::new(owned_names(sources), self.request.clone(), timeout)
    }
}

impl Selection {
    /// Follows the stack's sources from their first frame, and waits up to `timeout` for each next one.
    ///
    /// The observer of [`on_progress`](Self::on_progress) is also called while it waits, and can cancel that.
    pub fn follow(&self, timeout: Duration) -> Result<Follower> {
        let Request { access, scan, .. } = self.stack().request().clone();
        let access = Access { threads: self.request().access.threads, ..access };
        let request = Request { access, scan, ..self.request().clone() };
        let follower = Follower::new(self.stack().names.to_vec(), request, timeout)?;
        Ok(Follower { observer: self.observer.clone(), ..follower })
    }
}

impl Follower {
    fn new(names: Vec<OsString>, request: Request, timeout: Duration) -> Result<Self> {
        request.check()?;
        ensure!(!names.is_empty(), Request, "only files with names can be followed");
        ensure!(
            request.shard[1] == 1,
            Request,
            [Remedy::set("frames", "0::4", "takes every fourth frame instead")],
            "a scan that is still growing cannot be cut into shards"
        );
        ensure!(request.scan_shape.is_none(), Request, "frames that are followed cannot have a scan's shape");
        ensure!(
            request.frames.is_ascending(),
            Request,
            "frames can only be followed by their numbers, in order"
        );
        // The files are opened again and again, so a change of the working folder must not matter.
        let folder = std::env::current_dir().unwrap_or_default();
        let is_on_disk = |name: &OsStr| request.access.opener.is_none() && !is_url(name);
        let pin = |name: OsString| if is_on_disk(&name) { folder.join(name).into() } else { name };
        Ok(Self {
            arrivals: Arrivals::new(
                names.into_iter().map(pin).collect(),
                request.file_access(),
                request.scan.clone(),
            ),
            request,
            timeout,
            observer: None,
            due: FrameList::default(),
            considered: 0,
            model: None,
            has_ended: false,
            notice: None,
        })
    }

    /// Calls a function after each unit of work, and while it waits. It can cancel either by breaking.
    pub fn on_progress(&mut self, observer: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) {
        self.observer = Some(Arc::new(observer));
    }

    /// Waits for frames, and gives what `read` makes of up to `most` of them. None is the end.
    ///
    /// If `read` fails it is called again with fewer frames, so that all those before a bad one are handed on. An
    /// error ends the following, unless it is [`Cancelled`](ErrorKind::Cancelled): then the same frames come again.
    pub fn next_with<T>(
        &mut self,
        most: usize,
        read: impl FnMut(&Selection) -> Result<T>,
    ) -> Result<Option<T>> {
        ensure!(most > 0, Request, "a batch cannot have 0 frames");
        if self.has_ended {
            return Ok(None);
        }
        let outcome = self.advance(most as u64, read);
        self.has_ended = match &outcome {
            Ok(result) => result.is_none(),
            Err(error) => error.kind() != ErrorKind::Cancelled,
        };
        outcome
    }

    /// Iterates over batches of up to `most` prepared frames, as soon as there are any.
    ///
    /// ```
    /// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
    /// let mut follower = scan.select().window([431, 566], [8, 8]).follow(std::time::Duration::from_secs(10))?;
    /// for batch in follower.batches::<f32>(4) {
    ///     let batch = batch?;
    ///     assert_eq!(batch.frames.dim(), (batch.frame_numbers.len(), 8, 8));
    /// }
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn batches<T: Element>(&mut self, most: usize) -> impl Iterator<Item = Result<Arrival<T>>> {
        let read = |frames: &Selection| {
            Ok(Arrival { frames: frames.read()?, frame_numbers: frames.frame_numbers()? })
        };
        std::iter::from_fn(move || self.next_with(most.max(1), read).transpose())
    }

    /// After an end without an error: that the writer never closed its file, if that is so.
    pub fn notice(&self) -> Option<&Error> {
        self.notice.as_ref()
    }

    /// Reads the next frames. A batch that fails is halved, and a single frame is tried again while it may mend.
    fn advance<T>(
        &mut self,
        mut most: u64,
        mut read: impl FnMut(&Selection) -> Result<T>,
    ) -> Result<Option<T>> {
        let group = self.request.sum_frames;
        let mut failing_since = None;
        loop {
            if !self.wait_for_frames()? {
                return self.end().map(|()| None);
            }
            let count = most.min(self.due.len() / group) * group;
            let error = match self.read_due(count, &mut read) {
                Ok(result) => return Ok(Some(result)),
                Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
                Err(error) => error,
            };
            most = (count / group).div_ceil(2);
            if count > group {
                continue;
            }
            // What goes with a frame, such as its position, may come after it.
            let patience = if error.kind() == ErrorKind::Missing { self.timeout } else { RETRIED_FOR };
            let is_live = self.arrivals.scan().is_some_and(|scan| scan.context.live_file().is_some());
            let may_pass = is_live || error.kind() == ErrorKind::Changed;
            if !may_pass || failing_since.get_or_insert_with(Instant::now).elapsed() >= patience {
                return Err(error);
            }
            self.pause(POLL)?;
            if self.arrivals.may_have_changed() {
                self.look(Patience::Waiting)?;
            }
        }
    }

    /// Says whether there are frames to hand on, and is false only at the end.
    fn wait_for_frames(&mut self) -> Result<bool> {
        let mut last_progress = Instant::now();
        while self.due.len() < self.request.sum_frames {
            let has_all_chosen = self.request.frames.end().is_some_and(|end| end <= self.considered);
            if has_all_chosen || matches!(self.arrivals.outlook(), Outlook::Over) {
                return Ok(false);
            }
            let start = Instant::now();
            let patience = match self.request.missing {
                _ if last_progress.elapsed() < self.timeout => Patience::Waiting,
                Missing::Error => Patience::LastLook,
                _ => Patience::GivingUpOnAbsent,
            };
            if patience == Patience::Waiting && !self.arrivals.may_have_changed() {
                self.pause((start.elapsed() * POLL_RARITY).clamp(POLL, SLOWEST_POLL))?;
            } else if self.look(patience)? {
                last_progress = Instant::now();
                // Frames that are not chosen may keep coming, so the observer gets its chance to cancel.
                self.pause(Duration::ZERO)?;
            } else if patience == Patience::Waiting {
                self.pause(POLL)?;
            } else {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Adds the chosen frames that have come to those that are due, and says whether any frame has come.
    fn look(&mut self, patience: Patience) -> Result<bool> {
        let needed = if self.due.len() > 0 { self.due.at(0) } else { self.considered };
        self.arrivals.look(needed, patience)?;
        let new = self.considered..self.arrivals.readable();
        let Some(scan) = self.arrivals.scan().filter(|_| !new.is_empty()) else { return Ok(false) };
        let mut chosen = within(scan, self.request.frames.spans_within(new.clone())?);
        if self.request.missing == Missing::Skip {
            chosen = scan.present(&chosen, self.request.threads())?;
        }
        for (_, span) in chosen.spans(0..chosen.len()) {
            self.due.push(Span { start: span.start + scan.first_number(), ..span });
        }
        self.considered = new.end;
        Ok(true)
    }

    /// Reads the first frames that are due, and takes them off the list if that succeeds.
    fn read_due<T>(&mut self, count: u64, read: &mut impl FnMut(&Selection) -> Result<T>) -> Result<T> {
        let scan = self.arrivals.scan().expect("frames that are due were found in a scan");
        let frames = within(scan, self.due.spans(0..count).map(|(_, span)| span));
        let stack = FrameStack::of_scan(scan.clone(), &self.request);
        let mut selection = stack.select_arrived(frames, self.model.as_ref())?;
        selection.observer = self.observer.clone();
        let result = read(&selection).map_err(|error| match error.frame() {
            Some(frame) => error.without_frame().at_frame(frame + scan.first_number()),
            None => error,
        })?;
        self.model.get_or_insert(selection);
        self.due = self.due.pick(Some(count..self.due.len()));
        Ok(result)
    }

    /// Sleeps, unless the observer cancels the following.
    fn pause(&self, time: Duration) -> Result<()> {
        let progress = Progress { done: 0, total: 0, bytes_per_frame: 0 };
        let is_cancelled = self.observer.as_ref().is_some_and(|observer| observer(progress).is_break());
        ensure!(!is_cancelled, Cancelled, "the following was cancelled");
        std::thread::sleep(time);
        Ok(())
    }

    /// Says what is wrong with ending here.
    fn end(&mut self) -> Result<()> {
        let came = self.arrivals.readable();
        let scan = self.arrivals.scan();
        let blame = |error: Error| if let Some(scan) = scan { scan.blame(error) } else { error };
        let waited = format!("no new frame came for {} s", self.timeout.as_secs_f64());
        let chosen_end = self.request.frames.end();
        match (self.arrivals.outlook(), self.arrivals.obstacle()) {
            _ if chosen_end.is_some_and(|end| end <= came) => {}
            (_, Some(obstacle)) if scan.is_none() => return Err(obstacle.clone().with_note(waited)),
            (_, Some(obstacle)) => {
                return Err(obstacle.clone().with_kind(ErrorKind::Missing).with_note(waited));
            }
            (Outlook::Owing, None) => {
                let planned = self.arrivals.planned().max(came + 1);
                return Err(blame(error!(Missing, "only {came} of {planned} frames have come: {waited}")));
            }
            _ if chosen_end.is_some() => {
                return Err(blame(error!(
                    Missing,
                    "the scan ended after {came} frames, before all that were chosen"
                )));
            }
            _ => {
                let live = scan.and_then(|scan| scan.context.live_file());
                let notice = error!(
                    Missing,
                    "{waited} after the first {came}, but the writer has not closed the file"
                );
                self.notice = live.map(|file| notice.in_file(file.path()));
            }
        }
        let left = self.due.len();
        let group = self.request.sum_frames;
        ensure!(left == 0, Request, "the last {left} frames cannot be summed in groups of {group}");
        Ok(())
    }
}

/// Frames that are numbered in the whole scan, by their numbers in the part of it that holds them.
fn within(scan: &Scan, spans: impl IntoIterator<Item = Span>) -> FrameList {
    spans.into_iter().map(|span| Span { start: span.start - scan.first_number(), ..span }).collect()
}
