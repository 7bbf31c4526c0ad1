//! Numbering the frames of a Dectris master's data files, some of which may be absent.

use super::nexus;
use crate::dtype::Dtype;
use crate::error::{Result, ensure, error};
use crate::executor;
use crate::hdf5::file::{Dataset, Group, Link, Object};

const SPECIFIC: &str = "/entry/instrument/detector/detectorSpecific";

pub fn is_data_link(name: &str) -> bool {
    name.strip_prefix("data_")
        .is_some_and(|number| number.len() >= 6 && number.bytes().all(|byte| byte.is_ascii_digit()))
}

pub fn data_links(holder: &Group) -> Result<Vec<Link>> {
    let mut links = holder.links()?;
    links.retain(|link| is_data_link(link.name()));
    links.sort_by_key(|link| link.name().len());
    Ok(links)
}

/// A data file that has been opened.
#[derive(Clone)]
pub struct DataFile {
    pub dataset: Dataset,
    /// Its `image_nr_low`.
    pub low: Option<u64>,
    /// How many frames it holds, or says that it should.
    pub len: u64,
}

impl DataFile {
    pub fn open(holder: &Group, link: &Link) -> Result<Self> {
        let Object::Dataset(dataset) = holder.follow(link)? else {
            return Err(holder.place.blame(error!(Damaged, "{} is not a dataset", link.name())));
        };
        let (low, high) = (
            nexus::count(dataset.attribute("image_nr_low")?),
            nexus::count(dataset.attribute("image_nr_high")?),
        );
        let held = if dataset.shape().len() > 2 { dataset.shape()[0] } else { 1 };
        let declared = low.zip(high).and_then(|(low, high)| high.checked_add(1)?.checked_sub(low));
        Ok(Self { low, len: held.max(declared.unwrap_or(0)), dataset })
    }
}

/// The place of one link in the scan.
pub struct Slot {
    pub link: Link,
    pub len: u64,
    /// None for a file that is absent, unreadable or not yet opened.
    pub dataset: Option<Dataset>,
    /// The `image_nr_low` that this place implies.
    pub low: u64,
}

/// Places the links. A regular series needs only its first and last file opened.
pub fn slots(holder: &Group, links: Vec<Link>, threads: usize) -> Result<Vec<Slot>> {
    let planned = planned(holder)?;
    let open = |at: usize| DataFile::open(holder, &links[at]);
    let mut files: Vec<Option<DataFile>> = vec![None; links.len()];
    let Some((first, head)) = (0..links.len()).find_map(|at| Some((at, open(at).ok()?))) else {
        // Without any data, the plan is all there is.
        let error = (0..links.len()).filter_map(|at| open(at).err()).min_by_key(crate::Error::is_absence);
        let (Some(planned), true) =
            (planned, error.as_ref().is_none_or(crate::Error::is_absence) && frame_format(holder)?.is_some())
        else {
            return Err(error.unwrap_or_else(|| holder.lacks("data_000001")));
        };
        let per_file = planned.div_ceil(links.len() as u64);
        let len = |at: usize| per_file.min(planned.saturating_sub(at as u64 * per_file));
        return Ok(links
            .into_iter()
            .enumerate()
            .map(|(at, link)| Slot { link, len: len(at), dataset: None, low: 1 + at as u64 * per_file })
            .collect());
    };
    let (last, tail) = (first + 1..links.len())
        .rev()
        .find_map(|at| Some((at, open(at).ok()?)))
        .unwrap_or((first, head.clone()));
    let span = |files: usize| head.len.saturating_mul(files as u64);
    let is_regular = match head.low.zip(tail.low) {
        Some((head_low, tail_low)) => tail_low.checked_sub(head_low) == Some(span(last - first)),
        None => planned == span(last).checked_add(tail.len),
    };
    if last > first + 1 && !(is_regular && last > first + 3) {
        let middle = executor::map(threads, first + 1..last, |at| Ok(open(at).ok()))?;
        files.splice(first + 1..last, middle);
    }
    // Any file but the last is full, unless the numbers or the plan show that it was cut short.
    let least = planned.unwrap_or(0).div_ceil(links.len() as u64);
    let per_file = match (head.low, planned) {
        _ if first < last => {
            let between = head.low.zip(tail.low).map_or(0, |(head, tail)| tail.saturating_sub(head));
            Some(head.len.max(between / (last - first) as u64))
        }
        _ if first == 0 => Some(head.len.max(least)),
        (Some(low), _) => Some(low.saturating_sub(1) / first as u64),
        (None, _) if last + 1 < links.len() && head.len >= least => Some(head.len),
        (None, planned) => planned.map(|planned| planned.saturating_sub(head.len) / first as u64),
    };
    let Some(per_file) = per_file else { return open(0).map(|_| Vec::new()) };
    let base = head.low.filter(|_| first == 0).unwrap_or(1);
    // The end of the series is as planned. Without a plan, only a short file shows that it is complete.
    let end = planned.unwrap_or(if tail.len < per_file { 0 } else { u64::MAX });
    (files[first], files[last]) = (Some(head), Some(tail));

    let mut slots: Vec<Slot> = Vec::new();
    let mut next = 0u64;
    for (at, (link, file)) in links.into_iter().zip(files).enumerate() {
        let stated = file.as_ref().and_then(|file| file.low?.checked_sub(base));
        if let Some(previous) = slots.last_mut() {
            // The previous slot reaches up to this one. Only one that was a guess can be too long.
            let start = previous.low - base;
            let full = start.saturating_add(per_file).min(end);
            next = match stated {
                Some(stated) if stated >= next || previous.dataset.is_none() && stated >= start => stated,
                None if at > last => next.max(full),
                _ => next,
            };
            previous.len = next - start;
        }
        let len = file
            .as_ref()
            .map_or(if at < last { per_file } else { per_file.min(end.saturating_sub(next)) }, |file| {
                file.len
            });
        if len == 0 && at > last {
            // A spare link is normal, but not a file that is there and cannot be read.
            nexus::optional(DataFile::open(holder, &link))?;
            break;
        }
        ensure!(
            next.checked_add(len).and_then(|end| end.checked_add(base)).is_some(),
            Damaged,
            "the image numbers of {} are absurd",
            link.name()
        );
        slots.push(Slot { link, len, dataset: file.map(|file| file.dataset), low: next + base });
        next += len;
    }
    Ok(slots)
}

/// `nimages × ntrigger`.
pub fn planned(holder: &Group) -> Result<Option<u64>> {
    let count = |name: &str| nexus::number_at(holder, &format!("{SPECIFIC}/{name}"));
    let (images, triggers) = (count("nimages")?, count("ntrigger")?);
    Ok(images.map(|images| (images * triggers.unwrap_or(1.0)) as u64).filter(|&planned| planned > 0))
}

/// The frames' shape and type as the master states them.
pub fn frame_format(holder: &Group) -> Result<Option<([u64; 2], Dtype)>> {
    let side = |axis: &str| nexus::number_at(holder, &format!("{SPECIFIC}/{axis}_pixels_in_detector"));
    let bits = nexus::number_at(holder, "/entry/instrument/detector/bit_depth_image")?;
    let dtype = bits.and_then(|bits| Dtype::of('u', bits as usize / 8)).unwrap_or(Dtype::U32);
    let mask = || nexus::dataset(holder, &format!("{SPECIFIC}/pixel_mask"));
    let shape = match side("y")?.zip(side("x")?) {
        Some((rows, columns)) => Some([rows as u64, columns as u64]),
        None => mask()?.and_then(|mask| mask.shape().try_into().ok()),
    };
    Ok(shape.map(|shape| (shape, dtype)))
}
