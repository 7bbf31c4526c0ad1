//! One file's identity, and noticing when it is written to.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::backend::{Storage, replaced};
use super::blocks::Blocks;
use super::disk::DiskFile;
use super::handle::Handle;
use super::pool::Pool;
use super::stamp::Stamp;
use crate::error::{Error, Result, ensure, error};
use crate::lock::lock;

/// A file that says it is being written, but has been left alone for this long, has probably lost its writer.
const ABANDONED: Duration = Duration::from_secs(60);

/// A file that was opened once, and is opened again whenever the pool has closed it.
pub struct StoredFile {
    pub pool: Arc<Pool>,
    origin: Origin,
    /// The length when it was first opened. A sound file never gets shorter.
    first_len: u64,
    len: AtomicU64,
    state: Mutex<State>,
    /// Held while the file is opened again, so that only one thread does that.
    reopening: Mutex<()>,
    pub(super) blocks: Mutex<Blocks>,
    /// Whether a writer changes its metadata in place.
    is_live: AtomicBool,
    /// Whether any bytes have come from a caller's storage since it was last asked about changes.
    was_read: AtomicBool,
}

enum Origin {
    /// Absolute for a file on disk, so that it survives a change of the working directory.
    Path(PathBuf),
    /// A storage that was handed over, and cannot be opened again.
    Pinned(Arc<Handle>),
}

/// Tells files apart, whatever names they were opened by.
#[derive(PartialEq, Eq, Hash)]
pub enum Identity {
    Inode((u64, u64)),
    /// For a URL, or a system without inodes.
    Name(Option<PathBuf>),
}

struct State {
    stamp: Stamp,
    /// Whether any later write is bound to change the stamp.
    is_settled: bool,
    /// Counts the times that the file may have been written to.
    generation: u64,
    handle: Weak<Handle>,
}

impl StoredFile {
    pub fn open(pool: &Arc<Pool>, path: &Path) -> Result<Arc<Self>> {
        let path = if pool.is_on_disk(path) { std::path::absolute(path)? } else { path.to_owned() };
        let opened = pool.open(&path, true);
        match &opened {
            Ok((_, stamp)) => pool.remember(&path, Some(stamp.clone())),
            Err(error) if error.is_absence() => pool.remember(&path, None),
            Err(_) => {}
        }
        let (handle, stamp) = opened?;
        Ok(Self::new(pool, Origin::Path(path), &handle, stamp))
    }

    /// A file in a storage that was handed over, which stays open.
    pub fn pinned(pool: &Arc<Pool>, storage: impl Storage + 'static) -> Result<Arc<Self>> {
        let stamp = Stamp::of_version(storage.size()?, storage.version());
        let handle = Arc::new(Handle::Other(Box::new(storage)));
        Ok(Self::new(pool, Origin::Pinned(handle.clone()), &handle, stamp))
    }

    /// A file that stays readable whatever becomes of its name.
    pub fn of_descriptor(pool: &Arc<Pool>, file: std::fs::File) -> Result<Arc<Self>> {
        Self::pinned(pool, DiskFile::of(file)?.0)
    }

    fn new(pool: &Arc<Pool>, origin: Origin, handle: &Arc<Handle>, stamp: Stamp) -> Arc<Self> {
        let is_settled = stamp.was_settled(Duration::ZERO);
        Arc::new(Self {
            pool: pool.clone(),
            origin,
            first_len: stamp.len,
            len: stamp.len.into(),
            state: Mutex::new(State { stamp, is_settled, generation: 0, handle: Arc::downgrade(handle) }),
            reopening: Mutex::default(),
            blocks: Mutex::default(),
            is_live: false.into(),
            was_read: false.into(),
        })
    }

    /// None for a storage that was handed over.
    pub fn path(&self) -> Option<&Path> {
        if let Origin::Path(path) = &self.origin { Some(path) } else { None }
    }

    pub fn identity(&self) -> Identity {
        match lock(&self.state).stamp.inode() {
            Some(inode) => Identity::Inode(inode),
            None => Identity::Name(self.path().map(Path::to_owned)),
        }
    }

    /// The length when the file was last looked at.
    pub fn len(&self) -> u64 {
        self.len.load(Relaxed)
    }

    /// A number that goes up whenever the file turns out to have been written to.
    pub fn generation(&self) -> u64 {
        lock(&self.state).generation
    }

    /// Says that a writer changes the file's metadata in place. It is then never mapped.
    pub fn mark_live(&self) {
        self.is_live.store(true, Relaxed);
        self.forget_map(&mut lock(&self.state));
    }

