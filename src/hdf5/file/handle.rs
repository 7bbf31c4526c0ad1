//! An open file, and the other files that the names inside it lead to.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::access::Access;
use super::chunk_cache::CacheBudget;
use super::namesakes::Names;
use super::path_search::PathSearch;
use super::samples::Samples;
use crate::error::{ErrorKind, Result, ensure, error};
use crate::hdf5::format::superblock::Superblock;
use crate::hdf5::format::{Metadata, ReadAt};
use crate::limits::Limits;
use crate::lock::{lock, remembered};
use crate::storage::reach::{Candidate, Reach, Referrer, path_from, tidy};
use crate::storage::{Io, Pool, Stamp, Storage, StoredFile, View};
use crate::url::without_secrets;

/// The pages that each thread has mapped count as memory, so more threads than this use positional reads.
const MOST_THREADS_ON_A_MAP: usize = 4;

/// What a file shares with every file that it leads to.
pub struct Context {
    pub access: Access,
    pub pool: Arc<Pool>,
    pub(super) cache_budget: CacheBudget,
    reach: Reach,
    /// A slot is locked while its file is opened, so that each is opened once.
    files: Mutex<HashMap<PathBuf, Arc<Mutex<Weak<Shared>>>>>,
    /// For each file that stands in for an absolute name that leads nowhere, that name.
    stand_ins: Mutex<HashMap<PathBuf, PathBuf>>,
}

impl Context {
    pub fn new(access: Access) -> Arc<Self> {
        let has_many_threads = crate::executor::threads(access.threads) > MOST_THREADS_ON_A_MAP;
        let io = if access.io == Io::MmapLocal && has_many_threads { Io::Read } else { access.io };
        let pool = Arc::new(Pool::new(io, access.opener.clone()).with_store(access.store.clone()));
        Self::in_pool(access, pool)
    }

    fn in_pool(access: Access, pool: Arc<Pool>) -> Arc<Self> {
        let reach = Reach::new(&access.allowed, !pool.has_opener());
        Arc::new(Self {
            access,
            pool,
            cache_budget: CacheBudget::default(),
            reach,
            files: Mutex::default(),
            stand_ins: Mutex::default(),
        })
    }

    /// Opens a file, or shares it if it is in use under this path already.
    pub fn open(self: &Arc<Self>, path: &Path) -> Result<File> {
        let slot = lock(&self.files).entry(path.to_owned()).or_default().clone();
        let mut slot = lock(&slot);
        if let Some(known) = slot.upgrade() {
            return Ok(File(known));
        }
        let opened = StoredFile::open(&self.pool, path).and_then(|stored| self.adopt(stored, path));
        let file = opened.map_err(|error| error.in_file(path))?;
        *slot = Arc::downgrade(&file.0);
        Ok(file)
    }

    /// Opens a file that has no path.
    pub fn open_storage(self: &Arc<Self>, storage: impl Storage + 'static) -> Result<File> {
        let name = Path::new("<memory>");
        let opened = StoredFile::pinned(&self.pool, storage).and_then(|stored| self.adopt(stored, name));
        opened.map_err(|error| error.in_file(name))
    }

    /// Reads the superblock of a stored file, and makes a handle that belongs to this context.
    fn adopt(self: &Arc<Self>, stored: Arc<StoredFile>, name: &Path) -> Result<File> {
        let found = Superblock::find(&View::unchecked(&stored), stored.len());
        let is_live = found.as_ref().is_ok_and(|superblock| superblock.is_live);
        if is_live {
            stored.mark_live();
        } else if self.access.awaits_writers {
            refuse_unfinished(&stored, &found)?;
        }
        let superblock = found?;
        Ok(File(Arc::new(Shared {
            context: self.clone(),
            stored,
            name: without_secrets(name).into_owned(),
            superblock,
            samples: Samples::default(),
            homes: OnceLock::new(),
            names: OnceLock::new(),
            path_search: Mutex::default(),
        })))
    }

    /// The files that are still in use.
    fn open_files(&self) -> Vec<File> {
        let slots: Vec<_> = lock(&self.files).values().cloned().collect();
        slots.iter().filter_map(|slot| lock(slot).upgrade().map(File)).collect()
    }

