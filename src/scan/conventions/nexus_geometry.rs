//! Where NeXus keeps the geometry.

use crate::error::Result;
use crate::hdf5::file::Group;
use crate::scan::fields;
use crate::scan::geometry::{Stated, both};
use crate::scan::quantity::Quantity;
use crate::scan::site::Site;

/// The words of a source's `probe` or `type` that show that the beam is not one of photons.
const PARTICLES: [&str; 6] = ["neutron", "electron", "muon", "proton", "positron", "ion"];

/// The fields of an NXdetector.
pub fn stated(detector: &Group) -> Result<Stated> {
    let pair = |rows: &str, columns: &str| -> Result<_> {
        Ok(both([Quantity::read(detector, &[rows])?, Quantity::read(detector, &[columns])?]))
    };
    Ok(Stated {
        center: pair("beam_center_y", "beam_center_x")?,
        pixel_size: pair("y_pixel_size", "x_pixel_size")?,
        distance: Quantity::read(detector, &["detector_distance", "distance"])?,
    })
}

/// The wavelength that a beam or a monochromator states, or else that of photons of its energy.
pub fn wavelength_m(site: &Site) -> Result<Option<f64>> {
    let components = [site.components("NXbeam")?, site.components("NXmonochromator")?].concat();
    for component in &components {
        let wavelength = Quantity::read(&component.group, &["incident_wavelength", "wavelength"])?;
        if let Some(metres) = wavelength.and_then(|wavelength| wavelength.size_m()) {
            return Ok(Some(metres));
        }
    }
    // The energy of an NXsource is that of the particles in its ring, so it is not asked.
    for component in &components {
        let energy = Quantity::read(&component.group, &["incident_energy", "energy"])?;
        if let Some(metres) = energy.and_then(|energy| energy.photon_wavelength_m()) {
            return Ok((!has_particle_beam(site)?).then_some(metres));
        }
    }
    Ok(None)
}

fn has_particle_beam(site: &Site) -> Result<bool> {
    for source in site.components("NXsource")? {
        let stated = fields::descriptions(&source.group, &["probe", "type"]);
        let words: Vec<String> = stated.first().iter().flat_map(|text| fields::words(text)).collect();
        // A free-electron laser shines photons.
        let is_laser = words.iter().any(|word| word == "laser");
        if !is_laser && words.iter().any(|word| PARTICLES.contains(&word.trim_end_matches('s'))) {
            return Ok(true);
        }
    }
    Ok(false)
}
