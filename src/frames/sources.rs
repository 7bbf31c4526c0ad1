//! From the names that a user gives to groups and datasets: `FILE::/path`, patterns, and pairs.

use std::cmp::Ordering;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Result, bail, ensure, error};
use crate::hdf5::file::{Context, Group, Link, Object};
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
        let splits = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"::"));
        let exists = |len: &usize| is_on_disk && path_from(&bytes[..*len]).is_file();
        match splits.clone().next().map(|first| splits.chain([bytes.len()]).rfind(exists).unwrap_or(first)) {
            Some(at) if at < bytes.len() => Self {
                file: path_from(&bytes[..at]),
                path: Some(crate::hdf5::format::text(&bytes[at + 2..])),
            },
            _ => Self { file: name.into(), path: None },
        }
    }

    /// The files that it stands for, in natural order: 2 before 10.
    ///
    /// `*`, `?` and `[...]` make a pattern, unless a file exists under that very name.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        if !is_pattern(&self.file.to_string_lossy()) || self.file.symlink_metadata().is_ok() {
            return Ok(vec![self.file.clone()]);
        }
        let mut found = vec![PathBuf::new()];
        for part in &self.file {
            let (text, mut next) = (part.to_string_lossy(), Vec::new());
            for folder in found {
                if folder.join(part).symlink_metadata().is_ok() {
                    next.push(folder.join(part));
                } else if is_pattern(&text) && Path::new(".").join(&folder).is_dir() {
                    let list = || -> std::io::Result<Vec<OsString>> {
                        Path::new(".").join(&folder).read_dir()?.map(|entry| Ok(entry?.file_name())).collect()
                    };
                    let names = list().map_err(|error| crate::Error::from(error).in_file(&folder))?;
                    let names = matching(&text, names, |name| name.to_string_lossy())?;
                    next.extend(
                        names
                            .iter()
                            .filter(|name| {
                                text.starts_with('.') || !name.as_encoded_bytes().starts_with(b".")
                            })
                            .map(|name| folder.join(name)),
                    );
                }
            }
            found = next;
        }
        if found.is_empty() {
            return Err(
                error!(FileNotFound, "no file has this name or matches this pattern").in_file(&self.file)
            );
        }
        Ok(found)
    }
}

/// Expands file patterns, and gives each file its path from `::` or from the options.
pub fn pair(context: &Arc<Context>, names: &mut dyn Iterator<Item = OsString>) -> Result<Vec<Source>> {
    let (is_on_disk, paths) = (context.pool.is_on_disk(), &context.options.datasets);
    let mut sources = Vec::new();
    for source in names.map(|name| Source::split(&name, is_on_disk)) {
        let files = if is_on_disk { source.files()? } else { vec![source.file] };
        sources.extend(files.into_iter().map(|file| Source { file, path: source.path.clone() }));
        within!(context.options.limits, sources, sources.len(), "there are {} files", sources.len());
    }
    ensure!(!sources.is_empty(), Request, "no file was given");
    let open = sources.iter().filter(|source| source.path.is_none()).count();
    let per_file = match (open, paths.len()) {
        (_, 0) => return Ok(sources),
        (0, _) => {
            bail!(Request, "every source has a path after ::, so the dataset {} applies to none", paths[0])
        }
        (1, _) => paths.len(),
        (_, count) if count == 1 || count == open => 1,
        (_, count) => bail!(Request, "{open} files cannot be paired with {count} datasets"),
    };
    let (mut paths, mut paired) = (paths.chunks(per_file).cycle(), Vec::new());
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

/// Part of the way to what a path names.
pub struct Lead {
    pub group: Group,
    /// The link to follow from there, if a pattern has listed it already.
    pub link: Option<Link>,
    /// The path after that.
    pub rest: String,
    /// Whether a pattern led here, so that the rest need not exist.
    pub is_guess: bool,
}

/// Expands the patterns in a path. What follows the last one is left to the caller's threads.
pub fn expand(root: Group, path: &str) -> Result<Vec<Lead>> {
    let mut leads = vec![Lead { group: root.clone(), link: None, rest: String::new(), is_guess: false }];
    for name in path.split('/').filter(|name| !name.is_empty()) {
        if !is_pattern(name) {
            leads.iter_mut().for_each(|lead| lead.rest.extend([name, "/"]));
            continue;
        }
        for lead in std::mem::take(&mut leads) {
            let Some((_, Object::Group(group))) = lead.follow()? else { continue };
            let exact = group.link(name)?;
            let is_guess = lead.is_guess || exact.is_none();
            let links = exact.map_or_else(
                || matching(name, group.links()?, |link| link.name().into()),
                |link| Ok(vec![link]),
            )?;
            leads.extend(links.into_iter().map(|link| Lead {
                group: group.clone(),
                link: Some(link),
                rest: String::new(),
                is_guess,
            }));
            within!(root.file().limits(), sources, leads.len(), "{path} matches very many objects");
        }
    }
    Ok(leads)
}

impl Lead {
    /// The object and the group that holds its link. None if a guess lacks a link; one that dangles is an error.
    pub fn follow(&self) -> Result<Option<(Group, Object)>> {
        let mut holder = self.group.clone();
        let mut object = self
            .link
            .as_ref()
            .map_or_else(|| Ok(Object::Group(holder.clone())), |link| holder.follow(link))?;
        for name in self.rest.split_terminator('/').filter(|name| *name != ".") {
            let link = if let Object::Group(group) = &object { group.link(name)? } else { None };
            (holder, object) = match (object, link) {
                (Object::Group(group), Some(link)) => (group.clone(), group.follow(&link)?),
                _ if self.is_guess => return Ok(None),
                (Object::Group(group), _) => return Err(group.lacks(name)),
                _ => {
                    return Err(error!(ObjectNotFound, "what precedes {name} is not a group")
                        .in_file(holder.file().path()));
                }
            };
        }
        Ok(Some((holder, object)))
    }
}

fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

/// The items whose names match, in natural order.
fn matching<T>(
    pattern: &str,
    mut items: Vec<T>,
    name: impl Fn(&T) -> std::borrow::Cow<str>,
) -> Result<Vec<T>> {
    // A stray bracket makes no pattern, and no item has that very name.
    let Ok(pattern) = glob::Pattern::new(pattern) else { return Ok(Vec::new()) };
    items.retain(|item| pattern.matches(&name(item)));
    items.sort_by(|a, b| natural(&name(a), &name(b)));
    Ok(items)
}

/// Compares runs of digits by their value.
fn natural(a: &str, b: &str) -> Ordering {
    fn runs(name: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|run| {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            (if run[0].is_ascii_digit() { b'0' } else { run[0] }, digits.len(), digits)
        })
    }
    runs(a).cmp(runs(b)).then(a.cmp(b))
}

#[test]
fn numbers_sort_by_value() {
    let mut names = ["a10b", "a2b10", "a02b9", "b", "a", "a2b9", "a99999999999999999999999"];
    names.sort_by(|a, b| natural(a, b));
    assert_eq!(names, ["a", "a02b9", "a2b9", "a2b10", "a10b", "a99999999999999999999999", "b"]);
}
