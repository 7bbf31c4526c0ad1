//! The library's errors as Python exceptions.

use std::ffi::OsStr;
use std::str::FromStr;

use h5frames::Error;
use pyo3::prelude::*;

pub fn exception(py: Python<'_>, error: &Error) -> PyErr {
    let errno = error.io_error().and_then(std::io::Error::raw_os_error);
    let file = error.file().map(AsRef::<OsStr>::as_ref);
    let details = (format!("{:?}", error.kind()), error.to_string(), errno, file, error.frame());
    py.import("h5frames._errors")
        .and_then(|errors| errors.call_method1("exception", details))
        .map_or_else(|failure| failure, PyErr::from_value)
}

pub trait OrRaise<T> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T>;
}

impl<T> OrRaise<T> for h5frames::Result<T> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T> {
        self.map_err(|error| exception(py, &error))
    }
}

/// An argument that the library parses from a string.
pub struct Parsed<T>(pub T);

impl<T: FromStr<Err = Error>> FromPyObject<'_, '_> for Parsed<T> {
    type Error = PyErr;

    fn extract(text: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        text.extract::<&str>()?.parse().map(Self).or_raise(text.py())
    }
}
