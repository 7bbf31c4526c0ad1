//! Finding the frames beneath a group.

use std::collections::HashSet;

use super::conventions::dectris;
use super::fields;
use crate::error::{Result, error};
use crate::hdf5::file::{Dataset, Group, Link, Object};
use crate::limits::within;
use crate::remedy::Remedy;

pub enum Found {
    /// With the group that holds the link to it.
    Dataset(Group, Dataset),
    /// The `data_NNNNNN` links of a Dectris master, in order.
    Series(Group, Vec<Link>),
}

pub fn discover(start: &Group) -> Result<Found> {
    let is_root = start.path() == "/";
    for path in if is_root { ["entry/data", "entry"] } else { ["data", "."] } {
        let Some(holder) = fields::group(start, path)? else { continue };
        let found = if path == "entry" { None } else { named(&holder, "data")? };
        if let Some(found) = found.map_or_else(|| series(&holder), |found| Ok(Some(found)))? {
            return Ok(found);
        }
    }
    if let Some(found) = by_default(start)? {
        return Ok(found);
    }
    if let Some(holder) = fields::group(start, if is_root { "entry_1/data_1" } else { "data_1" })?
        && let Some(found) = named(&holder, "data")?
    {
        return Ok(found);
    }
    search(start)
}

fn holds_images(dataset: &Dataset) -> bool {
    dataset.shape().len() >= 2 && dataset.datatype().dtype().is_some()
}

/// The images at a path. A link that is there but dangles is an error: those were probably the frames.
fn named(holder: &Group, path: &str) -> Result<Option<Found>> {
    let object = holder
        .link(path)?
        .map_or_else(|| fields::optional(holder.get(path)), |link| holder.follow(&link).map(Some))
        .map_err(|error| match error.kind() {
            crate::ErrorKind::FileNotFound => error
                .with_note(format_args!("the link is {}", holder.path_of(path)))
                .with_remedy(Remedy::choose("dataset", "names frames that are elsewhere")),
            _ => error,
        })?;
    Ok(match object {
        Some(Object::Dataset(dataset)) if holds_images(&dataset) => {
            Some(Found::Dataset(holder.clone(), dataset))
        }
        _ => None,
    })
}

fn series(holder: &Group) -> Result<Option<Found>> {
    let links = dectris::data_links(holder)?;
    Ok((!links.is_empty()).then(|| Found::Series(holder.clone(), links)))
}

/// Follows the `default` attributes to a `signal`.
fn by_default(start: &Group) -> Result<Option<Found>> {
    let mut group = start.clone();
    for _ in 0..start.file().limits().link_hops {
        if let Some(signal) = fields::text(group.attribute("signal")?)? {
            return if dectris::is_data_link(&signal) {
                series(&group)
            } else {
                Ok(named(&group, &signal)?
                    .filter(|found| !matches!(found, Found::Dataset(_, dataset) if is_thin(dataset))))
            };
        }
        let mut next = fields::text(group.attribute("default")?)?;
        if next.is_none()
            && group.path() == "/"
            && let [only] = &group.links()?[..]
        {
            next = Some(only.name().to_owned());
        }
        match next.map(|path| fields::group(&group, &path)).transpose()?.flatten() {
            Some(next) => group = next,
            None => break,
        }
    }
    Ok(None)
}

/// Counters are often stored with trailing axes of length 1.
fn is_thin(dataset: &Dataset) -> bool {
    dataset.shape().iter().rev().take(2).any(|&len| len < 2)
}

/// How likely a dataset is to be the frames; higher is likelier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Thin,
    Image,
    Stack,
    SignalImage,
    /// Also a detector's `data` that cannot be opened.
    DetectorImage,
    DetectorStack,
    SignalStack,
}

