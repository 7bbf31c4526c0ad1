//! Reading NeXus metadata, any of which may be absent or of an unexpected type.

use crate::dtype::Dtype;
use crate::error::Result;
use crate::geometry::Span;
use crate::hdf5::file::{Attribute, Dataset, Group, Object};

/// Turns "not there" into None, and keeps other errors.
pub fn optional<T>(found: Result<T>) -> Result<Option<T>> {
    match found {
        Err(error) if error.is_absence() || error.kind() == crate::ErrorKind::Missing => Ok(None),
        found => found.map(Some),
    }
}

pub fn group(parent: &Group, path: &str) -> Result<Option<Group>> {
    Ok(optional(parent.get(path))?
        .and_then(|object| if let Object::Group(group) = object { Some(group) } else { None }))
}

pub fn dataset(parent: &Group, path: &str) -> Result<Option<Dataset>> {
    Ok(optional(parent.get(path))?
        .and_then(|object| if let Object::Dataset(dataset) = object { Some(dataset) } else { None }))
}

/// An attribute's strings, whether it is a scalar or an array.
pub fn texts(attribute: Option<Attribute>) -> Result<Vec<String>> {
    attribute
        .filter(|attribute| attribute.datatype().is_string())
        .map_or(Ok(Vec::new()), |attribute| attribute.read_strings())
}

pub fn text(attribute: Option<Attribute>) -> Result<Option<String>> {
    Ok(texts(attribute)?.first().map(|text| text.trim().to_owned()))
}

pub fn class(group: &Group) -> Result<String> {
    Ok(text(group.attribute("NX_class")?)?.unwrap_or_default())
}

/// An attribute's first number, if it is a count.
pub fn count(attribute: Option<Attribute>) -> Option<u64> {
    attribute?.read::<u64>().ok()?.first().copied()
}

fn first_element(dataset: &Dataset) -> Option<Vec<Span>> {
    (dataset.len() > 0).then(|| vec![Span::single(0); dataset.shape().len()])
}

/// A dataset's first number, if it is finite.
pub fn number(dataset: &Dataset) -> Result<Option<f64>> {
    let is_real = dataset.datatype().dtype().is_some_and(|dtype| dtype.kind() != 'c');
    let Some(first) = first_element(dataset).filter(|_| is_real) else { return Ok(None) };
    let values = optional(dataset.read_values(&first, Some(Dtype::F64)))?;
    let value = values
        .and_then(|values| values.as_slice::<f64>()?.first().copied())
        .filter(|value| value.is_finite());
    // 1.12 in float32 means 1.12, and not 1.1200000047683716.
    let shortest = |value: f64| (value as f32).to_string().parse().unwrap_or(value);
    Ok(value
        .map(|value| if dataset.datatype().dtype() == Some(Dtype::F32) { shortest(value) } else { value }))
}

pub fn number_at(parent: &Group, path: &str) -> Result<Option<f64>> {
    dataset(parent, path)?.map_or(Ok(None), |dataset| number(&dataset))
}

/// A dataset's first string.
pub fn text_at(parent: &Group, path: &str) -> Result<Option<String>> {
    let strings = dataset(parent, path)?.filter(|dataset| dataset.datatype().is_string());
    let Some((first, strings)) = strings.as_ref().and_then(first_element).zip(strings) else {
        return Ok(None);
    };
    Ok(optional(strings.read_strings(&first))?.and_then(|mut strings| strings.pop()))
}

/// How many of a unit of length make a metre.
pub fn per_metre(units: &str) -> Option<f64> {
    let units = units.to_lowercase().replace("metre", "meter");
    // The replacement character stands for a micro sign in Latin-1.
    Some(match units.strip_suffix('s').unwrap_or(&units) {
        "m" | "meter" => 1.0,
        "cm" | "centimeter" => 1e2,
        "mm" | "millimeter" => 1e3,
        "um" | "µm" | "μm" | "\u{fffd}m" | "micron" | "micrometer" => 1e6,
        "nm" | "nanometer" => 1e9,
        "a" | "å" | "ang" | "angstrom" | "angstroem" | "ångström" => 1e10,
        "pm" | "picometer" => 1e12,
        _ => return None,
    })
}