    /// One of the files in use that a single writer has open.
    pub fn live_file(&self) -> Option<File> {
        self.open_files()
            .into_iter()
            .filter(|file| file.superblock().is_live)
            .min_by(|a, b| a.path().cmp(b.path()))
    }

    /// The paths on disk that were tried, but for those of the finished files in use.
    pub fn unfinished_paths(&self) -> Vec<PathBuf> {
        let mut tried = self.pool.history();
        for file in self.open_files().iter().filter(|file| !file.superblock().is_live) {
            if let Some(path) = file.stored().path() {
                tried.remove(path);
            }
        }
        tried.into_keys().filter(|path| path.is_absolute() && !self.pool.has_opener()).collect()
    }

    /// Whether a path leads to a file on disk that has been opened.
    pub fn has_opened(&self, path: &Path) -> bool {
        let Ok(stamp) = Stamp::of_path(path) else { return false };
        self.pool.history().values().flatten().any(|opened| opened.is_same_inode(&stamp))
    }

    /// The folders that the names inside a file may lead to.
    pub fn permitted_folders(&self, file: &Path) -> Vec<PathBuf> {
        self.reach.permitted(&self.reach.homes(file))
    }

    /// How many threads a read uses.
    pub fn threads(&self) -> usize {
        crate::executor::threads(self.access.threads)
    }

    /// How many threads suit work that mostly waits for the storage.
    pub fn waiting_threads(&self) -> usize {
        self.pool.waiting_threads(self.threads())
    }
}

/// Fails for a file that is being copied, or written by a program that does not let others read meanwhile.
fn refuse_unfinished(stored: &StoredFile, found: &Result<Superblock>) -> Result<()> {
    let state = match found {
        Ok(superblock) if superblock.is_open => "open for writing without SWMR",
        Ok(superblock) if stored.len() < superblock.file_len => "only partly there",
        Err(error) if error.kind() == ErrorKind::Damaged && stored.is_fresh() => "not an HDF5 file yet",
        _ if !stored.was_at_rest() => "being written",
        _ => return Ok(()),
    };
    Err(error!(Changed, "the file is {state}"))
}

impl ReadAt for View {
    fn read_at(&self, offset: u64, len: usize) -> Result<Cow<'_, [u8]>> {
        self.read(offset, len)
    }

    fn prefetch(&self, ranges: &[Range<u64>]) {
        View::prefetch(self, ranges);
    }

    fn read_again(&self, offset: u64, len: usize) -> Result<Cow<'_, [u8]>> {
        View::read_again(self, offset, len)
    }

    fn is_fresh(&self) -> bool {
        self.file().is_fresh()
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
    stored: Arc<StoredFile>,
    name: PathBuf,
    superblock: Superblock,
    samples: Samples,
    /// The folders in which the names inside it are looked up.
    homes: OnceLock<Vec<PathBuf>>,
    /// The names of other files that it holds, once a neighbour has had to stand in for one.
    names: OnceLock<Result<Names>>,
    path_search: Mutex<PathSearch>,
}

