//! What a file says of the detector that took some frames: its kind, its mask and its geometry.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::fields;
use crate::error::{Result, error};
use crate::hdf5::file::{Dataset, Group, Object};
use crate::lock::lock;

/// Where the detector stands, in SI units. What the file does not say, with its units, is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Geometry {
    /// As `[row, column]`, in pixels from the corner of the frame.
    pub beam_center: Option<[f64; 2]>,
    /// From the sample to the detector.
    pub distance_m: Option<f64>,
    /// Of the incident beam.
    pub wavelength_m: Option<f64>,
    /// As `[height, width]`.
    pub pixel_size_m: Option<[f64; 2]>,
}

/// The instruments of one entry, and their detectors.
#[derive(Default)]
struct Entry {
    instruments: Vec<Group>,
    detectors: Vec<Group>,
}

/// The entries that have been looked through, since thousands of datasets may share one.
#[derive(Default)]
pub struct Entries(Mutex<HashMap<(usize, u64), Arc<Entry>>>);

impl Entries {
    fn of(&self, entry: &Group) -> Result<Arc<Entry>> {
        if let Some(known) = lock(&self.0).get(&entry.place.id()) {
            return Ok(known.clone());
        }
        let instruments = children(entry, "NXinstrument", "instrument")?;
        let mut detectors = Vec::new();
        for instrument in &instruments {
            detectors.extend(children(instrument, "NXdetector", "detector")?);
        }
        Ok(lock(&self.0).entry(entry.place.id()).or_insert(Entry { instruments, detectors }.into()).clone())
    }
}

/// Whether a group has a NeXus class or, as in CXI, only a name such as `detector` or `detector_1`.
fn is_a(group: &Group, class: &str, name: &str) -> Result<bool> {
    let is_named = last_name(group.path()).trim_end_matches(|c: char| c.is_ascii_digit() || c == '_') == name;
    Ok(is_named || fields::class(group)? == class)
}

fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn children(parent: &Group, class: &str, name: &str) -> Result<Vec<Group>> {
    let mut found: Vec<Group> = Vec::new();
    // Links into other files are data, which must stay unopened, unless they have the very name.
    for link in
        parent.links()?.iter().filter(|link| link.target_file().is_none() || link.name().starts_with(name))
    {
        if let Ok(Object::Group(child)) = parent.follow(link)
            && is_a(&child, class, name)?
            && found.iter().take(64).all(|known| known.place.id() != child.place.id())
        {
            found.push(child);
        }
    }
    Ok(found)
}

pub struct Detector {
    entry: Group,
    instruments: Vec<Group>,
    group: Option<Group>,
    /// The frames are this detector's for certain, and not just in its entry.
    is_certain: bool,
    pub is_photon_counting: bool,
}

impl Detector {
    /// Finds the detector of the frames whose link `holder` holds.
    pub fn of(holder: &Group, frames: Option<&Dataset>, entries: &Entries) -> Result<Self> {
        let root = holder.file().root()?;
        let entry =
            holder.path().split('/').find(|name| !name.is_empty()).map(|name| fields::group(&root, name));
        let entry = entry.transpose()?.flatten().unwrap_or(root.clone());
        let Entry { instruments, detectors } = &*entries.of(&entry)?;

        // A detector that encloses the frames, links to them or shares their name; else the only one.
        let own_path =
            frames.filter(|frames| frames.file().id() == root.file().id()).map_or("", Dataset::path);
        let paths = [holder.path_of(""), own_path.to_owned()];
        let mut group = None;
        for ancestor in paths.iter().flat_map(|path| path.rmatch_indices('/').map(|(at, _)| &path[..at])) {
            if group.is_none()
                && let Some(ancestor) = fields::group(&root, ancestor)?
            {
                group = is_a(&ancestor, "NXdetector", "detector")?.then_some(ancestor);
            }
        }
        let id = frames.map(|frames| frames.stored.place.id());
        let data_of = |detector: &Group| detector.dataset("data").ok().map(|data| data.stored.place.id());
        let is_namesake = |detector: &&Group| {
            [holder.path(), own_path].map(last_name).contains(&last_name(detector.path()))
        };
        let linking = || detectors.iter().take(256).find(|detector| id.is_some() && data_of(detector) == id);
        let mut group = group.or_else(|| linking().or_else(|| detectors.iter().find(is_namesake)).cloned());
        let is_certain = group.is_some() || last_name(holder.path()) == "data";
        if let (None, [only]) = (&group, &detectors[..]) {
            group = Some(only.clone()).filter(|only| data_of(only).is_none() || is_certain);
        }
        let group = group.or_else(|| {
            detectors.iter().find(|detector| is_certain && last_name(detector.path()) == "detector").cloned()
        });

        let mut names = paths.to_vec();
        let mut is_dectris = frames.map_or(Ok(None), |frames| frames.attribute("image_nr_low"))?.is_some();
        if let Some(group) = &group {
            is_dectris |= group.link("detectorSpecific")?.is_some();
            names.push(group.path().to_owned());
            for field in [
                "description",
                "type",
                "model",
                "local_name",
                "manufacturer",
                "detector_information/type",
                "detector_information/model",
            ] {
                names.extend(fields::text_at(group, field).ok().flatten());
            }
        }
        // In a path, "lambda" is as likely to be a wavelength.
        let makes =
            |at: usize| &["dectris", "eiger", "pilatus", "lambda"][..if at < paths.len() { 3 } else { 4 }];
        let is_named = |(at, name): (usize, &String)| {
            name.to_lowercase()
                .split(|c: char| !c.is_alphabetic())
                .any(|word| makes(at).iter().any(|make| word.starts_with(make)))
        };
        let is_photon_counting = is_dectris || names.iter().enumerate().any(is_named);
        Ok(Self { entry, instruments: instruments.clone(), group, is_certain, is_photon_counting })
    }

