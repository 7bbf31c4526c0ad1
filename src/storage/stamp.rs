//! What the system says of a file's state, without reading it.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::error::{Result, ensure};

/// Two writes can get the same time if they are this close: one tick of the kernel's clock, or more on a file
/// system that keeps whole seconds.
const FINE_TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: Duration = Duration::from_secs(2);

/// Two equal stamps show the same bytes, provided that the first had [settled](Self::was_settled).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    pub len: u64,
    /// The device and the inode, where the system has them.
    identity: Option<(u64, u64)>,
    /// The tag of a storage that has versions.
    version: Option<String>,
    modified: Option<SystemTime>,
    /// When the inode last changed. Unlike `modified`, no program can set this back.
    changed: Option<SystemTime>,
}

impl Stamp {
    pub fn of_path(path: &Path) -> Result<Self> {
        Self::of_metadata(&fs::metadata(path)?)
    }

    pub fn of_version(len: u64, version: Option<String>) -> Self {
        Self { len, version, ..Self::default() }
    }

    /// Refuses anything but a regular file.
    pub fn of_metadata(metadata: &fs::Metadata) -> Result<Self> {
        ensure!(!metadata.is_dir(), Io, "this is a folder, not a file");
        ensure!(metadata.is_file(), Io, "this is not a regular file");
        Ok(Self::of_anything(metadata))
    }

    /// The same for a folder too.
    pub fn of_anything(metadata: &fs::Metadata) -> Self {
        let stamp = Self { len: metadata.len(), modified: metadata.modified().ok(), ..Self::default() };
        #[cfg(unix)]
        let stamp = {
            use std::os::unix::fs::MetadataExt;
            let since_epoch = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
            let identity = Some((metadata.dev(), metadata.ino()));
            Self { identity, changed: UNIX_EPOCH.checked_add(since_epoch), ..stamp }
        };
        stamp
    }

    /// Whether both are of one file, which may have been written to in between.
    pub fn is_same_file(&self, other: &Self) -> bool {
        self.identity == other.identity && self.version == other.version
    }

    /// The device and the inode, where the system has them.
    pub fn inode(&self) -> Option<(u64, u64)> {
        self.identity
    }

    /// Whether both are of one file on disk, under whatever names.
    pub fn is_same_inode(&self, other: &Self) -> bool {
        if self.identity.is_some() { self.identity == other.identity } else { self == other }
    }

    /// The stamp as every host that mounts the file sees it. Device and inode numbers differ between them.
    pub fn for_any_host(&self) -> String {
        let nanoseconds = |time: Option<SystemTime>| Some(time?.duration_since(UNIX_EPOCH).ok()?.as_nanos());
        format!(
            "{} {:?} {:?} {:?}",
            self.len,
            nanoseconds(self.modified),
            nanoseconds(self.changed),
            self.version
        )
    }

    pub fn has_version(&self) -> bool {
        self.version.is_some()
    }

    /// How long ago the file was last written to, if the system says. A file server's clock may be ahead.
    pub fn age(&self) -> Option<Duration> {
        Some(self.changed.or(self.modified)?.elapsed().unwrap_or_else(|ahead| ahead.duration()))
    }

    /// Whether, so long ago, the last write was old enough for any other to change the stamp.
    pub fn was_settled(&self, ago: Duration) -> bool {
        let written = self.changed.or(self.modified).and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let Some((written, age)) = written.zip(self.age()) else { return true };
        let tick = if written.subsec_nanos() == 0 { COARSE_TICK } else { FINE_TICK };
        age >= tick + ago
    }
}
