//! The groups around some frames. Each is looked at once, since thousands of datasets may share them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use super::fields;
use crate::error::Result;
use crate::hdf5::file::{Dataset, Group, Link, Object};
use crate::lock::{lock, remembered};

/// A link into another file is data, which must stay unopened, unless its name starts with one of these.
const METADATA_NAMES: [&str; 4] = ["instrument", "detector", "beam", "monochromator"];

/// What tells one object of the open files from any other.
pub type ObjectId = (usize, u64);

/// The nodes of one scan's files.
#[derive(Default)]
pub struct Outline(Mutex<HashMap<(ObjectId, String), Arc<Node>>>);

/// A group, with what has been learnt of it.
pub struct Node {
    pub group: Group,
    /// The name of the link by which it was reached.
    pub name: String,
    /// Its NeXus class, which is empty if it has none.
    pub class: String,
    children: OnceLock<Vec<Arc<Node>>>,
    by_class: Mutex<HashMap<&'static str, Arc<[Arc<Node>]>>>,
    detectors: OnceLock<Vec<Listed>>,
    data: OnceLock<Option<Dataset>>,
}

/// One of an entry's detectors.
pub struct Listed {
    pub detector: Arc<Node>,
    /// The subentry whose instrument has it, unless the entry's own has.
    pub subentry: Option<Arc<Node>>,
}

impl Outline {
    /// The node of a group that a link with this name has led to.
    pub fn node(&self, name: &str, group: &Group) -> Result<Arc<Node>> {
        let key = (group.place.id(), name.to_owned());
        if let Some(known) = lock(&self.0).get(&key) {
            return Ok(known.clone());
        }
        let node = Node::new(name, group.clone())?;
        Ok(lock(&self.0).entry(key).or_insert(node).clone())
    }
}

impl Node {
    fn new(name: &str, group: Group) -> Result<Arc<Self>> {
        let class = fields::class(&group)?;
        Ok(Arc::new(Self {
            group,
            name: name.into(),
            class,
            children: OnceLock::new(),
            by_class: Mutex::default(),
            detectors: OnceLock::new(),
            data: OnceLock::new(),
        }))
    }

    pub fn id(&self) -> ObjectId {
        self.group.place.id()
    }

    /// Whether it has a class such as `NXdetector` or, as in CXI, only a name such as `detector` or `detector_1`.
    pub fn is_a(&self, class: &str) -> bool {
        let stem = self.name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
        self.class == class || class.strip_prefix("NX") == Some(stem)
    }

    /// The groups in it that are of a class.
    pub fn children(&self, class: &'static str) -> Result<Arc<[Arc<Self>]>> {
        let all = remembered(&self.children, || self.list())?;
        let pick = || {
            let mut seen = HashSet::new();
            all.iter().filter(|child| child.is_a(class) && seen.insert(child.id())).cloned().collect()
        };
        Ok(lock(&self.by_class).entry(class).or_insert_with(pick).clone())
    }

    /// The detectors of an entry's instruments, and then those of its subentries.
    pub fn detectors(&self) -> Result<&[Listed]> {
        let list = || {
            let mut listing = Vec::new();
            // Many subentries may link to one instrument, which must not be listed again for each.
            let mut seen_instruments = HashSet::new();
            let mut seen = HashSet::new();
            let subentries = self.children("NXsubentry")?;
            for subentry in std::iter::once(None).chain(subentries.iter().map(Some)) {
                let entry = subentry.map_or(self, Arc::as_ref);
                for instrument in entry.children("NXinstrument")?.iter() {
                    if !seen_instruments.insert(instrument.id()) {
                        continue;
                    }
                    for detector in instrument.children("NXdetector")?.iter() {
                        if seen.insert(detector.id()) {
                            listing.push(Listed { detector: detector.clone(), subentry: subentry.cloned() });
                        }
                    }
                }
            }
            Ok(listing)
        };
        remembered(&self.detectors, list).map(Vec::as_slice)
    }

    /// The groups in it. A link that cannot be followed is passed over.
    fn list(&self) -> Result<Vec<Arc<Self>>> {
        let is_metadata = |link: &Link| {
            link.target_file().is_none() || METADATA_NAMES.iter().any(|name| link.name().starts_with(name))
        };
        let mut links = self.group.links()?;
        links.retain(is_metadata);
        self.group.prefetch(&links);
        let mut children = Vec::new();
        for link in links {
            if let Ok(Object::Group(child)) = self.group.follow(&link) {
                children.push(Self::new(link.name(), child)?);
            }
        }
        Ok(children)
    }

    /// Its dataset `data`, if that can be opened.
    pub fn data(&self) -> Option<&Dataset> {
        self.data.get_or_init(|| self.group.dataset("data").ok()).as_ref()
    }
}
