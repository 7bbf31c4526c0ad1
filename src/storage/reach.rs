//! Which files the names inside a file may lead to.

use std::path::{Component, Path, PathBuf};

use crate::error::{Result, error};
use crate::remedy::Remedy;

/// The folders that any file may reach, beyond its own.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    allowed: Vec<PathBuf>,
    /// Searched as well as allowed. A leading `${ORIGIN}` stands for the referring file's folder.
    link_prefixes: Vec<PathBuf>,
    virtual_prefixes: Vec<PathBuf>,
    is_on_disk: bool,
}

/// What holds the name, which decides the prefixes that are searched.
#[derive(Clone, Copy, PartialEq)]
pub enum Referrer {
    Link,
    VirtualSource,
    RawStorage,
}

impl Reach {
    pub fn new(allowed: &[PathBuf], is_on_disk: bool) -> Self {
        let prefixes = |variable| match std::env::var_os(variable) {
            Some(list) if is_on_disk => {
                std::env::split_paths(&list).filter(|folder| *folder != PathBuf::new()).collect()
            }
            _ => Vec::new(),
        };
        let (link_prefixes, virtual_prefixes) = (prefixes("HDF5_EXT_PREFIX"), prefixes("HDF5_VDS_PREFIX"));
        let mut reach = Self { allowed: Vec::new(), link_prefixes, virtual_prefixes, is_on_disk };
        reach.allowed = allowed.iter().map(|folder| reach.real(folder)).collect();
        reach
    }

    /// The folder in which a file's name stands and, if that name is a symbolic link, its real folder.
    pub fn homes(&self, file: &Path) -> Vec<PathBuf> {
        let mut homes = vec![self.real(file.parent().unwrap_or(file))];
        homes.extend(self.real(file).parent().filter(|real| *real != homes[0]).map(Path::to_owned));
        homes
    }

    /// Every folder that a file with these homes may reach.
    pub fn permitted(&self, homes: &[PathBuf]) -> Vec<PathBuf> {
        let prefixes = self.link_prefixes.iter().chain(&self.virtual_prefixes);
        homes.iter().chain(&self.allowed).cloned().chain(self.expand(prefixes, homes)).collect()
    }

    /// Opens the first permitted place where a stored name leads to a file.
    pub fn find<T>(
        &self,
        homes: &[PathBuf],
        name: &[u8],
        referrer: Referrer,
        open: impl Fn(&Path) -> Result<T>,
    ) -> Result<T> {
        let name = &path_from(name);
        let permitted = self.permitted(homes);
        let is_inside = |path: &Path| {
            let stays = |rest: &Path| rest.components().all(|part| matches!(part, Component::Normal(_)));
            permitted.iter().any(|folder| path.strip_prefix(folder).is_ok_and(stays))
        };
        let prefixes = match referrer {
            Referrer::Link => &self.link_prefixes[..],
            Referrer::VirtualSource => &self.virtual_prefixes,
            Referrer::RawStorage => &[],
        };
        let relative = if name.has_root() { Path::new(name.file_name().unwrap_or_default()) } else { name };
        let searched = self
            .expand(prefixes.iter(), homes)
            .chain(homes.iter().cloned())
            .map(|folder| folder.join(relative));
        let (mut forbidden, mut absent) = (None, None);
        for place in name.has_root().then(|| name.clone()).into_iter().chain(searched) {
            // `..` is resolved here and not by the system, for which it would climb out of a linked folder.
            let mut place = tidy(&place);
            if !is_inside(&place)
                && let (Some(folder), Some(file)) = (place.parent(), place.file_name())
            {
                place = self.real(folder).join(file);
            }
            if is_inside(&place) {
                match open(&place) {
                    Err(error) if error.is_absence() => absent = Some(error),
                    found => return found,
                }
            } else if !name.has_root() || self.is_on_disk && place.exists() {
                forbidden.get_or_insert(place);
            }
        }
        Err(match (forbidden, absent) {
            (None, Some(absent)) => absent,
            (None, None) => error!(FileNotFound, "there is no such file in a permitted folder").in_file(name),
            (Some(place), _) => error!(
                Forbidden,
                [Remedy::set("allow", place.parent().unwrap_or(&place).display(), "permits that")],
                "the file refers to {}, outside its own folder",
                name.display()
            ),
        })
    }

    fn expand<'a>(
        &'a self,
        prefixes: impl Iterator<Item = &'a PathBuf>,
        homes: &'a [PathBuf],
    ) -> impl Iterator<Item = PathBuf> {
        prefixes.filter_map(|prefix| match prefix.strip_prefix("${ORIGIN}") {
            Ok(rest) => Some(self.real(&homes.first()?.join(rest))),
            Err(_) => Some(self.real(prefix)),
        })
    }

    /// A path without symbolic links, as far as it exists.
    fn real(&self, path: &Path) -> PathBuf {
        let on_disk = || std::fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok();
        tidy(&self.is_on_disk.then(on_disk).flatten().unwrap_or_else(|| path.to_owned()))
    }
}

/// Resolves `.` and `..` in the text of a path.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match (part, tidy.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(tidy.pop()),
            _ => tidy.push(part),
        }
    }
    tidy
}

pub fn path_from(name: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(name).into_owned().into();
}
