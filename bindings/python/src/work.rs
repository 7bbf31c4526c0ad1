//! Running the library without the GIL, while still answering Ctrl-C.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use h5frames::{Progress, Result, Selection};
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

struct Watch {
    /// Python runs signal handlers on its main thread only, so the pool's threads never take the GIL.
    caller: ThreadId,
    start: Instant,
    /// When to take the GIL next, in milliseconds from the start.
    due: AtomicU64,
    total: AtomicU64,
    report: Option<Py<PyAny>>,
    raised: OnceLock<PyErr>,
}

impl Watch {
    fn observe(&self, progress: Progress) -> ControlFlow<()> {
        self.total.store(progress.total, Relaxed);
        if thread::current().id() == self.caller
            && self.start.elapsed().as_millis() as u64 >= self.due.load(Relaxed)
        {
            let polled =
                Python::try_attach(|py| py.check_signals().and_then(|()| self.report(py, progress.done)));
            if let Some(Err(raised)) = polled {
                let _ = self.raised.set(raised);
            }
            self.due.store((self.start.elapsed() + INTERVAL).as_millis() as u64, Relaxed);
        }
        if self.raised.get().is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn report(&self, py: Python<'_>, done: u64) -> PyResult<()> {
        self.report.iter().try_for_each(|report| report.call1(py, (done, self.total.load(Relaxed))).map(drop))
    }
}

/// Runs a pass over the frames on this thread. An exception from a signal handler or `report` cancels it.
pub fn watched<T: Send>(
    py: Python<'_>,
    selection: &Selection,
    report: Option<&Py<PyAny>>,
    work: impl FnOnce(&Selection) -> Result<T> + Send,
) -> PyResult<T> {
    let watch = Arc::new(Watch {
        caller: thread::current().id(),
        start: Instant::now(),
        due: AtomicU64::new(if report.is_some() { 0 } else { INTERVAL.as_millis() as u64 }),
        total: AtomicU64::new(0),
        report: report.map(|report| report.clone_ref(py)),
        raised: OnceLock::new(),
    });
    let observer = watch.clone();
    let selection = selection.clone().on_progress(move |progress| observer.observe(progress));
    let result = detached(py, || work(&selection));
    if let Some(raised) = watch.raised.get() {
        return Err(raised.clone_ref(py));
    }
    if let (Ok(_), total @ 1..) = (&result, watch.total.load(Relaxed)) {
        watch.report(py, total)?;
    }
    result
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
