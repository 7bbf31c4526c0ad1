//! Noticing that a file was named beside the master that leads to it, as a pattern such as `*.h5` does.

use std::collections::HashMap;

use super::frame_list::FrameList;
use super::joined::Scan;
use super::volume::Volume;
use crate::error::{Result, error};
use crate::hdf5::file::{Dataset, Store};
use crate::hdf5::read::{Content, Reader};
use crate::storage::Identity;

impl Scan {
    /// Fails if one source leads to frames that another source's file stores itself.
    pub(super) fn refuse_repeats(&self) -> Result<()> {
        let (direct, indirect): (Vec<&Volume>, Vec<&Volume>) =
            self.volumes.iter().partition(|volume| is_direct(volume));
        if direct.is_empty() || indirect.is_empty() {
            return Ok(());
        }
        let named: HashMap<_, _> =
            direct.iter().filter_map(|volume| volume.opened()).map(|data| (place_of(data), data)).collect();
        for volume in indirect {
            let master = &volume.series.file;
            let mut repeated = None;
            self.visit_leaves(volume, |leaf| {
                let other = named.get(&place_of(leaf)).filter(|other| other.file().id() != master.id());
                repeated = repeated.or(other);
            });
            if let Some(repeated) = repeated {
                return Err(error!(
                    Request,
                    "it leads to the frames of {}, which is a source too, so they would come twice; \
                     name only one of the two",
                    repeated.file().path().display()
                )
                .in_file(master.path()));
            }
        }
        Ok(())
    }

    /// Visits the datasets that store a volume's frames. What goes wrong is left for a read to report.
    fn visit_leaves(&self, volume: &Volume, mut visit: impl FnMut(&Dataset)) {
        let all = FrameList::up_to(self.len());
        self.open_volumes(&all, volume.frames.clone());
        let mut reader = Reader::default();
        let mut note = |leaf: &Dataset, _: Content| visit(leaf);
        let _ = self.for_each_region(&all, volume.frames.clone(), self.by_frame(), |_, dataset, region| {
            reader.leaves(dataset, region, &mut note)
        });
    }
}

/// Whether the file that the user named stores a volume's frames itself.
fn is_direct(volume: &Volume) -> bool {
    volume.opened().is_some_and(|dataset| {
        dataset.file().id() == volume.series.file.id() && !matches!(dataset.stored.store, Store::Virtual(_))
    })
}

/// Tells datasets apart, whatever names their files were opened by.
fn place_of(dataset: &Dataset) -> (Identity, u64) {
    (dataset.file().stored().identity(), dataset.stored.place.address)
}
