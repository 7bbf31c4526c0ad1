//! Visiting everything beneath a group.

use std::collections::HashMap;

use super::group::{Group, Link, Object};
use super::resolve::{STEPS_PER_NESTED_SOURCE, Trail};
use crate::error::Result;
use crate::hdf5::format::link::Target;
use crate::limits::within;

/// How much metadata a walk may read for each byte of the file, on top of the limit for one object.
const METADATA_PER_BYTE: u64 = 256;
/// This many bytes of a path count as one more step against the limit.
const PATH_BYTES_PER_STEP: u64 = 256;

/// One link that [`Group::walk`] met.
#[derive(Debug)]
#[non_exhaustive]
pub struct Entry {
    /// The path by which the walk came to it.
    pub path: String,
    /// The group that holds it.
    pub parent: Group,
    /// The link itself.
    pub link: Link,
    /// What it leads to, or why that cannot be opened or listed.
    pub object: Result<Object>,
    /// For a group that was met before, the path under which its contents were visited.
    pub same_as: Option<String>,
}

impl Group {
    /// Its links, with the headers that they lead to fetched ahead.
    fn links_to_walk(&self) -> Result<Vec<Link>> {
        let links = self.links()?;
        self.prefetch(&links);
        Ok(links)
    }

    /// Visits every link beneath this group, depth first and in order of name.
    ///
    /// Soft and external links are resolved, but only hard links are descended into, and each group once.
    ///
    /// ```
    /// let mut paths = Vec::new();
    /// h5frames::File::open("fixtures/eiger/scan_master.h5")?.root()?.walk(|entry| {
    ///     paths.push(entry.path);
    ///     Ok(())
    /// })?;
    /// assert_eq!(paths[..2], ["/entry", "/entry/data"]);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn walk(&self, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        let limits = self.file().limits();
        let mut seen = HashMap::from([(self.place.id(), self.path().to_owned())]);
        let mut stack = vec![(self.clone(), self.links_to_walk()?.into_iter())];
        let mut steps = 0u64;
        let mut spent = 0u64;
        let allowance = self.file().view()?.len().saturating_mul(METADATA_PER_BYTE);
        while let Some((group, links)) = stack.last_mut() {
            let Some(link) = links.next() else {
                stack.pop();
                continue;
            };
            let trail = Trail::default();
            let path = group.path_of(link.name());
            let mut object = group.step(&link, &trail);
            let mut same_as = None;
            let parent = group.clone();
            // Long names cost more than one step, since every path beneath them repeats them. So do the
            // sources that nested virtual datasets open.
            steps += 1
                + path.len() as u64 / PATH_BYTES_PER_STEP
                + STEPS_PER_NESTED_SOURCE * trail.nested_sources.get();
            within!(limits, steps, steps, "{} holds very many objects", self.file().path().display());
            if !matches!(link.0.target, Target::External { .. }) {
                spent = spent.saturating_add(trail.spent.get().min(limits.metadata_bytes));
            }
            within!(
                limits,
                metadata_bytes,
                spent.saturating_sub(allowance),
                "the links of {} lead to the same metadata again and again",
                self.file().path().display()
            );
            if let (Ok(Object::Group(child)), Target::Hard(_)) = (&object, &link.0.target) {
                same_as = seen.get(&child.place.id()).cloned();
                if same_as.is_none() {
                    seen.insert(child.place.id(), path.clone());
                    let list = || {
                        within!(limits, nesting, stack.len(), "groups are nested {} deep", stack.len());
                        child.links_to_walk()
                    };
                    match list() {
                        Ok(links) => stack.push((child.clone(), links.into_iter())),
                        Err(error) => object = Err(error),
                    }
                }
            }
            visit(Entry { path, parent, link, object, same_as })?;
        }
        Ok(())
    }
}
