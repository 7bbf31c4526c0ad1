//! The superblock, versions 0 to 3 (specification II.A).

use std::sync::atomic::AtomicU64;

use super::cache_image::CacheImage;
use super::checksum::{self, CHECKSUM_LEN};
use super::cursor::{Cursor, Widths};
use crate::error::{Result, ensure};

pub const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";
/// No superblock is longer than this.
pub const LONGEST: u64 = 128;
/// No file is shorter than this.
const SHORTEST_FILE: usize = 48;

/// Versions 0 and 1 give the versions of three other structures, and a reserved byte.
const OLD_VERSIONS_LEN: usize = 4;
/// They go on with a reserved byte, two node sizes for groups, and flags that nothing uses.
const OLD_SETTINGS_LEN: usize = 9;
/// Version 1 adds a node size for chunks, and two reserved bytes.
const CHUNK_SETTINGS_LEN: usize = 4;

/// The flags of version 3 that any writer sets, and that a single writer sets while it lets others read.
const IS_OPEN_FOR_WRITING: u8 = 1;
const IS_OPEN_FOR_SWMR: u8 = 1 << 2;

#[derive(Debug)]
pub struct Superblock {
    pub widths: Widths,
    /// Where the signature is. Addresses count from here, whatever the stored base says.
    base: u64,
    /// The address of the root group's header.
    pub root: u64,
    /// The address of an object header whose messages describe the whole file.
    pub extension: Option<u64>,
    /// Blocks of metadata that are newer than what lies at their addresses.
    pub(super) cache_image: CacheImage,
    /// A single-writer/multiple-reader session has the file open, or died with it open.
    pub is_live: bool,
    /// Any writer has it open, or died with it open. Only version 3 says so.
    pub is_open: bool,
    /// How long the file was when its writer last brought it up to date.
    pub file_len: u64,
    /// How many blocks have failed their checksums for good.
    pub bad_blocks: AtomicU64,
}

impl Superblock {
    /// Parses the bytes that start with the signature, which was found at `base`.
    pub(super) fn parse(bytes: &[u8], base: u64) -> Result<Self> {
        ensure!(bytes.len() >= SHORTEST_FILE, Damaged, "the file is truncated inside its superblock");
        let mut cursor = Cursor { rest: &bytes[SIGNATURE.len()..], widths: Widths { address: 0, length: 0 } };
        let version = cursor.version(0..=3, "superblock")?;
        let is_old = version < 2;
        if is_old {
            cursor.skip(OLD_VERSIONS_LEN)?;
        }
        let widths = Widths { address: parse_width(&mut cursor)?, length: parse_width(&mut cursor)? };
        cursor.widths = widths;

        let mut extension = None;
        let mut flags = 0;
        let stored_base;
        let stored_end;
        let root;
        if is_old {
            cursor.skip(OLD_SETTINGS_LEN)?;
            if version == 1 {
                cursor.skip(CHUNK_SETTINGS_LEN)?;
            }
            stored_base = cursor.maybe_address()?;
            let _free_space = cursor.maybe_address()?;
            stored_end = cursor.maybe_address()?;
            let _driver_block = cursor.maybe_address()?;
            let _root_name = cursor.length()?;
            root = cursor.address()?;
        } else {
            let stored_flags = cursor.u8()?;
            // Version 2 has the byte too, but readers are to ignore it.
            if version == 3 {
                flags = stored_flags;
            }
            stored_base = cursor.maybe_address()?;
            extension = cursor.maybe_address()?;
            stored_end = cursor.maybe_address()?;
            root = cursor.address()?;
            cursor.skip(CHECKSUM_LEN)?;
            let sealed = &bytes[..bytes.len() - cursor.rest.len()];
            ensure!(checksum::is_sealed(sealed), Damaged, "the superblock fails its checksum");
        }
        // The stored end and base are as the file was written, and a user block may have been added since.
        let len_from_base = stored_end.unwrap_or(0).saturating_sub(stored_base.unwrap_or(0));
        Ok(Self {
            widths,
            base,
            root,
            extension,
            cache_image: CacheImage::default(),
            is_live: flags & IS_OPEN_FOR_SWMR != 0,
            is_open: flags & IS_OPEN_FOR_WRITING != 0,
            file_len: len_from_base.saturating_add(base),
            bad_blocks: 0.into(),
        })
    }

    /// Whether bytes that start with the signature claim that a single writer has the file open, sound or not.
    pub(super) fn claims_a_writer(bytes: &[u8]) -> bool {
        // Version 3 starts with its number, the two widths and the flags.
        matches!(bytes.get(SIGNATURE.len()..), Some([3, _, _, flags, ..]) if flags & IS_OPEN_FOR_WRITING != 0)
    }

    /// The position of an address in the file.
    pub fn offset_of(&self, address: u64) -> u64 {
        address.saturating_add(self.base)
    }
}

fn parse_width(cursor: &mut Cursor) -> Result<usize> {
    let width = cursor.u8()?;
    ensure!(matches!(width, 2 | 4 | 8), Unsupported, "addresses or lengths of {width} bytes are not read");
    Ok(width.into())
}
