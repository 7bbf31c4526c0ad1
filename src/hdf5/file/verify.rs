//! Making sure that what was read from a file is still what the file holds.
//!
//! Most files are never written to while they are open, which their stamp shows. For any other, each dataset's
//! header is parsed again, and its [samples](super::samples) are read again.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use super::dataset::{Dataset, Store, storage_checksum};
use super::handle::File;
use super::samples::{SAMPLE_BYTES, Sample, checksum, overwritten};
use crate::codec::keeps_size;
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::executor;
use crate::hdf5::format::dataspace::Dataspace;
use crate::hdf5::format::layout::ChunkEntry;
use crate::hdf5::format::object_header::{ObjectHeader, kind};
use crate::storage::View;

/// Fails if the file of any of these datasets has been overwritten since it was opened.
pub fn verify<'a>(datasets: impl IntoIterator<Item = &'a Dataset>) -> Result<()> {
    let mut by_file: HashMap<usize, Vec<&Dataset>> = HashMap::new();
    for dataset in datasets {
        by_file.entry(dataset.file().id()).or_default().push(dataset);
    }
    let mut files: Vec<Vec<&Dataset>> = by_file.into_values().collect();
    files.sort_by_key(|datasets| datasets[0].file().path());
    let Some(first) = files.first() else { return Ok(()) };
    let threads = first[0].file().context().pool.waiting_threads(1);
    executor::for_each(threads, files.iter(), |(): &mut (), datasets| {
        let file = datasets[0].file();
        verify_file(file, datasets).map_err(|error| error.in_file(file.path()))
    })
}

fn verify_file(file: &File, datasets: &[&Dataset]) -> Result<()> {
    for raw in datasets.iter().flat_map(|dataset| &dataset.stored.raw_files).filter_map(OnceLock::get) {
        raw.verify()?;
    }
    let generation = file.stored().refresh()?;
    let mut unverified =
        datasets.iter().filter(|dataset| dataset.stored.verified.load(Relaxed) != generation).peekable();
    if unverified.peek().is_none() {
        return Ok(());
    }
    let view = View::unchecked(file.stored());
    let samples = file.samples().all();
    view.prefetch(&samples.iter().map(|sample| sample.bytes.clone()).collect::<Vec<_>>());
    let mut are_all_compared = false;
    for dataset in unverified {
        let own: Vec<&Sample> =
            samples.iter().filter(|sample| sample.owner == dataset.stored.place.address).collect();
        dataset.compare(&view, &own).map_err(as_overwritten)?;
        // A dataset without samples of its own is judged by those of the others.
        if own.is_empty() && !are_all_compared {
            for sample in samples.iter().filter(|sample| !sample.is_unfinished) {
                compare_bytes(&view, sample).map_err(as_overwritten)?;
            }
            are_all_compared = true;
        }
        dataset.stored.verified.store(generation, Relaxed);
    }
    Ok(())
}

/// What was sound before and is not now has changed. A read that failed or was interrupted shows nothing of the kind.
fn as_overwritten(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Io | ErrorKind::Cancelled => error,
        _ => overwritten(),
    }
}

fn compare_bytes(view: &View, sample: &Sample) -> Result<()> {
    let bytes = view.read_values(sample.bytes.start, sample.len())?;
    ensure!(checksum(&bytes) == sample.checksum, Changed, "the values differ");
    Ok(())
}

impl Dataset {
    /// Fails unless the dataset is as it was, or has only grown.
    fn compare(&self, view: &View, samples: &[&Sample]) -> Result<()> {
        // Nothing has been read from a dataset that had no storage, and its first values change its header.
        match &self.stored.store {
            Store::Chunked(index) if index.is_unwritten() => return Ok(()),
            Store::Contiguous(None) => return Ok(()),
            _ => {}
        }
        let metadata = self.file().metadata(view);
        let header = ObjectHeader::read(&metadata, self.stored.place.address)?;
        ensure!(storage_checksum(&header)? == self.stored.storage_checksum, Changed, "the header differs");
        let Store::Chunked(index) = &self.stored.store else {
            return samples.iter().try_for_each(|sample| compare_bytes(view, sample));
        };

        let shape =
            header.parse(kind::DATASPACE, Dataspace::parse)?.map(|space| space.shape).unwrap_or_default();
        let is_no_smaller = shape.len() == self.shape().len()
            && shape.iter().zip(self.shape()).all(|(now, before)| now >= before);
        let is_live = self.file().superblock().is_live;
        // A writer who made room in advance gives back what is left over. The samples then show whether it is the same.
        ensure!(is_no_smaller || is_live && !samples.is_empty(), Changed, "the shape differs");
        // A SWMR writer puts a compressed chunk in a new place each time, and leaves the old bytes alone.
        let keeps_old_bytes = is_live && !self.filters().is_empty();
        // Unless its filters never change its size. Then nothing can be said of a chunk that is still being filled.
        if keeps_old_bytes && keeps_size(self.filters()) {
            return Ok(());
        }
        let has_grown = *shape != *self.shape();
        for sample in samples {
            let may_be_rewritten = sample.is_unfinished && (has_grown || is_live) || keeps_old_bytes;
            if let Some((key, entry)) = sample.chunk.filter(|_| !may_be_rewritten) {
                let now = index.page(&metadata, key)?.entry(key);
                let is_same = now.is_some_and(|now| (now.address, now.size) == (entry.address, entry.size));
                ensure!(is_same, Changed, "the chunk has moved");
            }
            if !may_be_rewritten || keeps_old_bytes {
                compare_bytes(view, sample)?;
            }
        }
        Ok(())
    }

