//! Deciding which of a file's absolute names a neighbour with the same last component stands for.
//!
//! When a folder is moved, `/old/run1/frames.h5` may now lie beside the file that names it. But if that file also
//! names `/old/run2/frames.h5`, the neighbour can be only one of the two.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::error::{ErrorKind, Result};
use crate::hdf5::format::global_heap::GlobalHeap;
use crate::hdf5::format::group::Links;
use crate::hdf5::format::layout::Layout;
use crate::hdf5::format::link::Target;
use crate::hdf5::format::object_header::{ObjectHeader, kind};
use crate::hdf5::format::{Metadata, external, mapping};
use crate::storage::reach::{path_from, tidy};

/// Every name of another file that one file holds.
#[derive(Default)]
pub struct Names {
    by_last_component: HashMap<OsString, BTreeSet<PathBuf>>,
    /// The names of virtual sources that hold a block number.
    patterns: BTreeSet<Vec<u8>>,
}

impl Names {
    /// Looks at every object of a file. What cannot be parsed cannot be followed either, so it is passed over.
    pub fn of_file(metadata: &Metadata) -> Result<Self> {
        let mut names = Self::default();
        let mut waiting = vec![metadata.superblock.root];
        let mut seen = HashSet::new();
        while let Some(address) = waiting.pop() {
            if seen.insert(address)
                && let Err(error) = names.add_object(metadata, address, &mut waiting)
                && !matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Unsupported)
            {
                return Err(error);
            }
        }
        Ok(names)
    }

    fn add_object(&mut self, metadata: &Metadata, address: u64, children: &mut Vec<u64>) -> Result<()> {
        let header = ObjectHeader::read(metadata, address)?;
        if let Some(links) = Links::of(&header, metadata)? {
            for link in links.read(metadata, None)? {
                match link.target {
                    Target::Hard(child) => children.push(child),
                    Target::External { file, .. } => self.add(&file),
                    _ => {}
                }
            }
        }
        for segment in
            header.parse(kind::EXTERNAL, |cursor| external::parse(cursor, metadata))?.unwrap_or_default()
        {
            self.add(&segment.name);
        }
        if let Some(Layout::Virtual(Some(id))) = header.parse(kind::LAYOUT, Layout::parse)? {
            let mut heap = GlobalHeap::default();
            for mapping in mapping::parse(metadata.cursor(heap.get(metadata, id)?), metadata.limits)? {
                metadata.spend(mapping.file.len() as u64)?;
                let first = mapping::expand(&mapping.file, 0)?;
                if first == mapping::expand(&mapping.file, 1)? {
                    self.add(&first);
                } else {
                    self.patterns.insert(mapping.file.to_vec());
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, name: &[u8]) {
        let name = tidy(&path_from(name));
        if let Some(last) = name.file_name() {
            self.by_last_component.entry(last.to_owned()).or_default().insert(name);
        }
    }

    /// The other names with the same last component.
    fn rivals(&self, name: &Path) -> BTreeSet<PathBuf> {
        let last = name.file_name().unwrap_or_default();
        let mut rivals = self.by_last_component.get(last).cloned().unwrap_or_default();
        // A pattern can only give this last component for a number that is in it, or else for any number.
        let text = last.to_string_lossy();
        let numbers: Vec<u64> =
            text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect();
        for pattern in &self.patterns {
            let expanded =
                numbers.iter().chain(&[0, 1]).filter_map(|&block| mapping::expand(pattern, block).ok());
            rivals.extend(
                expanded.map(|name| tidy(&path_from(&name))).filter(|other| other.file_name() == Some(last)),
            );
        }
        rivals.remove(name);
        rivals
    }

    /// Another name that a neighbour is at least as likely to stand for.
    ///
    /// The name that ends in more of the neighbour's folders wins: `/new/run1/frames.h5` stands for
    /// `/old/run1/frames.h5` and not for `/old/run2/frames.h5`. A name that leads straight to it beats all others.
    pub fn better_claim(&self, name: &Path, neighbour: &Path) -> Option<PathBuf> {
        let likeness = |name: &Path| match neighbour.ends_with(name) {
            true => usize::MAX,
            false => name.iter().rev().zip(neighbour.iter().rev()).take_while(|(a, b)| a == b).count(),
        };
        let name = tidy(name);
        self.rivals(&name).into_iter().find(|rival| likeness(rival) >= likeness(&name))
    }
}

#[cfg(unix)]
#[test]
fn a_neighbour_stands_for_one_name_at_most() {
    let mut names = Names::default();
    for name in ["/old/run1/frames.h5", "/old/run2/frames.h5", "/old/mask.h5", "/old/dark.h5", "dark.h5"] {
        names.add(name.as_bytes());
    }
    names.patterns.extend([b"/old/%b/module.h5".to_vec(), b"/old/part_%b.h5".to_vec()]);
    for (name, neighbour, stands_for_it) in [
        ("/old/run1/frames.h5", "/new/run1/frames.h5", true),
        ("/old/run2/frames.h5", "/new/run1/frames.h5", false),
        ("/old/run1/frames.h5", "/new/frames.h5", false),
        ("/old/mask.h5", "/new/mask.h5", true),
        ("/old/dark.h5", "/new/dark.h5", false),
        ("/old/7/module.h5", "/new/module.h5", false),
        ("/old/part_7.h5", "/new/part_7.h5", true),
    ] {
        assert_eq!(names.better_claim(name.as_ref(), neighbour.as_ref()).is_none(), stands_for_it, "{name}");
    }
}
