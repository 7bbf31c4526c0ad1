//! The boundary: errors and panics become a status and a message.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use h5frames::{Error, ErrorKind, Result};

/// How a call ended. After anything but `H5FRAMES_OK`, `h5frames_last_error` says why.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum h5frames_status {
    /// Success.
    H5FRAMES_OK = 0,
    /// An argument is null or invalid, or the request does not suit the data.
    H5FRAMES_ERROR_REQUEST = 1,
    /// A frame or a rectangle lies outside the data.
    H5FRAMES_ERROR_OUT_OF_RANGE = 2,
    /// A file does not exist.
    H5FRAMES_ERROR_FILE_NOT_FOUND = 3,
    /// A file has no such group, dataset or channel.
    H5FRAMES_ERROR_OBJECT_NOT_FOUND = 4,
    /// Frames were never written, or their file is absent.
    H5FRAMES_ERROR_MISSING = 5,
    /// A file is not HDF5, is truncated or contradicts itself.
    H5FRAMES_ERROR_DAMAGED = 6,
    /// A file changed after it was opened.
    H5FRAMES_ERROR_CHANGED = 7,
    /// A file uses a feature that is not read.
    H5FRAMES_ERROR_UNSUPPORTED = 8,
    /// A name inside a file leads out of the permitted folders.
    H5FRAMES_ERROR_FORBIDDEN = 9,
    /// A limit was reached, or memory ran out.
    H5FRAMES_ERROR_LIMIT = 10,
    /// The operating system refused or failed.
    H5FRAMES_ERROR_IO = 11,
    /// A bug in h5frames.
    H5FRAMES_ERROR_INTERNAL = 12,
}

impl From<ErrorKind> for h5frames_status {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Request => Self::H5FRAMES_ERROR_REQUEST,
            ErrorKind::OutOfRange => Self::H5FRAMES_ERROR_OUT_OF_RANGE,
            ErrorKind::FileNotFound => Self::H5FRAMES_ERROR_FILE_NOT_FOUND,
            ErrorKind::ObjectNotFound => Self::H5FRAMES_ERROR_OBJECT_NOT_FOUND,
            ErrorKind::Missing => Self::H5FRAMES_ERROR_MISSING,
            ErrorKind::Damaged => Self::H5FRAMES_ERROR_DAMAGED,
            ErrorKind::Changed => Self::H5FRAMES_ERROR_CHANGED,
            ErrorKind::Unsupported => Self::H5FRAMES_ERROR_UNSUPPORTED,
            ErrorKind::Forbidden => Self::H5FRAMES_ERROR_FORBIDDEN,
            ErrorKind::Limit => Self::H5FRAMES_ERROR_LIMIT,
            ErrorKind::Io => Self::H5FRAMES_ERROR_IO,
            _ => Self::H5FRAMES_ERROR_INTERNAL,
        }
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The message of the calling thread's latest failure, or "" if it has had none.
///
/// It is UTF-8, and stays valid until that thread fails again or ends.
#[unsafe(no_mangle)]
pub extern "C" fn h5frames_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// An error in the caller's arguments.
pub fn refusal(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::Request, cause)
}

/// Runs some work, and gives the status and the message of an error or a panic.
pub fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T, (h5frames_status, String)> {
    let outcome = catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        let text = h5frames::Escaped(text.unwrap_or("a panic"));
        (h5frames_status::H5FRAMES_ERROR_INTERNAL, format!("a bug in h5frames: {text}"))
    })?;
    outcome.map_err(|error| (error.kind().into(), error.to_string()))
}

/// Runs the body of an exported function, and keeps the message of a failure.
pub fn guard(work: impl FnOnce() -> Result<()>) -> h5frames_status {
    let Err((status, message)) = contain(work) else { return h5frames_status::H5FRAMES_OK };
    // Messages have their control characters escaped. The slot is gone only while the thread is ending.
    let _ = LAST_ERROR.try_with(|last| last.replace(CString::new(message).unwrap_or_default()));
    status
}

#[test]
fn a_panic_becomes_a_status_and_a_message() {
    assert_eq!(guard(|| panic!("{} is\0odd", 7)), h5frames_status::H5FRAMES_ERROR_INTERNAL);
    LAST_ERROR.with_borrow(|message| assert_eq!(**message, *c"a bug in h5frames: 7 is\\u{0}odd"));
}
