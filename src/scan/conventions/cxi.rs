//! CXI, the format of coherent X-ray imaging. Its groups have numbered names and no classes, and its units are SI.

use super::convention::{Convention, MaskPlace};
use super::{data_exchange, nexus_geometry};
use crate::error::Result;
use crate::hdf5::file::Group;
use crate::scan::fields;
use crate::scan::file_mask::MaskRule;
use crate::scan::found::Found;
use crate::scan::geometry::Geometry;
use crate::scan::quantity::Quantity;
use crate::scan::role::Roles;
use crate::scan::site::Site;
use crate::scan::way::Way;

// These are the bits of a CXI mask that make a pixel invalid.
const INVALID: u32 = 0x1;
const SATURATED: u32 = 0x2;
const HOT: u32 = 0x4;
const DEAD: u32 = 0x8;
const SHADOWED: u32 = 0x10;
const BAD: u32 = 0x80;
const MISSING: u32 = 0x200;
/// The other bits only describe a pixel, as having signal above the background for instance.
const MASKING_BITS: u32 = INVALID | SATURATED | HOT | DEAD | SHADOWED | BAD | MISSING;

pub struct Cxi;

impl Convention for Cxi {
    fn usual_frames(&self, start: &Way) -> Result<Option<Found>> {
        let path = if start.depth() == 0 { "entry_1/data_1" } else { "data_1" };
        Found::data_in(start, path, "it is at CXI's usual path")
    }

    fn is_auxiliary(&self, _holder: &Group, name: &str) -> Result<bool> {
        Ok(matches!(name, "translation" | "basis_vectors" | "corner_position" | "data_error"))
    }

    /// An image keeps its mask beside it, and a detector's frames have the detector's.
    fn masks(&self, site: &Site, _channel: Option<&str>) -> Result<Vec<MaskPlace>> {
        if !is_cxi(site)? {
            return Ok(Vec::new());
        }
        let mut holders = vec![site.holder().clone()];
        if let Some(frames) = &site.frames
            && let Some(way) =
                Way::from_root(frames.file().root()?).along(fields::parent_path(frames.path()))?
        {
            holders.push(way.group().clone());
        }
        holders.extend(site.detector_groups().cloned());
        Ok(holders
            .iter()
            .map(|holder| MaskPlace::new(holder, "mask", MaskRule::AnyOfBits(MASKING_BITS)))
            .collect())
    }

    fn geometry(&self, site: &Site, frame_shape: [u64; 2], geometry: &mut Geometry) -> Result<()> {
        if !is_cxi(site)? {
            return Ok(());
        }
        for detector in site.detector_groups() {
            let mut stated = nexus_geometry::stated(detector)?;
            stated.distance = stated.distance.map(|distance| distance.or_in("m"));
            stated.pixel_size = stated.pixel_size.map(|sides| sides.map(|side| side.or_in("m")));
            geometry.fill_from(&stated, frame_shape);
        }
        for source in site.components("NXsource")? {
            let wavelength = Quantity::read(&source.group, &["wavelength"])?;
            let stated = wavelength.and_then(|wavelength| wavelength.or_in("m").size_m());
            // Some writers put electronvolts here without saying so, and no photon has as much as a joule.
            let energy = Quantity::read(&source.group, &["energy"])?
                .filter(|energy| energy.units.is_some() || energy.value < 1.0);
            let implied = energy.and_then(|energy| energy.or_in("J").photon_wavelength_m());
            geometry.wavelength_m = geometry.wavelength_m.or(stated).or(implied);
        }
        Ok(())
    }

    fn roles(&self, site: &Site) -> Result<Option<Roles>> {
        match site.detector_groups().next() {
            Some(detector) if site.is_certain && is_cxi(site)? => data_exchange::darks_and_flats_in(detector),
            _ => Ok(None),
        }
    }
}

fn is_cxi(site: &Site) -> Result<bool> {
    for entry in &site.entries {
        if entry.group.link("instrument_1")?.is_some()
            || entry.group.file().root()?.link("cxi_version")?.is_some()
        {
            return Ok(true);
        }
    }
    Ok(false)
}
