//! Files on a mounted file system.

use std::path::Path;
use std::time::Instant;
use std::{fs, io};

use memmap2::Mmap;

use super::backend::{Io, Storage, read_on_threads};
use super::distance::{Distance, SLOW, wait_since};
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

    /// Has the kernel request all of some ranges at once, where a plain read would wait for one piece after another.
    /// Says whether it could be asked to.
    #[cfg(target_os = "linux")]
    fn announce(&self, ranges: &[(u64, &mut [u8])]) -> bool {
        use rustix::fs::{Advice, fadvise};
        // The kernel cuts longer advice down to its read-ahead size: 128 KiB by default, and twice that for a file
        // that is read in sequence.
        const PIECE: u64 = 256 << 10;
        if ranges.iter().any(|(_, buffer)| buffer.len() as u64 > PIECE / 2) {
            let _ = fadvise(&self.0, 0, None, Advice::Sequential);
        }
        let cut = |(offset, buffer): &(u64, &mut [u8])| {
            crate::geometry::cut(*offset..offset + buffer.len() as u64, PIECE)
        };
        ranges.iter().flat_map(cut).all(|piece| {
            fadvise(&self.0, piece.start, std::num::NonZero::new(piece.end - piece.start), Advice::WillNeed)
                .is_ok()
        })
    }

    #[cfg(not(target_os = "linux"))]
    fn announce(&self, _: &[(u64, &mut [u8])]) -> bool {
        false
    }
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

    /// Announced ranges arrive together, so only the first keeps its reader waiting. If the next ones do too, the
    /// file system ignores announcements, and the rest get threads.
    fn read_ranges(&self, mut ranges: &mut [(u64, &mut [u8])]) -> io::Result<()> {
        const MOST_WAITS_IN_A_ROW: u32 = 3;
        let mut first_wait = None;
        let mut waits_in_a_row = if self.announce(ranges) { 0 } else { MOST_WAITS_IN_A_ROW };
        while waits_in_a_row < MOST_WAITS_IN_A_ROW
            && let Some((offset, buffer)) = ranges.split_off_first_mut()
        {
            let start = Instant::now();
            self.read_exact_at(buffer, *offset)?;
            let wait = wait_since(start, buffer.len());
            let is_long = wait >= SLOW.max(*first_wait.get_or_insert(wait) / 2);
            waits_in_a_row = if is_long { waits_in_a_row + 1 } else { 0 };
        }
        read_on_threads(self, ranges)
    }
}
