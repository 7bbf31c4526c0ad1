//! Expanding a pattern of paths inside a file.

use super::patterns::{is_pattern, matching};
use super::way::Way;
use crate::error::{Error, Result, error};
use crate::hdf5::file::{Dataset, File, Group, Link, Object};
use crate::limits::within;

/// Part of the way to what a path names.
pub struct Lead {
    way: Way,
    /// The link to follow from there, if a pattern has listed it already.
    link: Option<Link>,
    /// The path after that.
    rest: String,
    /// Whether a pattern led here, so that the rest need not exist.
    is_guess: bool,
}

/// What a lead ends at.
pub enum End {
    Group(Way),
    /// With the way to the group that holds the link to it, and the name of that link.
    Dataset(Way, String, Dataset),
    Other,
}

impl End {
    fn after(way: Way, link: &Link) -> Result<Self> {
        Ok(match way.group().follow(link)? {
            Object::Group(group) => Self::Group(way.then(link.name(), group)),
            Object::Dataset(dataset) => Self::Dataset(way, link.name().into(), dataset),
            _ => Self::Other,
        })
    }
}

/// Expands the patterns in a path. What follows the last one is left to the caller's threads.
pub fn expand(root: &Group, path: &str) -> Result<Vec<Lead>> {
    let mut leads =
        vec![Lead { way: Way::from_root(root.clone()), link: None, rest: String::new(), is_guess: false }];
    for name in path.split('/').filter(|name| !name.is_empty()) {
        if !is_pattern(name) {
            leads.iter_mut().for_each(|lead| lead.rest.extend([name, "/"]));
            continue;
        }
        for lead in std::mem::take(&mut leads) {
            let Some(End::Group(way)) = lead.follow()? else { continue };
            let group = way.group();
            let exact = group.link(name)?;
            let is_guess = lead.is_guess || exact.is_none();
            let links = match exact {
                Some(link) => vec![link],
                None => matching(name, group.links()?, |link| link.name().into()),
            };
            group.prefetch(&links);
            let lead_to = |link| Lead { way: way.clone(), link: Some(link), rest: String::new(), is_guess };
            leads.extend(links.into_iter().map(lead_to));
            within!(root.file().limits(), sources, leads.len(), "{path} matches very many objects");
        }
    }
    Ok(leads)
}

/// The error for a path or a pattern whose leads end at no dataset.
pub fn no_dataset(file: &File, path: &str) -> Error {
    error!(ObjectNotFound, "no dataset has the name or matches the pattern {path}").in_file(file.path())
}

impl Lead {
    /// Goes to its end. None if a pattern led here and the rest does not exist. A link that dangles is an error.
    pub fn follow(&self) -> Result<Option<End>> {
        let mut end = match &self.link {
            Some(link) => End::after(self.way.clone(), link)?,
            None => End::Group(self.way.clone()),
        };
        for name in self.rest.split_terminator('/').filter(|name| *name != ".") {
            let link = if let End::Group(way) = &end { way.group().link(name)? } else { None };
            end = match (end, link) {
                (End::Group(way), Some(link)) => End::after(way, &link)?,
                _ if self.is_guess => return Ok(None),
                (End::Group(way), None) => return Err(way.group().lacks(name)),
                _ => {
                    let error = error!(ObjectNotFound, "what precedes {name} is not a group");
                    return Err(error.in_file(self.way.group().file().path()));
                }
            };
        }
        Ok(Some(end))
    }
}
