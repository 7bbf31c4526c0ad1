//! Noticing, by polling, that some files or folders have been written to.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::stamp::Stamp;

/// Some paths on disk, with what was at each.
#[derive(Default)]
pub struct Watch {
    stamps: Vec<(PathBuf, Option<Stamp>)>,
    /// A write may have come too close to the start for the stamps to show it.
    is_unsure: bool,
}

impl Watch {
    /// Watches for any write from `start` on. A path that leads nowhere is watched through its folder.
    pub fn since(start: Instant, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let nearest = |path: PathBuf| path.ancestors().find(|place| place.exists()).map(Path::to_owned);
        let mut paths: Vec<PathBuf> = paths.into_iter().filter_map(nearest).collect();
        paths.sort();
        paths.dedup();
        let stamps: Vec<_> = paths.into_iter().map(|path| (path.clone(), fresh_stamp(&path))).collect();
        let is_unsure =
            stamps.iter().flat_map(|(_, stamp)| stamp).any(|stamp| !stamp.was_settled(start.elapsed()));
        Self { stamps, is_unsure }
    }

    pub fn has_changed(&self) -> bool {
        self.is_unsure || self.stamps.iter().any(|(path, stamp)| fresh_stamp(path) != *stamp)
    }
}

/// A network file system answers from its cache for many seconds, but asks its server when a file is opened.
fn fresh_stamp(path: &Path) -> Option<Stamp> {
    let cached = fs::metadata(path).ok()?;
    let may_be_opened = cached.is_file() || cached.is_dir();
    let fresh = may_be_opened.then(|| fs::File::open(path).and_then(|file| file.metadata()).ok()).flatten();
    Some(Stamp::of_anything(&fresh.unwrap_or(cached)))
}
