//! A scan's projections, darks and flats.

use std::sync::Arc;

use super::conventions;
use super::frame_list::FrameList;
use super::joined::Scan;
use super::role::{Role, Roles};
use super::volume::Volume;
use crate::error::{Result, ensure, error};
use crate::geometry::Span;
use crate::hdf5::file::Dataset;
use crate::limits::within;

/// Where the frames of one role are.
#[derive(Clone)]
pub enum RoleFrames {
    /// These frames of the scan itself.
    Among(Arc<FrameList>),
    /// All the frames of another scan.
    Apart(Arc<Scan>),
}

impl Scan {
    /// The frames of a role, or None if the files have none or do not say.
    pub fn frames_of(&self, role: Role) -> Result<Option<RoleFrames>> {
        if let Some(own) = self.role {
            return Ok((own == role).then(|| RoleFrames::Among(FrameList::up_to(self.len()).into())));
        }
        let mut among = FrameList::default();
        let mut first_without_roles = None;
        for volume in self.by_series().map(|volumes| &volumes[0]) {
            match conventions::roles(volume.series.site()?)? {
                Some(Roles::Keyed(keys)) => add_keyed(&mut among, &keys, volume, role)?,
                Some(Roles::Apart { .. }) if role == Role::Projections => {
                    among.push(volume.series_frames.clone().into());
                }
                Some(Roles::Apart { .. }) => {}
                None => first_without_roles = first_without_roles.or(Some(volume)),
            }
        }
        // To leave out the projections of one source would be a silent loss.
        if let Some(volume) = first_without_roles
            && role == Role::Projections
            && among.len() > 0
        {
            let error =
                error!(Request, "unlike the other sources, it does not say which frames are projections");
            return Err(error.in_file(volume.series.file.path()));
        }
        match self.scan_apart(role)? {
            Some(apart) => {
                ensure!(among.len() == 0, Request, "only some of the sources keep their {role} apart");
                Ok(Some(RoleFrames::Apart(apart)))
            }
            None => Ok((among.len() > 0).then(|| RoleFrames::Among(among.into()))),
        }
    }

    /// The darks or the flats as a scan, if they have datasets of their own.
    pub fn scan_apart(&self, role: Role) -> Result<Option<Arc<Self>>> {
        let known = match role {
            Role::Darks if self.role.is_none() => &self.darks,
            Role::Flats if self.role.is_none() => &self.flats,
            _ => return Ok(None),
        };
        if let Some(known) = known.get() {
            return Ok(known.clone());
        }
        let mut volumes = Vec::new();
        for series in self.by_series().map(|volumes| &volumes[0].series) {
            if let Some(Roles::Apart { darks, flats }) = conventions::roles(series.site()?)?
                && let Some(dataset) = if role == Role::Darks { darks } else { flats }
            {
                volumes.push(Volume::of_dataset(series.beside(&dataset)?, dataset)?);
            }
        }
        volumes.retain(|volume| volume.len() > 0);
        let mut apart = None;
        if !volumes.is_empty() {
            let mut scan = Self::join(&self.context, volumes, self.options_hash)?;
            scan.role = Some(role);
            apart = Some(Arc::new(scan));
        }
        Ok(known.get_or_init(|| apart).clone())
    }
}

/// Adds the frames of a volume's series that have the key of a role.
fn add_keyed(list: &mut FrameList, keys: &Dataset, volume: &Volume, role: Role) -> Result<()> {
    let frames = volume.series_frames.clone();
    let count = volume.series_len();
    // More keys than frames are normal: a scan that was ended early has them for all that were planned.
    if keys.len() < count {
        return Err(keys.blame(error!(Damaged, "it has {} keys for {count} frames", keys.len())));
    }
    within!(keys.file().limits(), frames, keys.len(), "{} has {} keys", keys.path(), keys.len());
    for (frame, key) in frames.zip(keys.read::<i64>()?) {
        if key == role.key() {
            list.push(Span::single(frame));
        }
    }
    Ok(())
}