    /// Whether bytes may change from one moment to the next, so that no copy of them can be trusted.
    pub fn is_volatile(&self) -> bool {
        self.is_live.load(Relaxed) && {
            let stamp = &lock(&self.state).stamp;
            !stamp.has_version() && stamp.age().is_none_or(|age| age < ABANDONED)
        }
    }

    /// Whether it had been left alone for a moment when it was last looked at, so that no write was under way.
    pub fn was_at_rest(&self) -> bool {
        lock(&self.state).is_settled
    }

    /// The same, after another look.
    pub fn is_at_rest(&self) -> Result<bool> {
        self.refresh().map(|_| self.was_at_rest())
    }

    /// Whether the system says that it has been written to lately.
    pub fn is_fresh(&self) -> bool {
        lock(&self.state).stamp.age().is_some_and(|age| age < ABANDONED)
    }

    /// Looks for changes where that takes no round trip.
    pub(super) fn glance(&self) -> Result<()> {
        match self.path() {
            Some(path) if !self.pool.is_opening() && self.pool.is_on_disk(path) => self.observe_path(path),
            _ => Ok(()),
        }
    }

    /// Looks for changes, and returns the [generation](Self::generation).
    ///
    /// A file that was removed, replaced or cut short is an error. Any other write may only have added to it.
    pub fn refresh(&self) -> Result<u64> {
        match self.path() {
            Some(path) if self.pool.is_on_disk(path) => self.observe_path(path)?,
            _ if self.was_read.swap(false, Relaxed) => {
                self.ask_storage().inspect_err(|_| self.was_read.store(true, Relaxed))?
            }
            _ => {}
        }
        Ok(self.generation())
    }

    /// Has the next [`refresh`](Self::refresh) ask the storage about changes.
    pub(super) fn note_read(&self) {
        if !self.was_read.load(Relaxed) {
            self.was_read.store(true, Relaxed);
        }
    }

    fn ask_storage(&self) -> Result<()> {
        let handle = self.handle()?;
        let storage = handle.storage();
        if storage.has_changed().map_err(|error| vanished(error.into()))? {
            return Err(replaced());
        }
        self.observe(Stamp::of_version(storage.size()?, storage.version()))
    }

    fn observe_path(&self, path: &Path) -> Result<()> {
        self.observe(Stamp::of_path(path).map_err(vanished)?)
    }

    /// Takes in the file's present stamp. If it may have been written to, what was held of it is dropped.
    fn observe(&self, stamp: Stamp) -> Result<()> {
        let mut state = lock(&self.state);
        if stamp == state.stamp && state.is_settled {
            return Ok(());
        }
        if !stamp.is_same_file(&state.stamp) {
            return Err(replaced());
        }
        ensure!(
            stamp.len >= self.first_len,
            Changed,
            "the file has changed since it was opened: it was truncated"
        );
        if stamp.len != state.stamp.len {
            self.forget_map(&mut state);
        }
        self.len.store(stamp.len, Relaxed);
        state.is_settled = stamp.was_settled(Duration::ZERO);
        state.stamp = stamp;
        state.generation += 1;
        *lock(&self.blocks) = Blocks::default();
        Ok(())
    }

    /// Has the next reader open the file anew if it is mapped, since a map keeps the length that it was made with.
    fn forget_map(&self, state: &mut State) {
        if state.handle.upgrade().is_some_and(|handle| matches!(*handle, Handle::Mapped(_))) {
            state.handle = Weak::new();
        }
    }

    /// The file, if it happens to be open.
    pub(super) fn open_handle(&self) -> Option<Arc<Handle>> {
        lock(&self.state).handle.upgrade()
    }

    /// The open file. If the pool has closed it, it is opened again and must still be the same one.
    pub(super) fn handle(&self) -> Result<Arc<Handle>> {
        let path = match &self.origin {
            Origin::Pinned(handle) => return Ok(handle.clone()),
            Origin::Path(path) => path,
        };
        let _alone = lock(&self.reopening);
        if let Some(handle) = self.open_handle() {
            return Ok(handle);
        }
        let (handle, stamp) = self.pool.open(path, !self.is_live.load(Relaxed)).map_err(vanished)?;
        self.observe(stamp)?;
        lock(&self.state).handle = Arc::downgrade(&handle);
        Ok(handle)
    }
}

/// A file that was there once has changed if it is absent, and must not pass for one that was never written.
fn vanished(error: Error) -> Error {
    if error.is_absence() { error!(Changed, "the file has disappeared since it was opened") } else { error }
}
