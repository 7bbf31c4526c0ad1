//! One worker's open files and pages of chunk indexes, which spare it any lock per chunk.

use crate::error::Result;
use crate::hdf5::file::{ChunkIndex, Dataset, File, Page};
use crate::hdf5::format::layout::ChunkEntry;
use crate::storage::View;

const MOST_VIEWS: usize = 4;
const MOST_PAGES: usize = 64;

/// Both lists have the most recently used entry last.
#[derive(Default)]
pub struct Lookup {
    views: Vec<(File, View)>,
    pages: Vec<(Dataset, Page)>,
}

impl Lookup {
    /// A view of a file, which stays open for the next call.
    pub fn view(&mut self, file: &File) -> Result<&View> {
        view(&mut self.views, file)
    }

    /// Lets go of the files, which the pool may then close.
    pub fn close_files(&mut self) {
        self.views.clear();
    }

    fn page(&mut self, dataset: &Dataset, index: &ChunkIndex, key: u64) -> Result<&Page> {
        let is_wanted =
            |(known, page): &(Dataset, Page)| known.id() == dataset.id() && page.keys.contains(&key);
        let load =
            || Ok((dataset.clone(), dataset.page(view(&mut self.views, dataset.file())?, index, key)?));
        let (_, page) =
            recent(&mut self.pages, MOST_PAGES, is_wanted, load).map_err(|error| dataset.blame(error))?;
        Ok(page)
    }

    /// Where a chunk is stored, if it was written.
    pub fn chunk(&mut self, dataset: &Dataset, index: &ChunkIndex, key: u64) -> Result<Option<ChunkEntry>> {
        Ok(self.page(dataset, index, key)?.entry(key))
    }

    /// The first key from this one on whose chunk was written, or `u64::MAX`.
    pub fn next_written(&mut self, dataset: &Dataset, index: &ChunkIndex, mut key: u64) -> Result<u64> {
        while key != u64::MAX {
            let page = self.page(dataset, index, key)?;
            match page.from(key).first() {
                Some((written, _)) => return Ok(*written),
                None => key = page.keys.end,
            }
        }
        Ok(key)
    }
}

fn view<'a>(views: &'a mut Vec<(File, View)>, file: &File) -> Result<&'a View> {
    let (_, view) =
        recent(views, MOST_VIEWS, |(known, _)| known.id() == file.id(), || Ok((file.clone(), file.view()?)))?;
    Ok(view)
}

/// Finds or loads an entry, and makes it the last of a list that keeps at most `most`.
fn recent<T>(
    list: &mut Vec<T>,
    most: usize,
    is_wanted: impl Fn(&T) -> bool,
    load: impl FnOnce() -> Result<T>,
) -> Result<&T> {
    match list.iter().rposition(is_wanted) {
        Some(at) if at + 1 == list.len() => {}
        Some(at) => list[at..].rotate_left(1),
        None => {
            list.drain(..(list.len() + 1).saturating_sub(most));
            list.push(load()?);
        }
    }
    Ok(&list[list.len() - 1])
}
