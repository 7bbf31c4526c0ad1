//! The names that a user gives: `FILE::/path`, patterns of files, and their pairing with datasets.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::patterns::{is_pattern, matching};
use crate::error::{Error, Result, bail, ensure, error};
use crate::executor;
use crate::hdf5::file::Context;
use crate::hdf5::format::text;
use crate::limits::within;
use crate::storage::Pool;
use crate::storage::reach::path_from;
use crate::url::{Url, is_url};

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
        if let Some(url) = Url::of(name) {
            let (file, path) = url.split_off_path();
            return Self { file: file.into(), path: path.map(str::to_owned) };
        }
        let bytes = name.as_encoded_bytes();
        let splits = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"::"));
        let Some(first) = splits.clone().next() else { return Self { file: name.into(), path: None } };
        let exists = |len: &usize| is_on_disk && path_from(&bytes[..*len]).is_file();
        // The longest start of the name that is a file wins, since a file's own name may have `::` in it.
        let at = splits.chain([bytes.len()]).rfind(exists).unwrap_or(first);
        Self { file: path_from(&bytes[..at]), path: bytes.get(at + 2..).map(text) }
    }

    /// The files that it stands for, in natural order: 2 before 10.
    ///
    /// `*`, `?` and `[...]` make a pattern, unless a file exists under that very name. A URL stands for itself:
    /// its patterns take [`OpenOptions::expand`](crate::OpenOptions::expand).
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        if is_url(&self.file) || !self.has_file_pattern() {
            return Ok(vec![self.file.clone()]);
        }
        let mut found = vec![PathBuf::new()];
        for component in &self.file {
            let inside =
                found.iter().map(|folder| matches_in(folder, component)).collect::<Result<Vec<_>>>()?;
            found = inside.concat();
        }
        if found.is_empty() {
            return Err(no_match().in_file(&self.file));
        }
        Ok(found)
    }

    /// Whether its file is a pattern. The host and the query of a URL are none, whatever characters they have.
    pub(super) fn has_file_pattern(&self) -> bool {
        match Url::of(&self.file) {
            Some(url) => is_pattern(host_and_path(url).1),
            None => is_pattern(&self.file.to_string_lossy()) && self.file.symlink_metadata().is_err(),
        }
    }

    /// Its path, or that of the root if it has none.
    pub(super) fn path_or_root(&self) -> &str {
        self.path.as_deref().unwrap_or("/")
    }
}

/// Cuts a URL's place after its host. A member at the top of an archive has no host.
fn host_and_path(url: Url<'_>) -> (&str, &str) {
    let host_len = if url.folder().is_empty() { 0 } else { url.host().len() };
    url.place.split_at(host_len)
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

/// The URLs that a URL stands for, by the rules for files on disk. Its host is never a pattern.
fn urls_matching(pool: &Pool, url: Url) -> Result<Vec<PathBuf>> {
    let (host, path) = host_and_path(url);
    if !is_pattern(path) || matches!(pool.stamp_of(Path::new(url.text)), Ok(Some(_))) {
        return Ok(vec![url.text.into()]);
    }
    let mut found = vec![host.to_owned()];
    for (depth, component) in path.trim_start_matches('/').split('/').enumerate() {
        let mut inside = Vec::new();
        for folder in &found {
            let is_at_top = depth == 0 && !path.starts_with('/');
            let folder_with_slash = if is_at_top { String::new() } else { format!("{folder}/") };
            if !is_pattern(component) {
                inside.push(folder_with_slash + component);
                continue;
            }
            let mut names = match pool.list(&url.at(&folder_with_slash)) {
                Err(error) if error.is_absence() => continue,
                listed => listed?,
            };
            names.retain(|name| component.starts_with('.') || !name.starts_with('.'));
            names = matching(component, names, |name| name.into());
            names.dedup();
            for name in names {
                let Some(place) = url.child(folder, &name) else {
                    bail!(Unsupported, "{name:?} matches, but cannot be part of a URL");
                };
                inside.push(place);
            }
        }
        found = inside;
    }
    let mut urls: Vec<PathBuf> = found.iter().map(|place| url.at(place).into()).collect();
    // No listing has shown that a plain name at the end exists.
    if !is_pattern(path.rsplit('/').next().unwrap_or(path)) {
        let present = |url: PathBuf| Ok(pool.stamp_of(&url)?.map(|_| url));
        urls = executor::map(pool.waiting_threads(1), urls.into_iter(), present)?
            .into_iter()
            .flatten()
            .collect();
    }
    if urls.is_empty() { Err(no_match()) } else { Ok(urls) }
}

fn no_match() -> Error {
    error!(FileNotFound, "no file has this name or matches this pattern")
}

/// Splits names at `::`, and expands their patterns of files.
pub fn expand(context: &Context, names: &[OsString]) -> Result<Vec<Source>> {
    let is_on_disk = !context.pool.has_opener();
    let mut sources = Vec::new();
    for source in names.iter().map(|name| Source::split(name, is_on_disk)) {
        let files = match Url::of(&source.file) {
            _ if !is_on_disk => vec![source.file],
            Some(url) => urls_matching(&context.pool, url).map_err(|error| error.in_file(url.text))?,
            None => source.files()?,
        };
        sources.extend(files.into_iter().map(|file| Source { file, path: source.path.clone() }));
        within!(context.access.limits, sources, sources.len(), "there are {} files", sources.len());
    }
    Ok(sources)
}

/// Expands file patterns, and gives each file its path from `::` or from the options.
pub fn pair(context: &Context, names: &[OsString], paths: &[String]) -> Result<Vec<Source>> {
    let sources = expand(context, names)?;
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
    let mut paths_of_each = paths.chunks(per_file).cycle();
    let mut paired = Vec::new();
    for source in sources {
        if source.path.is_some() {
            paired.push(source);
            continue;
        }
        for path in paths_of_each.next().unwrap_or_default() {
            paired.push(Source { file: source.file.clone(), path: Some(path.clone()) });
        }
    }
    Ok(paired)
}

#[test]
fn only_the_path_of_a_url_can_be_a_pattern() {
    let has_pattern = |name: &str| Source::parse(name).has_file_pattern();
    assert!(has_pattern("https://host/scan_*.h5?token=1"));
    assert!(has_pattern("s3://bucket/scan_?.h5"));
    assert!(!has_pattern("https://host/scan.h5?token=1"));
    assert!(!has_pattern("http://[::1]:8000/scan.h5::/entry*"));
}
