//! Datasets whose bytes lie in raw files, one segment after another.

use std::ops::Range;

use crate::error::{Result, ensure};
use crate::hdf5::file::{Dataset, Store};
use crate::hdf5::format::external::Segment;
use crate::storage::{Extent, Source, View};

type Opened = Result<(Source, View)>;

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
    last: Option<(Dataset, usize, Opened)>,
    extent: Extent,
}

impl RawFiles {
    /// Calls `visit` for each segment's share of the dataset's bytes, with its file or why that is absent.
    pub fn visit(
        &mut self,
        dataset: &Dataset,
        segments: &[Segment],
        mut bytes: Range<u64>,
        mut visit: impl FnMut(Range<u64>, Result<&mut Extent>) -> Result<()>,
    ) -> Result<()> {
        let mut first = 0u64;
        for (number, segment) in segments.iter().enumerate() {
            let end = first.saturating_add(segment.len);
            if bytes.start < end.min(bytes.end) {
                let share = bytes.start..end.min(bytes.end);
                self.last.take_if(|(known, known_number, _)| {
                    (known.id(), *known_number) != (dataset.id(), number)
                });
                let open = || {
                    dataset
                        .file()
                        .raw(&segment.name)
                        .and_then(|source| source.view().map(|view| (source, view)))
                };
                match &self.last.get_or_insert_with(|| (dataset.clone(), number, open())).2 {
                    Ok((source, view)) => {
                        let pointed = self.extent.point(
                            view,
                            segment.offset.saturating_add(share.start - first),
                            share.end - share.start,
                        );
                        pointed
                            .map_err(|error| error.in_file(source.path().unwrap_or(dataset.file().path())))?;
                        visit(share.clone(), Ok(&mut self.extent))?;
                    }
                    Err(error) if error.is_absence() => visit(share.clone(), Err(error.clone()))?,
                    Err(error) => return Err(error.clone()),
                }
                bytes.start = share.end;
            }
            first = end;
        }
        ensure!(bytes.is_empty(), Damaged, "the external files hold only {first} bytes of the dataset");
        Ok(())
    }
}
