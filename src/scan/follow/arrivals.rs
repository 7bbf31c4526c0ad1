//! Keeping count of the frames that have come, and knowing when another look is worth its cost.

use std::ffi::OsString;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::queue::Queue;
use super::snapshot::{Snapshot, may_pass};
use crate::error::{Error, ErrorKind, Result, error};
use crate::hdf5::file::{Access, Context};
use crate::scan::joined::Scan;
use crate::scan::open::ScanOptions;
use crate::storage::Watch;

/// The most sources that a snapshot opens beyond those of the one before it, and the most frames that a look adds.
const MOST_NEW_SOURCES: usize = 32;
const MOST_NEW_FRAMES: u64 = 1 << 10;

/// A look is taken this often even if nothing seems to have changed, but for at most one part in so many of the time.
const LONGEST_TRUST: Duration = Duration::from_millis(500);
const IDLE_RARITY: u32 = 200;

/// The frames that have come to a growing scan. They are numbered here from the first of the whole scan.
pub struct Arrivals {
    access: Access,
    options: ScanOptions,
    queue: Queue,
    /// Its first source is the first that the queue knows.
    snapshot: Option<Snapshot>,
    /// The frames before this one can be read.
    readable: u64,
    /// Whether the last look stopped at its own limit, so that the snapshot may have more to give.
    has_backlog: bool,
    /// Why the last look failed, where that may only mean "not yet".
    obstacle: Option<Error>,
    /// The files and folders whose change calls for a look.
    watch: Watch,
    /// After this, a look is due whatever the watch says.
    trusted_until: Instant,
}

/// What is still to come.
pub enum Outlook {
    /// Nothing: the planned frames have come, or the writer has closed the file.
    Over,
    /// Perhaps more frames, though none is planned.
    Open,
    /// Frames that are planned, or a file that is known.
    Owing,
}

impl Arrivals {
    pub fn new(names: Vec<OsString>, access: Access, options: ScanOptions) -> Self {
        Self {
            queue: Queue::new(names, options.datasets.clone()),
            access: Access { shows_losses: true, awaits_writers: true, ..access },
            options,
            snapshot: None,
            readable: 0,
            has_backlog: false,
            obstacle: None,
            watch: Watch::default(),
            trusted_until: Instant::now(),
        }
    }

    /// The frames before this one can be read.
    pub fn readable(&self) -> u64 {
        self.readable
    }

    /// The scan that holds the newest frames.
    pub fn scan(&self) -> Option<&Arc<Scan>> {
        self.snapshot.as_ref().map(|snapshot| &snapshot.scan)
    }

    /// Whether a look may find anything. Asking costs a system call or two for each file that is being written.
    pub fn may_have_changed(&self) -> bool {
        self.has_backlog || Instant::now() >= self.trusted_until || self.watch.has_changed()
    }

    /// Looks for frames that can be read. Those before `needed` are not read any more.
    pub fn look(&mut self, needed: u64, patience: Patience) -> Result<()> {
        let start = Instant::now();
        let has_more = self.snapshot.as_ref().is_some_and(|snapshot| self.readable < snapshot.end());
        // The context of an opening that failed knows which files are worth watching.
        let mut failed = None;
        if !(self.has_backlog && has_more) {
            let context = Context::new(self.access.clone());
            self.obstacle = self.open(&context, needed, patience)?;
            failed = self.obstacle.is_some().then_some(context);
        }
        self.has_backlog = false;
        if failed.is_none() {
            match self.survey(patience) {
                Err(error) if may_pass(&error) => self.obstacle = Some(error),
                surveyed => surveyed?,
            }
        }

        let contexts = failed.iter().chain(self.scan().map(|scan| &scan.context));
        let places = contexts.flat_map(|context| context.unfinished_paths()).chain(self.queue.places());
        let cost = start.elapsed();
        // The watch of a backlog's first look still holds, since it started before the snapshot was opened.
        let opened =
            self.snapshot.as_ref().filter(|_| failed.is_none()).map_or(start, |snapshot| snapshot.opened);
        self.watch = Watch::since(opened, places);
        self.trusted_until = Instant::now() + LONGEST_TRUST.max(cost * IDLE_RARITY);
        Ok(())
    }

