//! An axis of the frames' dataset from which one index is picked, such as a detector's energy thresholds.

use super::fields;
use crate::error::{Result, bail, ensure};
use crate::hdf5::file::{Dataset, Group};

pub struct Channel {
    pub axis: usize,
    pub index: u64,
    /// Numbers, where the file gives no names.
    pub names: Vec<String>,
}

impl Channel {
    pub fn name(&self) -> &str {
        &self.names[self.index as usize]
    }

    pub fn of(holder: &Group, dataset: &Dataset, wanted: Option<&str>) -> Result<Option<Self>> {
        let (shape, mut axis) = (dataset.shape(), None);
        let mut names = Vec::new();
        if shape.len() >= 4 {
            let listed = fields::dataset(holder, "channel")?
                .filter(|names| names.datatype().is_string() && names.len() <= 1024);
            names = listed.map(|names| names.read_strings(&[])).transpose()?.unwrap_or_default();
            let is_dectris = shape.len() == 4
                && (names.len() as u64 == shape[1] || dataset.attribute("image_nr_low")?.is_some());
            axis = fields::count(holder.attribute("channel_indices")?).map(|axis| axis as usize);
            axis = axis
                .or(fields::texts(holder.attribute("axes")?)?.iter().position(|name| name == "channel"))
                .or(is_dectris.then_some(1));
        }
        let Some(axis) = axis.filter(|axis| *axis < shape.len() - 2 && (1..=1024).contains(&shape[*axis]))
        else {
            ensure!(
                wanted.is_none(),
                ObjectNotFound,
                "there is no channel {}: the frames have no channel axis",
                wanted.unwrap_or_default()
            );
            return Ok(None);
        };
        if names.len() as u64 != shape[axis] {
            names = (0..shape[axis]).map(|index| index.to_string()).collect();
        }
        let find = |name: &str| {
            names
                .iter()
                .position(|known| known == name)
                .or(name.parse().ok().filter(|index| *index < names.len()))
        };
        let index = match wanted {
            Some(name) => match find(name) {
                Some(index) => index,
                None => {
                    bail!(ObjectNotFound, "there is no channel {name}; the channels are {}", names.join(", "))
                }
            },
            None => fields::texts(holder.attribute("default_slice")?)?
                .get(axis)
                .and_then(|name| find(name))
                .unwrap_or(0),
        };
        Ok(Some(Self { axis, index: index as u64, names }))
    }
}
