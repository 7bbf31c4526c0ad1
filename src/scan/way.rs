//! The groups that were passed on the way to some frames.
//!
//! A group's own path says where it is stored. After a link that is somewhere else, perhaps in another file, than
//! where the user came from, and the mask and the geometry may be in either place.

use std::sync::Arc;

use super::fields;
use crate::error::Result;
use crate::hdf5::file::Group;

/// Links can run in a circle, so a way remembers only this many groups.
const MOST_STEPS: usize = 64;

/// A way from the root of a file to a group. Clones share it.
#[derive(Clone)]
pub struct Way(Arc<Step>);

struct Step {
    before: Option<Way>,
    /// The name of the link that was followed, which is empty at the root.
    name: String,
    group: Group,
    depth: usize,
}

impl Way {
    pub fn from_root(root: Group) -> Self {
        Self(Arc::new(Step { before: None, name: String::new(), group: root, depth: 0 }))
    }

    /// The group at its end.
    pub fn group(&self) -> &Group {
        &self.0.group
    }

    /// The name of the link to that group.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// How many links were followed.
    pub fn depth(&self) -> usize {
        self.0.depth
    }

    /// The way to each of its groups, from the last back to the root.
    pub fn backwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |way| way.0.before.as_ref())
    }

    /// The path along this way to a link in its last group.
    pub fn path_of(&self, name: &str) -> String {
        let mut names: Vec<&str> = self.backwards().map(Self::name).collect();
        names.reverse();
        names.push(name);
        names.join("/")
    }

    /// Goes on to a group that a link with this name has led to.
    pub fn then(&self, name: &str, group: Group) -> Self {
        let before = match &self.0.before {
            Some(before) if self.depth() == MOST_STEPS => before,
            _ => self,
        };
        let depth = before.depth() + 1;
        Self(Arc::new(Step { before: Some(before.clone()), name: name.into(), group, depth }))
    }

    /// Goes on along a path, if there is a group at its end.
    pub fn along(&self, path: &str) -> Result<Option<Self>> {
        let mut way = self.clone();
        if path.starts_with('/') {
            way = Self::from_root(self.group().file().root()?);
        }
        for (count, name) in path.split('/').filter(|name| !matches!(*name, "" | ".")).enumerate() {
            match fields::group(way.group(), name)? {
                Some(group) if count < MOST_STEPS => way = way.then(name, group),
                _ => return Ok(None),
            }
        }
        Ok(Some(way))
    }
}
