//! Where bytes come from: a memory map, positional reads, or the caller.
//!
//! A [`Source`] is a file's identity and holds nothing open. A [`View`] of it does, for as long as it
//! lives or stays among the [`Pool`]'s most recent.

mod disk;
mod extent;
pub mod reach;
mod resident;

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

pub use disk::Stamp;
pub use extent::Extent;

use crate::error::{Error, Result, bail, ensure, error};
use crate::limits::zeroed;
use crate::lock::lock;

/// How many files a pool keeps open for later, beyond those being read.
const KEPT_OPEN: usize = 16;

/// How files on disk are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Io {
    /// A memory map on local disks; positional reads on network file systems or where mapping fails.
    #[default]
    Auto,
    /// Always a memory map. The process gets `SIGBUS` if a file shrinks in the middle of a read.
    Mmap,
    /// Always positional reads, which are immune to files that shrink.
    Read,
}

impl FromStr for Io {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "auto" => Ok(Self::Auto),
            "mmap" => Ok(Self::Mmap),
            "read" => Ok(Self::Read),
            _ => bail!(Request, "io is auto, mmap or read, not {name:?}"),
        }
    }
}

/// The bytes of a file that a program keeps somewhere of its own.
///
/// Anything that is `AsRef<[u8]>` is one already. See [`OpenOptions::opener`](crate::OpenOptions::opener).
pub trait Storage: Send + Sync {
    /// The length in bytes.
    fn size(&self) -> io::Result<u64>;

    /// Fills `buffer` with the bytes from `offset` on.
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;

    /// All the bytes, if they are in memory; this saves copying them.
    fn as_bytes(&self) -> Option<&[u8]> {
        None
    }
}

impl<T: AsRef<[u8]> + Send + Sync> Storage for T {
    fn size(&self) -> io::Result<u64> {
        Ok(self.as_ref().len() as u64)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        io::Read::read_exact(&mut self.as_ref().get(offset as usize..).unwrap_or_default(), buffer)
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        Some(self.as_ref())
    }
}

pub type Opener = Arc<dyn Fn(&Path) -> io::Result<Box<dyn Storage>> + Send + Sync>;

/// Opens the files of one scan, and bounds how many of them stay open.
#[derive(Default)]
pub struct Pool {
    io: Io,
    opener: Option<Opener>,
    recent: Mutex<VecDeque<View>>,
    is_opening: AtomicBool,
    leases: Arc<Mutex<resident::Leases>>,
    /// Every path that was tried on disk, with what was there.
    history: Mutex<BTreeMap<PathBuf, Option<Stamp>>>,
}

impl Pool {
    pub fn new(io: Io, opener: Option<Opener>) -> Self {
        Self { io, opener, ..Self::default() }
    }

    /// Runs the call that opens the files. They are not checked for changes again and again meanwhile.
    pub fn opening<T>(&self, open: impl FnOnce() -> T) -> T {
        self.is_opening.store(true, Relaxed);
        let opened = open();
        self.is_opening.store(false, Relaxed);
        opened
    }

    pub fn is_on_disk(&self) -> bool {
        self.opener.is_none()
    }

    pub fn history(&self) -> BTreeMap<PathBuf, Option<Stamp>> {
        lock(&self.history).clone()
    }

    fn open(&self, path: &Path, io: Io) -> Result<(View, Stamp)> {
        let (bytes, stamp) = match &self.opener {
            Some(opener) => {
                let storage = opener(path)?;
                let stamp = Stamp::of_len(storage.size()?);
                (Bytes::Other(storage), stamp)
            }
            None => {
                let (file, stamp) = disk::open(path)?;
                let bytes = match disk::map(&file, io)? {
                    Some(map) => Bytes::Mapped(map.into(), self.leases.clone()),
                    None => Bytes::Other(Box::new(disk::Positional(file))),
                };
                (bytes, stamp)
            }
        };
        let view = View(Arc::new(Opened { bytes, len: stamp.len }));
        let mut recent = lock(&self.recent);
        recent.push_back(view.clone());
        let oldest = if recent.len() > KEPT_OPEN { recent.pop_front() } else { None };
        // Unmapping is slow, so it waits until the lock is released.
        drop(recent);
        drop(oldest);
        Ok((view, stamp))
    }
}

/// One file as it was when it was first opened.
pub struct Source {
    pool: Arc<Pool>,
    /// Absolute for a file on disk, so that it survives a change of the working directory.
    path: PathBuf,
    stamp: Stamp,
    last: Mutex<Weak<Opened>>,
    /// Bytes that were handed over and cannot be opened again.
    pinned: Option<View>,
    is_growing: AtomicBool,
}