    /// Samples the middle of its first values, if it is among the first datasets that its file hands out.
    ///
    /// Whatever goes wrong here is left for a read to report.
    pub(super) fn sample_at_opening(&self) {
        let samples = self.file().samples();
        let take = || -> Result<()> {
            let view = View::unchecked(self.file().stored());
            let (chunk, stored) = match &self.stored.store {
                Store::Chunked(index) => {
                    let Some(&(key, entry)) = self.page(&view, index, 0)?.entries.first() else {
                        return Ok(());
                    };
                    (Some((key, entry)), entry.size)
                }
                _ => (None, self.decoded_bytes()),
            };
            // The start of a file's first values is mostly in memory by now, and the middle takes a round trip.
            let end = if view.is_distant() && !self.filters().is_empty() {
                SAMPLE_BYTES
            } else {
                stored.midpoint(SAMPLE_BYTES)
            };
            let sample = self.blank_sample(chunk, end.min(stored));
            let bytes = view.read(sample.bytes.start, sample.len())?;
            samples.add_opening(self.filled_in(&view, sample, &bytes)?);
            Ok(())
        };
        if matches!(self.stored.store, Store::Chunked(_) | Store::Contiguous(Some(_)))
            && samples.wants_opening()
        {
            let _ = take();
        }
    }

    /// Perhaps samples what was just read: the bytes before `end` of a chunk, or of the contiguous values.
    pub(crate) fn sample_read(&self, view: &View, chunk: Option<(u64, ChunkEntry)>, end: u64) -> Result<()> {
        // Any number will do for a place, as long as the same bytes always have the same one.
        let place = chunk.map_or(self.stored.place.address ^ end, |(_, entry)| entry.address);
        if self.file().samples().wants_read(place) {
            let sample = self.blank_sample(chunk, end);
            let bytes = view.read_values(sample.bytes.start, sample.len())?;
            self.file().samples().add_read(place, self.filled_in(view, sample, &bytes)?);
        }
        Ok(())
    }

    /// Gives a sample its checksum. Unfiltered values that a SWMR writer may yet fill in are left out of it.
    fn filled_in(&self, view: &View, sample: Sample, mut bytes: &[u8]) -> Result<Sample> {
        if self.file().superblock().is_live && self.filters().is_empty() {
            // A write that overtook the first read has left a hole in it, which the second finds filled.
            let again = view.read_again(sample.bytes.start, bytes.len())?;
            let agreed = bytes.iter().zip(&*again).take_while(|(first, second)| first == second).count();
            bytes = &bytes[..self.len_before_blanks(&bytes[..agreed])];
        }
        let start = sample.bytes.start;
        Ok(Sample { bytes: start..start + bytes.len() as u64, checksum: checksum(bytes), ..sample })
    }

    /// A sample of the stored bytes before `end`, without its checksum.
    fn blank_sample(&self, chunk: Option<(u64, ChunkEntry)>, mut end: u64) -> Sample {
        let mut is_unfinished = false;
        let address = match (&self.stored.store, chunk) {
            (Store::Chunked(index), Some((key, entry))) => {
                let filled = index.filled_shape(key).unwrap_or_default();
                is_unfinished = *filled != *index.shape();
                // Without filters, appending along the first axis leaves the front of the chunk alone.
                if is_unfinished && self.filters().is_empty() && filled.get(1..) == index.shape().get(1..) {
                    end = end.min(index.bytes / index.shape()[0] * filled[0]);
                    is_unfinished = false;
                }
                entry.address
            }
            (Store::Contiguous(address), _) => address.unwrap_or(0),
            _ => 0,
        };
        let start = self.file().offset_of(address);
        let bytes: Range<u64> =
            start.saturating_add(end.saturating_sub(SAMPLE_BYTES))..start.saturating_add(end);
        Sample { owner: self.stored.place.address, chunk, is_unfinished, bytes, checksum: 0 }
    }
}
