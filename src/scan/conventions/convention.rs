//! The questions that are put to each convention.

use crate::error::Result;
use crate::hdf5::file::{Dataset, Group};
use crate::scan::axis_order::AxisOrder;
use crate::scan::file_mask::MaskRule;
use crate::scan::found::Found;
use crate::scan::geometry::Geometry;
use crate::scan::role::Roles;
use crate::scan::site::Site;
use crate::scan::way::Way;

/// A way of laying out a file. Every file is put to every convention, so each answers only where it sees its signs.
pub trait Convention: Sync {
    /// The frames at its usual path beneath a group.
    fn usual_frames(&self, _start: &Way) -> Result<Option<Found>> {
        Ok(None)
    }

    /// Whether a dataset of this name is a mask, a calibration or the like, whatever its shape.
    fn is_auxiliary(&self, _holder: &Group, _name: &str) -> Result<bool> {
        Ok(false)
    }

    /// What the axes of a dataset with three or more are for.
    ///
    /// This is asked for each dataset of every read, so it looks at the shape and the path before any attribute.
    fn axes(&self, _holder: &Group, _dataset: &Dataset) -> Result<Option<StatedAxes>> {
        Ok(None)
    }

    /// Why the third axis from the end of this shape is one of modules, if it is.
    fn modules(&self, _site: &Site, _shape: &[u64]) -> Result<Option<&'static str>> {
        Ok(None)
    }

    /// Adds what it knows of the detector, for the channel that is read.
    fn describe_detector(&self, _site: &Site, _channel: Option<&str>, _clues: &mut Clues) -> Result<()> {
        Ok(())
    }

    /// The places where it keeps masks. Of several that exist under one name, only the first counts.
    fn masks(&self, _site: &Site, _channel: Option<&str>) -> Result<Vec<MaskPlace>> {
        Ok(Vec::new())
    }

    /// Fills in what the conventions before it have left unknown, or strikes out what it knows to be unset.
    fn geometry(&self, _site: &Site, _frame_shape: [u64; 2], _geometry: &mut Geometry) -> Result<()> {
        Ok(())
    }

    /// Which frames are projections, darks and flats.
    fn roles(&self, _site: &Site) -> Result<Option<Roles>> {
        Ok(None)
    }
}

/// The axes of a dataset, as a file or a user gives them.
#[derive(Clone)]
pub struct StatedAxes {
    pub order: AxisOrder,
    /// The names that the convention gives the channels, if it does.
    pub channels: &'static [&'static str],
    /// What says so.
    pub reason: &'static str,
}

impl StatedAxes {
    pub fn new(order: AxisOrder, reason: &'static str) -> Self {
        Self { order, channels: &[], reason }
    }

    pub fn usual(rank: usize) -> Self {
        Self::new(AxisOrder::plain(rank), "the usual order")
    }
}

/// What a file says of its detector.
#[derive(Default)]
pub struct Clues {
    /// Its make, model and the like, in the file's words.
    pub descriptions: Vec<String>,
    /// The metadata is laid out as that of a photon-counting detector.
    pub has_counting_style: bool,
    pub saturation: Option<f64>,
    pub underload: Option<f64>,
}

/// A link that, if it exists, leads to a mask.
pub struct MaskPlace {
    pub holder: Group,
    pub name: String,
    pub rule: MaskRule,
}

impl MaskPlace {
    pub fn new(holder: &Group, name: &str, rule: MaskRule) -> Self {
        Self { holder: holder.clone(), name: name.into(), rule }
    }
}
