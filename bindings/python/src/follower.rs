//! The iterator over the frames of a scan that is being written.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use h5frames::{OpenOptions, Request, Selection};
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::array;
use crate::error::OrRaise;
use crate::request::{Settings, fill};
use crate::work::Watch;

/// The frames, and their numbers.
type Batch<'py> = (Bound<'py, PyAny>, Bound<'py, PyArray1<i64>>);

#[pyclass(module = "h5frames._h5frames")]
pub struct Follower(h5frames::Follower);

#[pymethods]
impl Follower {
    #[new]
    fn new(py: Python<'_>, names: Vec<OsString>, settings: Settings, seconds: f64) -> PyResult<Self> {
        let options = OpenOptions::from(fill(py, Request::new(), settings)?);
        let timeout = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        options.follow(names, timeout).map(Self).or_raise(py)
    }

    fn next<'py>(&mut self, py: Python<'py>, most: usize) -> PyResult<Option<Batch<'py>>> {
        let watch = Arc::new(Watch::new());
        let polled = watch.clone();
        self.0.on_progress(move |_| polled.poll(|_| Ok(())));
        let read = |frames: &Selection| Ok((frames.read_values()?, frames.frame_numbers()?));
        let Some((values, numbers)) = watch.run(py, || self.0.next_with(most, read))? else {
            return Ok(None);
        };
        Ok(Some((array::of_values(py, values)?, array::signed(py, &numbers))))
    }

    fn notice(&self) -> Option<String> {
        self.0.notice().map(ToString::to_string)
    }
}
