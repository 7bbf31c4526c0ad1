//! Files on a mounted file system.

use std::path::Path;
use std::{fs, io};

use memmap2::Mmap;

use super::backend::{Io, Storage, read_on_threads};
use super::distance::Distance;
use super::stamp::Stamp;
use crate::error::Result;
use crate::pages;

/// A file that is read by position.
pub struct DiskFile(fs::File);

impl DiskFile {
    pub fn open(path: &Path) -> Result<(Self, Stamp)> {
        // Merely opening a device or a pipe can block or have effects, so look first, and again afterwards.
        Stamp::of_path(path)?;
        let file = match open_without_blocking(path) {
            // Only a regular file under a file server's lease says this. Its holder now lets go of it.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => fs::File::open(path),
            opened => opened,
        };
        Self::of(file?)
    }

    pub fn of(file: fs::File) -> Result<(Self, Stamp)> {
        let stamp = Stamp::of_metadata(&file.metadata()?)?;
        Ok((Self(file), stamp))
    }

    /// A map of the file, if `io` calls for one.
    pub fn map(&self, io: Io, len: u64, distance: &Distance) -> io::Result<Option<Mmap>> {
        Ok(match io {
            Io::Mmap => Some(pages::map(&self.0)?),
            Io::MmapLocal if self.is_on_a_local_disk() && self.answers_at_once(len, distance) => {
                pages::map(&self.0).ok()
            }
            _ => None,
        })
    }

    /// Page faults wait for a cold disk one at a time, and cannot be timed. So a map is only for a warm one.
    fn answers_at_once(&self, len: u64, distance: &Distance) -> bool {
        // A small file is read in a few requests in any case.
        const LEAST_MAPPED: u64 = 1 << 20;
        if len < LEAST_MAPPED {
            return false;
        }
        for offset in [len / 3, len / 3 * 2] {
            let _ = distance.time(1, || self.read_exact_at(&mut [0], offset));
        }
        !distance.is_distant()
    }

    /// On any other file system, a server that goes away would end the process with `SIGBUS`.
    #[cfg(target_os = "linux")]
    fn is_on_a_local_disk(&self) -> bool {
        const EXT: u32 = 0xef53;
        const XFS: u32 = 0x5846_5342;
        const BTRFS: u32 = 0x9123_683e;
        const F2FS: u32 = 0xf2f5_2010;
        const TMPFS: u32 = 0x0102_1994;
        const OVERLAY: u32 = 0x794c_7630;
        let kind = rustix::fs::fstatfs(&self.0).map(|system| system.f_type as u32);
        matches!(kind, Ok(EXT | XFS | BTRFS | F2FS | TMPFS | OVERLAY))
    }

    #[cfg(not(target_os = "linux"))]
    fn is_on_a_local_disk(&self) -> bool {
        false
    }

    /// Has the kernel request all of a range at once. A plain read would wait for one piece after another.
    #[cfg(target_os = "linux")]
    fn announce(&self, offset: u64, len: u64) {
        // The kernel cuts longer advice down to its read-ahead size, of which this is the default.
        const PIECE: u64 = 128 << 10;
        for piece in crate::geometry::cut(offset..offset + len, PIECE) {
            let len = std::num::NonZero::new(piece.end - piece.start);
            let _ = rustix::fs::fadvise(&self.0, piece.start, len, rustix::fs::Advice::WillNeed);
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn announce(&self, _: u64, _: u64) {}
}

fn open_without_blocking(path: &Path) -> io::Result<fs::File> {
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    {
        use rustix::fs::OFlags;
        let flags = OFlags::NONBLOCK | OFlags::NOCTTY;
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, flags.bits() as i32);
    }
    options.read(true).open(path)
}

impl Storage for DiskFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    #[cfg(unix)]
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(&self.0, buffer, offset)
    }

    #[cfg(windows)]
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let mut done = 0;
        while done < buffer.len() {
            match std::os::windows::fs::FileExt::seek_read(
                &self.0,
                &mut buffer[done..],
                offset + done as u64,
            )? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                more => done += more,
            }
        }
        Ok(())
    }

    /// Some file systems ignore the announcement, so the threads are needed too.
    fn read_ranges(&self, ranges: &mut [(u64, &mut [u8])]) -> io::Result<()> {
        for (offset, buffer) in &*ranges {
            self.announce(*offset, buffer.len() as u64);
        }
        read_on_threads(self, ranges)
    }
}
