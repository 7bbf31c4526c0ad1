//! Where results go: files that appear only when complete, or standard output.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use h5frames::export::Sink;
use h5frames::{AtomicFile, Error, ErrorKind, Result, Source};

pub enum Output {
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
    let in_real_folder =
        || Some(fs::canonicalize(Path::new(".").join(path.parent()?)).ok()?.join(path.file_name()?));
    fs::canonicalize(path).ok().or_else(in_real_folder).unwrap_or(path.to_owned())
}

/// Beside the output, where there is room for it, unless that is a stream.
pub fn spill_folder(output: &Path) -> PathBuf {
    let is_stream = output == "-" || output.metadata().is_ok_and(|metadata| !metadata.is_file());
    real(output).parent().filter(|_| !is_stream).map_or_else(std::env::temp_dir, Path::to_owned)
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
        let create = |path: &Path| {
            let (real, mut signature) = (real(path), [0; 4]);
            let is_hdf5 = real.is_file()
                && File::open(&real).and_then(|mut file| file.read_exact(&mut signature)).is_ok()
                && &signature == b"\x89HDF";
            if is_hdf5 || taken.contains(&real) {
                return Err(refusal(path, "the output would replace an input or another output"));
            }
            taken.push(real.clone());
            if path != "-" {
                let file = AtomicFile::create(path)?;
                file.draft_path().inspect(|draft| crate::signals::remove_on_signal(draft));
                return Ok(Self::File(file, real));
            }
            match io::stdout().is_terminal() {
                true => Err(refusal(path, "standard output is a terminal; send it to a file or a pipe")),
                false => Ok(Self::Stdout(stdout()?)),
            }
        };
        paths.into_iter().map(create).collect()
    }

    pub fn sink(&mut self) -> &mut dyn Sink {
        match self {
            Self::File(file, _) => file,
            Self::Stdout(file) => file,
        }
    }

    /// The folder in which it will get its name.
    pub fn folder(&self) -> Option<PathBuf> {
        let Self::File(_, path) = self else { return None };
        path.parent().filter(|_| path.is_file() || !path.exists()).map(Path::to_owned)
    }

    pub fn commit_all(outputs: Vec<Self>, was_read: impl Fn(&Path) -> bool) -> Result<()> {
        let files: Vec<_> = outputs
            .into_iter()
            .filter_map(|output| if let Self::File(file, path) = output { Some((file, path)) } else { None })
            .collect();
        if let Some((_, path)) = files.iter().find(|(_, path)| was_read(path)) {
            return Err(refusal(path, "the output would replace an input"));
        }
        files.into_iter().try_for_each(|(file, _)| file.commit())
    }
}
