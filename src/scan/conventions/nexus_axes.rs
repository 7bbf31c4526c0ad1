//! What NeXus says of the axes of a dataset. CXI and Data Exchange have the same attribute `axes`.

use super::convention::StatedAxes;
use crate::error::Result;
use crate::hdf5::file::{Attribute, Dataset, Group};
use crate::scan::axis_order::{AxisKind, AxisOrder};
use crate::scan::fields;
use crate::scan::site::Site;

/// The `interpretation` of each kind of colour image, and its channels.
const COLOURS: [(&str, &[&str]); 5] = [
    ("rgb-image", &["red", "green", "blue"]),
    ("rgba-image", &["red", "green", "blue", "alpha"]),
    ("hsl-image", &["hue", "saturation", "lightness"]),
    ("hsla-image", &["hue", "saturation", "lightness", "alpha"]),
    ("cmyk-image", &["cyan", "magenta", "yellow", "black"]),
];
#[rustfmt::skip]
const FRAME_NAMES: &[&str] = &[
    "frame", "frames", "frame_number", "frame_index", "image_id", "image_number", "experiment_identifier", "time",
    "theta", "omega", "rotation_angle",
];
const MODULE_NAMES: &[&str] = &["module", "modules", "module_identifier", "module_index", "panel"];
/// `.` is an axis without coordinates, as those of a detector's pixels mostly are.
const PIXEL_NAMES: &[&str] =
    &[".", "y", "x", "row", "rows", "column", "columns", "col", "image_y", "image_x"];

/// The axes that a dataset's attributes or its group's imply. The dataset has three axes or more.
pub fn stated(holder: &Group, dataset: &Dataset) -> Result<Option<StatedAxes>> {
    let rank = dataset.shape().len();
    if let Some(colour) = by_interpretation(dataset)? {
        return Ok(Some(colour));
    }
    let mut axes = names(dataset.attribute("axes")?)?;
    if axes.is_empty() {
        axes = names(holder.attribute("axes")?)?;
    }
    if axes.len() == rank
        && let Some(order) = by_names(&axes).filter(|order| !order.is_plain())
    {
        return Ok(Some(StatedAxes::new(order, "the attribute axes says so")));
    }
    if rank < 4 {
        return Ok(None);
    }
    let indexed = fields::count(holder.attribute("channel_indices")?).map(|axis| axis as usize);
    let channel_axis = indexed.or(axes.iter().position(|name| name == "channel"));
    let order = channel_axis.and_then(|axis| AxisOrder::plain_with(rank, axis, AxisKind::Channel));
    Ok(order.map(|order| StatedAxes::new(order, "the group has an axis called channel")))
}

/// The names in an attribute `axes`: an array of them, or one text with colons or commas between them.
pub fn names(attribute: Option<Attribute>) -> Result<Vec<String>> {
    let texts = fields::texts(attribute)?;
    Ok(texts.iter().flat_map(|text| text.split([':', ','])).map(|name| name.trim().to_lowercase()).collect())
}

/// The colours belong on the last axis, though some writers put them before the rows.
fn by_interpretation(dataset: &Dataset) -> Result<Option<StatedAxes>> {
    let shape = dataset.shape();
    let places = [shape.len() - 1, shape.len() - 3];
    if !places.iter().any(|&axis| matches!(shape[axis], 3 | 4)) {
        return Ok(None);
    }
    let interpretation = fields::text(dataset.attribute("interpretation")?)?.unwrap_or_default();
    let Some(&(_, channels)) = COLOURS.iter().find(|(name, _)| *name == interpretation) else {
        return Ok(None);
    };
    let axis = places.into_iter().find(|&axis| shape[axis] == channels.len() as u64);
    let order = axis.and_then(|axis| AxisOrder::plain_with(shape.len(), axis, AxisKind::Channel));
    Ok(order.map(|order| StatedAxes { order, channels, reason: "the attribute interpretation says so" }))
}

/// Names that are known tell frames, channels and modules. The last two of the other axes are the pixels.
///
/// So `y:x:.:.` is a raster scan of frames, and `y:theta:x` a stack of sinograms. Names are free, and any of them may
/// be an axis of an image, so pixels that are not on the last two axes must be named as such.
fn by_names(names: &[String]) -> Option<AxisOrder> {
    let known = |name: &String| match name.as_str() {
        "channel" | "channels" => Some(AxisKind::Channel),
        name if MODULE_NAMES.contains(&name) => Some(AxisKind::Module),
        name if FRAME_NAMES.contains(&name) => Some(AxisKind::Frame),
        _ => None,
    };
    let others: Vec<usize> = (0..names.len()).filter(|&axis| known(&names[axis]).is_none()).collect();
    let &[row_axis, column_axis] = others.last_chunk()?;
    let is_pixels =
        |axis: usize| PIXEL_NAMES.contains(&names[axis].as_str()) || names[axis].contains("pixel");
    if row_axis != names.len() - 2 && !(is_pixels(row_axis) && is_pixels(column_axis)) {
        return None;
    }
    let mut kinds: Vec<AxisKind> = names.iter().map(|name| known(name).unwrap_or(AxisKind::Frame)).collect();
    kinds[row_axis] = AxisKind::Row;
    kinds[column_axis] = AxisKind::Column;
    AxisOrder::new(kinds)
}

/// Whether the detector's modules have three indices each, and lie along the third axis from the end of a shape.
pub fn has_modules(site: &Site, shape: &[u64]) -> Result<bool> {
    let Some(&[planes, rows, _]) = shape.last_chunk() else { return Ok(false) };
    for detector in &site.detectors {
        // The modules are asked from the last, which mostly settles it at once.
        for module in detector.children("NXdetector_module")?.iter().rev() {
            let numbers = |name| match fields::dataset(&module.group, name)? {
                Some(dataset) if dataset.len() == 3 => fields::numbers(&dataset),
                _ => Ok(Vec::new()),
            };
            let [first, ..] = numbers("data_origin")?[..] else { break };
            let [count, height, _] = numbers("data_size")?[..] else { break };
            // One module on the first plane may only be a writer that counts the frame axis too.
            if (2.0..=planes as f64).contains(&(first + count)) && height <= rows as f64 {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

#[test]
fn only_names_that_leave_no_doubt_move_the_pixels() {
    let table = [
        ("image_id:channel:.:.", Some("fcyx")),
        ("experiment_identifier:module_identifier:y:x", Some("fmyx")),
        ("y:x:.:.", Some("ffyx")),
        ("y:theta:x", Some("yfx")),
        ("y:x:frame", Some("yxf")),
        (".:.:.:channel", Some("fyxc")),
        ("y:x:energy", Some("fyx")),
        ("temperature:omega:two_theta", None),
        ("time:theta:x", None),
        ("channel:channel:y:x", None),
    ];
    for (text, expected) in table {
        let names: Vec<String> = text.split(':').map(String::from).collect();
        assert_eq!(by_names(&names).map(|order| order.to_string()).as_deref(), expected, "{text}");
    }
}
