//! The superblock, versions 0 to 3 (specification II.A).

use std::sync::atomic::AtomicU64;

use super::{Cursor, ReadAt, Widths, checksum};
use crate::error::{Result, bail, ensure};

const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

#[derive(Debug)]
pub struct Superblock {
    pub widths: Widths,
    /// Where the signature is. Addresses count from here, whatever the stored base says.
    base: u64,
    pub root: u64,
    pub extension: Option<u64>,
    /// A single-writer/multiple-reader session has the file open, or died with it open.
    pub is_live: bool,
    /// How many blocks have failed their checksums for good.
    pub bad_blocks: AtomicU64,
}

impl Superblock {
    /// Looks at the start of the file and behind each possible user block.
    pub fn find(file: &dyn ReadAt, file_len: u64) -> Result<Self> {
        let places = std::iter::once(0).chain((9..63).map(|power| 1 << power));
        for base in places.take_while(|base| base + 8 <= file_len) {
            let bytes = file.read_at(base, (file_len - base).min(128) as usize)?;
            if bytes.starts_with(SIGNATURE) {
                ensure!(bytes.len() >= 48, Damaged, "the file is truncated inside its superblock");
                return Self::parse(&bytes, base);
            }
        }
        bail!(Damaged, "this is not an HDF5 file{}", if file_len == 0 { ": it is empty" } else { "" })
    }

    fn parse(bytes: &[u8], base: u64) -> Result<Self> {
        let mut cursor = Cursor { rest: &bytes[SIGNATURE.len()..], widths: Widths { address: 0, length: 0 } };
        let version = cursor.version(0..=3, "superblock")?;
        cursor.skip(if version < 2 { 4 } else { 0 })?;
        let widths = Widths { address: cursor.u8()?.into(), length: cursor.u8()?.into() };
        for width in [widths.address, widths.length] {
            ensure!(
                [2, 4, 8].contains(&width),
                Unsupported,
                "addresses or lengths of {width} bytes are not read"
            );
        }
        cursor.widths = widths;
        if version < 2 {
            // Node sizes and flags, four addresses, and the name of the root's symbol table entry.
            let root =
                cursor.skip(9 + 4 * usize::from(version) + 4 * widths.address + widths.length)?.address()?;
            return Ok(Self { widths, base, root, extension: None, is_live: false, bad_blocks: 0.into() });
        }
        let flags = cursor.u8()?;
        let extension = cursor.skip(widths.address)?.maybe_address()?;
        let root = cursor.skip(widths.address)?.address()?;
        let sealed = cursor.over(bytes).take(16 + 4 * widths.address)?;
        ensure!(checksum::is_sealed(sealed), Damaged, "the superblock fails its checksum");
        Ok(Self {
            widths,
            base,
            root,
            extension,
            is_live: version == 3 && flags & 4 != 0,
            bad_blocks: 0.into(),
        })
    }

    /// The position of an address in the file.
    pub fn offset_of(&self, address: u64) -> u64 {
        address.saturating_add(self.base)
    }
}
