//! Where some frames lie: the entries that they are in, and the groups that describe their detector.

use std::collections::HashSet;
use std::sync::Arc;

use super::fields::{last_name, parent_path};
use super::outline::{Listed, Node, Outline};
use super::way::Way;
use crate::error::Result;
use crate::hdf5::file::{Dataset, Group};

/// How many of an entry's detectors are asked whether they link to the frames, since each may open a file.
pub const MOST_DETECTORS: usize = 256;

/// What the conventions look at.
#[derive(Clone)]
pub struct Site {
    /// The way that the user came, to the group that holds the link or links to the frames.
    pub way: Way,
    /// The name of that link. It is `data` for a series of links.
    pub name: String,
    /// One of the datasets of the frames, unless all are absent.
    pub frames: Option<Dataset>,
    /// The entries and subentries around the frames, the nearest first.
    pub entries: Vec<Arc<Node>>,
    /// The groups that describe the detector. A file and one that it links to may each have one.
    pub detectors: Vec<Arc<Node>>,
    /// The frames are that detector's for certain, and not just in its entry.
    pub is_certain: bool,
}

impl Site {
    /// The detector is one that encloses the frames or links to them, else their namesake, else the only one.
    pub fn find(way: &Way, name: &str, frames: Option<&Dataset>, outline: &Outline) -> Result<Self> {
        let mut site = Self {
            way: way.clone(),
            name: name.into(),
            frames: frames.cloned(),
            entries: Vec::new(),
            detectors: Vec::new(),
            is_certain: false,
        };
        let ways = site.ways()?;
        for way in &ways {
            if let Some(detector) = enclosing_detector(way, outline)? {
                site.detectors.push(detector);
            }
            for entry in entries_on(way, outline)? {
                add(&mut site.entries, &entry);
            }
        }
        let entries = site.entries.clone();
        let listings = entries.iter().map(|entry| entry.detectors()).collect::<Result<Vec<_>>>()?;
        for listing in &listings {
            // Asking a detector for its data may open a file, which is needless where one encloses the frames.
            if !site.has_detector_beside(listing) {
                for listed in listing.iter().take(MOST_DETECTORS) {
                    if site.is_data_of(&listed.detector) {
                        site.adopt(listed);
                    }
                }
            }
        }
        site.is_certain = !site.detectors.is_empty();
        for listing in &listings {
            if !site.has_detector_beside(listing) {
                site.guess_among(listing, &ways);
            }
        }
        // What the file that the user named says comes first.
        let named_file = way.backwards().last().map(|root| root.group().file().id());
        site.detectors.sort_by_key(|detector| Some(detector.group.file().id()) != named_file);
        Ok(site)
    }

    /// The group that holds the link or links to the frames.
    pub fn holder(&self) -> &Group {
        self.way.group()
    }

    pub fn detector_groups(&self) -> impl Iterator<Item = &Group> {
        self.detectors.iter().map(|detector| &detector.group)
    }

    /// The groups of a class that are in the entries, or in their instruments or samples.
    pub fn components(&self, class: &'static str) -> Result<Vec<Arc<Node>>> {
        let mut found = Vec::new();
        // Many subentries may link to one instrument, which must not be listed again for each.
        let mut seen = HashSet::new();
        for entry in &self.entries {
            for parent in [entry.children("NXinstrument")?, entry.children("NXsample")?].concat() {
                if seen.insert(parent.id()) {
                    found.extend_from_slice(&parent.children(class)?);
                }
            }
            found.extend_from_slice(&entry.children(class)?);
        }
        Ok(found)
    }

    /// The way that the user came, and the ways to where the holder and the frames are stored if links led there.
    fn ways(&self) -> Result<Vec<Way>> {
        let mut places = vec![(self.holder().file(), self.holder().path())];
        if let Some(frames) = &self.frames {
            places.push((frames.file(), parent_path(frames.path())));
        }
        let mut ways = vec![self.way.clone()];
        for (file, path) in places {
            let is_known = |way: &Way| {
                way.path_of("").trim_end_matches('/') == path.trim_end_matches('/')
                    && way.backwards().all(|step| step.group().file().id() == file.id())
            };
            if !ways.iter().any(is_known) {
                ways.extend(Way::from_root(file.root()?).along(path)?);
            }
        }
        Ok(ways)
    }

    /// Whether a detector has been found in the file that lists these.
    fn has_detector_beside(&self, listing: &[Listed]) -> bool {
        let Some(listed) = listing.first() else { return false };
        self.detector_groups().any(|known| known.file().id() == listed.detector.group.file().id())
    }

    /// Whether the frames are a detector's dataset `data`.
    fn is_data_of(&self, detector: &Node) -> bool {
        let Some(frames) = &self.frames else { return false };
        detector.data().is_some_and(|data| data.stored.place.id() == frames.stored.place.id())
    }

    /// Takes a detector for the frames' own, with the subentry that it is in.
    fn adopt(&mut self, listed: &Listed) {
        add(&mut self.detectors, &listed.detector);
        if let Some(subentry) = &listed.subentry {
            add(&mut self.entries, subentry);
        }
    }

    /// Chooses among the detectors of one entry, none of which links to the frames.
    fn guess_among(&mut self, listing: &[Listed], ways: &[Way]) {
        let own_name = self.frames.as_ref().map(|frames| last_name(frames.path()));
        let is_namesake = |listed: &&Listed| {
            let name = listed.detector.name.as_str();
            name == self.name || Some(name) == own_name || ways.iter().any(|way| way.name() == name)
        };
        if let Some(namesake) = listing.iter().find(is_namesake) {
            self.is_certain = true;
            return self.adopt(namesake);
        }
        // Frames in a group called `data` are the entry's main result, so they are its main detector's.
        let is_main_data = self.detectors.is_empty() && ways.iter().any(|way| way.name() == "data");
        let guess = match listing {
            [only] if is_main_data || only.detector.data().is_none() => Some(only),
            _ if is_main_data => listing.iter().find(|listed| listed.detector.name == "detector"),
            _ => None,
        };
        if let Some(listed) = guess {
            self.is_certain |= is_main_data;
            self.adopt(listed);
        }
    }
}

/// Adds a node to a list that does not have its group yet.
fn add(nodes: &mut Vec<Arc<Node>>, node: &Arc<Node>) {
    if nodes.iter().all(|known| known.id() != node.id()) {
        nodes.push(node.clone());
    }
}

fn enclosing_detector(way: &Way, outline: &Outline) -> Result<Option<Arc<Node>>> {
    for step in way.backwards() {
        let node = outline.node(step.name(), step.group())?;
        if node.is_a("NXdetector") {
            return Ok(Some(node));
        }
    }
    Ok(None)
}

/// The entries on a way, the nearest first. The first group after the root counts as one, whatever its class.
pub fn entries_on(way: &Way, outline: &Outline) -> Result<Vec<Arc<Node>>> {
    let mut entries = Vec::new();
    for step in way.backwards() {
        let node = outline.node(step.name(), step.group())?;
        // A way that ends at the root has only that to offer.
        let is_outermost = step.depth() == way.depth().min(1);
        if is_outermost || matches!(&*node.class, "NXentry" | "NXsubentry") {
            entries.push(node);
        }
    }
    Ok(entries)
}
