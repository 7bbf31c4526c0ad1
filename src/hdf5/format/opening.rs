//! Finding a file's superblock, and the cache image that its extension may point to (specification II.C).

use super::cache_image::CacheImage;
use super::header_messages::{HeaderMessages, kind};
use super::metadata::Metadata;
use super::patience::patiently;
use super::read_at::ReadAt;
use super::superblock::{self, Superblock};
use crate::error::{Result, bail};
use crate::limits::Limits;

/// A user block, which precedes the superblock, is this long or a power of two above it.
const SHORTEST_USER_BLOCK: u64 = 512;

impl Superblock {
    /// Looks at the start of the file and behind each possible user block.
    pub fn find(file: &dyn ReadAt, file_len: u64) -> Result<Self> {
        let mut base = 0;
        while base < file_len {
            let len = (file_len - base).min(superblock::LONGEST) as usize;
            let bytes = file.read_at(base, len)?;
            if bytes.starts_with(superblock::SIGNATURE) {
                let mut superblock = match Self::parse(&bytes, base) {
                    Err(_) if Self::claims_a_writer(&bytes) => {
                        patiently(file, || Self::parse(&file.read_again(base, len)?, base))?
                    }
                    parsed => parsed?,
                };
                superblock.cache_image = read_cache_image(file, &superblock)?;
                return Ok(superblock);
            }
            base = base.saturating_mul(2).max(SHORTEST_USER_BLOCK);
        }
        bail!(Damaged, "this is not an HDF5 file{}", if file_len == 0 { ": it is empty" } else { "" })
    }
}

fn read_cache_image(file: &dyn ReadAt, superblock: &Superblock) -> Result<CacheImage> {
    let Some(extension) = superblock.extension else { return Ok(CacheImage::default()) };
    let limits = Limits::default();
    let metadata = Metadata::new(file, superblock, &limits);
    let extension = HeaderMessages::read(&metadata, extension)?;
    let Some(message) = extension.of_kind(kind::CACHE_IMAGE).next() else {
        return Ok(CacheImage::default());
    };
    let mut cursor = metadata.cursor(message.body);
    cursor.version(0..=0, "metadata cache image message")?;
    // The writer adds the message first, and fills in the address when it has made the image.
    let Some(address) = cursor.maybe_address()? else { return Ok(CacheImage::default()) };
    let image = metadata.read(address, cursor.length()?)?;
    CacheImage::parse(image.into_owned(), metadata.widths)
}
