//! Noticing that a file was named beside the master that leads to it, as a pattern such as `*.h5` does.

use std::collections::HashMap;

use super::joined::Scan;
use super::volume::Volume;
use crate::error::{Result, error};
use crate::hdf5::file::{Dataset, Store};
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
            // A pattern that matches a master's data files matches the first too, so no other is opened.
            if volume.opened().is_none() || volume.frames.is_empty() {
                continue;
            }
            let Some((leaf, _)) = self.first_leaf(volume.frames.start) else { continue };
            let master = &volume.series.file;
            if let Some(repeated) = named.get(&place_of(&leaf))
                && repeated.file().id() != master.id()
            {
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
}

/// Whether the file that the user named stores a volume's frames itself.
fn is_direct(volume: &Volume) -> bool {
    volume.opened().is_some_and(|dataset| {
        dataset.file().id() == volume.series.file.id() && !matches!(dataset.stored.store, Store::Virtual(_))
    })
}

fn place_of(dataset: &Dataset) -> (Identity, u64) {
    (dataset.file().stored().identity(), dataset.stored.place.address)
}
