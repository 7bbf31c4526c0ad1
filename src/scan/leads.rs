//! Expanding a pattern of paths inside a file.

use super::patterns::{is_pattern, matching};
use crate::error::{Result, error};
use crate::hdf5::file::{Group, Link, Object};
use crate::limits::within;

/// Part of the way to what a path names.
pub struct Lead {
    group: Group,
    /// The link to follow from there, if a pattern has listed it already.
    link: Option<Link>,
    /// The path after that.
    rest: String,
    /// Whether a pattern led here, so that the rest need not exist.
    is_guess: bool,
}

/// Expands the patterns in a path. What follows the last one is left to the caller's threads.
pub fn expand(root: &Group, path: &str) -> Result<Vec<Lead>> {
    let mut leads = vec![Lead { group: root.clone(), link: None, rest: String::new(), is_guess: false }];
    for name in path.split('/').filter(|name| !name.is_empty()) {
        if !is_pattern(name) {
            leads.iter_mut().for_each(|lead| lead.rest.extend([name, "/"]));
            continue;
        }
        for lead in std::mem::take(&mut leads) {
            let Some((_, Object::Group(group))) = lead.follow()? else { continue };
            let exact = group.link(name)?;
            let is_guess = lead.is_guess || exact.is_none();
            let links = match exact {
                Some(link) => vec![link],
                None => matching(name, group.links()?, |link| link.name().into()),
            };
            group.prefetch(&links);
            let lead_to =
                |link| Lead { group: group.clone(), link: Some(link), rest: String::new(), is_guess };
            leads.extend(links.into_iter().map(lead_to));
            within!(root.file().limits(), sources, leads.len(), "{path} matches very many objects");
        }
    }
    Ok(leads)
}

impl Lead {
    /// The group that holds the last link, and the object. None if a guess lacks a link; one that dangles is an error.
    pub fn follow(&self) -> Result<Option<(Group, Object)>> {
        let mut holder = self.group.clone();
        let mut object = match &self.link {
            Some(link) => holder.follow(link)?,
            None => Object::Group(holder.clone()),
        };
        for name in self.rest.split_terminator('/').filter(|name| *name != ".") {
            let link = if let Object::Group(group) = &object { group.link(name)? } else { None };
            match (object, link) {
                (Object::Group(group), Some(link)) => {
                    object = group.follow(&link)?;
                    holder = group;
                }
                _ if self.is_guess => return Ok(None),
                (Object::Group(group), None) => return Err(group.lacks(name)),
                _ => {
                    return Err(error!(ObjectNotFound, "what precedes {name} is not a group")
                        .in_file(holder.file().path()));
                }
            }
        }
        Ok(Some((holder, object)))
    }
}
