//! Reading metadata, any of which may be absent or of an unexpected type.

use crate::dtype::Dtype;
use crate::error::{ErrorKind, Result};
use crate::geometry::Span;
use crate::hdf5::file::{Attribute, Dataset, Group, Object};

/// A field with more numbers than this is an array of data, and not a setting.
const MOST_NUMBERS: u64 = 1 << 20;
/// A setting that was logged with each frame counts as one value if it varies by no more than this share.
const JITTER: f64 = 1e-4;

/// Turns "not there" into None, and keeps other errors.
pub fn optional<T>(found: Result<T>) -> Result<Option<T>> {
    match found {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.is_absence() || error.kind() == ErrorKind::Missing => Ok(None),
        Err(error) => Err(error),
    }
}

/// The group at a path. None if nothing is there, or something else.
pub fn group(parent: &Group, path: &str) -> Result<Option<Group>> {
    match optional(parent.get(path))? {
        Some(Object::Group(group)) => Ok(Some(group)),
        _ => Ok(None),
    }
}

/// The dataset at a path. None if nothing is there, or something else.
pub fn dataset(parent: &Group, path: &str) -> Result<Option<Dataset>> {
    match optional(parent.get(path))? {
        Some(Object::Dataset(dataset)) => Ok(Some(dataset)),
        _ => Ok(None),
    }
}

/// The last name in a path.
pub fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A path without its last name. That is empty for what lies in the root.
pub fn parent_path(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// The runs of letters in a text, in lower case: `EIGER2_4m` has `eiger` and `m`.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// Lists the first `most` of some names for a message, with dots for any others.
pub fn abridged(names: &[String], most: usize) -> String {
    let more = if names.len() > most { ", ..." } else { "" };
    names[..names.len().min(most)].join(", ") + more
}

/// An attribute's strings, whether it is a scalar or an array.
pub fn texts(attribute: Option<Attribute>) -> Result<Vec<String>> {
    match attribute {
        Some(attribute) if attribute.datatype().is_string() => attribute.read_strings(),
        _ => Ok(Vec::new()),
    }
}

/// An attribute's first string.
pub fn text(attribute: Option<Attribute>) -> Result<Option<String>> {
    Ok(texts(attribute)?.first().map(|text| text.trim().to_owned()))
}

/// A group's NeXus class, which is empty if it has none.
pub fn class(group: &Group) -> Result<String> {
    Ok(text(group.attribute("NX_class")?)?.unwrap_or_default())
}

/// An attribute's first number, if it is a count.
pub fn count(attribute: Option<Attribute>) -> Option<u64> {
    attribute?.read::<u64>().ok()?.first().copied()
}

/// A dataset's numbers. There are none if it holds anything else, or very many.
pub fn numbers(dataset: &Dataset) -> Result<Vec<f64>> {
    let is_real = dataset.datatype().dtype().is_some_and(|dtype| !dtype.is_complex());
    if !is_real || !(1..=MOST_NUMBERS).contains(&dataset.len()) {
        return Ok(Vec::new());
    }
    let Some(values) = optional(dataset.read_values(&[], Some(Dtype::F64)))? else { return Ok(Vec::new()) };
    Ok(values.as_slice::<f64>().unwrap_or_default().to_vec())
}

/// The one finite number that a dataset holds, once or again and again.
pub fn number(dataset: &Dataset) -> Result<Option<f64>> {
    let numbers = numbers(dataset)?;
    let Some(&first) = numbers.first().filter(|first| first.is_finite()) else { return Ok(None) };
    if !numbers.iter().all(|other| (other - first).abs() <= JITTER * first.abs()) {
        return Ok(None);
    }
    if dataset.datatype().dtype() == Some(Dtype::F32) {
        // 1.12 in float32 means 1.12, and not 1.1200000047683716.
        return Ok((first as f32).to_string().parse().ok());
    }
    Ok(Some(first))
}

/// The [`number`] in the dataset at a path.
pub fn number_at(parent: &Group, path: &str) -> Result<Option<f64>> {
    match dataset(parent, path)? {
        Some(dataset) => number(&dataset),
        None => Ok(None),
    }
}

/// A dataset's first string, unless it is blank.
pub fn text_at(parent: &Group, path: &str) -> Result<Option<String>> {
    let Some(strings) = dataset(parent, path)? else { return Ok(None) };
    if !strings.datatype().is_string() || strings.len() == 0 {
        return Ok(None);
    }
    let first = vec![Span::single(0); strings.shape().len()];
    let text = optional(strings.read_strings(&first))?.and_then(|mut strings| strings.pop());
    Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
}

/// The strings at those of some paths that have one. They only describe, so one that cannot be read is left out.
pub fn descriptions(parent: &Group, paths: &[&str]) -> Vec<String> {
    paths.iter().filter_map(|path| text_at(parent, path).ok().flatten()).collect()
}
