//! Which files the names inside a file may lead to.

use std::path::{Component, Path, PathBuf};

use crate::error::{Error, ErrorKind, Result, error};
use crate::remedy::Remedy;
use crate::url::{Url, is_url, without_secrets};

/// The folders that any file may reach, beyond its own.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    allowed: Vec<PathBuf>,
    /// Only a file at a URL may reach these, and only on its own host.
    allowed_urls: Vec<PathBuf>,
    /// Folders that are searched as well as allowed. A leading `${ORIGIN}` stands for the referring file's folder.
    prefixes: Vec<(Referrer, PathBuf)>,
    is_on_disk: bool,
}

/// What holds a name, which decides the prefixes that are searched.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Referrer {
    Link,
    VirtualSource,
    RawStorage,
}

const PREFIX_VARIABLES: [(Referrer, &str); 3] = [
    (Referrer::Link, "HDF5_EXT_PREFIX"),
    (Referrer::VirtualSource, "HDF5_VDS_PREFIX"),
    (Referrer::RawStorage, "HDF5_EXTFILE_PREFIX"),
];

/// A place that a name may lead to.
pub struct Candidate {
    pub path: PathBuf,
    /// The name is absolute and leads nowhere, and this is merely a file with the same last component.
    pub is_namesake: bool,
}

