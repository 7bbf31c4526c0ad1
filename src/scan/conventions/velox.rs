//! Thermo Fisher's Velox, whose EMD files keep the frames on the last axis of `/Data/Image/ID/Data`.

use super::convention::{Convention, StatedAxes};
use crate::error::Result;
use crate::hdf5::file::{Dataset, Group};
use crate::scan::axis_order::{AxisKind, AxisOrder};
use crate::scan::fields;

pub struct Velox;

impl Convention for Velox {
    /// All else is text that is stored as bytes, spectra, streams of events and previews.
    fn is_auxiliary(&self, holder: &Group, name: &str) -> Result<bool> {
        let path = holder.path_of(name);
        let is_in_its_groups =
            ["/Data/", "/Presentation/", "/Thumbnail"].iter().any(|start| path.starts_with(start));
        Ok(is_in_its_groups && !is_image(&path) && is_velox(holder)?)
    }

    fn axes(&self, holder: &Group, dataset: &Dataset) -> Result<Option<StatedAxes>> {
        if dataset.shape().len() != 3 || !is_image(dataset.path()) || !is_velox(holder)? {
            return Ok(None);
        }
        let order = AxisOrder::new([AxisKind::Row, AxisKind::Column, AxisKind::Frame]);
        Ok(order.map(|order| StatedAxes::new(order, "Velox keeps the frames on the last axis")))
    }
}

fn is_image(path: &str) -> bool {
    path.starts_with("/Data/Image/") && path.ends_with("/Data")
}

/// `/Version` is a text in JSON that names the format.
fn is_velox(group: &Group) -> Result<bool> {
    Ok(fields::text_at(group, "/Version")?.is_some_and(|version| version.contains("Velox")))
}
