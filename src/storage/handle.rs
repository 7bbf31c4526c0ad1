//! A file while it is open.

use std::sync::Arc;

use memmap2::Mmap;

use super::backend::Storage;

/// Dropping the last reference closes the file.
pub enum Handle {
    Mapped(Arc<Mmap>),
    Other(Box<dyn Storage>),
}

impl Handle {
    pub fn storage(&self) -> &dyn Storage {
        match self {
            Self::Mapped(map) => &**map,
            Self::Other(storage) => &**storage,
        }
    }

    #[inline]
    pub fn in_memory(&self) -> Option<&[u8]> {
        match self {
            Self::Mapped(map) => Some(map),
            Self::Other(storage) => storage.as_bytes(),
        }
    }
}