fn rank(holder: &Group, name: &str, dataset: Option<&Dataset>) -> Result<Option<Rank>> {
    let is_detectors = || Ok::<_, crate::Error>(name == "data" && fields::class(holder)? == "NXdetector");
    let Some(dataset) = dataset else { return Ok(is_detectors()?.then_some(Rank::DetectorImage)) };
    let is_calibration =
        name.ends_with("mask") || name.starts_with("flatfield") || holder.path().contains("detectorSpecific");
    if !holds_images(dataset) || is_calibration {
        return Ok(None);
    }
    let is_signal = fields::text(holder.attribute("signal")?)?.is_some_and(|signal| signal == name)
        || fields::count(dataset.attribute("signal")?) == Some(1)
        || fields::text(dataset.attribute("signal")?)?.is_some_and(|signal| signal == "1");
    Ok(Some(match (dataset.shape().len() > 2, is_signal, is_detectors()?) {
        _ if is_thin(dataset) => Rank::Thin,
        (true, true, _) => Rank::SignalStack,
        (true, _, true) => Rank::DetectorStack,
        (true, ..) => Rank::Stack,
        (false, _, true) => Rank::DetectorImage,
        (false, true, _) => Rank::SignalImage,
        (false, ..) => Rank::Image,
    }))
}

/// Looks at every object, and then beyond the links to groups in other files if there was nothing.
fn search(start: &Group) -> Result<Found> {
    let (mut candidates, mut unreadable) = (Vec::new(), None);
    let (mut groups, mut seen, mut steps) = (vec![(String::new(), start.clone())], HashSet::new(), 0u64);
    let mut files = Vec::new();
    while candidates.is_empty() && !groups.is_empty() {
        for (prefix, group) in std::mem::take(&mut groups) {
            // An id is only unique while its file is open.
            files.push(group.file().clone());
            let own = if prefix.is_empty() { "" } else { group.path().trim_end_matches('/') };
            let visit = |entry: crate::hdf5::file::Entry| {
                steps += 1;
                within!(start.file().limits(), steps, steps, "the search for frames meets very many objects");
                let path = [&prefix, entry.path.strip_prefix(own).unwrap_or(&entry.path)].concat();
                let dataset = match entry.object {
                    Ok(Object::Dataset(dataset)) => Ok(dataset),
                    Ok(Object::Group(linked)) if entry.link.target_file().is_some() => {
                        groups.push((path, linked));
                        return Ok(());
                    }
                    Ok(_) => return Ok(()),
                    // What is damaged might have been the frames, or their equal.
                    Err(error)
                        if entry.link.target_path().is_none()
                            && error.kind() != crate::ErrorKind::Unsupported =>
                    {
                        return Err(error);
                    }
                    Err(error) => Err(unreadable.insert(error).clone()),
                };
                candidates.extend(
                    rank(&entry.parent, entry.link.name(), dataset.as_ref().ok())?
                        .map(|rank| (rank, path, entry.parent, dataset)),
                );
                Ok(())
            };
            if seen.insert(group.place.id()) {
                group.walk(visit)?;
            }
        }
    }
    let best = candidates.iter().map(|candidate| candidate.0).max();
    let mut ids = HashSet::new();
    candidates.retain(|(rank, .., dataset)| {
        Some(*rank) == best && dataset.as_ref().map_or(true, |dataset| ids.insert(dataset.stored.place.id()))
    });
    let error = match candidates.len() {
        0 => {
            let none = error!(ObjectNotFound, "there are no frames in {}", start.path());
            match unreadable {
                Some(error) if error.kind() == crate::ErrorKind::Forbidden => {
                    error.with_note("the frames may be there")
                }
                Some(error) => none.with_note(format_args!("one link cannot be followed: {error}")),
                None => none,
            }
        }
        1 => {
            return candidates
                .pop()
                .map(|(.., holder, dataset)| Ok(Found::Dataset(holder, dataset?)))
                .expect("there is one");
        }
        count => {
            let listed: Vec<_> = candidates
                .iter()
                .take(12)
                .map(|candidate| &*candidate.1)
                .chain((count > 12).then_some("..."))
                .collect();
            error!(
                Request,
                [Remedy::choose("dataset", "chooses one, or several by a pattern")],
                "{count} datasets could be the frames: {}",
                listed.join(", ")
            )
        }
    };
    Err(error.in_file(start.file().path()))
}
