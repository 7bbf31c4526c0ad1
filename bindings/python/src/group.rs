//! Groups and their links.

use std::ffi::OsString;

use pyo3::prelude::*;

use crate::dataset::{Attribute, Dataset, Datatype};
use crate::work::detached;

#[pyclass(frozen, module = "h5frames._h5frames")]
pub struct Group(pub h5frames::Group);

#[derive(IntoPyObject)]
enum Object {
    Group(Group),
    Dataset(Dataset),
    Datatype(Datatype),
}

impl Object {
    fn of(object: h5frames::Object) -> h5frames::Result<Self> {
        match object {
            h5frames::Object::Group(group) => Ok(Self::Group(Group(group))),
            h5frames::Object::Dataset(dataset) => Ok(Self::Dataset(Dataset(dataset))),
            h5frames::Object::Datatype(datatype) => Ok(Self::Datatype(Datatype(datatype))),
            _ => Err(h5frames::Error::new(
                h5frames::ErrorKind::Unsupported,
                "the object is of an unknown kind",
            )),
        }
    }
}

#[pymethods]
impl Group {
    #[getter]
    fn path(&self) -> &str {
        self.0.path()
    }

    #[getter]
    fn filename(&self) -> OsString {
        self.0.file().path().into()
    }

    fn root(&self, py: Python<'_>) -> PyResult<Self> {
        detached(py, || self.0.file().root()).map(Self)
    }

    fn attributes(&self, py: Python<'_>) -> PyResult<Vec<Attribute>> {
        Ok(detached(py, || self.0.attributes())?.into_iter().map(Attribute).collect())
    }

    fn attribute(&self, py: Python<'_>, name: &str) -> PyResult<Option<Attribute>> {
        Ok(detached(py, || self.0.attribute(name))?.map(Attribute))
    }

    fn names(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        Ok(detached(py, || self.0.links())?.iter().map(|link| link.name().to_owned()).collect())
    }

    /// The file and the path that the link with this name points to, if there is such a link.
    fn link(&self, py: Python<'_>, name: &str) -> PyResult<Option<(Option<OsString>, Option<String>)>> {
        let link = detached(py, || self.0.link(name))?;
        Ok(link.map(|link| (link.target_file().map(Into::into), link.target_path().map(Into::into))))
    }

    fn get(&self, py: Python<'_>, path: &str) -> PyResult<Object> {
        detached(py, || Object::of(self.0.get(path)?))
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
