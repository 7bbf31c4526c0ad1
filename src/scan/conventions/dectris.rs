//! Dectris's FileWriter, which adds numbered data files and the group `detectorSpecific` to NeXus.

use super::convention::{Clues, Convention, MaskPlace, StatedAxes};
use super::dectris_series;
use crate::error::Result;
use crate::hdf5::file::{Dataset, Group};
use crate::scan::axis_order::{AxisKind, AxisOrder};
use crate::scan::file_mask::MaskRule;
use crate::scan::found::{Found, Stored};
use crate::scan::geometry::Geometry;
use crate::scan::quantity::Quantity;
use crate::scan::site::Site;
use crate::scan::way::Way;
use crate::scan::{channel, fields};

const SPECIFIC: &str = "detectorSpecific";
/// The other makes are for electrons, whose energy is also stored as `photon_energy`.
const X_RAY_MAKES: [&str; 4] = ["eiger", "pilatus", "mythen", "jungfrau"];

pub struct Dectris;

impl Convention for Dectris {
    /// The links are in `/entry/data`, or in `/entry` in the oldest masters.
    fn usual_frames(&self, start: &Way) -> Result<Option<Found>> {
        let paths = if start.depth() == 0 { ["entry/data", "entry"] } else { ["data", "."] };
        for path in paths {
            let Some(way) = start.along(path)? else { continue };
            let links = dectris_series::data_links(way.group())?;
            if !links.is_empty() {
                let reason = "they are the data files of a Dectris master";
                return Ok(Some(Found { way, name: "data".into(), store: Stored::Series(links), reason }));
            }
        }
        Ok(None)
    }

    fn is_auxiliary(&self, holder: &Group, _name: &str) -> Result<bool> {
        Ok(holder.path().contains(SPECIFIC))
    }

    /// The second of four axes is that of the thresholds.
    fn axes(&self, holder: &Group, dataset: &Dataset) -> Result<Option<StatedAxes>> {
        let &[_, channels, _, _] = dataset.shape() else { return Ok(None) };
        if !is_data_file(dataset)? && channel::listed(holder, channels)?.is_none() {
            return Ok(None);
        }
        let order = AxisOrder::plain_with(4, 1, AxisKind::Channel);
        Ok(order.map(|order| StatedAxes::new(order, "Dectris keeps its thresholds on the second axis")))
    }

    fn describe_detector(&self, site: &Site, _channel: Option<&str>, clues: &mut Clues) -> Result<()> {
        clues.has_counting_style |= has_the_style(site)?;
        Ok(())
    }

    fn masks(&self, site: &Site, _channel: Option<&str>) -> Result<Vec<MaskPlace>> {
        let mut places = Vec::new();
        for detector in site.detector_groups() {
            if let Some(specific) = fields::group(detector, SPECIFIC)? {
                places.push(MaskPlace::new(&specific, "pixel_mask", MaskRule::NexusFlags));
            }
        }
        Ok(places)
    }

    fn geometry(&self, site: &Site, _frame_shape: [u64; 2], geometry: &mut Geometry) -> Result<()> {
        let descriptions: Vec<String> =
            site.detector_groups().flat_map(|group| fields::descriptions(group, &["description"])).collect();
        let words: Vec<String> = descriptions.iter().flat_map(|text| fields::words(text)).collect();
        let is_for_x_rays = words.iter().any(|word| X_RAY_MAKES.contains(&word.as_str()));
        let is_named = is_for_x_rays || words.iter().any(|word| word == "dectris");

        // The detector starts with this centre, and keeps it unless the beamline sets one.
        if geometry.beam_center == Some([0.0; 2]) && (is_named || has_the_style(site)?) {
            geometry.beam_center = None;
        }
        for detector in site.detector_groups() {
            if geometry.wavelength_m.is_none() && is_for_x_rays {
                let energy = Quantity::read(detector, &[&format!("{SPECIFIC}/photon_energy")])?;
                geometry.wavelength_m = energy.and_then(|energy| energy.or_in("eV").photon_wavelength_m());
            }
        }
        Ok(())
    }
}

fn is_data_file(frames: &Dataset) -> Result<bool> {
    Ok(frames.attribute("image_nr_low")?.is_some())
}

/// Whether the files are laid out as Dectris's are. Other makers' detectors may be written so too.
fn has_the_style(site: &Site) -> Result<bool> {
    for detector in site.detector_groups() {
        if detector.link(SPECIFIC)?.is_some() {
            return Ok(true);
        }
    }
    site.frames.as_ref().map_or(Ok(false), is_data_file)
}
