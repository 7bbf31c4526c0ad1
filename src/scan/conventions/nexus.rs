//! NeXus: the classes NXdata and NXdetector, and the applications NXmx and NXtomo.

use super::convention::{Clues, Convention, MaskPlace, StatedAxes};
use super::{dectris_series, nexus_axes, nexus_geometry};
use crate::error::{ErrorKind, Result};
use crate::hdf5::file::{Dataset, Group, Object};
use crate::scan::fields;
use crate::scan::file_mask::MaskRule;
use crate::scan::found::{self, Found, holds_images};
use crate::scan::geometry::Geometry;
use crate::scan::role::Roles;
use crate::scan::site::Site;
use crate::scan::way::Way;

/// The groups of these classes describe the set-up, and hold no frames.
#[rustfmt::skip]
const SET_UP_CLASSES: &[&str] = &[
    "NXsample", "NXtransformations", "NXpositioner", "NXbeam", "NXsource", "NXmonitor", "NXmonochromator",
    "NXcrystal", "NXdetector_module", "NXdetector_channel", "NXorientation", "NXtranslation", "NXreflections",
    "NXoff_geometry", "NXcylindrical_geometry",
];
/// A dataset whose name ends in one of these words is about frames, or about the sample.
#[rustfmt::skip]
const AUXILIARY_WORDS: &[&str] = &[
    "mask", "masks", "table", "lut", "matrix", "matrices", "errors", "pedestal", "pedestals", "offset", "offsets",
];
/// So is one whose name starts with one of these.
const AUXILIARY_STARTS: &[&str] = &["flatfield", "countrate", "pixel_mask", "angular_calibration"];

pub struct Nexus;

impl Convention for Nexus {
    /// The usual path is `/entry/data/data`, or as much of it as is left.
    fn usual_frames(&self, start: &Way) -> Result<Option<Found>> {
        const REASON: &str = "it is at NeXus's usual path";
        if start.depth() == 0 {
            return Found::data_in(start, "entry/data", REASON);
        }
        match found::follow(start, "data")? {
            Some(Object::Group(group)) => Found::images(&start.then("data", group), "data", REASON),
            Some(Object::Dataset(data)) if holds_images(&data) => {
                Ok(Some(Found::dataset(start, "data", data, REASON)))
            }
            _ => Ok(None),
        }
    }

    fn is_auxiliary(&self, holder: &Group, name: &str) -> Result<bool> {
        let is_named_so =
            fields::words(name).last().is_some_and(|word| AUXILIARY_WORDS.contains(&word.as_str()))
                || AUXILIARY_STARTS.iter().any(|start| name.starts_with(start));
        if is_named_so || SET_UP_CLASSES.contains(&fields::class(holder)?.as_str()) {
            return Ok(true);
        }
        // The coordinates of a plot may have as many axes as its signal.
        Ok(holder.attribute(&format!("{name}_indices"))?.is_some())
    }

    fn axes(&self, holder: &Group, dataset: &Dataset) -> Result<Option<StatedAxes>> {
        nexus_axes::stated(holder, dataset)
    }

    fn modules(&self, site: &Site, shape: &[u64]) -> Result<Option<&'static str>> {
        Ok(nexus_axes::has_modules(site, shape)?.then_some("the detector's NXdetector_module groups say so"))
    }

    fn describe_detector(&self, site: &Site, channel: Option<&str>, clues: &mut Clues) -> Result<()> {
        for group in detector_groups(site, channel)? {
            let names = ["description", "type", "model", "local_name", "manufacturer"];
            clues.descriptions.extend(fields::descriptions(&group, &names));
            clues.saturation = clues.saturation.or(fields::number_at(&group, "saturation_value")?);
            clues.underload = clues.underload.or(fields::number_at(&group, "underload_value")?);
        }
        Ok(())
    }

    fn masks(&self, site: &Site, channel: Option<&str>) -> Result<Vec<MaskPlace>> {
        let mut places = Vec::new();
        for group in detector_groups(site, channel)? {
            for link in group.links()?.iter().filter(|link| is_pixel_mask(link.name())) {
                places.push(MaskPlace::new(&group, link.name(), MaskRule::NexusFlags));
            }
        }
        // Outside NeXus, a dataset of this name may as well mark the good pixels.
        let holder = site.holder();
        let name = format!("{}_mask", site.name);
        if holder.link(&name)?.is_some()
            && (fields::class(holder)?.starts_with("NX") || holder.attribute("signal")?.is_some())
        {
            places.push(MaskPlace::new(holder, &name, MaskRule::NotZero));
        }
        Ok(places)
    }

    fn geometry(&self, site: &Site, frame_shape: [u64; 2], geometry: &mut Geometry) -> Result<()> {
        for detector in site.detector_groups() {
            geometry.fill_from(&nexus_geometry::stated(detector)?, frame_shape);
        }
        geometry.wavelength_m = geometry.wavelength_m.or(nexus_geometry::wavelength_m(site)?);
        Ok(())
    }

    fn roles(&self, site: &Site) -> Result<Option<Roles>> {
        for group in site.detector_groups().chain([site.holder()]) {
            if let Some(link) = group.link("image_key")?
                && let Object::Dataset(keys) = group.follow(&link)?
            {
                return Ok(Some(Roles::Keyed(keys)));
            }
        }
        Ok(None)
    }
}

