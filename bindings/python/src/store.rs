//! Letting the library fetch bytes through Python: from fsspec, or from a file object.
//!
//! A thread of the library takes the GIL only to start a request. It then waits without it, so that it can give up
//! at Ctrl-C, and when the interpreter exits.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use h5frames::{FileState, Reply};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::work::{Fetcher, attach_unless_exiting, is_fetching_stopped};

/// How often a thread that waits for an answer looks whether it should give up.
const PATIENCE: Duration = Duration::from_millis(50);

/// A Python object that follows the protocol `Store` of `_store.py`.
pub struct Store {
    object: Py<PyAny>,
    _fetcher: Fetcher,
}

enum Outcome {
    Bytes(PyBackedBytes, Option<FileState>),
    Http { status: u16, headers: HashMap<String, String>, body: Vec<PyBackedBytes> },
    Names(Vec<String>),
}

/// Takes the outcome of one request, from any Python thread.
#[pyclass(frozen, module = "h5frames._h5frames")]
pub struct Answer(Sender<io::Result<Outcome>>);

#[pymethods]
impl Answer {
    /// `state` is the size and the version of the file that the bytes are of.
    fn data(&self, bytes: PyBackedBytes, state: Option<(u64, Option<String>)>) {
        self.send(Ok(Outcome::Bytes(bytes, state.map(|(size, version)| FileState { size, version }))));
    }

    fn http(&self, status: u16, headers: HashMap<String, String>, body: Vec<PyBackedBytes>) {
        self.send(Ok(Outcome::Http { status, headers, body }));
    }

    fn names(&self, names: Vec<String>) {
        self.send(Ok(Outcome::Names(names)));
    }

    fn fail(&self, kind: &str, message: String) {
        let kind = match kind {
            "missing" => ErrorKind::NotFound,
            "denied" => ErrorKind::PermissionDenied,
            "passing" => ErrorKind::Other,
            _ => ErrorKind::InvalidInput,
        };
        self.send(Err(io::Error::new(kind, message)));
    }
}

impl Answer {
    /// Nobody listens any more if the request was given up.
    fn send(&self, outcome: io::Result<Outcome>) {
        let _ = self.0.send(outcome);
    }
}

impl Store {
    pub fn new(object: Py<PyAny>) -> Self {
        Self { object, _fetcher: Fetcher::new() }
    }

    /// Starts a request, and waits for its outcome.
    fn ask(&self, action: &str, url: &str, offset: u64, len: usize) -> io::Result<Outcome> {
        let stopped = || {
            io::Error::other(h5frames::Error::new(h5frames::ErrorKind::Cancelled, "the read was interrupted"))
        };
        if is_fetching_stopped() {
            return Err(stopped());
        }
        let (sender, receiver) = channel();
        let started = attach_unless_exiting(|py| {
            let request = (action, url, offset, len, Answer(sender));
            let started = self.object.call_method1(py, "start", request);
            started.map(drop).map_err(|error| io::Error::new(ErrorKind::InvalidInput, error.to_string()))
        });
        started.ok_or_else(stopped)??;
        loop {
            match receiver.recv_timeout(PATIENCE) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) if is_fetching_stopped() => return Err(stopped()),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(io::Error::other("no answer came")),
            }
        }
    }

    fn fetch(&self, action: &str, url: &str, offset: u64, buffer: &mut [u8]) -> io::Result<Reply> {
        match self.ask(action, url, offset, buffer.len())? {
            Outcome::Bytes(bytes, state) if bytes.len() <= buffer.len() => {
                buffer[..bytes.len()].copy_from_slice(&bytes);
                Ok(Reply { len: bytes.len(), state })
            }
            Outcome::Http { status, headers, body } => {
                let len = body.iter().map(|piece| piece.len()).sum();
                let header = |name: &str| headers.get(name).map(String::as_str);
                let reply = Reply::of_http(offset, buffer.len(), status, header, len)?;
                let mut rest = &mut buffer[..reply.len];
                for piece in &body {
                    io::Write::write_all(&mut rest, piece)?;
                }
                Ok(reply)
            }
            _ => Err(io::Error::new(ErrorKind::Unsupported, "more came than the range that was asked for")),
        }
    }
}

impl h5frames::Store for Store {
    fn read(&self, url: &str, offset: u64, buffer: &mut [u8]) -> io::Result<Reply> {
        self.fetch("read", url, offset, buffer)
    }

    fn describe(&self, url: &str, head: &mut [u8]) -> io::Result<Reply> {
        self.fetch("describe", url, 0, head)
    }

    fn list(&self, url: &str) -> io::Result<Vec<String>> {
        match self.ask("list", url, 0, 0)? {
            Outcome::Names(names) => Ok(names),
            _ => Err(io::Error::new(ErrorKind::Unsupported, "the folder cannot be listed")),
        }
    }
}
