//! What a client for URLs must be able to do, and what the answers of an HTTP server mean.

use std::io::{self, ErrorKind};

/// A client that fetches ranges of the files behind URLs. See [`OpenOptions::store`](crate::OpenOptions::store).
///
/// Each method makes one attempt, and is called from many threads at once. [`ErrorKind::NotFound`] says that a
/// file is missing. `PermissionDenied`, `Unsupported` and `InvalidInput` are final, and anything else is tried again.
pub trait Store: Send + Sync {
    /// Fills `buffer` with the bytes from `offset` on, or with as many as the file has.
    fn read(&self, url: &str, offset: u64, buffer: &mut [u8]) -> io::Result<Reply>;

    /// Finds the file's state, and puts any first bytes that come with it in `head`.
    ///
    /// A store needs its own only if the replies to its reads have no state.
    fn describe(&self, url: &str, head: &mut [u8]) -> io::Result<Reply> {
        self.read(url, 0, head)
    }

    /// The names of the files and folders in a folder.
    fn list(&self, _url: &str) -> io::Result<Vec<String>> {
        Err(cannot_list())
    }
}

pub fn cannot_list() -> io::Error {
    io::Error::new(ErrorKind::Unsupported, "the server cannot list its files, so no pattern can match")
}

/// What a [`Store`] got.
#[derive(Clone, Debug)]
pub struct Reply {
    /// How many bytes came.
    pub len: usize,
    /// The state of the file that they came from, if the same answer told it.
    pub state: Option<FileState>,
}

/// What tells one edition of a file from another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileState {
    /// The length in bytes.
    pub size: u64,
    /// An ETag, or the time of the last change.
    pub version: Option<String>,
}

impl Reply {
    /// Judges the answer to an HTTP request for `asked` bytes from `offset` on.
    ///
    /// `header` looks up a name in lower case. `len` counts the bytes of the body, which need not be read any
    /// further once they are more than `asked`.
    pub fn of_http<'a>(
        offset: u64,
        asked: usize,
        status: u16,
        header: impl Fn(&str) -> Option<&'a str>,
        len: usize,
    ) -> io::Result<Self> {
        let unsupported = |reason: &str| Err(io::Error::new(ErrorKind::Unsupported, reason));
        let version = header("etag").or(header("last-modified")).map(str::to_owned);
        // Some servers send a range with the status 200.
        let status = if status == 200 && header("content-range").is_some() { 206 } else { status };
        let size = match status {
            200 | 206 if header("content-encoding").is_some_and(|encoding| encoding != "identity") => {
                return unsupported("the server compresses the file, so no range of it can be read");
            }
            200 if offset == 0 && len <= asked => len as u64,
            200 => return unsupported("the server ignores requests for ranges; download the file instead"),
            206 => match header("content-range").and_then(start_and_size) {
                Some((start, size)) if start == offset && len <= asked => size,
                _ => return unsupported("the server does not say that it sent the range that was asked for"),
            },
            // The file ends before the range starts.
            416 => return Ok(Self { len: 0, state: Some(FileState { size: offset, version }) }),
            _ => return Err(http_failure(status)),
        };
        Ok(Self { len, state: Some(FileState { size, version }) })
    }
}

/// Reads a header such as `bytes 0-99/1000`.
fn start_and_size(content_range: &str) -> Option<(u64, u64)> {
    let (range, size) = content_range.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, size.parse().ok()?))
}

fn http_failure(status: u16) -> io::Error {
    let (kind, meaning) = match status {
        404 | 410 => (ErrorKind::NotFound, "there is no such file"),
        401 | 403 => (ErrorKind::PermissionDenied, "the server denies access"),
        408 | 429 | 500.. => (ErrorKind::Other, "the server failed or is busy"),
        _ => (ErrorKind::InvalidInput, "the server refuses the request"),
    };
    io::Error::new(kind, format!("{meaning} (HTTP status {status})"))
}
