//! The HDF Group's own convention for colour images, which HDFView and many microscopes write.

use super::convention::{Convention, StatedAxes};
use crate::error::Result;
use crate::hdf5::file::{Dataset, Group};
use crate::scan::axis_order::{AxisKind, AxisOrder};
use crate::scan::fields;

const CHANNELS: &[&str] = &["red", "green", "blue"];

pub struct Hdf5Image;

impl Convention for Hdf5Image {
    fn axes(&self, _holder: &Group, dataset: &Dataset) -> Result<Option<StatedAxes>> {
        let shape = dataset.shape();
        if !matches!(shape, [3, _, _] | [_, _, 3]) {
            return Ok(None);
        }
        let axis = match fields::text(dataset.attribute("INTERLACE_MODE")?)?.as_deref() {
            Some("INTERLACE_PIXEL") if shape[2] == 3 => 2,
            Some("INTERLACE_PLANE") if shape[0] == 3 => 0,
            _ => return Ok(None),
        };
        let order = AxisOrder::plain_with(shape.len(), axis, AxisKind::Channel);
        Ok(order.map(|order| StatedAxes {
            order,
            channels: CHANNELS,
            reason: "the attribute INTERLACE_MODE says so",
        }))
    }
}
