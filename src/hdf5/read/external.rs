//! Datasets whose bytes lie in raw files, one segment after another.

use std::ops::Range;

use crate::error::{Result, ensure};
use crate::hdf5::file::{Dataset, Store};
use crate::hdf5::format::external::Segment;
use crate::storage::{Extent, View};

impl Dataset {
    /// Makes all its raw files count as opened. Unlike HDF5 files, nothing else shows that they are inputs.
    pub(crate) fn touch_raw_files(&self) {
        if let Store::External(segments) = &self.stored.store {
            segments.iter().for_each(|segment| drop(self.file().raw(&segment.name)));
        }
    }
}

/// The raw file that one worker used last.
#[derive(Default)]
pub struct RawFiles {
    last: Option<LastFile>,
    extent: Extent,
}

struct LastFile {
    dataset: Dataset,
    segment: usize,
    view: Result<View>,
}

impl RawFiles {
    /// Calls `visit` for each segment's share of the dataset's bytes, with its file or why that is absent.
    pub fn visit(
        &mut self,
        dataset: &Dataset,
        segments: &[Segment],
        bytes: Range<u64>,
        mut visit: impl FnMut(Range<u64>, Result<&mut Extent>) -> Result<()>,
    ) -> Result<()> {
        for_each_share(segments, bytes, |segment, share, offset| {
            self.last.take_if(|last| last.dataset.id() != dataset.id() || last.segment != segment);
            let last = self.last.get_or_insert_with(|| {
                let view = dataset
                    .raw_file(segment)
                    .and_then(|raw| View::new(&raw.stored).map_err(|error| raw.blame(error)));
                LastFile { dataset: dataset.clone(), segment, view }
            });
            match &last.view {
                Ok(view) => {
                    let pointed = self.extent.point(view, offset, share.end - share.start);
                    pointed.map_err(|error| {
                        error.in_file(view.file().path().unwrap_or(dataset.file().path()))
                    })?;
                    visit(share, Ok(&mut self.extent))
                }
                Err(reason) if reason.is_absence() => visit(share, Err(reason.clone())),
                Err(error) => Err(error.clone()),
            }
        })
    }
}

/// Cuts some of a dataset's bytes along its segments. Gives each segment's number, its share, and where that is
/// in its file.
pub fn for_each_share(
    segments: &[Segment],
    mut bytes: Range<u64>,
    mut visit: impl FnMut(usize, Range<u64>, u64) -> Result<()>,
) -> Result<()> {
    let mut first = 0u64;
    for (number, segment) in segments.iter().enumerate() {
        let end = first.saturating_add(segment.len);
        let share = bytes.start..end.min(bytes.end);
        if !share.is_empty() {
            bytes.start = share.end;
            visit(number, share.clone(), segment.offset.saturating_add(share.start - first))?;
        }
        first = end;
    }
    ensure!(bytes.is_empty(), Damaged, "the external files hold only {first} bytes of the dataset");
    Ok(())
}
