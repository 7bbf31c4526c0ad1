//! The library's errors as Python exceptions.

use std::ffi::OsStr;
use std::str::FromStr;

use h5frames::{Error, Remedy, Setting};
use pyo3::prelude::*;

/// The same on every system.
const EACCES: i32 = 13;

pub fn exception(py: Python<'_>, error: &Error) -> PyErr {
    let errno = error.io_error().and_then(std::io::Error::raw_os_error);
    // A server's refusal has no number of the system's.
    let is_denied =
        error.io_error().is_some_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied);
    let errno = errno.or(is_denied.then_some(EACCES));
    let file = error.file().map(AsRef::<OsStr>::as_ref);
    let details = (format!("{:?}", error.kind()), message(error), errno, file, error.frame());
    py.import("h5frames._errors")
        .and_then(|errors| errors.call_method1("exception", details))
        .map_or_else(|failure| failure, PyErr::from_value)
}

/// An error's message, with each remedy as a keyword argument.
pub fn message(error: &Error) -> String {
    error.worded(|remedy| Some(keyword(remedy)))
}

fn keyword(Remedy { option, setting, .. }: &Remedy) -> String {
    match (*option, setting) {
        ("field", _) => "fields()".into(),
        (_, Setting::On) => format!("{option}=True"),
        (_, Setting::Any) => format!("{option}=..."),
        ("limit", Setting::To(value)) => format!("limit={{\"{}}}", value.replace('=', "\": ")),
        (_, Setting::To(value)) => format!("{option}={value:?}"),
    }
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
