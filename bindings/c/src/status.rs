//! The boundary: errors and panics become a status and a message.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use h5frames::{Error, ErrorKind, Remedy, Result, Setting};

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
    static LAST_ERROR: RefCell<Option<Error>> = const { RefCell::new(None) };
    // The caller borrows these two messages.
    static LAST_MESSAGE: RefCell<CString> = RefCell::default();
    static LAST_WORDED_MESSAGE: RefCell<CString> = RefCell::default();
}

/// The message of the calling thread's latest failure, or "" if it has had none.
///
/// It is UTF-8, and stays valid until that thread fails again or ends.
#[unsafe(no_mangle)]
pub extern "C" fn h5frames_last_error() -> *const c_char {
    LAST_MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Says how a program's users set an option, or returns null if they cannot.
///
/// `option` is a name such as "missing", and `value` is what to set it to, or null if there is no one value.
/// The result is copied before the next call.
pub type h5frames_spelling =
    Option<unsafe extern "C" fn(option: *const c_char, value: *const c_char) -> *const c_char>;

/// Like `h5frames_last_error`, with each option that would get past the failure in the words of `spell`.
///
/// An option without words is left out, and all are if `spell` is null. The message stays valid until the
/// thread calls this function again or ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn h5frames_last_error_worded(spell: h5frames_spelling) -> *const c_char {
    let Ok(Some(error)) = LAST_ERROR.try_with(|error| error.borrow().clone()) else { return c"".as_ptr() };
    // SAFETY: The caller vouches for its function.
    let message = to_c(error.worded(|remedy| unsafe { spelled(remedy, spell) }));
    let keep = |slot: &RefCell<CString>| {
        slot.replace(message);
        slot.borrow().as_ptr()
    };
    LAST_WORDED_MESSAGE.try_with(keep).unwrap_or(c"".as_ptr())
}

/// # Safety
/// `spell` must return null or a C string.
unsafe fn spelled(remedy: &Remedy, spell: h5frames_spelling) -> Option<String> {
    let option = CString::new(remedy.option).ok()?;
    let value = match &remedy.setting {
        Setting::To(value) => Some(CString::new(value.as_str()).ok()?),
        Setting::On | Setting::Any => None,
    };
    let value_pointer = value.as_deref().map_or(std::ptr::null(), CStr::as_ptr);
    // SAFETY: Both strings outlive the call and the copy of its result, for which the caller vouches.
    unsafe {
        let words = spell?(option.as_ptr(), value_pointer);
        (!words.is_null()).then(|| CStr::from_ptr(words).to_string_lossy().into_owned())
    }
}

/// A message has its control characters escaped, so no zero byte can cut it short.
fn to_c(message: String) -> CString {
    CString::new(message).unwrap_or_default()
}

/// An error in the caller's arguments.
pub fn refusal(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::Request, cause)
}

/// An error or a panic that has reached the boundary.
pub struct Failure {
    pub status: h5frames_status,
    pub error: Error,
}

/// Runs some work, and lets no panic unwind into the caller's language.
pub fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T, Failure> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(outcome) => outcome.map_err(|error| Failure { status: error.kind().into(), error }),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            let cause = format!("a bug in h5frames: {}", text.unwrap_or("a panic"));
            let error = Error::new(ErrorKind::Cancelled, cause);
            Err(Failure { status: h5frames_status::H5FRAMES_ERROR_INTERNAL, error })
        }
    }
}

/// Runs the body of an exported function, and keeps the error of a failure.
pub fn guard(work: impl FnOnce() -> Result<()>) -> h5frames_status {
    let Err(Failure { status, error }) = contain(work) else { return h5frames_status::H5FRAMES_OK };
    // The slots are gone only while the thread is ending.
    let _ = LAST_MESSAGE.try_with(|last| last.replace(to_c(error.to_string())));
    let _ = LAST_ERROR.try_with(|last| last.replace(Some(error)));
    status
}

#[test]
fn a_panic_becomes_a_status_and_a_message() {
    assert_eq!(guard(|| panic!("{} is\0odd", 7)), h5frames_status::H5FRAMES_ERROR_INTERNAL);
    LAST_MESSAGE.with_borrow(|message| assert_eq!(**message, *c"a bug in h5frames: 7 is\\u{0}odd"));
}

#[test]
fn the_caller_words_the_remedies() {
    unsafe extern "C" fn value_alone(_option: *const c_char, value: *const c_char) -> *const c_char {
        value
    }
    let error = refusal("no").with_remedy(Remedy::choose("size", "pads"));
    guard(|| Err(error.with_remedy(Remedy::set("missing", "skip", "omits"))));
    // SAFETY: The function returns null or a C string, and each message is used before the next call.
    unsafe {
        assert_eq!(CStr::from_ptr(h5frames_last_error_worded(Some(value_alone))), c"no; skip omits");
        assert_eq!(CStr::from_ptr(h5frames_last_error_worded(None)), c"no");
    }
}
