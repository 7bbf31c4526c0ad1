//! Groups, their links, and the objects that those lead to.

use std::ffi::OsString;

use h5frames::{Error, ErrorKind};
use pyo3::prelude::*;

use crate::column::Reference;
use crate::dataset::Dataset;
use crate::datatype::Datatype;
use crate::node::Node;
use crate::work::detached;

#[pyclass(frozen, module = "h5frames._h5frames")]
pub struct Group(pub h5frames::Group);

#[pyclass(frozen, module = "h5frames._h5frames")]
pub struct NamedDatatype(h5frames::NamedDatatype);

#[derive(IntoPyObject)]
enum Object {
    Group(Group),
    Dataset(Dataset),
    Datatype(NamedDatatype),
}

impl Object {
    fn of(object: h5frames::Object) -> h5frames::Result<Self> {
        match object {
            h5frames::Object::Group(group) => Ok(Self::Group(Group(group))),
            h5frames::Object::Dataset(dataset) => Ok(Self::Dataset(Dataset(dataset))),
            h5frames::Object::Datatype(datatype) => Ok(Self::Datatype(NamedDatatype(datatype))),
            _ => Err(Error::new(ErrorKind::Unsupported, "the object is of an unknown kind")),
        }
    }
}

/// The root group of the file that holds an object.
#[pyfunction]
pub fn root_of(py: Python<'_>, node: &Node) -> PyResult<Group> {
    detached(py, || node.0.file().root()).map(Group)
}

#[pymethods]
impl NamedDatatype {
    #[getter]
    fn node(&self) -> Node {
        Node(h5frames::Object::Datatype(self.0.clone()))
    }

    #[getter]
    fn datatype(&self) -> Datatype {
        Datatype((*self.0).clone())
    }
}

#[pymethods]
impl Group {
    #[getter]
    fn node(&self) -> Node {
        Node(h5frames::Object::Group(self.0.clone()))
    }

    fn names(&self, py: Python<'_>) -> PyResult<Vec<Vec<u8>>> {
        Ok(detached(py, || self.0.links())?.iter().map(|link| link.name_bytes().to_vec()).collect())
    }

    /// The file and the path that the link with this name points to, if there is such a link.
    fn link(&self, py: Python<'_>, name: &[u8]) -> PyResult<Option<(Option<OsString>, Option<String>)>> {
        let link = detached(py, || self.0.link_bytes(name))?;
        Ok(link.map(|link| (link.target_file().map(Into::into), link.target_path().map(Into::into))))
    }

    fn get(&self, py: Python<'_>, path: &[u8]) -> PyResult<Object> {
        detached(py, || Object::of(self.0.get_bytes(path)?))
    }

    fn dereference(&self, py: Python<'_>, reference: &Reference) -> PyResult<Object> {
        detached(py, || Object::of(self.0.file().dereference(&reference.0)?))
    }

    /// The path and the object of each hard link beneath it, without the groups that were met before.
    fn walk(&self, py: Python<'_>) -> PyResult<Vec<(String, Object)>> {
        let mut found = Vec::new();
        detached(py, || {
            self.0.walk(|entry| {
                if entry.link.target_path().is_none() && entry.same_as.is_none() {
                    found.push((entry.path, Object::of(entry.object?)?));
                }
                Ok(())
            })
        })?;
        Ok(found)
    }
}
