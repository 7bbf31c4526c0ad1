//! Where results go: files that appear only when complete, or standard output.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use h5frames::export::Sink;
use h5frames::{AtomicFile, Error, ErrorKind, Result, Source};

/// The name of an output that stands for standard output.
const STDOUT: &str = "-";
const HDF5_SIGNATURE: [u8; 4] = *b"\x89HDF";

pub enum Output {
    /// The path is the file's real one, without symbolic links.
    File(AtomicFile, PathBuf),
    Stdout(File),
}

/// Standard output without the line buffer, which would search every array for newlines.
pub fn stdout() -> io::Result<File> {
    #[cfg(unix)]
    return Ok(std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?.into());
    #[cfg(windows)]
    return Ok(std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned()?.into());
}

/// The path without symbolic links, as far as it exists.
fn real(path: &Path) -> PathBuf {
    if let Ok(existing) = fs::canonicalize(path) {
        return existing;
    }
    // The parent of a bare name is empty, which the dot turns into the working folder.
    if let Some(parent) = path.parent()
        && let Some(name) = path.file_name()
        && let Ok(folder) = fs::canonicalize(Path::new(".").join(parent))
    {
        return folder.join(name);
    }
    path.to_owned()
}

/// The folder for temporary files. It is the output's, which has room for a result, unless that is a stream.
pub fn spill_folder(output: &Path) -> PathBuf {
    let is_stream = output == STDOUT || output.metadata().is_ok_and(|metadata| !metadata.is_file());
    match real(output).parent() {
        Some(folder) if !is_stream => folder.to_owned(),
        _ => std::env::temp_dir(),
    }
}

fn is_hdf5(path: &Path) -> bool {
    let mut start = [0; HDF5_SIGNATURE.len()];
    // Opening a pipe could block, so only a regular file is looked into.
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == HDF5_SIGNATURE
}

fn refusal(path: &Path, cause: &str) -> Error {
    Error::new(ErrorKind::Request, cause).in_file(path)
}

impl Output {
    /// Starts the outputs, none of which may be an HDF5 file, another of them, or one of the other inputs.
    pub fn create_all<'a>(
        paths: impl IntoIterator<Item = &'a Path>,
        inputs: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Vec<Self>> {
        let mut taken: Vec<PathBuf> =
            inputs.into_iter().map(|input| real(&Source::parse(input).file)).collect();
        let mut outputs = Vec::new();
        for path in paths {
            let real_path = real(path);
            if is_hdf5(&real_path) || taken.contains(&real_path) {
                return Err(refusal(path, "the output would replace an input or another output"));
            }
            taken.push(real_path.clone());
            outputs.push(Self::create(path, real_path)?);
        }
        Ok(outputs)
    }

    fn create(path: &Path, real_path: PathBuf) -> Result<Self> {
        if path == STDOUT {
            if io::stdout().is_terminal() {
                return Err(refusal(path, "standard output is a terminal; send it to a file or a pipe"));
            }
            return Ok(Self::Stdout(stdout()?));
        }
        let file = AtomicFile::create(path)?;
        if let Some(draft) = file.draft_path() {
            crate::signals::remove_on_signal(draft);
        }
        Ok(Self::File(file, real_path))
    }

    pub fn sink(&mut self) -> &mut dyn Sink {
        match self {
            Self::File(file, _) => file,
            Self::Stdout(file) => file,
        }
    }

    /// The folder in which it will get its name. A device or a pipe needs none.
    pub fn folder(&self) -> Option<PathBuf> {
        let Self::File(_, path) = self else { return None };
        if path.exists() && !path.is_file() {
            return None;
        }
        path.parent().map(Path::to_owned)
    }

    /// Gives the files their names, unless one of those turned out to be an input while the work went on.
    pub fn commit_all(outputs: Vec<Self>, was_read: impl Fn(&Path) -> bool) -> Result<()> {
        for output in &outputs {
            if let Self::File(_, path) = output
                && was_read(path)
            {
                return Err(refusal(path, "the output would replace an input"));
            }
        }
        for output in outputs {
            if let Self::File(file, _) = output {
                file.commit()?;
            }
        }
        Ok(())
    }
}