impl Source {
    pub fn open(pool: &Arc<Pool>, path: &Path) -> Result<(Self, View)> {
        let path = if pool.is_on_disk() { std::path::absolute(path)? } else { path.to_owned() };
        let opened = pool.open(&path, pool.io);
        if pool.is_on_disk() && opened.as_ref().map_or_else(Error::is_absence, |_| true) {
            lock(&pool.history).insert(path.clone(), opened.as_ref().ok().map(|(_, stamp)| *stamp));
        }
        let (view, stamp) = opened?;
        let last = Mutex::new(Arc::downgrade(&view.0));
        Ok((Self { pool: pool.clone(), path, stamp, last, pinned: None, is_growing: false.into() }, view))
    }

    pub fn pinned(pool: &Arc<Pool>, view: View) -> Self {
        let (path, stamp) = (PathBuf::new(), Stamp::of_len(view.len()));
        Self {
            pool: pool.clone(),
            path,
            stamp,
            last: Mutex::default(),
            pinned: Some(view),
            is_growing: false.into(),
        }
    }

    /// None for bytes in memory.
    pub fn path(&self) -> Option<&Path> {
        self.pinned.is_none().then_some(&self.path)
    }

    /// Lets a writer append to the file. Such a file is never mapped, since it changes under the reader.
    pub fn expect_growth(&self) {
        self.is_growing.store(true, Relaxed);
        *lock(&self.last) = Weak::new();
    }

    /// The file's bytes, provided that it is still the file that was opened.
    pub fn view(&self) -> Result<View> {
        if let Some(view) = &self.pinned {
            return Ok(view.clone());
        }
        let vanished = |error: Error| match error.is_absence() {
            true => error!(Changed, "the file has disappeared since it was opened"),
            false => error,
        };
        let is_growing = self.is_growing.load(Relaxed);
        let last = lock(&self.last).upgrade().map(View);
        let (view, stamp) = match last {
            Some(view) if self.pool.is_opening.load(Relaxed) => return Ok(view),
            Some(view) if self.pool.is_on_disk() => (view, Stamp::of(&self.path).map_err(vanished)?),
            Some(view) => (view.clone(), Stamp::of_len(view.storage().size()?)),
            None => {
                let io = if is_growing { Io::Read } else { self.pool.io };
                let (view, stamp) = self.pool.open(&self.path, io).map_err(vanished)?;
                if stamp.follows(&self.stamp, is_growing) {
                    *lock(&self.last) = Arc::downgrade(&view.0);
                }
                (view, stamp)
            }
        };
        let change = if stamp.len < self.stamp.len { "truncated" } else { "rewritten" };
        ensure!(
            stamp.follows(&self.stamp, is_growing),
            Changed,
            "the file has changed since it was opened: it was {change}"
        );
        Ok(view)
    }
}

enum Bytes {
    Mapped(Arc<memmap2::Mmap>, Arc<Mutex<resident::Leases>>),
    Other(Box<dyn Storage>),
}

struct Opened {
    bytes: Bytes,
    len: u64,
}

/// An open file.
#[derive(Clone)]
pub struct View(Arc<Opened>);

impl View {
    pub fn of(storage: impl Storage + 'static) -> Result<Self> {
        Ok(Self(Arc::new(Opened { len: storage.size()?, bytes: Bytes::Other(Box::new(storage)) })))
    }

    /// The length when it was opened.
    pub fn len(&self) -> u64 {
        self.0.len
    }

    fn storage(&self) -> &dyn Storage {
        match &self.0.bytes {
            Bytes::Mapped(map, _) => &**map,
            Bytes::Other(storage) => &**storage,
        }
    }

    #[inline]
    fn in_memory(&self) -> Option<&[u8]> {
        match &self.0.bytes {
            Bytes::Mapped(map, _) => Some(map),
            Bytes::Other(storage) => storage.as_bytes(),
        }
    }

    /// Checks that the file holds these bytes, before anything is allocated for them.
    pub fn check(&self, offset: u64, len: u64) -> Result<()> {
        let end = offset.saturating_add(len);
        if end > self.len() {
            let size = self.storage().size()?;
            ensure!(
                end <= size,
                Damaged,
                "the file is truncated: it has {size} bytes, but its contents reach byte {end}"
            );
        }
        Ok(())
    }

    #[inline]
    pub fn read(&self, offset: u64, len: usize) -> Result<Cow<'_, [u8]>> {
        if let Some(bytes) = self.in_memory().and_then(|all| all.get(offset as usize..)?.get(..len)) {
            return Ok(bytes.into());
        }
        self.check(offset, len as u64)?;
        let mut bytes = zeroed(len)?;
        self.read_into(offset, &mut bytes)?;
        Ok(bytes.into())
    }

    fn read_into(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.storage().read_exact_at(out, offset).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => error!(Changed, "the file was truncated while it was being read"),
            _ => Error::from(error).with_kind(crate::ErrorKind::Io),
        })
    }
}
