//! How files are opened.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use super::{Context, File};
use crate::codec::Registry;
use crate::error::{Error, Result, bail};
use crate::limits::Limits;
use crate::storage::reach::Reach;
use crate::storage::{Io, Opener, Source, Storage, View};

/// What a read does with frames that are missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Missing {
    /// Fail, naming the frame and the file.
    #[default]
    Error,
    /// Leave them out. A [`Dataset`](crate::Dataset) has a fixed shape, so there this fails too.
    Skip,
    /// Give them the dataset's fill value, or 0 where there is no dataset, and count them as invalid.
    Fill,
}

impl std::str::FromStr for Missing {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "error" => Ok(Self::Error),
            "skip" => Ok(Self::Skip),
            "fill" => Ok(Self::Fill),
            _ => bail!(Request, "missing is error, skip or fill, not {name:?}"),
        }
    }
}

/// How to open a [`File`] or a [`FrameStack`](crate::FrameStack). Linked files inherit all of it.
///
/// ```
/// let options = h5frames::OpenOptions::new().io(h5frames::Io::Read).threads(4).allow("/data/visit");
/// let scan = options.dataset("/entry/data/data").open_stack(["fixtures/eiger/scan_data_*.h5"])?;
/// assert_eq!(scan.len(), 16);
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct OpenOptions {
    pub(crate) io: Io,
    pub(crate) threads: usize,
    pub(crate) missing: Missing,
    pub(crate) limits: Limits,
    pub(crate) allowed: Vec<PathBuf>,
    pub(crate) registry: Registry,
    pub(crate) opener: Option<Opener>,
    pub(crate) datasets: Vec<String>,
    pub(crate) channel: Option<String>,
}

impl OpenOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses between memory maps and positional reads.
    pub fn io(mut self, io: Io) -> Self {
        self.io = io;
        self
    }

    /// How many threads a read uses. The default, 0, stands for the cores that this process may use.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// What reads do with missing frames and absent virtual sources.
    pub fn missing(mut self, missing: Missing) -> Self {
        self.missing = missing;
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Lets the names inside files lead into this folder too.
    pub fn allow(mut self, folder: impl Into<PathBuf>) -> Self {
        self.allowed.push(folder.into());
        self
    }

    /// Adds a dataset, group or pattern in which a stack's frames are.
    ///
    /// One applies to every file, several to a single file, and as many as there are files pair up.
    pub fn dataset(mut self, path: impl Into<String>) -> Self {
        self.datasets.push(path.into());
        self
    }

    /// Picks a stack's channel by name or index, where the frames have a channel axis.
    pub fn channel(mut self, channel: impl Into<String>) -> Self {
        self.channel = Some(channel.into());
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
        self.registry.insert(id, Arc::new(decode));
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
        self.opener = Some(Arc::new(open));
        self
    }

    /// Opens a file.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<File> {
        Context::new(self).open(path.as_ref())
    }

    /// Opens a file that has no path, such as a `Vec<u8>`.
    pub fn open_storage(&self, storage: impl Storage + 'static) -> Result<File> {
        let (context, view, name) = (Context::new(self), View::of(storage)?, Path::new("<memory>"));
        context
            .adopt(Source::pinned(&context.pool, view.clone()), &view, name)
            .map_err(|error| error.in_file(name))
    }

    /// The folders that the names inside a file on disk may lead to, for setting up a sandbox.
    pub fn permitted_folders(&self, file: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        let reach = Reach::new(&self.allowed, true);
        Ok(reach.permitted(&reach.homes(&std::path::absolute(file)?)))
    }
}

impl fmt::Debug for OpenOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { io, threads, missing, limits, allowed, datasets, channel, .. } = self;
        let mut f = f.debug_struct("OpenOptions");
        f.field("io", io)
            .field("threads", threads)
            .field("missing", missing)
            .field("limits", limits)
            .field("allowed", allowed);
        f.field("datasets", datasets).field("channel", channel).finish_non_exhaustive()
    }
}
