//! Data Exchange, the tomography format of the APS and others: `data`, `data_dark` and `data_white` in `/exchange`.

use super::convention::{Clues, Convention};
use super::nexus_geometry;
use crate::error::Result;
use crate::hdf5::file::{Dataset, Group, Object};
use crate::scan::fields;
use crate::scan::found::{Found, holds_images};
use crate::scan::geometry::{Geometry, both};
use crate::scan::quantity::Quantity;
use crate::scan::role::Roles;
use crate::scan::site::Site;
use crate::scan::way::Way;

pub struct DataExchange;

impl Convention for DataExchange {
    fn usual_frames(&self, start: &Way) -> Result<Option<Found>> {
        Found::data_in(start, "exchange", "it is at Data Exchange's usual path")
    }

    fn describe_detector(&self, site: &Site, _channel: Option<&str>, clues: &mut Clues) -> Result<()> {
        if let Some(instrument) = instrument(site)? {
            clues
                .descriptions
                .extend(fields::descriptions(&instrument, &["detector/manufacturer", "detector/model"]));
        }
        Ok(())
    }

    fn geometry(&self, site: &Site, frame_shape: [u64; 2], geometry: &mut Geometry) -> Result<()> {
        let Some(instrument) = instrument(site)? else { return Ok(()) };
        if let Some(detector) = fields::group(&instrument, "detector")? {
            let mut stated = nexus_geometry::stated(&detector)?;
            let sides = [
                Quantity::read(&detector, &["pixel_size_y"])?,
                Quantity::read(&detector, &["pixel_size_x"])?,
            ];
            stated.pixel_size = stated.pixel_size.or(both(sides));
            geometry.fill_from(&stated, frame_shape);
        }
        let energy = Quantity::read(&instrument, &["monochromator/energy"])?;
        geometry.wavelength_m =
            geometry.wavelength_m.or(energy.and_then(|energy| energy.photon_wavelength_m()));
        Ok(())
    }

    fn roles(&self, site: &Site) -> Result<Option<Roles>> {
        if site.name != "data" {
            return Ok(None);
        }
        let only_projections = is_exchange(site).then_some(Roles::Apart { darks: None, flats: None });
        Ok(darks_and_flats_in(site.holder())?.or(only_projections))
    }
}

/// The datasets `data_dark` and `data_white` of a group, if it has either.
pub fn darks_and_flats_in(group: &Group) -> Result<Option<Roles>> {
    let images = |name: &str| -> Result<Option<Dataset>> {
        let Some(link) = group.link(name)? else { return Ok(None) };
        match group.follow(&link)? {
            Object::Dataset(dataset) if holds_images(&dataset) && dataset.len() > 0 => Ok(Some(dataset)),
            _ => Ok(None),
        }
    };
    let darks = images("data_dark")?;
    let flats = images("data_white")?;
    Ok((darks.is_some() || flats.is_some()).then_some(Roles::Apart { darks, flats }))
}

/// Whether the frames are in `exchange`, or in `exchange_N`.
fn is_exchange(site: &Site) -> bool {
    site.way.name().starts_with("exchange")
}

/// The instrument is described in `measurement`, which lies beside `exchange`.
fn instrument(site: &Site) -> Result<Option<Group>> {
    match site.way.backwards().nth(1) {
        Some(parent) if is_exchange(site) => fields::group(parent.group(), "measurement/instrument"),
        _ => Ok(None),
    }
}
