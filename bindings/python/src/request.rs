//! Filling the library's request.

use std::ffi::OsString;

use h5frames::{Frames, OptionKind, Request, Values};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::error::{OrRaise, Parsed};
use crate::store::Store;

/// What `_settings.py` makes of an option's value.
#[derive(FromPyObject)]
pub enum Setting<'py> {
    Text(OsString),
    FrameNumbers(PyReadonlyArray1<'py, u64>),
    Array(ArraySetting<'py>),
    /// What fetches URLs.
    Store(Py<PyAny>),
}

/// The type, the shape and the bytes of an array.
#[derive(FromPyObject)]
pub struct ArraySetting<'py>(Parsed<h5frames::Dtype>, Vec<usize>, PyReadonlyArray1<'py, u8>);

impl ArraySetting<'_> {
    pub fn values(&self, py: Python<'_>) -> PyResult<Values> {
        let Self(dtype, shape, bytes) = self;
        Values::from_bytes(dtype.0, shape, bytes.as_slice()?).or_raise(py)
    }
}

/// Each option's name and value, in order.
pub type Settings<'py> = Vec<(String, Setting<'py>)>;

pub fn fill(py: Python<'_>, mut request: Request, settings: Settings) -> PyResult<Request> {
    for (name, setting) in settings {
        match setting {
            Setting::Text(text) => {
                // A scan on disk may have its mask at a URL.
                if h5frames::is_url(&text) && !request.has_store() {
                    request
                        .set_store(Store::new(py.import("h5frames._urls")?.call_method0("Urls")?.unbind()));
                }
                request.set(&name, text).or_raise(py)?;
            }
            Setting::Store(store) => request.set_store(Store::new(store)),
            Setting::FrameNumbers(numbers) => {
                request.set_frames(numbers.as_array().iter().copied().collect::<Frames>())
            }
            Setting::Array(array) => request.set_array(&name, array.values(py)?).or_raise(py)?,
        }
    }
    request.check().or_raise(py)?;
    Ok(request)
}

/// What Python needs to know of an option to translate its value.
#[derive(IntoPyObject)]
pub struct Spec {
    name: &'static str,
    is_switch: bool,
    is_list: bool,
    is_array: bool,
    is_path: bool,
}

#[pyfunction]
pub fn options() -> Vec<Spec> {
    let spec = |option: &h5frames::OptionSpec| Spec {
        name: option.name,
        is_switch: option.kind == OptionKind::Switch,
        is_list: option.kind == OptionKind::List,
        is_array: option.kind == OptionKind::Array,
        is_path: option.is_path(),
    };
    Request::options().iter().map(spec).collect()
}
