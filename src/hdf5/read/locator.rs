//! Finding the stored bytes that a read will need, without reading them.

use std::ops::Range;
use std::sync::Arc;

use super::external::for_each_share;
use super::flatten::{Content, Flattener, Stretch};
use super::lookup::Lookup;
use super::piece::{self, Piece};
use super::region::Region;
use crate::codec::is_read_from_the_front;
use crate::error::{Result, ensure};
use crate::hdf5::file::{Dataset, Store};
use crate::storage::StoredFile;

/// The most ranges that are listed for one unit of work. Its reader fetches any others itself.
const MOST_RANGES: usize = 1 << 13;
/// The most chunks that are looked up for it.
const MOST_LOOKUPS: usize = 1 << 16;

/// Stored bytes that a read will need.
pub struct Need {
    pub file: Arc<StoredFile>,
    pub bytes: Range<u64>,
    /// If they are a chunk of which only the front is needed: the share of its decoded bytes that this front holds.
    pub front: Option<f32>,
}

/// Takes the regions that a reader is going to, and lists their bytes.
#[derive(Default)]
pub struct Locator {
    flattener: Flattener,
    lookup: Lookup,
    needs: Needs,
}

#[derive(Default)]
struct Needs {
    list: Vec<Need>,
    lookups: usize,
}

impl Locator {
    /// Lists the bytes of a region, which must not be empty.
    pub fn add(&mut self, dataset: &Dataset, region: &Region) -> Result<()> {
        let Self { flattener, lookup, needs } = self;
        flattener.flatten(dataset, region, &mut |Stretch { dataset, region, content, .. }| match content {
            Content::Stored => {
                piece::cut(region, dataset, &mut |piece| needs.add_piece(lookup, dataset, &piece))
            }
            Content::Unmapped | Content::Absent(_) => Ok(()),
        })
    }

    /// What has been listed since the last call.
    pub(super) fn take_needs(&mut self) -> Vec<Need> {
        self.lookup.close_files();
        std::mem::take(&mut self.needs).list
    }
}

impl Needs {
    fn add_piece(&mut self, lookup: &mut Lookup, dataset: &Dataset, piece: &Piece) -> Result<()> {
        self.lookups += 1;
        ensure!(self.lookups <= MOST_LOOKUPS, Limit, "the unit has too many chunks to fetch them ahead");
        let file = dataset.file();
        let size = dataset.stored.datatype.size as u64;
        let run_bytes = ((piece.run.count - 1) * piece.run.from_step + 1) * size;
        let mut add_runs = |address: u64| {
            piece.for_each_run(|from, _| {
                let start = file.offset_of(address).saturating_add(from * size);
                self.push(file.stored(), start..start.saturating_add(run_bytes), None)
            })
        };
        match &dataset.stored.store {
            Store::Chunked(index) => match lookup.chunk(dataset, index, piece.key)? {
                None => Ok(()),
                Some(entry) if dataset.filters().is_empty() => add_runs(entry.address),
                Some(entry) if dataset.has_cached(piece.key, entry) => Ok(()),
                Some(entry) => {
                    let start = file.offset_of(entry.address);
                    let share = (piece.end() * size) as f32 / index.bytes as f32;
                    let front = (share < 1.0 && is_read_from_the_front(dataset.filters())).then_some(share);
                    self.push(file.stored(), start..start.saturating_add(entry.size), front)
                }
            },
            Store::Contiguous(Some(address)) => add_runs(*address),
            Store::External(segments) => piece.for_each_run(|from, _| {
                for_each_share(segments, from * size..from * size + run_bytes, |segment, share, offset| {
                    let end = offset.saturating_add(share.end - share.start);
                    self.push(&dataset.raw_file(segment)?.stored, offset..end, None)
                })
            }),
            Store::Contiguous(None) | Store::Compact(_) | Store::Virtual(_) => Ok(()),
        }
    }

    /// Adds a range, or lengthens the last one if the two would be fetched together anyway.
    fn push(&mut self, file: &Arc<StoredFile>, bytes: Range<u64>, mut front: Option<f32>) -> Result<()> {
        let gap = file.pool.distance.worth_of_a_request();
        if bytes.end - bytes.start <= gap {
            front = None;
        }
        if let Some(last) = self.list.last_mut()
            && Arc::ptr_eq(&last.file, file)
            && (last.front, front) == (None, None)
            && (last.bytes.start..=last.bytes.end.saturating_add(gap)).contains(&bytes.start)
        {
            last.bytes.end = last.bytes.end.max(bytes.end);
            return Ok(());
        }
        ensure!(self.list.len() < MOST_RANGES, Limit, "the unit has too many ranges to fetch them ahead");
        self.list.push(Need { file: file.clone(), bytes, front });
        Ok(())
    }
}
