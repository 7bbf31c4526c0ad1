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

/// How many [`Fetcher`]s there are.
static FETCHERS: AtomicUsize = AtomicUsize::new(0);
/// How many calls have been interrupted, and are waiting for their work to end.
static INTERRUPTED: AtomicUsize = AtomicUsize::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// How many of the library's threads hold the GIL or wait for it.
static ATTACHED: AtomicUsize = AtomicUsize::new(0);

/// Exists for as long as some work may come to wait for a server or a file object.
pub struct Fetcher(());

impl Fetcher {
    pub fn new() -> Self {
        FETCHERS.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Fetcher {
    fn drop(&mut self) {
        FETCHERS.fetch_sub(1, SeqCst);
    }
}

/// Whether requests should be given up. A request does not know which call it serves, so this holds for all.
pub fn is_fetching_stopped() -> bool {
    INTERRUPTED.load(SeqCst) > 0 || IS_EXITING.load(SeqCst)
}

/// Takes the GIL on one of the library's threads.
pub fn attach_unless_exiting<T>(call: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    ATTACHED.fetch_add(1, SeqCst);
    let result = if IS_EXITING.load(SeqCst) { None } else { Python::try_attach(call) };
    ATTACHED.fetch_sub(1, SeqCst);
    result
}

/// Sees the library's threads out of the interpreter, before it is taken down beneath them.
#[pyfunction]
pub fn stop_fetching(py: Python<'_>) {
    /// In a forked child, the count may include threads that are gone.
    const LONGEST_WAIT: Duration = Duration::from_secs(1);
    IS_EXITING.store(true, SeqCst);
    let start = Instant::now();
    while ATTACHED.load(SeqCst) > 0 && start.elapsed() < LONGEST_WAIT {
        py.detach(|| thread::sleep(Duration::from_millis(1)));
    }
}

/// Whether this is the thread that runs signal handlers, and its work could leave it stuck behind a silent server.
fn needs_supervision(py: Python<'_>) -> PyResult<bool> {
    if FETCHERS.load(SeqCst) == 0 {
        return Ok(false);
    }
    let threading = py.import("threading")?;
    threading.call_method0("main_thread")?.getattr("ident")?.eq(threading.call_method0("get_ident")?)
}

/// Runs work that is brief, or that Ctrl-C can end only while it fetches bytes through Python.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    Watch::new().run(py, work)
}

/// Lets work that calls back on any of its threads be cancelled by an exception on the calling one.
pub struct Watch {
    /// Python runs signal handlers on its main thread only, so the pool's threads never take the GIL.
    caller: ThreadId,
    start: Instant,
    /// When to take the GIL next, in milliseconds from the start.
    due: AtomicU64,
    raised: OnceLock<PyErr>,
    /// Set instead of `raised` while the work runs under supervision.
    cancel: AtomicBool,
}

impl Watch {
    pub fn new() -> Self {
        let due = AtomicU64::new(INTERVAL.as_millis() as u64);
        Self {
            caller: thread::current().id(),
            start: Instant::now(),
            due,
            raised: OnceLock::new(),
            cancel: false.into(),
        }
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
        if self.raised.get().is_some() || self.cancel.load(Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    /// Runs the work that polls this watch.
    pub fn run<T: Send>(&self, py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
        self.run_reporting(py, |_| Ok(()), work)
    }

    /// The same. If the work moves to another thread, this one calls `report` in place of the polls.
    fn run_reporting<T: Send>(
        &self,
        py: Python<'_>,
        report: impl Fn(Python<'_>) -> PyResult<()> + Send,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> PyResult<T> {
        if needs_supervision(py)? {
            let (result, signals) = supervise(py, &self.cancel, report, work)?;
            return signals.and_then(|()| result.or_raise(py));
        }
        let _busy = Busy::new();
        let result = py.detach(work).or_raise(py);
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
    let done = Arc::new(AtomicU64::new(0));
    let shared = (watch.clone(), done.clone(), total.clone(), report.map(|report| report.clone_ref(py)));
    let selection = selection.clone().on_progress(move |progress| {
        let (watch, done, total, report) = &shared;
        done.store(progress.done, Relaxed);
        total.store(progress.total, Relaxed);
        let counts = (progress.done, progress.total);
        watch.poll(|py| report.iter().try_for_each(|report| report.call1(py, counts).map(drop)))
    });
    let report_latest = |py: Python<'_>| match (report, total.load(Relaxed)) {
        (Some(report), total @ 1..) => report.call1(py, (done.load(Relaxed), total)).map(drop),
        _ => Ok(()),
    };
    let result = watch.run_reporting(py, report_latest, || work(&selection))?;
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
    supervise(py, cancel, |_| Ok(()), work)
}

/// The same, and calls `report` whenever it runs the signal handlers.
fn supervise<T: Send>(
    py: Python<'_>,
    cancel: &AtomicBool,
    report: impl Fn(Python<'_>) -> PyResult<()> + Send,
    work: impl FnOnce() -> T + Send,
) -> PyResult<(T, PyResult<()>)> {
    let _busy = Busy::new();
    py.detach(move || {
        thread::scope(|scope| {
            let (running, ended) = channel::<()>();
            let worker = thread::Builder::new().spawn_scoped(scope, move || {
                let _running = running;
                work()
            })?;
            let mut signals = Ok(());
            while signals.is_ok() && ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                signals =
                    Python::try_attach(|py| py.check_signals().and_then(|()| report(py))).unwrap_or(Ok(()));
            }
            cancel.store(signals.is_err(), Relaxed);
            let interruptions = usize::from(signals.is_err());
            INTERRUPTED.fetch_add(interruptions, SeqCst);
            let result = worker.join();
            INTERRUPTED.fetch_sub(interruptions, SeqCst);
            let result = result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            cancel.store(false, Relaxed);
            Ok((result, signals))
        })
    })
}
