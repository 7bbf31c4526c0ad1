//! The one error type.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use crate::escaped::Escaped;
use crate::remedy::Remedy;
use crate::url::without_secrets;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system refused or failed.
    Io,
    /// A file does not exist.
    FileNotFound,
    /// A file has no such group, dataset, attribute, field or channel.
    ObjectNotFound,
    /// A file is not HDF5, is truncated or contradicts itself.
    Damaged,
    /// A file was truncated, replaced or rewritten after it was opened.
    Changed,
    /// A file uses a feature that this crate does not read.
    Unsupported,
    /// Frames or values were never written, or their file is absent.
    Missing,
    /// A name inside a file leads out of the permitted folders.
    Forbidden,
    /// A frame number or index lies outside the data.
    OutOfRange,
    /// The request contradicts itself or does not suit the data.
    Request,
    /// One of the [`Limits`](crate::Limits) was reached, or memory ran out.
    Limit,
    /// The progress callback asked to stop.
    Cancelled,
}

/// What went wrong, in which file, dataset and frame, and which options would get past it.
///
/// The message is safe to print: control characters that came from a file are escaped.
///
/// ```
/// let error = h5frames::File::open("absent.h5").unwrap_err();
/// assert_eq!(error.kind(), h5frames::ErrorKind::FileNotFound);
/// assert!(error.to_string().contains("absent.h5"));
/// ```
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    cause: String,
    file: Option<PathBuf>,
    object: Option<String>,
    frame: Option<u64>,
    io: Option<std::sync::Arc<io::Error>>,
    remedies: Vec<Remedy>,
}

impl Error {
    /// Makes an error, for use in a registered filter or a callback.
    #[cold]
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            cause: cause.into(),
            file: None,
            object: None,
            frame: None,
            io: None,
            remedies: Vec::new(),
        }))
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause alone, unescaped and without the file, dataset and frame.
    pub fn reason(&self) -> &str {
        &self.0.cause
    }

    /// The file in which it happened.
    pub fn file(&self) -> Option<&Path> {
        self.0.file.as_deref()
    }

    /// The frame of the stack at which it happened.
    pub fn frame(&self) -> Option<u64> {
        self.0.frame
    }

    /// The operating system's error, if that is the cause.
    pub fn io_error(&self) -> Option<&io::Error> {
        self.0.io.as_deref()
    }

    /// The options that would each get past it.
    pub fn remedies(&self) -> &[Remedy] {
        &self.0.remedies
    }

    /// The whole message, with each remedy's option as `spell` writes it. A remedy without a spelling is left out.
    ///
    /// ```
    /// let scan = h5frames::FrameStack::open("fixtures/missing/aborted_master.h5")?;
    /// let error = scan.select().read::<u32>().unwrap_err();
    /// let message = error.worded(|remedy| Some(format!("the menu {}", remedy.option)));
    /// assert!(message.contains("the menu missing leaves it out"));
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn worded(&self, spell: impl Fn(&Remedy) -> Option<String>) -> String {
        let Details { cause, file, object, frame, remedies, .. } = &*self.0;
        let mut message = match (file, object) {
            (Some(file), Some(object)) => format!("{}::{object}: ", file.display()),
            (Some(file), None) => format!("{}: ", file.display()),
            (None, _) => String::new(),
        };
        if let Some(frame) = frame {
            message += &format!("frame {frame}: ");
        }
        message += cause;
        let mut separator = "; ";
        for remedy in remedies {
            if let Some(option) = spell(remedy) {
                message += &format!("{separator}{option} {}", remedy.effect);
                separator = ", and ";
            }
        }
        Escaped(&message).to_string()
    }

    /// Adds an option that would get past it.
    #[must_use]
    pub fn with_remedy(mut self, remedy: Remedy) -> Self {
        if !self.0.remedies.contains(&remedy) {
            self.0.remedies.push(remedy);
        }
        self
    }

    /// Names the file, unless a more specific one is named already.
    #[must_use]
    pub fn in_file(mut self, file: impl AsRef<Path>) -> Self {
        self.0.file.get_or_insert_with(|| without_secrets(file.as_ref()).into_owned());
        self
    }

    /// Names the file and the object, unless more specific ones are named already.
    pub(crate) fn in_object(mut self, file: &Path, object: &str) -> Self {
        if self.0.file.as_deref().is_none_or(|named| named == file) {
            self.0.object.get_or_insert_with(|| object.to_owned());
        }
        self.in_file(file)
    }

    pub(crate) fn at_frame(mut self, frame: u64) -> Self {
        self.0.frame.get_or_insert(frame);
        self
    }

    pub(crate) fn without_frame(mut self) -> Self {
        self.0.frame = None;
        self
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Adds a clause to the cause.
    #[must_use]
    pub fn with_note(mut self, note: impl fmt::Display) -> Self {
        self.0.cause += &format!("; {note}");
        self
    }

    /// Whether a file or an object is simply not there, as opposed to unreadable.
    pub(crate) fn is_absence(&self) -> bool {
        matches!(self.kind(), ErrorKind::FileNotFound | ErrorKind::ObjectNotFound)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(|remedy| Some(remedy.to_string())))
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let error = match error.downcast() {
            Ok(own) => return own,
            Err(error) => error,
        };
        let kind = match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => ErrorKind::FileNotFound,
            _ => ErrorKind::Io,
        };
        let mut new = Self::new(kind, error.to_string());
        new.0.io = Some(error.into());
        new
    }
}

/// Makes an [`Error`] of the named kind from a format string.
///
/// Remedies may stand in brackets before the format string.
macro_rules! error {
    ($kind:ident, [$($remedy:expr),+ $(,)?], $($cause:tt)+) => {
        $crate::error::error!($kind, $($cause)+)$(.with_remedy($remedy))+
    };
    ($kind:ident, $($cause:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($cause)+))
    };
}

/// Returns an [`Error`] of the named kind.
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error::error!($($error)+))
    };
}

/// Returns an [`Error`] of the named kind unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($error:tt)+) => {
        if !$holds {
            $crate::error::bail!($($error)+);
        }
    };
}

pub(crate) use {bail, ensure, error};
