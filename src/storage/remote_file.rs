//! A file in a [`Store`]. Whichever client fetches it, it is retried and watched for changes here.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::backend::{Storage, replaced, truncated_in_mid_read};
use super::store::{FileState, Store};
use crate::error::Error;
use crate::url::message_without_secrets;

/// The request that finds a file's size also brings this much of its start, where most metadata is.
const HEAD_BYTES: usize = 256 << 10;

/// How long to wait before each further attempt.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(50), Duration::from_millis(150), Duration::from_millis(450)];

/// One edition of a file in a [`Store`]. Bytes of any other edition are an error.
pub struct RemoteFile {
    store: Arc<dyn Store>,
    url: String,
    state: FileState,
    head: Vec<u8>,
    /// Whether any reply has come without saying which edition its bytes are of.
    has_blind_replies: AtomicBool,
}

impl RemoteFile {
    /// Opens a file, with one request.
    pub fn open(store: Arc<dyn Store>, url: &str) -> io::Result<Self> {
        let mut head = vec![0; HEAD_BYTES];
        let state = describe(&*store, url, &mut head)?;
        Ok(Self { store, url: url.to_owned(), state, head, has_blind_replies: false.into() })
    }

    /// Makes one request, and says how many bytes it brought. A server may send less than it was asked for.
    fn fetch(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let reply = self.store.read(&self.url, offset, buffer)?;
        match reply.state {
            Some(state) if state != self.state => return Err(io::Error::other(replaced())),
            Some(_) => {}
            None => self.has_blind_replies.store(true, Relaxed),
        }
        if reply.len == 0 {
            return Err(io::Error::other(truncated_in_mid_read()));
        }
        Ok(reply.len)
    }
}

impl Storage for RemoteFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.state.size)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.state.size {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let known = self.head.get(offset as usize..).unwrap_or_default();
        let mut done = known.len().min(buffer.len());
        buffer[..done].copy_from_slice(&known[..done]);
        while done < buffer.len() {
            done += retried(|| self.fetch(&mut buffer[done..], offset + done as u64))?;
        }
        Ok(())
    }

    fn version(&self) -> Option<String> {
        self.state.version.clone()
    }

    fn has_changed(&self) -> io::Result<bool> {
        Ok(self.has_blind_replies.load(Relaxed)
            && describe(&*self.store, &self.url, &mut vec![0])? != self.state)
    }
}

/// Finds a file's state, and cuts `head` down to the bytes that came with it.
fn describe(store: &dyn Store, url: &str, head: &mut Vec<u8>) -> io::Result<FileState> {
    let reply = retried(|| store.describe(url, head))?;
    head.truncate(reply.len);
    head.shrink_to_fit();
    reply.state.ok_or_else(|| io::Error::other("the size of the file is unknown"))
}

/// Makes a request until it succeeds, fails for good, or has failed a few times. The error holds no secret.
pub(super) fn retried<T>(mut request: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    use ErrorKind::{InvalidInput, NotFound, PermissionDenied, Unsupported};
    let mut pauses = PAUSES.iter();
    loop {
        let error = match request() {
            Ok(answer) => return Ok(answer),
            // This crate's own errors, such as that the file has changed, are final and hold no secret.
            Err(error) if error.get_ref().is_some_and(|cause| cause.is::<Error>()) => return Err(error),
            Err(error) => error,
        };
        let is_final = matches!(error.kind(), NotFound | PermissionDenied | Unsupported | InvalidInput);
        match pauses.next() {
            Some(_) if !is_final && cfg!(fuzzing) => {}
            // The pause varies, so that requests that failed together do not all come back together.
            Some(pause) if !is_final => std::thread::sleep(pause.mul_f32(0.75 + fastrand::f32() / 2.0)),
            _ => return Err(io::Error::new(error.kind(), message_without_secrets(&error.to_string()))),
        }
    }
}