    /// Takes a new snapshot, or says why there can be none yet.
    fn open(&mut self, context: &Arc<Context>, needed: u64, patience: Patience) -> Result<Option<Error>> {
        let start = Instant::now();
        let before = self.snapshot.as_ref();
        let ends = before.map_or(&[][..], |before| &before.ends);
        let sources_before = |frame: u64| ends.iter().take_while(|&&end| end <= frame).count();
        // The sources that are no longer needed are left out. The last one stays, since it may have grown.
        let passed = sources_before(needed).min(ends.len().saturating_sub(1));
        let first = match ends[..passed].last() {
            Some(&end) => end,
            None => before.map_or(0, |before| before.first),
        };
        let wanted = sources_before(self.readable).max(passed) + MOST_NEW_SOURCES;

        let listed = self.queue.extend(context, wanted, patience != Patience::Waiting);
        if listed.as_ref().is_err_and(|error| error.kind() == ErrorKind::Changed) {
            return listed.map(|()| None);
        }
        let sources = self.queue.known.iter().take(wanted).skip(passed);
        let opened = listed.and_then(|()| Snapshot::open(context, sources, &self.options, first, before));
        if let Some(before) = before {
            before.verify(self.readable, opened.as_ref().ok())?;
        }
        match opened {
            Ok(snapshot) if snapshot.end() < self.readable && !snapshot.may_grow() => {
                let now = snapshot.end();
                let before = self.readable;
                Err(snapshot.scan.blame(error!(Changed, "the scan had {before} frames, but now has {now}")))
            }
            Ok(snapshot) if snapshot.end() < self.readable => Ok(Some(error!(Missing, "a source has gone"))),
            Ok(snapshot) => {
                self.queue.known.drain(..passed);
                self.snapshot = Some(Snapshot { opened: start, ..snapshot });
                Ok(None)
            }
            Err(error) if may_pass(&error) => Ok(Some(error)),
            Err(error) => Err(error),
        }
    }

    /// Moves `readable` on through the snapshot's frames, and notes whether another look should follow at once.
    fn survey(&mut self, patience: Patience) -> Result<()> {
        let Some(snapshot) = &self.snapshot else { return Ok(()) };
        let frames = self.readable..snapshot.end().min(self.readable + MOST_NEW_FRAMES);
        self.readable = snapshot.readable_until(frames.clone(), patience == Patience::GivingUpOnAbsent)?;
        if let Some(followed) = &snapshot.scan.followed {
            followed.whole.store(self.readable - snapshot.first, Relaxed);
        }
        let has_a_next = snapshot.obstacle.is_none() && !snapshot.may_grow() && self.is_a_source_unopened();
        let is_cut_short =
            frames.end < snapshot.end() || !frames.is_empty() && (has_a_next || self.queue.may_grow());
        self.has_backlog = self.readable == frames.end && is_cut_short;
        match &snapshot.obstacle {
            Some(error) if frames.is_empty() => Err(error.clone()),
            _ => Ok(()),
        }
    }

    fn is_a_source_unopened(&self) -> bool {
        self.queue.known.len() > self.snapshot.as_ref().map_or(0, |snapshot| snapshot.ends.len())
    }

    pub fn outlook(&self) -> Outlook {
        match &self.snapshot {
            Some(snapshot) if self.readable == snapshot.end() && !self.is_a_source_unopened() => {
                let may_grow = snapshot.may_grow() || self.queue.may_grow() || self.obstacle.is_some();
                if may_grow { Outlook::Open } else { Outlook::Over }
            }
            _ => Outlook::Owing,
        }
    }

    /// What kept the last look from getting any further, if it was not simply that there were no more frames.
    pub fn obstacle(&self) -> Option<&Error> {
        self.obstacle.as_ref()
    }

    /// How many frames the sources that have been opened hold or plan.
    pub fn planned(&self) -> u64 {
        self.snapshot.as_ref().map_or(0, Snapshot::end)
    }
}

/// Whether a follower will look again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    Waiting,
    /// Its timeout has passed, so no gap in the numbers of files is waited for.
    LastLook,
    /// The same, and frames that are wholly absent are handed on as missing.
    GivingUpOnAbsent,
}
