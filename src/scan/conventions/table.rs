//! The table of conventions, and how their answers are put together.

use std::collections::HashSet;

use super::convention::{Clues, Convention, MaskPlace, StatedAxes};
use super::{cxi, data_exchange, dectris, hdf5_image, lima, nexus, swissfel, velox};
use crate::error::{Result, ensure};
use crate::hdf5::file::{Dataset, Group, Object};
use crate::scan::axis_order::AxisKind;
use crate::scan::channel::MOST_CHANNELS;
use crate::scan::detector::{Detector, DetectorKind};
use crate::scan::file_mask::MaskRule;
use crate::scan::found::Found;
use crate::scan::geometry::Geometry;
use crate::scan::role::Roles;
use crate::scan::site::Site;
use crate::scan::way::Way;

/// Where several have an answer, the first one's counts.
#[rustfmt::skip]
const CONVENTIONS: &[&dyn Convention] = &[
    &nexus::Nexus,
    &dectris::Dectris,
    &cxi::Cxi,
    &lima::Lima,
    &data_exchange::DataExchange,
    &swissfel::SwissFel,
    &velox::Velox,
    &hdf5_image::Hdf5Image,
];

/// Each mask is read whole, so a small file must not be able to name one large mask again and again.
const MOST_MASKS: usize = 64;

fn first_answer<T>(ask: impl Fn(&dyn Convention) -> Result<Option<T>>) -> Result<Option<T>> {
    CONVENTIONS.iter().find_map(|convention| ask(*convention).transpose()).transpose()
}

pub fn usual_frames(start: &Way) -> Result<Option<Found>> {
    first_answer(|convention| convention.usual_frames(start))
}

pub fn is_auxiliary(holder: &Group, name: &str) -> Result<bool> {
    for convention in CONVENTIONS {
        if convention.is_auxiliary(holder, name)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// What the file says of a dataset's axes, unless that makes no sense.
pub fn axes(holder: &Group, dataset: &Dataset) -> Result<Option<StatedAxes>> {
    let shape = dataset.shape();
    if shape.len() < 3 {
        return Ok(None);
    }
    let makes_sense = |stated: &StatedAxes| {
        let channel_axis = stated.order.position(AxisKind::Channel);
        stated.order.rank() == shape.len()
            && channel_axis.is_none_or(|axis| (1..=MOST_CHANNELS).contains(&shape[axis]))
    };
    first_answer(|convention| Ok(convention.axes(holder, dataset)?.filter(makes_sense)))
}

pub fn modules(site: &Site, shape: &[u64]) -> Result<Option<&'static str>> {
    first_answer(|convention| convention.modules(site, shape))
}

/// Judges the detector by the clues of every convention.
pub fn detector(site: &Site, channel: Option<&str>) -> Result<Detector> {
    let mut clues = Clues::default();
    for convention in CONVENTIONS {
        convention.describe_detector(site, channel, &mut clues)?;
    }
    let mut paths = vec![site.way.path_of(&site.name), site.holder().path().to_owned()];
    paths.extend(site.frames.iter().map(|frames| frames.path().to_owned()));
    paths.extend(site.detector_groups().map(|detector| detector.path().to_owned()));
    let kind = DetectorKind::of(&clues.descriptions, &paths, clues.has_counting_style);
    Ok(Detector::new(kind, clues.saturation, clues.underload))
}

/// Every mask of the frames. A link that dangles is an error, since the mask was meant to apply.
pub fn masks(site: &Site, channel: Option<&str>) -> Result<Vec<(Dataset, MaskRule)>> {
    let mut masks: Vec<(Dataset, MaskRule)> = Vec::new();
    let mut names = HashSet::new();
    for convention in CONVENTIONS {
        for MaskPlace { holder, name, rule } in convention.masks(site, channel)? {
            if !names.contains(&name)
                && let Some(link) = holder.link(&name)?
                && let Object::Dataset(mask) = holder.follow(&link)?
            {
                names.insert(name);
                masks.push((mask, rule));
                ensure!(masks.len() <= MOST_MASKS, Unsupported, "the frames have over {MOST_MASKS} masks");
            }
        }
    }
    Ok(masks)
}

pub fn geometry(site: &Site, frame_shape: [u64; 2]) -> Result<Geometry> {
    let mut geometry = Geometry::default();
    for convention in CONVENTIONS {
        convention.geometry(site, frame_shape, &mut geometry)?;
    }
    Ok(geometry)
}

pub fn roles(site: &Site) -> Result<Option<Roles>> {
    first_answer(|convention| convention.roles(site))
}
