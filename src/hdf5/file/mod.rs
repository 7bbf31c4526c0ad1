//! Files, groups, datasets and attributes: the structures of [`format`](crate::hdf5::format) as handles.

mod attribute;
mod chunk_index;
mod dataset;
mod group;
mod hyperslab;
mod options;
mod virtual_dataset;
mod walk;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};

pub use attribute::Attribute;
pub use chunk_index::{Chunk, ChunkIndex, Page};
pub use dataset::{Dataset, Layout, Store};
pub use group::{Group, Link, Object};
pub use hyperslab::{Hyperslab, Indices};
pub use options::{Missing, OpenOptions};
pub use virtual_dataset::{Mapping, SourceDataset, Virtual};
pub use walk::Entry;

use crate::error::Result;
use crate::hdf5::format::superblock::Superblock;
use crate::hdf5::format::{Metadata, ReadAt};
use crate::limits::Limits;
use crate::lock::lock;
use crate::storage::reach::{Reach, Referrer};
use crate::storage::{Pool, Source, Stamp, View};

/// What a file shares with every file that it leads to.
pub struct Context {
    pub options: OpenOptions,
    pub pool: Arc<Pool>,
    reach: Reach,
    files: Mutex<HashMap<PathBuf, Weak<Shared>>>,
}

impl Context {
    pub fn new(options: &OpenOptions) -> Arc<Self> {
        let pool = Arc::new(Pool::new(options.io, options.opener.clone()));
        let reach = Reach::new(&options.allowed, pool.is_on_disk());
        Arc::new(Self { options: options.clone(), pool, reach, files: Mutex::default() })
    }

    pub fn open(self: &Arc<Self>, path: &Path) -> Result<File> {
        if let Some(known) = lock(&self.files).get(path).and_then(Weak::upgrade) {
            return Ok(File(known));
        }
        let opened =
            Source::open(&self.pool, path).and_then(|(source, view)| self.adopt(source, &view, path));
        let file = opened.map_err(|error| error.in_file(path))?;
        let mut files = lock(&self.files);
        let entry = files.entry(path.to_owned()).or_default();
        // Another thread may have been quicker.
        Ok(entry.upgrade().map(File).unwrap_or_else(|| {
            *entry = Arc::downgrade(&file.0);
            file
        }))
    }

    fn adopt(self: &Arc<Self>, source: Source, view: &View, name: &Path) -> Result<File> {
        let superblock = Superblock::find(view, view.len())?;
        if superblock.is_live {
            source.expect_growth();
        }
        Ok(File(Arc::new(Shared {
            context: self.clone(),
            source,
            name: name.to_owned(),
            superblock,
            homes: OnceLock::new(),
        })))
    }

    pub fn has_opened(&self, path: &Path) -> bool {
        let (Ok(stamp), history) = (Stamp::of(path), self.pool.history()) else { return false };
        history.values().any(|opened| *opened == Some(stamp))
    }

    /// The folders in which the names inside a file are looked up.
    fn homes(&self, source: &Source) -> Vec<PathBuf> {
        source.path().map(|path| self.reach.homes(path)).unwrap_or_default()
    }
}

impl ReadAt for View {
    fn read_at(&self, offset: u64, len: usize) -> Result<Cow<'_, [u8]>> {
        self.read(offset, len)
    }
}

/// An HDF5 file, opened for reading. Clones share it.
///
/// ```
/// let file = h5frames::File::open("fixtures/eiger/scan_master.h5")?;
/// let x = file.dataset("/entry/sample/x")?.read::<f64>()?;
/// assert_eq!(x.shape(), [16]);
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone)]
pub struct File(Arc<Shared>);

struct Shared {
    context: Arc<Context>,
    source: Source,
    name: PathBuf,
    superblock: Superblock,
    homes: OnceLock<Vec<PathBuf>>,
}

impl File {
    /// Opens a file with the default [`OpenOptions`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().open(path)
    }

    /// Opens a file that is in memory. It has no folder, so its external links lead nowhere.
    ///
    /// ```
    /// let file = h5frames::File::from_bytes(std::fs::read("fixtures/eiger/scan_data_000001.h5")?)?;
    /// assert_eq!(file.dataset("entry/data/data")?.shape(), [6, 1062, 1028]);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        OpenOptions::new().open_storage(bytes)
    }

    /// The path that it was opened by, or that a link led to.
    pub fn path(&self) -> &Path {
        &self.0.name
    }

    /// The group `/`.
    pub fn root(&self) -> Result<Group> {
        Group::root(self)
    }

    /// The dataset at a path, through any links.
    pub fn dataset(&self, path: &str) -> Result<Dataset> {
        self.root()?.dataset(path)
    }

    /// The group at a path, through any links.
    pub fn group(&self, path: &str) -> Result<Group> {
        self.root()?.group(path)
    }

    /// Whether a path leads to this file or to one that it has opened, so that writing there would destroy data.
    pub fn has_opened(&self, path: impl AsRef<Path>) -> bool {
        self.0.context.has_opened(path.as_ref())
    }

    /// The absolute path, for a file on disk.
    pub(crate) fn disk_path(&self) -> Option<&Path> {
        self.0.source.path().filter(|_| self.0.context.pool.is_on_disk())
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.0.context
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.0.context.options.limits
    }

    /// Tells open files apart.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn view(&self) -> Result<View> {
        self.0.source.view().map_err(|error| error.in_file(self.path()))
    }

    /// Starts a traversal of the metadata.
    pub(crate) fn metadata<'a>(&'a self, view: &'a View) -> Metadata<'a> {
        Metadata::new(view, &self.0.superblock, self.limits())
    }

    pub(crate) fn offset_of(&self, address: u64) -> u64 {
        self.0.superblock.offset_of(address)
    }

    /// Opens what a name inside this file leads to, if it may lead there.
    fn follow<T>(&self, name: &[u8], referrer: Referrer, open: impl Fn(&Path) -> Result<T>) -> Result<T> {
        let homes = self.0.homes.get_or_init(|| self.0.context.homes(&self.0.source));
        self.0.context.reach.find(homes, name, referrer, open).map_err(|error| match error.kind() {
            crate::ErrorKind::FileNotFound => {
                error.with_note(format_args!("{} refers to it", self.path().display()))
            }
            _ => error.in_file(self.path()),
        })
    }

    fn linked(&self, name: &[u8], referrer: Referrer) -> Result<Self> {
        self.follow(name, referrer, |path| self.0.context.open(path))
    }

    /// Opens a file of external storage.
    pub(crate) fn raw(&self, name: &[u8]) -> Result<Source> {
        let open =
            |path: &Path| Source::open(&self.0.context.pool, path).map_err(|error| error.in_file(path));
        Ok(self.follow(name, Referrer::RawStorage, open)?.0)
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("File").field(&self.path()).finish()
    }
}

/// Where an object's header is, and the path by which it was reached.
#[derive(Clone, Debug)]
pub struct Place {
    pub file: File,
    address: u64,
    pub path: String,
}

impl Place {
    pub fn id(&self) -> (usize, u64) {
        (self.file.id(), self.address)
    }

    pub fn blame(&self, error: crate::Error) -> crate::Error {
        error.in_object(self.file.path(), &self.path)
    }

    /// Runs one traversal of the file's metadata on this object's behalf.
    fn traverse<T>(&self, traverse: impl FnOnce(&Metadata) -> Result<T>) -> Result<T> {
        self.file
            .view()
            .and_then(|view| traverse(&self.file.metadata(&view)))
            .map_err(|error| self.blame(error))
    }
}
