//! Running the library without the GIL, while still answering Ctrl-C.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use h5frames::{Result, Selection};
use pyo3::prelude::*;

use crate::error::OrRaise;

/// How often long work takes the GIL, to run signal handlers and report progress.
const INTERVAL: Duration = Duration::from_millis(100);

static BUSY: AtomicUsize = AtomicUsize::new(0);

/// Exists for as long as some thread may hold one of a stack's locks.
pub struct Busy(());

impl Busy {
    pub fn new() -> Self {
        BUSY.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        BUSY.fetch_sub(1, SeqCst);
    }
}

/// Whether a thread is reading. In a child that has just been forked, that thread never releases its locks.
#[pyfunction]
pub fn is_busy() -> bool {
    BUSY.load(SeqCst) > 0
}

/// Runs work that is brief, or that cannot be cancelled.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let _busy = Busy::new();
    py.detach(work).or_raise(py)
}

/// Lets work that calls back on any of its threads be cancelled by an exception on the calling one.
pub struct Watch {
    /// Python runs signal handlers on its main thread only, so the pool's threads never take the GIL.
    caller: ThreadId,
    start: Instant,
    /// When to take the GIL next, in milliseconds from the start.
    due: AtomicU64,
    raised: OnceLock<PyErr>,
}

impl Watch {
    pub fn new() -> Self {
        let due = AtomicU64::new(INTERVAL.as_millis() as u64);
        Self { caller: thread::current().id(), start: Instant::now(), due, raised: OnceLock::new() }
    }

    /// Runs the signal handlers and `also`, if it is time to.
    pub fn poll(&self, also: impl FnOnce(Python<'_>) -> PyResult<()>) -> ControlFlow<()> {
        if thread::current().id() == self.caller
            && self.start.elapsed().as_millis() as u64 >= self.due.load(Relaxed)
        {
            if let Some(Err(raised)) = Python::try_attach(|py| py.check_signals().and_then(|()| also(py))) {
                let _ = self.raised.set(raised);
            }
            self.due.store((self.start.elapsed() + INTERVAL).as_millis() as u64, Relaxed);
        }
        if self.raised.get().is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Runs the work that polls this watch.
    pub fn run<T: Send>(&self, py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
        let result = detached(py, work);
        self.raised.get().map_or(result, |raised| Err(raised.clone_ref(py)))
    }
}

/// Runs a pass over the frames on this thread. An exception from a signal handler or `report` cancels it.
pub fn watched<T: Send>(
    py: Python<'_>,
    selection: &Selection,
    report: Option<&Py<PyAny>>,
    work: impl FnOnce(&Selection) -> Result<T> + Send,
) -> PyResult<T> {
    let (watch, total) = (Arc::new(Watch::new()), Arc::new(AtomicU64::new(0)));
    let shared = (watch.clone(), total.clone(), report.map(|report| report.clone_ref(py)));
    let selection = selection.clone().on_progress(move |progress| {
        let (watch, total, report) = &shared;
        total.store(progress.total, Relaxed);
        let counts = (progress.done, progress.total);
        watch.poll(|py| report.iter().try_for_each(|report| report.call1(py, counts).map(drop)))
    });
    let result = watch.run(py, || work(&selection))?;
    if let (Some(report), total @ 1..) = (report, total.load(Relaxed)) {
        report.call1(py, (total, total))?;
    }
    Ok(result)
}

/// Runs work that would never call back on this thread on another one, and waits for it.
///
/// If a signal handler raises, `cancel` is set, and the exception comes with whatever the work then returns.
pub fn supervised<T: Send>(
    py: Python<'_>,
    cancel: &AtomicBool,
    work: impl FnOnce() -> T + Send,
) -> PyResult<(T, PyResult<()>)> {
    let _busy = Busy::new();
    py.detach(|| {
        thread::scope(|scope| {
            let (running, ended) = channel::<()>();
            let worker = thread::Builder::new().spawn_scoped(scope, move || {
                let _running = running;
                work()
            })?;
            let mut signals = Ok(());
            while signals.is_ok() && ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                signals = Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()));
            }
            cancel.store(signals.is_err(), Relaxed);
            let result = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            cancel.store(false, Relaxed);
            Ok((result, signals))
        })
    })
}
