//! Output that appears under its name only once it is complete.

use std::fs;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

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

#[derive(Debug)]
enum Draft {
    None,
    #[cfg(target_os = "linux")]
    Unnamed,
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
        let create = |given: &Path| -> io::Result<Self> {
            let old = fs::metadata(given).ok();
            if old.as_ref().is_some_and(|old| !old.is_file()) {
                return Ok(Self {
                    file: fs::File::options().write(true).open(given)?,
                    path: given.to_owned(),
                    draft: Draft::None,
                });
            }
            let path = fs::canonicalize(given).unwrap_or(given.to_owned());
            let named = || {
                beside(&path, |draft| fs::File::options().read(true).write(true).create_new(true).open(draft))
            };
            let (file, draft) = unnamed(folder_of(&path))
                .map_or_else(|| named().map(|(file, draft)| (file, Draft::Named(draft))), Ok)?;
            // A private result stays private.
            old.map(|old| file.set_permissions(old.permissions())).transpose()?;
            Ok(Self { file, path, draft })
        };
        create(path.as_ref())
            .map_err(|error| Error::from(error).with_kind(crate::ErrorKind::Io).in_file(path))
    }

    /// The temporary name that it has meanwhile, if any, for a signal handler to remove.
    pub fn draft_path(&self) -> Option<&Path> {
        if let Draft::Named(draft) = &self.draft { Some(draft) } else { None }
    }

    /// Puts the file in its place.
    pub fn commit(mut self) -> Result<()> {
        let draft = match std::mem::replace(&mut self.draft, Draft::None) {
            Draft::None => return Ok(()),
            Draft::Named(draft) => Ok(draft),
            #[cfg(target_os = "linux")]
            Draft::Unnamed => self.name(),
        };
        Ok(draft.and_then(|draft| Ok(draft.persist(&self.path)?)).map_err(|error| self.blame(error))?)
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
        beside(&self.path, |draft| Ok(link(draft)?)).map(|((), draft)| draft).or_else(|_| {
            let (mut copy, draft) = beside(&self.path, |draft| fs::File::create_new(draft))?;
            copy.set_permissions(self.file.metadata()?.permissions())?;
            self.file.rewind()?;
            io::copy(&mut self.file, &mut copy).map(|_| draft)
        })
    }

    /// Wraps an error so that it names the file when it is unwrapped.
    fn blame(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), Error::from(error).in_file(&self.path))
    }
}

#[cfg(target_os = "linux")]
fn unnamed(folder: &Path) -> Option<(fs::File, Draft)> {
    use rustix::fs::{Mode, OFlags};
    let file = rustix::fs::open(
        folder,
        OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC,
        Mode::from_raw_mode(0o666),
    );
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
