//! Files on disk.

use std::fs;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::{Io, Storage};
use crate::error::{Result, ensure};
use crate::pages;

/// What tells one state of a file from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// Device and inode, where the system has them.
    identity: Option<(u64, u64)>,
    pub len: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Self> {
        Self::of_regular(&fs::metadata(path)?)
    }

    pub(super) fn of_len(len: u64) -> Self {
        Self { identity: None, len, modified: None }
    }

    fn of_regular(metadata: &fs::Metadata) -> Result<Self> {
        ensure!(
            metadata.is_file(),
            Io,
            "this is {}",
            if metadata.is_dir() { "a folder, not a file" } else { "not a regular file" }
        );
        #[cfg(unix)]
        let identity = Some((
            std::os::unix::fs::MetadataExt::dev(metadata),
            std::os::unix::fs::MetadataExt::ino(metadata),
        ));
        #[cfg(not(unix))]
        let identity = None;
        Ok(Self { identity, len: metadata.len(), modified: metadata.modified().ok() })
    }

    /// Whether this is the earlier file, unchanged or, if it may grow, no shorter.
    pub(super) fn follows(&self, earlier: &Self, may_grow: bool) -> bool {
        self == earlier || may_grow && self.identity == earlier.identity && self.len >= earlier.len
    }
}

pub(super) fn open(path: &Path) -> Result<(fs::File, Stamp)> {
    // Merely opening a device or a pipe can block or have effects, so look first, and again afterwards.
    Stamp::of(path)?;
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    {
        use rustix::fs::OFlags;
        std::os::unix::fs::OpenOptionsExt::custom_flags(
            &mut options,
            (OFlags::NONBLOCK | OFlags::NOCTTY).bits() as i32,
        );
    }
    let file = options.read(true).open(path)?;
    let stamp = Stamp::of_regular(&file.metadata()?)?;
    Ok((file, stamp))
}

pub(super) fn map(file: &fs::File, io: Io) -> io::Result<Option<memmap2::Mmap>> {
    Ok(match io {
        Io::Mmap => Some(pages::map(file)?),
        Io::Auto if is_local(file) => pages::map(file).ok(),
        _ => None,
    })
}

/// On network file systems a page fault is a round trip, and a lost server is a `SIGBUS`.
#[cfg(target_os = "linux")]
fn is_local(file: &fs::File) -> bool {
    const REMOTE: [u32; 12] = [
        0x6969,      // NFS
        0x517b,      // SMB
        0xff53_4d42, // CIFS
        0xfe53_4d42, // SMB2
        0x4750_4653, // GPFS
        0x0bd0_0bd0, // Lustre
        0x00c3_6400, // Ceph
        0x1983_0326, // BeeGFS
        0xaad7_aaea, // PanFS
        0x5346_414f, // AFS
        0x0102_1997, // 9P
        0x6573_5546, // FUSE
    ];
    rustix::fs::fstatfs(file).is_ok_and(|system| !REMOTE.contains(&(system.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
fn is_local(_: &fs::File) -> bool {
    true
}

pub(super) struct Positional(pub fs::File);

impl Storage for Positional {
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
}