    /// The `pixel_mask`, if there is one for frames of this shape.
    pub fn mask(&self, channel: Option<&str>, frame_shape: [u64; 2]) -> Result<Option<Dataset>> {
        let Some(detector) = &self.group else { return Ok(None) };
        let channel = channel.map(|name| format!("{name}_channel"));
        for place in channel.iter().map(String::as_str).chain([".", "detectorSpecific"]) {
            let Some(holder) = fields::group(detector, place)? else { continue };
            let Some(link) = holder.link("pixel_mask")? else { continue };
            let Object::Dataset(mask) = holder.follow(&link)? else { continue };
            if mask.shape().ends_with(&frame_shape) && mask.len() == frame_shape[0] * frame_shape[1] {
                return Ok(Some(mask));
            } else if self.is_certain && mask.len() > 1 {
                return Err(mask.blame(error!(
                    Request,
                    "the mask has the shape {:?}, but the frames have {frame_shape:?}",
                    mask.shape()
                )));
            }
        }
        Ok(None)
    }

    pub fn geometry(&self) -> Result<Geometry> {
        let detector = self.group.as_slice();
        let is_cxi = self.entry.file().root()?.link("cxi_version")?.is_some()
            || self.entry.link("instrument_1")?.is_some();
        // The first of these that is there, as its number and its units.
        let measure = |groups: &[Group], paths: &[&str]| -> Result<Option<(f64, Option<String>)>> {
            for (group, path) in paths.iter().flat_map(|path| groups.iter().map(move |group| (group, path))) {
                if let Some(dataset) = fields::dataset(group, path)?
                    && let Some(value) = fields::number(&dataset)?
                {
                    // CXI and Lima fix SI units by convention.
                    let implied = (is_cxi || path.starts_with("detector_information"))
                        && !path.starts_with("beam_center");
                    return Ok(Some((
                        value,
                        fields::text(dataset.attribute("units")?)?.or(implied.then(|| "m".into())),
                    )));
                }
            }
            Ok(None)
        };
        let length = |groups: &[Group], paths: &[&str]| -> Result<Option<f64>> {
            Ok(measure(groups, paths)?.and_then(|(value, units)| Some(value / fields::per_metre(&units?)?)))
        };
        let axis = |axis: &str| -> Result<(Option<f64>, Option<f64>)> {
            let size = length(
                detector,
                &[&format!("{axis}_pixel_size"), &format!("detector_information/pixel_size/{axis}size")],
            )?;
            let center = measure(detector, &[&format!("beam_center_{axis}")])?.and_then(|(value, units)| {
                let units = units.unwrap_or_default().to_lowercase();
                if units.is_empty() || units.starts_with("pix") || units == "px" {
                    Some(value)
                } else {
                    Some(value / fields::per_metre(&units)? / size?)
                }
            });
            Ok((size, center.filter(|center| center.is_finite())))
        };
        let ((height, row), (width, column)) = (axis("y")?, axis("x")?);
        let wavelengths = [
            "beam/incident_wavelength",
            "sample/beam/incident_wavelength",
            "beam/wavelength",
            "monochromator/wavelength",
            "source_1/wavelength",
        ];
        let parents = [&self.instruments[..], std::slice::from_ref(&self.entry)].concat();
        let mut wavelength_m = length(&parents, &wavelengths)?;
        // NeXus leaves the names of these groups free.
        for (class, name) in [("NXbeam", "beam"), ("NXmonochromator", "monochromator")] {
            for instrument in &self.instruments {
                if wavelength_m.is_none() {
                    wavelength_m =
                        length(&children(instrument, class, name)?, &["incident_wavelength", "wavelength"])?;
                }
            }
        }
        Ok(Geometry {
            beam_center: row.zip(column).map(Into::into),
            distance_m: length(detector, &["detector_distance", "distance"])?,
            wavelength_m,
            pixel_size_m: height.zip(width).map(Into::into),
        })
    }
}
