//! What the files of one scan share.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::backend::{Io, Opener, Storage};
use super::blocks::Block;
use super::disk::DiskFile;
use super::distance::{Distance, MOST_IN_FLIGHT};
use super::handle::Handle;
use super::remote_file::{RemoteFile, retried};
use super::resident::Leases;
use super::spares::Spares;
use super::stamp::Stamp;
use super::store::Store;
use crate::error::{Result, bail};
use crate::lock::lock;
use crate::url::{Url, is_url};

/// How many files stay open for later, beyond those being read.
const KEPT_OPEN: usize = 16;

/// How many bytes of blocks stay in memory for later, where reading them again is cheap and where it is not.
const KEPT_NEAR: u64 = 4 << 20;
const KEPT_DISTANT: u64 = 96 << 20;

/// Opens files, and bounds what they hold on to.
pub struct Pool {
    /// Each extent that reads far ahead holds a clone.
    pub(super) long_reads: Arc<()>,
    io: Io,
    opener: Option<Opener>,
    store: Option<Arc<dyn Store>>,
    pub distance: Distance,
    pub(super) leases: Mutex<Leases>,
    pub(super) spares: Arc<Spares>,
    /// How many threads are fetching blocks.
    pub(super) loads: AtomicU64,
    /// The files that were opened last, with the oldest first.
    handles: Mutex<VecDeque<Arc<Handle>>>,
    kept: Mutex<KeptBlocks>,
    /// How many calls of [`Self::opening`] are under way.
    openings: AtomicUsize,
    /// Every path that was tried, with what was there.
    history: Mutex<BTreeMap<PathBuf, Option<Stamp>>>,
}

#[derive(Default)]
struct KeptBlocks {
    /// The oldest comes first.
    blocks: VecDeque<Arc<Block>>,
    bytes: u64,
}

#[cfg(feature = "remote")]
fn built_in_store() -> Option<Arc<dyn Store>> {
    Some(Arc::new(super::network::Network::default()))
}

#[cfg(not(feature = "remote"))]
fn built_in_store() -> Option<Arc<dyn Store>> {
    None
}

impl Pool {
    pub fn new(io: Io, opener: Option<Opener>) -> Self {
        Self {
            long_reads: Arc::default(),
            io,
            opener,
            store: built_in_store(),
            distance: Distance::unknown(),
            leases: Mutex::default(),
            spares: Arc::default(),
            loads: AtomicU64::new(0),
            handles: Mutex::default(),
            kept: Mutex::default(),
            openings: AtomicUsize::new(0),
            history: Mutex::default(),
        }
    }

    /// Has URLs fetched by a client of the caller's.
    pub fn with_store(self, store: Option<Arc<dyn Store>>) -> Self {
        Self { store: store.or(self.store), ..self }
    }

    /// Whether a function of the caller's opens every file.
    pub fn has_opener(&self) -> bool {
        self.opener.is_some()
    }

    pub fn is_on_disk(&self, path: &Path) -> bool {
        !self.has_opener() && !is_url(path)
    }

    fn store(&self) -> Result<Arc<dyn Store>> {
        match &self.store {
            Some(store) => Ok(store.clone()),
            None => bail!(Unsupported, "URLs need the crate's feature `remote`, which this build lacks"),
        }
    }

    /// The names in the folder at a URL.
    pub fn list(&self, url: &str) -> Result<Vec<String>> {
        let store = self.store()?;
        Ok(retried(|| store.list(url))?)
    }

    /// How many threads suit work that mostly waits for the storage, if `threads` suit the processor.
    pub fn waiting_threads(&self, threads: usize) -> usize {
        if self.distance.is_distant() { threads.max(MOST_IN_FLIGHT) } else { threads }
    }

    /// Runs a call that looks up a lot of metadata. Files are not checked for changes again and again meanwhile.
    pub fn opening<T>(&self, open: impl FnOnce() -> T) -> T {
        self.openings.fetch_add(1, Relaxed);
        let opened = open();
        self.openings.fetch_sub(1, Relaxed);
        opened
    }

    pub(super) fn is_opening(&self) -> bool {
        self.openings.load(Relaxed) > 0
    }

    /// Every path that was tried, with what was there.
    pub fn history(&self) -> BTreeMap<PathBuf, Option<Stamp>> {
        lock(&self.history).clone()
    }

    /// Adds a path to the [`history`](Self::history).
    pub fn remember(&self, path: &Path, found: Option<Stamp>) {
        lock(&self.history).insert(path.to_owned(), found);
    }

    /// The state of a file now, or none if it is absent.
    pub fn stamp_of(&self, path: &Path) -> Result<Option<Stamp>> {
        let stamp = if self.is_on_disk(path) {
            Stamp::of_path(path)
        } else {
            self.open(path, false).map(|opened| opened.1)
        };
        match stamp {
            Err(error) if error.is_absence() => Ok(None),
            stamp => stamp.map(Some),
        }
    }

    /// Opens a file, which stays open until newer ones push it out and nobody reads it.
    pub(super) fn open(&self, path: &Path, may_map: bool) -> Result<(Arc<Handle>, Stamp)> {
        let (handle, stamp) = match self.open_elsewhere(path)? {
            Some(storage) => {
                let stamp = Stamp::of_version(storage.size()?, storage.version());
                (Handle::Other(storage), stamp)
            }
            None => {
                let (file, stamp) = self.distance.time(0, || DiskFile::open(path))?;
                match file.map(if may_map { self.io } else { Io::Read }, stamp.len, &self.distance)? {
                    Some(map) => (Handle::Mapped(map.into()), stamp),
                    None => (Handle::Other(Box::new(file)), stamp),
                }
            }
        };
        let handle = Arc::new(handle);
        let mut handles = lock(&self.handles);
        handles.push_back(handle.clone());
        let oldest = if handles.len() > KEPT_OPEN { handles.pop_front() } else { None };
        // Closing is slow, so it waits until the lock is released.
        drop(handles);
        drop(oldest);
        Ok((handle, stamp))
    }

    /// Opens a file, unless it is on disk.
    fn open_elsewhere(&self, path: &Path) -> Result<Option<Box<dyn Storage>>> {
        if let Some(opener) = &self.opener {
            return Ok(Some(self.distance.time(0, || opener(path))?));
        }
        let Some(url) = Url::of(path) else { return Ok(None) };
        let store = self.store()?;
        self.distance.mark_remote();
        Ok(Some(Box::new(self.distance.time(0, || RemoteFile::open(store, url.text))?)))
    }

    /// Keeps blocks in memory until newer ones push them out.
    pub(super) fn keep(&self, blocks: &[Arc<Block>]) {
        let most = if self.distance.is_distant() { KEPT_DISTANT } else { KEPT_NEAR };
        let mut kept = lock(&self.kept);
        for block in blocks {
            kept.bytes += block.len();
            kept.blocks.push_back(block.clone());
        }
        while kept.bytes > most
            && let Some(oldest) = kept.blocks.pop_front()
        {
            kept.bytes -= oldest.len();
        }
    }
}

#[cfg(not(feature = "remote"))]
#[test]
fn without_the_feature_a_url_is_an_error_that_names_it() {
    let error = Pool::new(Io::Auto, None).stamp_of(Path::new("http://127.0.0.1/scan.h5")).unwrap_err();
    assert!(error.reason().contains("`remote`"));
}
