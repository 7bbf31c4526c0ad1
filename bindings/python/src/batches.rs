//! The iterator over batches.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use h5frames::Selection;
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::array;
use crate::error::OrRaise;

use crate::work::{Busy, detached, supervised};

/// The frames, and their numbers.
type Batch<'py> = (Bound<'py, PyAny>, Bound<'py, PyArray1<i64>>);

#[pyclass(module = "h5frames._h5frames")]
pub struct Batches {
    inner: h5frames::Batches<()>,
    /// Stops the threads that decode ahead.
    cancel: Arc<AtomicBool>,
}

impl Batches {
    pub fn new(
        py: Python<'_>,
        selection: &Selection,
        len: usize,
        seed: Option<u64>,
        sample: Option<u64>,
    ) -> PyResult<Self> {
        let cancel = Arc::new(AtomicBool::new(false));
        let (is_cancelled, busy) = (cancel.clone(), Busy::new());
        let selection = selection.clone().on_progress(move |_| {
            // The observer lives as long as the threads that decode ahead do.
            let _busy = &busy;
            if is_cancelled.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let inner = detached(py, || {
            let batches = selection.untyped_batches(len)?;
            Ok(match (seed, sample) {
                (Some(seed), Some(count)) => batches.sample(count, seed),
                (Some(seed), None) => batches.shuffle(seed),
                (None, _) => batches,
            })
        })?;
        Ok(Self { inner, cancel })
    }
}

#[pymethods]
impl Batches {
    /// How many batches of this epoch are still to come.
    #[getter]
    fn left(&self) -> usize {
        self.inner.len()
    }

    /// A batch that is interrupted comes again.
    fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Batch<'py>>> {
        let (batch, signals) = supervised(py, &self.cancel, || self.inner.next())?;
        let signals = signals.and_then(|()| py.check_signals());
        if signals.is_err() && batch.is_some() {
            self.inner.retry();
        }
        signals?;
        let Some(batch) = batch.transpose().or_raise(py)? else { return Ok(None) };
        let numbers = array::signed(py, batch.frame_numbers());
        Ok(Some((array::of_batch(py, batch)?, numbers)))
    }

    fn set_epoch(&mut self, epoch: u64) {
        self.inner.set_epoch(epoch);
    }

    fn retry(&mut self) {
        self.inner.retry();
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        self.cancel.store(true, Relaxed);
    }
}
