//! The names that a user gives: `FILE::/path`, patterns of files, and their pairing with datasets.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::patterns::{is_pattern, matching};
use crate::error::{Error, Result, bail, ensure, error};
use crate::hdf5::file::Context;
use crate::hdf5::format::text;
use crate::limits::within;
use crate::storage::reach::path_from;

/// A file, and perhaps a path inside it, written `FILE` or `FILE::/path`.
///
/// ```
/// let source = h5frames::Source::parse("scan.h5::/entry/data");
/// assert_eq!((source.file.to_str(), source.path.as_deref()), (Some("scan.h5"), Some("/entry/data")));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The file, or a pattern of files.
    pub file: PathBuf,
    /// A dataset, a group to search in, or a pattern of them.
    pub path: Option<String>,
}

impl Source {
    /// Splits a name at `::`, unless a file exists under the whole name.
    pub fn parse(name: impl AsRef<OsStr>) -> Self {
        Self::split(name.as_ref(), true)
    }

    fn split(name: &OsStr, is_on_disk: bool) -> Self {
        let bytes = name.as_encoded_bytes();
        // The colons of an IPv6 address, as in `http://[::1]/scan.h5`, belong to the file's name.
        let is_in_address = |at: usize| {
            let opened = bytes[..at].windows(4).position(|four| four == b"://[");
            opened.is_some_and(|opened| !bytes[opened..at].contains(&b']'))
        };
        let splits = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"::") && !is_in_address(at));
        let Some(first) = splits.clone().next() else { return Self { file: name.into(), path: None } };
        let exists = |len: &usize| is_on_disk && path_from(&bytes[..*len]).is_file();
        let at = splits.chain([bytes.len()]).rfind(exists).unwrap_or(first);
        Self { file: path_from(&bytes[..at]), path: bytes.get(at + 2..).map(text) }
    }

    /// The files that it stands for, in natural order: 2 before 10.
    ///
    /// `*`, `?` and `[...]` make a pattern, unless a file exists under that very name.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        if !is_pattern(&self.file.to_string_lossy()) || self.file.symlink_metadata().is_ok() {
            return Ok(vec![self.file.clone()]);
        }
        let mut found = vec![PathBuf::new()];
        for component in &self.file {
            let inside =
                found.iter().map(|folder| matches_in(folder, component)).collect::<Result<Vec<_>>>()?;
            found = inside.concat();
        }
        if found.is_empty() {
            return Err(
                error!(FileNotFound, "no file has this name or matches this pattern").in_file(&self.file)
            );
        }
        Ok(found)
    }
}

/// What one component of a pattern stands for in a folder. As in a shell, `*` does not match a leading dot.
fn matches_in(folder: &Path, component: &OsStr) -> Result<Vec<PathBuf>> {
    if folder.join(component).symlink_metadata().is_ok() {
        return Ok(vec![folder.join(component)]);
    }
    let pattern = component.to_string_lossy();
    let listed = Path::new(".").join(folder);
    if !is_pattern(&pattern) || !listed.is_dir() {
        return Ok(Vec::new());
    }
    let list = || -> std::io::Result<Vec<OsString>> {
        listed.read_dir()?.map(|entry| Ok(entry?.file_name())).collect()
    };
    let mut names = list().map_err(|error| Error::from(error).in_file(folder))?;
    names.retain(|name| pattern.starts_with('.') || !name.as_encoded_bytes().starts_with(b"."));
    Ok(matching(&pattern, names, |name| name.to_string_lossy())
        .iter()
        .map(|name| folder.join(name))
        .collect())
}

/// Expands file patterns, and gives each file its path from `::` or from the options.
pub fn pair(context: &Context, names: &[OsString], paths: &[String]) -> Result<Vec<Source>> {
    let is_on_disk = context.pool.is_on_disk();
    let mut sources = Vec::new();
    for source in names.iter().map(|name| Source::split(name, is_on_disk)) {
        let files = if is_on_disk { source.files()? } else { vec![source.file] };
        sources.extend(files.into_iter().map(|file| Source { file, path: source.path.clone() }));
        within!(context.access.limits, sources, sources.len(), "there are {} files", sources.len());
    }
    ensure!(!sources.is_empty(), Request, "no file was given");
    let pathless = sources.iter().filter(|source| source.path.is_none()).count();
    let per_file = match (pathless, paths.len()) {
        (_, 0) => return Ok(sources),
        (0, _) => {
            bail!(Request, "every source has a path after ::, so the dataset {} applies to none", paths[0])
        }
        (1, _) => paths.len(),
        (_, count) if count == 1 || count == pathless => 1,
        (_, count) => bail!(Request, "{pathless} files cannot be paired with {count} datasets"),
    };
    let mut paths = paths.chunks(per_file).cycle();
    let mut paired = Vec::new();
    for source in sources {
        match source.path.is_none().then(|| paths.next()).flatten() {
            Some(paths) => paired.extend(
                paths.iter().map(|path| Source { file: source.file.clone(), path: Some(path.clone()) }),
            ),
            None => paired.push(source),
        }
    }
    Ok(paired)
}