impl File {
    /// Opens a file with the default [`OpenOptions`](crate::OpenOptions).
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Context::new(Access::default()).open(path.as_ref())
    }

    /// Opens a file that is in memory. It has no folder, so its external links lead nowhere.
    ///
    /// ```
    /// let file = h5frames::File::from_bytes(std::fs::read("fixtures/eiger/scan_data_000001.h5")?)?;
    /// assert_eq!(file.dataset("entry/data/data")?.shape(), [6, 1062, 1028]);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        Context::new(Access::default()).open_storage(bytes)
    }

    /// The path that it was opened by, or that a link led to. A URL comes without its user and its query.
    pub fn path(&self) -> &Path {
        &self.0.name
    }

    /// Whether a path leads to this file or to one that it has opened, so that writing there would destroy data.
    pub fn has_opened(&self, path: impl AsRef<Path>) -> bool {
        self.0.context.has_opened(path.as_ref())
    }

    /// The same bytes under other settings. The storage stays as it is.
    pub(crate) fn with_access(&self, access: Access) -> Result<Self> {
        Context::in_pool(access, self.context().pool.clone()).adopt(self.stored().clone(), self.path())
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.0.context
    }

    pub(crate) fn stored(&self) -> &Arc<StoredFile> {
        &self.0.stored
    }

    pub(crate) fn superblock(&self) -> &Superblock {
        &self.0.superblock
    }

    pub(super) fn samples(&self) -> &Samples {
        &self.0.samples
    }

    pub(super) fn path_search(&self) -> &Mutex<PathSearch> {
        &self.0.path_search
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.0.context.access.limits
    }

    /// Tells open files apart.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn view(&self) -> Result<View> {
        View::new(self.stored()).map_err(|error| error.in_file(self.path()))
    }

    /// Starts a traversal of the metadata.
    pub(crate) fn metadata<'a>(&'a self, view: &'a View) -> Metadata<'a> {
        Metadata::new(view, &self.0.superblock, self.limits())
    }

    /// Runs one traversal of the metadata.
    pub(crate) fn traverse<T>(&self, traverse: impl FnOnce(&Metadata) -> Result<T>) -> Result<T> {
        traverse(&self.metadata(&self.view()?)).map_err(|error| error.in_file(self.path()))
    }

    pub(crate) fn offset_of(&self, address: u64) -> u64 {
        self.0.superblock.offset_of(address)
    }

    /// Opens the HDF5 file that a name inside this one leads to.
    pub(super) fn linked(&self, name: &[u8], referrer: Referrer) -> Result<Self> {
        let context = &self.0.context;
        // A virtual source that is not finished yet holds up its own frames alone, as an absent one does.
        let may_be_late = context.access.awaits_writers && referrer == Referrer::VirtualSource;
        self.follow(name, referrer, |path| context.open(path)).map_err(|error| match error.kind() {
            ErrorKind::Changed if may_be_late => error.with_kind(ErrorKind::FileNotFound),
            _ => error,
        })
    }

    /// Opens a file of external storage.
    pub(crate) fn raw(&self, name: &[u8]) -> Result<Arc<StoredFile>> {
        let open =
            |path: &Path| StoredFile::open(&self.0.context.pool, path).map_err(|error| error.in_file(path));
        self.follow(name, Referrer::RawStorage, open)
    }

    /// Opens what a name inside this file leads to, if it may lead there.
    fn follow<T>(&self, name: &[u8], referrer: Referrer, open: impl Fn(&Path) -> Result<T>) -> Result<T> {
        let reach = &self.0.context.reach;
        let homes = self
            .0
            .homes
            .get_or_init(|| self.stored().path().map(|path| reach.homes(path)).unwrap_or_default());
        let name = path_from(name);
        let open = |Candidate { path, is_namesake }| {
            let opened = open(&path)?;
            if is_namesake {
                self.claim_namesake(&name, &without_secrets(&path))?;
            }
            Ok(opened)
        };
        reach.find(homes, &name, referrer, open).map_err(|error| match error.kind() {
            ErrorKind::FileNotFound => {
                error.with_note(format_args!("{} refers to it", self.path().display()))
            }
            _ => error.in_file(self.path()),
        })
    }

    /// The names of other files that it holds.
    fn names(&self) -> Result<&Names> {
        let names = remembered(&self.0.names, || match Names::of_file(&self.metadata(&self.view()?)) {
            // Passing a limit takes long and would happen again, so that failure alone is remembered.
            Err(error) if error.kind() != ErrorKind::Limit => Err(error),
            lasting => Ok(lasting),
        })?;
        names.as_ref().map_err(Clone::clone)
    }

    /// Lets a neighbour stand in for an absolute name that leads nowhere, unless it may stand for another.
    fn claim_namesake(&self, name: &Path, neighbour: &Path) -> Result<()> {
        if let Some(rival) = self.names()?.better_claim(name, neighbour) {
            let neighbour = neighbour.display();
            let rival = rival.display();
            return Err(error!(FileNotFound, "there is no such file, and {neighbour} may stand for {rival}")
                .in_file(name));
        }
        // Another file of the scan may have come first. Which of the two is right is unknown, so nothing is "missing".
        let name = tidy(name);
        let first =
            lock(&self.0.context.stand_ins).entry(neighbour.to_owned()).or_insert(name.clone()).clone();
        ensure!(
            first == name,
            Forbidden,
            "neither {} nor {} exists, and {} cannot stand for both",
            first.display(),
            name.display(),
            neighbour.display()
        );
        Ok(())
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("File").field(&self.path()).finish()
    }
}
