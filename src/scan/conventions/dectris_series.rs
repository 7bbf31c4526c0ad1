//! The series of data files that a Dectris master links to.

use super::numbering::{Numbering, Seen, number};
use crate::dtype::Dtype;
use crate::error::{Error, ErrorKind, Result, error};
use crate::executor;
use crate::hdf5::file::{Dataset, Group, Link, Object};
use crate::scan::fields;

/// Up to this many data files between the first and the last are opened at once, however regular the series looks.
const FEW_FILES: usize = 2;
/// The number in the name of a link has at least this many digits.
const FEWEST_DIGITS: usize = 6;
const SPECIFIC: &str = "/entry/instrument/detector/detectorSpecific";

/// Whether a name is like `data_000001`.
pub fn is_data_link(name: &str) -> bool {
    name.strip_prefix("data_").is_some_and(|number| {
        number.len() >= FEWEST_DIGITS && number.bytes().all(|byte| byte.is_ascii_digit())
    })
}

/// A group's links to data files, in the order of their numbers.
pub fn data_links(holder: &Group) -> Result<Vec<Link>> {
    let mut links = holder.links()?;
    links.retain(|link| is_data_link(link.name()));
    // They are sorted by name already, so only the numbers with more digits have to move.
    links.sort_by_key(|link| link.name().len());
    Ok(links)
}

/// A data file that has been opened.
#[derive(Clone)]
pub struct DataFile {
    pub dataset: Dataset,
    pub seen: Seen,
}

impl DataFile {
    pub fn open(holder: &Group, link: &Link) -> Result<Self> {
        let Object::Dataset(dataset) = holder.follow(link)? else {
            return Err(holder.place.blame(error!(Damaged, "{} is not a dataset", link.name())));
        };
        let low = fields::count(dataset.attribute("image_nr_low")?);
        let high = fields::count(dataset.attribute("image_nr_high")?);
        let held = if dataset.shape().len() > 2 { dataset.shape()[0] } else { 1 };
        let declared = low.zip(high).and_then(|(low, high)| high.checked_add(1)?.checked_sub(low));
        Ok(Self { seen: Seen { first_image: low, len: held.max(declared.unwrap_or(0)) }, dataset })
    }
}

/// A data file, or why it cannot be opened. None if that has not been tried.
type Attempt = Option<Result<DataFile>>;

/// What a data file says of itself, if it has been opened.
fn seen_in(attempt: &Attempt) -> Option<Seen> {
    match attempt {
        Some(Ok(file)) => Some(file.seen),
        _ => None,
    }
}

/// The place of one link in the series.
pub struct Slot {
    pub link: Link,
    pub len: u64,
    /// None for a file that is absent, unreadable or not yet opened.
    pub dataset: Option<Dataset>,
    /// The `image_nr_low` that this place implies.
    pub first_image: u64,
}

/// Places the links, with this many threads. 0 keeps to the caller's thread even on distant storage.
pub fn slots(holder: &Group, links: Vec<Link>, threads: usize) -> Result<Vec<Slot>> {
    let planned = planned(holder)?;
    let files = open_enough(holder, &links, planned, threads)?;
    let seen: Vec<Option<Seen>> = files.iter().map(seen_in).collect();
    let failures = || files.iter().flatten().filter_map(|file| file.as_ref().err());
    let has_data = seen.iter().any(Option::is_some);
    // A file that is still being copied is damaged for now.
    let may_come =
        |error: &Error| error.is_absence() || matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Changed);
    // With no data file at all, the master alone must say what the frames will be like.
    let can_be_described = has_data || failures().all(may_come) && frame_format(holder)?.is_some();
    let Some(Numbering { mut first_image, lens }) = number(&seen, planned).filter(|_| can_be_described)
    else {
        // Any other failure says more than an absence.
        let likeliest_cause = failures().min_by_key(|error| error.is_absence());
        return Err(likeliest_cause.cloned().unwrap_or_else(|| holder.lacks("data_000001")));
    };
    // A spare link is normal, but not a file that is there and cannot be read.
    if let Some(Some(Err(error))) = files.get(lens.len()) {
        fields::optional::<()>(Err(error.clone()))?;
    }

    let mut slots = Vec::new();
    for ((link, file), len) in links.into_iter().zip(files).zip(lens) {
        let next = first_image
            .checked_add(len)
            .ok_or_else(|| error!(Damaged, "the image numbers of {} are absurd", link.name()))?;
        let dataset = file.and_then(Result::ok).map(|file| file.dataset);
        slots.push(Slot { link, len, dataset, first_image });
        first_image = next;
    }
    Ok(slots)
}

