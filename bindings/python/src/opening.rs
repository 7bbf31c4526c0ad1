//! Opening files and stacks.

use std::ffi::OsString;

use h5frames::{FrameStack, OpenOptions, Request, Source};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::group::Group;
use crate::request::{Settings, fill};
use crate::stack::Stack;
use crate::work::detached;

/// The bytes of a file, or the name or names of what is on disk.
#[derive(FromPyObject)]
pub enum Input<T> {
    Memory(PyBackedBytes),
    Disk(T),
}

/// Splits each name at `::` and expands its pattern of files.
#[pyfunction]
pub fn expand(py: Python<'_>, names: Vec<OsString>) -> PyResult<Vec<(OsString, Option<String>)>> {
    detached(py, || {
        let mut sources = Vec::new();
        for source in names.iter().map(Source::parse) {
            sources.extend(source.files()?.into_iter().map(|file| (file.into(), source.path.clone())));
        }
        Ok(sources)
    })
}

#[pyfunction]
pub fn open_stack(py: Python<'_>, sources: Input<Vec<OsString>>, settings: Settings) -> PyResult<Stack> {
    let options = OpenOptions::from(fill(py, Request::new(), settings)?);
    detached(py, || match sources {
        Input::Memory(bytes) => FrameStack::from_file(&options.open_storage(bytes)?),
        Input::Disk(names) => options.open_stack(names),
    })
    .map(Stack)
}

/// Returns the root group.
#[pyfunction]
pub fn open_file(py: Python<'_>, source: Input<OsString>, settings: Settings) -> PyResult<Group> {
    let options = OpenOptions::from(fill(py, Request::new(), settings)?);
    detached(py, || match source {
        Input::Memory(bytes) => options.open_storage(bytes)?.root(),
        Input::Disk(name) => options.open(name)?.root(),
    })
    .map(Group)
}
