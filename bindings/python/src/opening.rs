//! Opening files, stacks and masks.

use std::ffi::OsString;
use std::path::PathBuf;

use h5frames::{FrameStack, Limits, OpenOptions, Result, Source};
use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::group::Group;
use crate::stack::Stack;
use crate::work::detached;

/// The fields of `_recipe.Access`.
#[derive(FromPyObject)]
pub struct Access {
    datasets: Vec<String>,
    channel: Option<String>,
    missing: String,
    allow: Vec<PathBuf>,
    threads: usize,
    io: String,
    limits: Vec<(String, u64)>,
}

impl Access {
    fn options(self) -> Result<OpenOptions> {
        let mut limits = Limits::default();
        self.limits.iter().try_for_each(|(name, value)| limits.set(name, *value))?;
        let options = OpenOptions::new().missing(self.missing.parse()?).io(self.io.parse()?);
        let options = self.allow.into_iter().fold(options.threads(self.threads), OpenOptions::allow);
        let options = self.datasets.into_iter().fold(options.limits(limits), OpenOptions::dataset);
        Ok(self.channel.into_iter().fold(options, OpenOptions::channel))
    }
}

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
pub fn open_stack(py: Python<'_>, sources: Input<Vec<OsString>>, access: Access) -> PyResult<Stack> {
    detached(py, || match sources {
        Input::Memory(bytes) => FrameStack::from_file(&access.options()?.open_storage(bytes)?),
        Input::Disk(names) => access.options()?.open_stack(names),
    })
    .map(Stack)
}

/// Returns the root group.
#[pyfunction]
pub fn open_file(py: Python<'_>, source: Input<OsString>, access: Access) -> PyResult<Group> {
    detached(py, || match source {
        Input::Memory(bytes) => access.options()?.open_storage(bytes)?.root(),
        Input::Disk(name) => access.options()?.open(name)?.root(),
    })
    .map(Group)
}

#[pyfunction]
pub fn read_mask(py: Python<'_>, source: OsString, access: Access) -> PyResult<Bound<'_, PyArray2<bool>>> {
    Ok(detached(py, || h5frames::export::read_mask(source, &access.options()?))?.into_pyarray(py))
}