/// The groups that describe the detector, each after its NXdetector_channel for the channel that is read.
fn detector_groups(site: &Site, channel: Option<&str>) -> Result<Vec<Group>> {
    let mut groups = Vec::new();
    for detector in site.detector_groups() {
        if let Some(channel) = channel {
            groups.extend(fields::group(detector, &format!("{channel}_channel"))?);
        }
        groups.push(detector.clone());
    }
    Ok(groups)
}

/// Whether a name is `pixel_mask` or `pixel_mask_N`, and not `pixel_mask_applied`.
fn is_pixel_mask(name: &str) -> bool {
    let number = name.strip_prefix("pixel_mask_");
    name == "pixel_mask" || number.is_some_and(|number| number.parse::<u64>().is_ok())
}

/// Whether a dataset is what its group plots. Before 2014, the dataset said so itself.
pub fn is_signal(holder: &Group, name: &str, dataset: &Dataset) -> Result<bool> {
    if let Some(signal) = fields::text(holder.attribute("signal")?)? {
        return Ok(signal == name);
    }
    let own = dataset.attribute("signal")?;
    Ok(fields::count(own.clone()) == Some(1) || fields::text(own)?.is_some_and(|signal| signal == "1"))
}

/// Whether the file says that a dataset's last two axes are no image.
pub fn is_spectra(holder: &Group, dataset: &Dataset) -> Result<bool> {
    let mut interpretation = fields::text(dataset.attribute("interpretation")?)?;
    if interpretation.is_none() {
        interpretation = fields::text(holder.attribute("interpretation")?)?;
    }
    Ok(matches!(interpretation.as_deref(), Some("spectrum" | "scalar" | "scaler" | "vertex")))
}

/// Where the `default` attributes lead.
pub struct Plot {
    /// The last group on that way.
    pub way: Way,
    /// The name of its signal, if it has one.
    signal: Option<String>,
    /// The entry that the root names as its default, if the way starts there.
    pub entry: Option<Way>,
}

/// Follows the `default` attributes. Without one, it goes on to `entry`, to an only entry, or to `data`.
pub fn default_plot(start: &Way) -> Result<Plot> {
    let mut plot = Plot { way: start.clone(), signal: None, entry: None };
    for _ in 0..start.group().file().limits().link_hops {
        let way = &plot.way;
        plot.signal = fields::text(way.group().attribute("signal")?)?;
        if plot.signal.is_some() {
            break;
        }
        let mut next = None;
        if let Some(default) = fields::text(way.group().attribute("default")?)? {
            next = way.along(&default)?;
            if way.depth() == 0 {
                plot.entry = next.iter().flat_map(Way::backwards).find(|way| way.depth() == 1).cloned();
            }
        }
        if next.is_none() {
            next = usual_step(way)?;
        }
        match next {
            Some(next) => plot.way = next,
            None => break,
        }
    }
    Ok(plot)
}

fn usual_step(way: &Way) -> Result<Option<Way>> {
    if way.depth() > 0 {
        return if way.name() == "data" { Ok(None) } else { way.along("data") };
    }
    if let Some(entry) = way.along("entry")? {
        return Ok(Some(entry));
    }
    match &way.group().links()?[..] {
        [only] => way.along(only.name()),
        _ => Ok(None),
    }
}

impl Plot {
    /// Its signal, if that is images. A Dectris master names only the first of its series, which is no use.
    pub fn signal(&self) -> Result<Option<Found>> {
        let Some(name) = self.signal.as_ref().filter(|name| !dectris_series::is_data_link(name)) else {
            return Ok(None);
        };
        let found = Found::images(&self.way, name, "the file declares it as its default signal");
        if found.as_ref().is_err_and(|error| error.kind() == ErrorKind::FileNotFound) && self.is_a_curve()? {
            return Ok(None);
        }
        found
    }

    /// Whether its signal has one axis, which shows even if its file is absent.
    fn is_a_curve(&self) -> Result<bool> {
        let axes = nexus_axes::names(self.way.group().attribute("axes")?)?;
        // NXmx names only the axis of the frames, for a signal that is always called `data`.
        Ok(axes.len() == 1 && self.signal.as_deref() != Some("data"))
    }
}
