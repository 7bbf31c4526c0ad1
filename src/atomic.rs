//! Output that appears under its name only once it is complete.

use std::fs;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, Result};

/// A file that replaces its path when it is committed, and otherwise leaves nothing behind.
///
/// On Linux it has no name until then, so even a process that is killed leaves no trace. A device or a pipe,
/// such as `/dev/null`, is written to directly.
///
/// ```
/// use std::io::Write;
///
/// let folder = tempfile::tempdir()?;
/// let mut file = h5frames::AtomicFile::create(folder.path().join("note"))?;
/// file.write_all(b"whole")?;
/// assert!(!folder.path().join("note").exists());
/// file.commit()?;
/// assert_eq!(std::fs::read(folder.path().join("note"))?, b"whole");
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Debug)]
pub struct AtomicFile {
    file: fs::File,
    path: PathBuf,
    draft: Draft,
}

/// Where the bytes are until the file is committed.
#[derive(Debug)]
enum Draft {
    /// They go straight to a device or a pipe.
    None,
    /// They are in a file without a name.
    #[cfg(target_os = "linux")]
    Unnamed,
    /// They are in a hidden file, which is removed when this is dropped.
    Named(tempfile::TempPath),
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// Makes something under an unused, hidden name beside a path.
fn beside<T>(path: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<(T, tempfile::TempPath)> {
    Ok(tempfile::Builder::new().prefix(".h5frames-").make_in(folder_of(path), make)?.into_parts())
}

impl AtomicFile {
    /// Starts the file that is to be at `path`, or where a symbolic link there leads.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        // An absent folder is a failure to write, and must not pass for an absent input.
        Self::start(path).map_err(|error| Error::from(error).with_kind(ErrorKind::Io).in_file(path))
    }

    fn start(given: &Path) -> io::Result<Self> {
        let previous = fs::metadata(given).ok();
        if previous.as_ref().is_some_and(|previous| !previous.is_file()) {
            let file = fs::File::options().write(true).open(given)?;
            return Ok(Self { file, path: given.to_owned(), draft: Draft::None });
        }
        let path = fs::canonicalize(given).unwrap_or(given.to_owned());
        let (file, draft) = match unnamed(folder_of(&path)) {
            Some(unnamed) => unnamed,
            None => {
                let (file, name) = beside(&path, |name| fs::File::create_new(name))?;
                (file, Draft::Named(name))
            }
        };
        // A private result stays private.
        if let Some(previous) = previous {
            file.set_permissions(previous.permissions())?;
        }
        Ok(Self { file, path, draft })
    }

    /// The temporary name that it has meanwhile, if any, for a signal handler to remove.
    pub fn draft_path(&self) -> Option<&Path> {
        if let Draft::Named(draft) = &self.draft { Some(draft) } else { None }
    }

    /// What has been written, which can be read through this even after the file has lost its name.
    pub(crate) fn as_file(&self) -> &fs::File {
        &self.file
    }

    /// Puts the file in its place.
    pub fn commit(mut self) -> Result<()> {
        let draft = match std::mem::replace(&mut self.draft, Draft::None) {
            Draft::None => return Ok(()),
            Draft::Named(draft) => draft,
            #[cfg(target_os = "linux")]
            Draft::Unnamed => self.name().map_err(|error| self.blame(error))?,
        };
        draft.persist(&self.path).map_err(|failure| self.blame(failure.error))?;
        Ok(())
    }

    /// Gives an unnamed file a temporary name. Older kernels need `/proc` for that, or else a copy.
    #[cfg(target_os = "linux")]
    fn name(&mut self) -> io::Result<tempfile::TempPath> {
        use rustix::fs::{AtFlags, CWD, linkat};
        let in_proc = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&self.file));
        let link = |draft: &Path| {
            linkat(&self.file, "", CWD, draft, AtFlags::EMPTY_PATH)
                .or_else(|_| linkat(CWD, &in_proc, CWD, draft, AtFlags::SYMLINK_FOLLOW))
        };
        if let Ok(((), draft)) = beside(&self.path, |draft| Ok(link(draft)?)) {
            return Ok(draft);
        }
        let (mut copy, draft) = beside(&self.path, |draft| fs::File::create_new(draft))?;
        copy.set_permissions(self.file.metadata()?.permissions())?;
        self.file.rewind()?;
        io::copy(&mut self.file, &mut copy)?;
        Ok(draft)
    }

    /// Wraps an error so that it names the file when it is unwrapped.
    fn blame(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), Error::from(error).in_file(&self.path))
    }
}

/// Starts a file without a name, if the folder's file system can do that.
#[cfg(target_os = "linux")]
fn unnamed(folder: &Path) -> Option<(fs::File, Draft)> {
    use rustix::fs::{Mode, OFlags};
    let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    // As for any new file, the user's umask takes away from these permissions.
    let read_and_write_for_all = Mode::from_raw_mode(0o666);
    let file = rustix::fs::open(folder, flags, read_and_write_for_all);
    Some((file.ok()?.into(), Draft::Unnamed))
}

#[cfg(not(target_os = "linux"))]
fn unnamed(_: &Path) -> Option<(fs::File, Draft)> {
    None
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(|error| self.blame(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for AtomicFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position).map_err(|error| self.blame(error))
    }
}
