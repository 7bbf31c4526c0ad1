//! Opening files and stacks.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use h5frames::{FrameStack, OpenOptions, RemoteFile, Request};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::group::Group;
use crate::request::{Settings, fill};
use crate::stack::Stack;
use crate::store::Store;
use crate::work::detached;

/// The bytes of a file, the name or names of files, or what reads a file object.
#[derive(FromPyObject)]
pub enum Input<T> {
    Memory(PyBackedBytes),
    Named(T),
    FileObject(#[pyo3(from_py_with = store_of)] Store),
}

fn store_of(object: &Bound<'_, PyAny>) -> PyResult<Store> {
    Ok(Store::new(object.clone().unbind()))
}

fn open_file_object(options: &OpenOptions, store: Store) -> h5frames::Result<h5frames::File> {
    options.open_storage(RemoteFile::open(Arc::new(store), "")?)
}

#[pyfunction]
pub fn is_url(name: OsString) -> bool {
    h5frames::is_url(name)
}

#[pyfunction]
pub fn without_secrets(name: PathBuf) -> OsString {
    h5frames::without_secrets(&name).into_owned().into()
}

/// Splits each name at `::` and expands its pattern of files.
#[pyfunction]
pub fn expand(
    py: Python<'_>,
    names: Vec<OsString>,
    settings: Settings,
) -> PyResult<Vec<(OsString, Option<String>)>> {
    let options = OpenOptions::from(fill(py, Request::new(), settings)?);
    let sources = detached(py, || options.expand(names))?;
    Ok(sources.into_iter().map(|source| (source.file.into(), source.path)).collect())
}

#[pyfunction]
pub fn open_stack(py: Python<'_>, sources: Input<Vec<OsString>>, settings: Settings) -> PyResult<Stack> {
    let options = OpenOptions::from(fill(py, Request::new(), settings)?);
    detached(py, || match sources {
        Input::Memory(bytes) => FrameStack::from_file(&options.open_storage(bytes)?),
        Input::Named(names) => options.open_stack(names),
        Input::FileObject(store) => FrameStack::from_file(&open_file_object(&options, store)?),
    })
    .map(Stack)
}

/// Returns the root group.
#[pyfunction]
pub fn open_file(py: Python<'_>, source: Input<OsString>, settings: Settings) -> PyResult<Group> {
    let options = OpenOptions::from(fill(py, Request::new(), settings)?);
    detached(py, || match source {
        Input::Memory(bytes) => options.open_storage(bytes)?.root(),
        Input::Named(name) => options.open(name)?.root(),
        Input::FileObject(store) => open_file_object(&options, store)?.root(),
    })
    .map(Group)
}
