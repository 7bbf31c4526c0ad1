//! Some consecutive sources of a scan as they were at one moment, and what their frames lack.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use crate::error::{Error, ErrorKind, Result, error};
use crate::hdf5::file::{Context, Dataset, Store, verify};
use crate::hdf5::read::{Lack, Reader};
use crate::scan::frame_list::FrameList;
use crate::scan::joined::{Followed, Scan, Share, check_same_shape};
use crate::scan::open::{ScanOptions, volumes_at};
use crate::scan::sources::Source;
use crate::scan::volume::Volume;

pub struct Snapshot {
    pub scan: Arc<Scan>,
    /// When the look that made it began.
    pub opened: Instant,
    /// The number of its first frame among all the scan's.
    pub first: u64,
    /// Where the frames of each of its sources end, in the same numbers.
    pub ends: Vec<u64>,
    /// Why the source after its last could not be opened.
    pub obstacle: Option<Error>,
}

/// Whether an error may only mean that a writer or a copy has not got far enough yet.
pub fn may_pass(error: &Error) -> bool {
    use ErrorKind::{Changed, Damaged, FileNotFound, Missing, ObjectNotFound};
    matches!(error.kind(), Changed | Damaged | FileNotFound | Missing | ObjectNotFound)
}

impl Snapshot {
    /// Opens sources up to the first that may still grow, or that is not there yet.
    pub fn open<'a>(
        context: &Arc<Context>,
        sources: impl Iterator<Item = &'a Source>,
        options: &ScanOptions,
        first: u64,
        before: Option<&Self>,
    ) -> Result<Self> {
        let opening = options.opening()?;
        let mut volumes = Vec::new();
        let mut ends = Vec::new();
        let mut obstacle = None;
        for source in sources {
            let open = || volumes_at(&context.open(&source.file)?, source.path_or_root(), &opening, 0);
            let own = match context.pool.opening(open) {
                Ok(own) => own,
                Err(error) if volumes.is_empty() => return Err(error),
                Err(error) => {
                    obstacle = Some(error);
                    break;
                }
            };
            let len = own.iter().map(Volume::len).fold(0, u64::saturating_add);
            ends.push(len.saturating_add(*ends.last().unwrap_or(&first)));
            // Until all of a series is there, its length is only a guess.
            let is_over =
                own.last().is_some_and(|volume| volume.opened().is_some() && !awaits_a_source(volume));
            volumes.extend(own);
            if context.live_file().is_some() || !is_over {
                break;
            }
        }
        let mut scan = Scan::of_volumes(context, volumes, options)?;
        scan.followed = Some(Followed { first, whole: 0.into() });
        if let Some(before) = before.filter(|before| before.scan.first_series().sample.is_some()) {
            continue_from(&mut scan, &before.scan)?;
        }
        Ok(Self { scan: scan.into(), opened: Instant::now(), first, ends, obstacle })
    }

    /// The number after that of its last frame, among all the scan's.
    pub fn end(&self) -> u64 {
        self.first + self.scan.len()
    }

    /// Whether its last source may gain frames.
    pub fn may_grow(&self) -> bool {
        self.scan.context.live_file().is_some() || self.scan.volumes.last().is_some_and(awaits_a_source)
    }

    /// Fails if what holds the frames from one on has been replaced or overwritten. `newer` must start no earlier.
    pub fn verify(&self, from: u64, newer: Option<&Self>) -> Result<()> {
        let own = from.saturating_sub(self.first);
        let passed = self.scan.volumes.partition_point(|volume| volume.frames.end < own);
        let mut datasets: Vec<Dataset> = Vec::new();
        for volume in &self.scan.volumes[passed.min(self.scan.volumes.len() - 1)..] {
            let file = &volume.series.file;
            file.stored().refresh().map_err(|error| error.in_file(file.path()))?;
            datasets.extend(volume.opened().cloned());
            if let Some(Store::Virtual(all)) = volume.opened().map(|dataset| &dataset.stored.store) {
                datasets
                    .extend(all.mappings.iter().filter_map(|mapping| mapping.origin.opened.get().cloned()));
            }
        }
        // A file that is being added to without SWMR makes no sense until it can be opened again.
        let Some(newer) = newer else { return Ok(()) };
        verify(&datasets)?;
        let path = |scan: &Scan| scan.first_series().way.path_of(&scan.first_series().name);
        let now = path(&newer.scan);
        let before = path(&self.scan);
        if newer.first == self.first && now != before {
            return Err(self
                .scan
                .blame(error!(Changed, "the frames were {before}, but now seem to be {now}")));
        }
        Ok(())
    }

    /// How far some frames can be read, in order. `has_waited` takes what is wholly absent for lost.
    ///
    /// A frame that is lost counts as readable, since it is for the read to refuse, skip or fill.
    pub fn readable_until(&self, frames: Range<u64>, has_waited: bool) -> Result<u64> {
        let scan = &self.scan;
        let all = FrameList::up_to(scan.len());
        let mut reader = Reader::default();
        let mut end = frames.start;
        for Share { volume, frames: own, .. } in
            scan.shares(&all, frames.start - self.first..frames.end - self.first)
        {
            let mut lacks = vec![Lack::Nothing; own.count as usize];
            match volume.open(scan.frame_shape) {
                Err(reason) if reason.is_absence() => lacks.fill(Lack::File),
                Err(_) if end > frames.start => break,
                opened => {
                    let dataset = opened?;
                    let held = own.below(volume.series.frames_in(dataset));
                    if dataset.file().superblock().is_live {
                        lacks[held as usize..].fill(Lack::Frame);
                    }
                    volume.series.regions(dataset, own.part(0..held), scan.by_frame(), |region| {
                        reader.find_lacks(dataset, region, &mut lacks)
                    })?;
                }
            }
            // A frame that no writer can still add is lost, but an absent file may come until the wait is over.
            let tolerated = match scan.context.live_file() {
                _ if has_waited => Lack::File,
                None => Lack::Frame,
                Some(_) => Lack::Nothing,
            };
            let readable = lacks.iter().take_while(|&&lack| lack <= tolerated).count();
            end += readable as u64;
            if readable < lacks.len() {
                break;
            }
        }
        Ok(end)
    }
}

/// Whether a volume is a virtual dataset that an absent source would lengthen.
fn awaits_a_source(volume: &Volume) -> bool {
    let store = volume.opened().map(|dataset| &dataset.stored.store);
    matches!(store, Some(Store::Virtual(all)) if all.absent.is_some())
}

/// Holds a scan to what the frames before it have settled.
fn continue_from(scan: &mut Scan, before: &Scan) -> Result<()> {
    check_same_shape(scan.frame_shape, before.frame_shape).map_err(|error| scan.blame(error))?;
    scan.dtype = before.dtype.promoted(scan.dtype).unwrap_or(scan.dtype);
    scan.gaps = before.gaps.clone();
    Ok(())
}