impl Reach {
    pub fn new(allowed: &[PathBuf], is_on_disk: bool) -> Self {
        let folders_in = |variable: &str| -> Vec<PathBuf> {
            let list = std::env::var_os(variable).filter(|_| is_on_disk).unwrap_or_default();
            std::env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty()).collect()
        };
        let mut reach = Self { is_on_disk, ..Self::default() };
        for (referrer, variable) in PREFIX_VARIABLES {
            reach.prefixes.extend(folders_in(variable).into_iter().map(|folder| (referrer, folder)));
        }
        for folder in allowed.iter().chain(&folders_in("H5FRAMES_ALLOW")) {
            if is_url(folder) {
                reach.allowed_urls.push(folder.clone());
            } else {
                reach.allowed.push(reach.real(folder));
            }
        }
        reach
    }

    /// The folder in which a file's name stands and, if that name is a symbolic link, its real folder.
    ///
    /// A URL is its own home, since its neighbours share its credentials and its query.
    pub fn homes(&self, file: &Path) -> Vec<PathBuf> {
        if is_url(file) {
            return vec![file.to_owned()];
        }
        let mut homes = vec![self.real(file.parent().unwrap_or(file))];
        homes.extend(self.real(file).parent().filter(|real| *real != homes[0]).map(Path::to_owned));
        homes.retain(|home| !(self.is_on_disk && lists_descriptors(home)));
        homes
    }

    /// Every folder that a file with these homes may reach.
    pub fn permitted(&self, homes: &[PathBuf]) -> Vec<PathBuf> {
        let prefixes = self.prefixes.iter().filter_map(|(_, prefix)| self.expand(prefix, homes));
        homes.iter().chain(&self.allowed).cloned().chain(prefixes).collect()
    }

    /// Opens the first permitted place where a stored name leads to a file.
    pub fn find<T>(
        &self,
        homes: &[PathBuf],
        name: &Path,
        referrer: Referrer,
        open: impl Fn(Candidate) -> Result<T>,
    ) -> Result<T> {
        if let Some(url) = homes.first().and_then(Url::of) {
            return open(self.beside(url, name)?);
        }
        let permitted = self.permitted(homes);
        let mut failure: Option<Error> = None;
        for Candidate { path, is_namesake } in self.candidates(homes, name, referrer) {
            let opened = match self.confine(&path, &permitted) {
                Ok(path) => open(Candidate { path, is_namesake }),
                // An absolute name from another machine is not an attempt to leave the folder.
                Err(outside) if name.has_root() && !self.exists(&outside) => continue,
                Err(outside) if name.has_root() => return Err(forbidden(name, &outside)),
                Err(outside) => Err(forbidden(name, &outside)),
            };
            let error = match opened {
                Ok(found) => return Ok(found),
                Err(error) => error,
            };
            let may_be_elsewhere =
                error.is_absence() || (!name.has_root() && error.kind() == ErrorKind::Forbidden);
            if !may_be_elsewhere {
                return Err(error);
            }
            // The first refusal says more than any absence does.
            if failure.as_ref().is_none_or(Error::is_absence) {
                failure = Some(error);
            }
        }
        Err(failure.unwrap_or_else(|| {
            error!(FileNotFound, "there is no such file in a permitted folder").in_file(name)
        }))
    }

    /// Where a name leads from the file at a URL. An absolute name stands for a neighbour with its last component.
    fn beside(&self, url: Url, name: &Path) -> Result<Candidate> {
        let unfit =
            || error!(Forbidden, "the file refers to {}, which cannot be part of its URL", name.display());
        let is_namesake = name.has_root();
        let relative =
            if is_namesake { name.file_name().map(PathBuf::from).ok_or_else(unfit)? } else { tidy(name) };
        if is_url(name) || relative.file_name().is_none() {
            return Err(unfit());
        }
        let mut place = url.folder().to_owned();
        for part in relative.components() {
            place = match part {
                // The host has no slash before it, so it is never climbed out of.
                Component::ParentDir => place.rsplit_once('/').ok_or_else(unfit)?.0.to_owned(),
                part => {
                    part.as_os_str().to_str().and_then(|part| url.child(&place, part)).ok_or_else(unfit)?
                }
            };
        }
        let is_at_home = url.folder().is_empty() || place.starts_with(&format!("{}/", url.folder()));
        let path = PathBuf::from(url.at(&place));
        let mut allowed = self.allowed_urls.iter().filter_map(Url::of);
        if is_at_home || allowed.any(|folder| url.is_beneath(&place, &folder)) {
            return Ok(Candidate { path, is_namesake });
        }
        Err(forbidden(name, &without_secrets(&path)))
    }

    /// The places to try, in order.
    fn candidates(&self, homes: &[PathBuf], name: &Path, referrer: Referrer) -> Vec<Candidate> {
        let is_namesake = name.has_root();
        let relative = if is_namesake { Path::new(name.file_name().unwrap_or_default()) } else { name };
        let prefixes = self.prefixes.iter().filter(|(own, _)| *own == referrer);
        let folders =
            prefixes.filter_map(|(_, prefix)| self.expand(prefix, homes)).chain(homes.iter().cloned());
        let as_written = is_namesake.then(|| Candidate { path: tidy(name), is_namesake: false });
        let searched = folders.map(|folder| Candidate { path: tidy(&folder.join(relative)), is_namesake });
        as_written.into_iter().chain(searched).collect()
    }

    /// The name to open a place by if it really lies in a permitted folder, and otherwise where it really lies.
    fn confine(&self, place: &Path, permitted: &[PathBuf]) -> Result<PathBuf, PathBuf> {
        let is_inside = |path: &Path| {
            let stays = |rest: &Path| rest.components().all(|part| matches!(part, Component::Normal(_)));
            permitted.iter().any(|folder| path.strip_prefix(folder).is_ok_and(stays))
        };
        let real = self.real(place);
        // The system can open what it cannot name: a deleted file through `/proc`, or a very long path.
        let is_unresolved = self.is_on_disk && place.canonicalize().is_err() && place.exists();
        if !is_inside(&real) || is_unresolved {
            return Err(real);
        }
        // The folder of the name becomes a home of the file, so it must be permitted too.
        let is_home_permitted =
            real == place || place.parent().is_some_and(|folder| is_inside(&self.real(folder)));
        Ok(if is_home_permitted { place.to_owned() } else { real })
    }

    /// A file that cannot even be looked at may well exist.
    fn exists(&self, path: &Path) -> bool {
        self.is_on_disk && path.metadata().map_or_else(|error| !Error::from(error).is_absence(), |_| true)
    }

    /// The real folder that a prefix stands for.
    fn expand(&self, prefix: &Path, homes: &[PathBuf]) -> Option<PathBuf> {
        match prefix.strip_prefix("${ORIGIN}") {
            Ok(rest) => Some(self.real(&homes.first()?.join(rest))),
            Err(_) => Some(self.real(prefix)),
        }
    }

    /// A path without symbolic links, as far as it exists.
    fn real(&self, path: &Path) -> PathBuf {
        if !self.is_on_disk {
            return tidy(path);
        }
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let resolve =
            |existing: &Path| Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?));
        tidy(&path.ancestors().find_map(resolve).unwrap_or_else(|| path.clone()))
    }
}

fn forbidden(name: &Path, real: &Path) -> Error {
    let remedy = Remedy::set("allow", real.parent().unwrap_or(real).display(), "permits that");
    error!(Forbidden, [remedy], "the file refers to {}, outside its own folder", name.display())
}

/// Whether this is the folder of a name such as `/dev/fd/5` or `/dev/stdin`, whose neighbours are other people's.
fn lists_descriptors(folder: &Path) -> bool {
    folder == Path::new("/dev") || folder == Path::new("/dev/fd") || folder.starts_with("/proc")
}

/// Resolves `.` and `..` in the text of a path. For the system, `..` would climb out of a linked folder.
pub fn tidy(path: &Path) -> PathBuf {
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

/// The path that some stored bytes spell. Only on Unix can it hold bytes that are not UTF-8.
pub fn path_from(name: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(name).into_owned().into();
}
