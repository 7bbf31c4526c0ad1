//! Following references.

use super::group::Object;
use super::handle::File;
use super::place::Place;
use super::resolve::Trail;
use crate::error::{Result, error};
use crate::hdf5::format::reference::ObjectReference;
use crate::hdf5::format::selection::Selection;
use crate::hdf5::format::text;
use crate::lock::lock;
use crate::storage::reach::Referrer;

impl File {
    /// Opens the object that a reference points to. The reference must have been read from this file.
    ///
    /// The object's path is a shortest one. If no link leads to it, its path is `#` and its address.
    ///
    /// ```
    /// use h5frames::{File, ObjectReference};
    ///
    /// let file = File::open("fixtures/types/structured_new.h5")?;
    /// let references: Vec<Option<ObjectReference>> = file.dataset("pointers")?.read_as()?;
    /// assert_eq!(file.dereference(references[0].as_ref().unwrap())?.path(), "/image");
    /// assert_eq!(references[3], None);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn dereference(&self, reference: &ObjectReference) -> Result<Object> {
        if reference.is_null() {
            return Err(error!(Request, "the reference is null").in_file(self.path()));
        }
        let file = if reference.file.is_empty() {
            self.clone()
        } else {
            self.linked(&reference.file, Referrer::Link)?
        };
        let path = file.path_to(reference.address)?;
        Object::open(Place { file, address: reference.address, path }, &Trail::default()).map(Object::sampled)
    }

    /// Says where a reference from this file points, without opening anything. A null one gives no text.
    ///
    /// The path is followed by the bounds of a region, as in `/image[1:3,2:5]`, or by `@` and an attribute's name.
    pub fn describe(&self, reference: &ObjectReference) -> Result<String> {
        if reference.is_null() {
            return Ok(String::new());
        }
        let mut description = if reference.file.is_empty() {
            self.path_to(reference.address)?
        } else {
            format!("{}::#{}", text(&reference.file), reference.address)
        };
        if reference.is_region() {
            let axes = match self.selection(reference)?.bounds() {
                Some(bounds) => bounds.iter().map(|axis| format!("{}:{}", axis.start, axis.end)).collect(),
                None => vec!["...".to_owned()],
            };
            description += &format!("[{}]", axes.join(","));
        }
        if let Some(name) = reference.attribute_name() {
            description += &format!("@{name}");
        }
        Ok(description)
    }

    /// The selection of a region reference.
    pub(crate) fn selection(&self, reference: &ObjectReference) -> Result<Selection> {
        self.traverse(|metadata| Selection::parse(&mut metadata.cursor(&reference.selection)))
    }

    fn path_to(&self, address: u64) -> Result<String> {
        let path = self.traverse(|metadata| lock(self.path_search()).path_to(metadata, address))?;
        Ok(path.unwrap_or_else(|| format!("#{address}")))
    }
}
