//! What a place that keeps files must be able to do.

use std::io;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use super::distance::MOST_IN_FLIGHT;
use crate::error::{Error, Result, bail, error};
use crate::executor;

/// How files on disk are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Io {
    /// Positional reads, so that nothing that happens to a file can end the process.
    #[default]
    Auto,
    /// Always a memory map. The process gets `SIGBUS` if a file shrinks in the middle of a read.
    Mmap,
    /// Always positional reads.
    Read,
    /// A memory map where a local disk answers at once and the threads are few, for a program that handles `SIGBUS`.
    MmapLocal,
}

impl FromStr for Io {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "auto" => Ok(Self::Auto),
            "mmap" => Ok(Self::Mmap),
            "read" => Ok(Self::Read),
            _ => bail!(Request, "io is auto, mmap or read, not {name:?}"),
        }
    }
}

/// The bytes of a file that a program keeps somewhere of its own.
///
/// Anything that is `AsRef<[u8]>` is one already. See [`OpenOptions::opener`](crate::OpenOptions::opener).
/// A storage that is slow to answer is asked for large ranges, from many threads at once.
pub trait Storage: Send + Sync {
    /// The length in bytes.
    fn size(&self) -> io::Result<u64>;

    /// Fills `buffer` with the bytes from `offset` on.
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;

    /// Fills each buffer with the bytes from its offset on. By default, each gets a thread.
    fn read_ranges(&self, ranges: &mut [(u64, &mut [u8])]) -> io::Result<()> {
        read_on_threads(self, ranges)
    }

    /// A tag of the contents as they were when this was opened, such as an ETag.
    ///
    /// A file that has another tag when it is opened again has changed.
    fn version(&self) -> Option<String> {
        None
    }

    /// Whether the contents have changed since this was opened. It is asked at the end of each read.
    fn has_changed(&self) -> io::Result<bool> {
        Ok(false)
    }

    /// All the bytes, if they are in memory; this saves copying them.
    fn as_bytes(&self) -> Option<&[u8]> {
        None
    }
}

impl<T: AsRef<[u8]> + Send + Sync> Storage for T {
    fn size(&self) -> io::Result<u64> {
        Ok(self.as_ref().len() as u64)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        io::Read::read_exact(&mut self.as_ref().get(offset as usize..).unwrap_or_default(), buffer)
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        Some(self.as_ref())
    }
}

/// The error for a file whose name now leads to another one.
pub(super) fn replaced() -> Error {
    error!(Changed, "the file has changed since it was opened: it was replaced")
}

/// The error for a file that ends before bytes that it used to have.
pub(super) fn truncated_in_mid_read() -> Error {
    error!(Changed, "the file was truncated while it was being read")
}

/// Opens the file with a name.
pub type Opener = Arc<dyn Fn(&Path) -> io::Result<Box<dyn Storage>> + Send + Sync>;

/// Reads ranges at the same time, so that they all wait for one round trip.
pub fn read_on_threads(storage: &(impl Storage + ?Sized), ranges: &mut [(u64, &mut [u8])]) -> io::Result<()> {
    let read = |(offset, buffer): &mut (u64, &mut [u8])| Ok(storage.read_exact_at(buffer, *offset));
    let outcomes = executor::map(MOST_IN_FLIGHT, ranges.iter_mut(), read).map_err(io::Error::other)?;
    outcomes.into_iter().collect()
}
