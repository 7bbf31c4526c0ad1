//! Dimension scales, by which netCDF-4 and others give a dataset's axes their names and coordinates.

use crate::error::{Result, bail, ensure};
use crate::hdf5::file::{Attribute, Dataset, Object};
use crate::hdf5::format::reference::ObjectReference;

/// A dataset lists the scales of each axis in one attribute, and the labels in another.
const SCALES: &str = "DIMENSION_LIST";
const LABELS: &str = "DIMENSION_LABELS";
/// A scale says that it is one in an attribute, and may give itself a name in another.
const CLASS: &str = "CLASS";
const SCALE_CLASS: &str = "DIMENSION_SCALE";
const NAME: &str = "NAME";

/// What a file says of one axis of a dataset.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Dimension {
    /// The axis's label, which is empty if it has none.
    pub label: String,
    /// The datasets that give coordinates along it.
    pub scales: Vec<Dataset>,
}

impl Dataset {
    /// The label and the scales of each axis.
    ///
    /// ```
    /// let temperature = h5frames::File::open("fixtures/writers/climate.nc")?.dataset("temperature")?;
    /// let time = &temperature.dimensions()?[0].scales[0];
    /// assert_eq!((time.path(), time.scale_name()?), ("/time", Some("time".into())));
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn dimensions(&self) -> Result<Vec<Dimension>> {
        let mut dimensions = vec![Dimension::default(); self.shape().len()];
        if let Some(labels) = self.attribute(LABELS)? {
            for (dimension, label) in dimensions.iter_mut().zip(labels.read_strings()?) {
                dimension.label = label;
            }
        }
        if let Some(scales) = self.attribute(SCALES)? {
            let of_each_axis: Vec<Vec<ObjectReference>> = scales.read_as()?;
            for (dimension, references) in dimensions.iter_mut().zip(of_each_axis) {
                dimension.scales = self.open_scales(&references).map_err(|error| self.blame(error))?;
            }
        }
        Ok(dimensions)
    }

    fn open_scales(&self, references: &[ObjectReference]) -> Result<Vec<Dataset>> {
        /// Each scale is opened and kept, so their number needs a bound. Real axes have one or two.
        const MOST_SCALES: usize = 1024;
        ensure!(
            references.len() <= MOST_SCALES,
            Limit,
            "an axis passes the fixed limit of {MOST_SCALES} scales"
        );
        let open = |reference| match self.file().dereference(reference)? {
            Object::Dataset(scale) => Ok(scale),
            other => bail!(Damaged, "the dimension scale {} is not a dataset", other.path()),
        };
        references.iter().map(open).collect()
    }

    /// Its name as a dimension scale, which may be empty. It has none if it is not a scale.
    pub fn scale_name(&self) -> Result<Option<String>> {
        if first_string(self.attribute(CLASS)?)? != SCALE_CLASS {
            return Ok(None);
        }
        first_string(self.attribute(NAME)?).map(Some)
    }
}

/// The first string of an attribute, or an empty one if there is no such thing.
fn first_string(attribute: Option<Attribute>) -> Result<String> {
    let Some(attribute) = attribute.filter(|attribute| attribute.datatype().is_string()) else {
        return Ok(String::new());
    };
    Ok(attribute.read_strings()?.into_iter().next().unwrap_or_default())
}
