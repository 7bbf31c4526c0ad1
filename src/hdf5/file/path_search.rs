//! Finding a path for an object that is known only by its address, as it is behind a reference.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

use crate::error::{ErrorKind, Result};
use crate::hdf5::format::Metadata;
use crate::hdf5::format::group::Links;
use crate::hdf5::format::link::{Link, Target};
use crate::hdf5::format::object_header::ObjectHeader;

/// A breadth-first search along the hard links of one file.
///
/// It stops as soon as it has met the wanted object, and carries on from there for the next. So following every
/// reference in a file lists each group at most once.
#[derive(Default)]
pub struct PathSearch {
    /// The first link by which each address was met.
    met: HashMap<u64, Step>,
    /// The objects that have been met but not listed, some of which are groups.
    waiting: VecDeque<u64>,
    /// The whole search shares one budget for metadata.
    spent: u64,
}

struct Step {
    parent: u64,
    name: String,
    depth: u64,
}

impl PathSearch {
    /// A shortest path to an address. There is none if no link leads there within the limits.
    pub fn path_to(&mut self, metadata: &Metadata, address: u64) -> Result<Option<String>> {
        let root = metadata.superblock.root;
        if self.met.is_empty() {
            self.met.insert(root, Step { parent: root, name: String::new(), depth: 0 });
            self.waiting.push_back(root);
        }
        if !self.met.contains_key(&address) && metadata.spend(self.spent).is_ok() {
            let searched = self.search(metadata, address);
            self.spent = metadata.spent();
            searched?;
        }
        let Some(mut step) = self.met.get(&address) else { return Ok(None) };
        let mut names = Vec::new();
        while step.depth > 0 {
            names.push(step.name.as_str());
            step = &self.met[&step.parent];
        }
        names.reverse();
        Ok(Some(format!("/{}", names.join("/"))))
    }

    fn search(&mut self, metadata: &Metadata, wanted: u64) -> Result<()> {
        while !self.met.contains_key(&wanted)
            && let Some(&parent) = self.waiting.front()
        {
            let links = match links_of(metadata, parent) {
                Ok(links) => links,
                // An object that cannot be listed must not hide the others.
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::Damaged | ErrorKind::Unsupported | ErrorKind::Limit
                    ) =>
                {
                    Vec::new()
                }
                Err(error) => return Err(error),
            };
            self.waiting.pop_front();
            let depth = self.met[&parent].depth + 1;
            for Link { name, target } in links {
                if let Target::Hard(address) = target
                    && let Entry::Vacant(new) = self.met.entry(address)
                {
                    new.insert(Step { parent, name: name.text, depth });
                    if depth <= metadata.limits.nesting {
                        self.waiting.push_back(address);
                    }
                }
            }
        }
        Ok(())
    }
}

/// An object's links in order of name. Only a group has any.
fn links_of(metadata: &Metadata, address: u64) -> Result<Vec<Link>> {
    let Some(links) = Links::of(&ObjectHeader::read(metadata, address)?, metadata)? else {
        return Ok(Vec::new());
    };
    let mut links = links.read(metadata, None)?;
    links.sort_by(|a, b| a.name.bytes().cmp(b.name.bytes()));
    Ok(links)
}
