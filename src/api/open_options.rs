//! How files are opened.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::stack::FrameStack;
use crate::error::Result;
use crate::hdf5::file::{Context, File};
use crate::limits::Limits;
use crate::request::{Missing, Request};
use crate::scan::{Source, expand};
use crate::storage::{Io, Storage, Store};

/// How to open a [`File`] or a [`FrameStack`]. Linked files inherit all of it.
///
/// ```
/// let options = h5frames::OpenOptions::new().io(h5frames::Io::Read).threads(4).allow("/data/visit");
/// let scan = options.dataset("/entry/data/data").open_stack(["fixtures/eiger/scan_data_*.h5"])?;
/// assert_eq!(scan.len(), 16);
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenOptions {
    pub(crate) request: Request,
}

/// A stack that is opened with these options starts each selection from the whole request.
impl From<Request> for OpenOptions {
    fn from(request: Request) -> Self {
        Self { request }
    }
}

impl OpenOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses between memory maps and positional reads.
    pub fn io(mut self, io: Io) -> Self {
        self.request.access.io = io;
        self
    }

    /// How many threads a read uses. The default, 0, stands for the cores that this process may use.
    pub fn threads(mut self, threads: usize) -> Self {
        self.request.access.threads = threads;
        self
    }

    /// What reads do with missing frames and absent virtual sources.
    pub fn missing(mut self, missing: Missing) -> Self {
        self.request.missing = missing;
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.request.access.limits = limits;
        self
    }

    /// Lets the names inside files lead into this folder too.
    pub fn allow(mut self, folder: impl Into<PathBuf>) -> Self {
        self.request.access.allowed.push(folder.into());
        self
    }

    /// Adds a dataset, group or pattern in which a stack's frames are.
    ///
    /// One applies to every file, several to a single file, and as many as there are files pair up.
    pub fn dataset(mut self, path: impl Into<String>) -> Self {
        self.request.scan.datasets.push(path.into());
        self
    }

    /// Picks a stack's channel by name or index, where the frames have a channel axis.
    pub fn channel(mut self, channel: impl Into<String>) -> Self {
        self.request.scan.channel = Some(channel.into());
        self
    }

    /// Says what each axis of a stack's datasets is for, in place of what the file says.
    ///
    /// The letters are `f` frame, of which there may be any number, `c` channel, `m` module, `y` row and `x` column.
    /// Modules are stacked along the rows.
    ///
    /// ```
    /// let scan = h5frames::OpenOptions::new().axes("myx").open_stack(["fixtures/facilities/psi_csaxs.h5"])?;
    /// assert_eq!(scan.dim(), (1, 4 * 17, 21));
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn axes(mut self, letters: impl Into<String>) -> Self {
        self.request.scan.axes = Some(letters.into());
        self
    }

    /// Registers a decoder for a filter id, in place of any built-in one.
    ///
    /// It gets the stored bytes, the filter's parameters and a buffer that is large enough, and returns the
    /// number of bytes that it produced.
    ///
    /// ```
    /// let options = h5frames::OpenOptions::new().filter(400, |stored, _parameters, out| {
    ///     Ok(out.iter_mut().zip(stored).map(|(out, byte)| *out = !byte).count())
    /// });
    /// ```
    pub fn filter(
        mut self,
        id: u16,
        decode: impl Fn(&[u8], &[u32], &mut [u8]) -> Result<usize> + Send + Sync + 'static,
    ) -> Self {
        self.request.access.registry.insert(id, Arc::new(decode));
        self
    }

    /// Takes every file from a function instead of the disk, which is then never touched.
    ///
    /// Links are still confined to their file's folder, by the text of the paths. The function may be asked
    /// for the same path again, and reports an absent file as [`io::ErrorKind::NotFound`].
    ///
    /// ```
    /// let options = h5frames::OpenOptions::new().opener(|path| {
    ///     let name = path.strip_prefix("bucket").map_err(std::io::Error::other)?;
    ///     Ok(Box::new(std::fs::read(std::path::Path::new("fixtures/eiger").join(name))?))
    /// });
    /// assert_eq!(options.open_stack(["bucket/scan_master.h5"])?.len(), 16);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn opener(
        mut self,
        open: impl Fn(&Path) -> io::Result<Box<dyn Storage>> + Send + Sync + 'static,
    ) -> Self {
        self.request.access.opener = Some(Arc::new(open));
        self
    }

    /// Fetches URLs with a client of the caller's, which may know any scheme.
    ///
    /// Retrying, noticing changes, and keeping links beneath their file's folder are done for it.
    ///
    /// ```
    /// use h5frames::{FileState, Reply};
    /// use std::io::{self, Read};
    ///
    /// struct Fixtures;
    ///
    /// impl h5frames::Store for Fixtures {
    ///     fn read(&self, url: &str, offset: u64, buffer: &mut [u8]) -> io::Result<Reply> {
    ///         let all = std::fs::read(url.replace("demo://", "fixtures/"))?;
    ///         let len = all.get(offset as usize..).unwrap_or_default().read(buffer)?;
    ///         Ok(Reply { len, state: Some(FileState { size: all.len() as u64, version: None }) })
    ///     }
    /// }
    ///
    /// let options = h5frames::OpenOptions::new().store(Fixtures);
    /// assert_eq!(options.open_stack(["demo://eiger/scan_master.h5"])?.len(), 16);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn store(mut self, store: impl Store + 'static) -> Self {
        self.request.set_store(store);
        self
    }

    /// Opens a file, by its path or its URL.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<File> {
        self.context().open(path.as_ref())
    }

    /// Opens a file that has no path, such as a `Vec<u8>`.
    pub fn open_storage(&self, storage: impl Storage + 'static) -> Result<File> {
        self.context().open_storage(storage)
    }

    /// Opens sources as one stack, in the order given.
    ///
    /// Each is `FILE` or `FILE::/path`, and either half may be a pattern. A path names a dataset, or a group
    /// to search in; without one, the frames are found.
    pub fn open_stack(&self, sources: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<FrameStack> {
        FrameStack::open_for(&owned_names(sources), self.request.clone())
    }

    /// Splits each source at `::` and expands its pattern of files, as [`open_stack`](Self::open_stack) does.
    pub fn expand(&self, sources: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<Source>> {
        expand(&self.context(), &owned_names(sources))
    }

    /// The folders that the names inside a file on disk may lead to, for setting up a sandbox.
    pub fn permitted_folders(&self, file: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        Ok(self.context().permitted_folders(&std::path::absolute(file)?))
    }

    fn context(&self) -> Arc<Context> {
        Context::new(self.request.file_access())
    }
}

pub(super) fn owned_names(sources: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<OsString> {
    sources.into_iter().map(|source| source.as_ref().to_owned()).collect()
}
