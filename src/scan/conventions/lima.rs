//! Lima, the ESRF's library for detectors. It writes NeXus, with a group `detector_information` in metres.

use super::convention::{Clues, Convention};
use super::nexus_geometry;
use crate::error::Result;
use crate::scan::fields;
use crate::scan::geometry::{Geometry, both};
use crate::scan::quantity::Quantity;
use crate::scan::site::Site;

pub struct Lima;

impl Convention for Lima {
    fn describe_detector(&self, site: &Site, _channel: Option<&str>, clues: &mut Clues) -> Result<()> {
        for detector in site.detector_groups() {
            let paths = ["detector_information/type", "detector_information/model"];
            clues.descriptions.extend(fields::descriptions(detector, &paths));
        }
        Ok(())
    }

    fn geometry(&self, site: &Site, frame_shape: [u64; 2], geometry: &mut Geometry) -> Result<()> {
        for detector in site.detector_groups() {
            let Some(sizes) = fields::group(detector, "detector_information/pixel_size")? else { continue };
            let sides = both([Quantity::read(&sizes, &["ysize"])?, Quantity::read(&sizes, &["xsize"])?]);
            let mut stated = nexus_geometry::stated(detector)?;
            stated.pixel_size = sides.map(|sides| sides.map(|side| side.or_in("m")));
            geometry.fill_from(&stated, frame_shape);
        }
        Ok(())
    }
}
