//! An axis of the frames' dataset from which one index is picked, such as a detector's energy thresholds.

use super::fields;
use crate::error::{Error, Result, ensure, error};
use crate::hdf5::file::Group;
use crate::remedy::Remedy;

/// An axis that is longer than this is not one of channels.
pub const MOST_CHANNELS: u64 = 1 << 14;
/// How many channels an error lists.
const MOST_LISTED: usize = 16;

/// The channel that is read, among all those of its axis.
#[derive(Clone)]
pub struct Channel {
    pub index: u64,
    /// The names of all the channels. They are numbers where the file gives none.
    pub names: Vec<String>,
}

impl Channel {
    pub fn name(&self) -> &str {
        &self.names[self.index as usize]
    }

    /// Picks the channel that is wanted, else the file's default, else the first.
    pub fn pick(holder: &Group, axis: usize, names: Vec<String>, wanted: Option<&str>) -> Result<Self> {
        let find = |name: &str| {
            let by_name = names.iter().position(|known| known == name);
            by_name.or(name.parse().ok().filter(|index| *index < names.len()))
        };
        let index = match wanted {
            Some(name) => find(name).ok_or_else(|| unknown(name, &names))?,
            None => {
                let defaults = fields::texts(holder.attribute("default_slice")?)?;
                defaults.get(axis).and_then(|name| find(name)).unwrap_or(0)
            }
        };
        Ok(Self { index: index as u64, names })
    }
}

/// The names of so many channels: those that a convention implies, those that the holder lists, or numbers.
pub fn names(holder: &Group, count: u64, implied: &[&str]) -> Result<Vec<String>> {
    ensure!(
        (1..=MOST_CHANNELS).contains(&count),
        Request,
        [Remedy::choose("axes", "says which axis is which")],
        "the channel axis has the length {count}, and not 1 to {MOST_CHANNELS}"
    );
    if implied.len() as u64 == count {
        return Ok(implied.iter().map(|name| name.to_string()).collect());
    }
    match listed(holder, count)? {
        Some(names) => Ok(names),
        None => Ok((0..count).map(|index| index.to_string()).collect()),
    }
}

/// The names in the holder's dataset `channel`, if there are so many.
pub fn listed(holder: &Group, count: u64) -> Result<Option<Vec<String>>> {
    match fields::dataset(holder, "channel")? {
        Some(names) if names.datatype().is_string() && names.len() == count && count <= MOST_CHANNELS => {
            names.read_strings(&[]).map(Some)
        }
        _ => Ok(None),
    }
}

fn unknown(wanted: &str, names: &[String]) -> Error {
    let listed = fields::abridged(names, MOST_LISTED);
    error!(
        ObjectNotFound,
        [Remedy::choose("channel", "takes one of those, or its index")],
        "there is no channel {wanted}; the channels are {listed}"
    )
}

/// The error for a channel that is wanted of frames that have none.
pub fn no_axis(wanted: &str) -> Error {
    error!(
        ObjectNotFound,
        [
            Remedy::choose("channel", "is only for frames that have one"),
            Remedy::choose("axes", "marks one with a c")
        ],
        "there is no channel {wanted}: the frames have no channel axis"
    )
}