/// Opens the files that it takes to number the series. For a regular one, those are the first and the last that exist.
fn open_enough(holder: &Group, links: &[Link], planned: Option<u64>, threads: usize) -> Result<Vec<Attempt>> {
    let pool = &holder.file().context().pool;
    let threads = if threads == 0 { 1 } else { pool.waiting_threads(threads) };
    let mut files: Vec<Attempt> = vec![None; links.len()];
    let open = |files: &mut [Attempt], places: Vec<usize>, threads: usize| -> Result<()> {
        let closed: Vec<usize> = places.into_iter().filter(|&at| files[at].is_none()).collect();
        let opened = executor::map(threads, closed.iter(), |&at| Ok(DataFile::open(holder, &links[at])))?;
        closed.into_iter().zip(opened).for_each(|(at, file)| files[at] = Some(file));
        Ok(())
    };
    let seen_at = |files: &[Attempt], at: usize| Some((at, seen_in(&files[at])?));

    // Work inwards from both ends in steps that double, since each may be a round trip.
    let at_once = if pool.distance.is_distant() { threads } else { 1 };
    let mut depth = 0;
    let ((first, head), (last, tail)) = loop {
        let head = (0..depth).find_map(|at| seen_at(&files, at));
        let tail = (links.len() - depth..links.len()).rev().find_map(|at| seen_at(&files, at));
        match head.zip(tail) {
            Some(ends) => break ends,
            None if depth == links.len() => return Ok(files),
            None => {}
        }
        let deeper = (2 * depth + 1).min(links.len());
        let from_the_front = (depth..deeper).filter(|_| head.is_none());
        let from_the_back = (links.len() - deeper..links.len() - depth).filter(|_| tail.is_none());
        let mut places: Vec<usize> = from_the_front.chain(from_the_back).collect();
        places.sort_unstable();
        places.dedup();
        open(&mut files, places, at_once)?;
        depth = deeper;
    };

    // In a regular series, every file from the first to the one before the last holds as many frames as the first.
    let frames_in = |count: usize| head.len.saturating_mul(count as u64);
    let is_regular = match head.first_image.zip(tail.first_image) {
        Some((head_image, tail_image)) => tail_image.checked_sub(head_image) == Some(frames_in(last - first)),
        None => tail.len <= head.len && planned == frames_in(last).checked_add(tail.len),
    };
    if !is_regular || last - first <= FEW_FILES + 1 {
        open(&mut files, (first..last).collect(), threads)?;
    }
    Ok(files)
}

/// How many frames a master announces: `nimages × ntrigger`.
pub fn planned(holder: &Group) -> Result<Option<u64>> {
    let count = |name: &str| fields::number_at(holder, &format!("{SPECIFIC}/{name}"));
    let images = count("nimages")?;
    let triggers = count("ntrigger")?;
    Ok(images.map(|images| (images * triggers.unwrap_or(1.0)) as u64).filter(|&planned| planned > 0))
}

/// The frames' shape and type as the master states them.
pub fn frame_format(holder: &Group) -> Result<Option<([u64; 2], Dtype)>> {
    let side = |axis: &str| fields::number_at(holder, &format!("{SPECIFIC}/{axis}_pixels_in_detector"));
    let bits = fields::number_at(holder, "/entry/instrument/detector/bit_depth_image")?;
    let dtype = bits.and_then(|bits| Dtype::of('u', bits as usize / 8)).unwrap_or(Dtype::U32);
    let mask = || fields::dataset(holder, &format!("{SPECIFIC}/pixel_mask"));
    let shape = match side("y")?.zip(side("x")?) {
        Some((rows, columns)) => Some([rows as u64, columns as u64]),
        None => mask()?.and_then(|mask| mask.shape().try_into().ok()),
    };
    Ok(shape.map(|shape| (shape, dtype)))
}
