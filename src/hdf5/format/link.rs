//! The link message (specification IV.A.2.g).

use super::cursor::Cursor;
use super::text::{Name, text};
use crate::error::Result;

/// These flags are the base-2 logarithm of the width of the name's length.
const LENGTH_WIDTH_BITS: u8 = 0b11;
const HAS_CREATION_ORDER: u8 = 1 << 2;
const HAS_CLASS: u8 = 1 << 3;
const HAS_CHARACTER_SET: u8 = 1 << 4;

/// The classes of link.
const HARD: u8 = 0;
const SOFT: u8 = 1;
const EXTERNAL: u8 = 64;

#[derive(Clone, Debug)]
pub struct Link {
    pub name: Name,
    pub target: Target,
}

#[derive(Clone, Debug)]
pub enum Target {
    /// The address of an object's header.
    Hard(u64),
    /// A path in the same file.
    Soft(String),
    /// A path in another file.
    External { file: Vec<u8>, path: String },
    /// A link class that some program defined for itself.
    Custom(u8),
}

impl Link {
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        cursor.version(1..=1, "link message")?;
        let flags = cursor.u8()?;
        let class = if flags & HAS_CLASS != 0 { cursor.u8()? } else { HARD };
        if flags & HAS_CREATION_ORDER != 0 {
            let _creation_order = cursor.uint(size_of::<u64>())?;
        }
        if flags & HAS_CHARACTER_SET != 0 {
            let _character_set = cursor.u8()?;
        }
        let name_len = cursor.uint(1 << (flags & LENGTH_WIDTH_BITS))?;
        let name = Name::new(cursor.take(name_len as usize)?);
        Ok(Self { name, target: Target::parse(cursor, class)? })
    }
}

impl Target {
    fn parse(cursor: &mut Cursor, class: u8) -> Result<Self> {
        if class == HARD {
            return Ok(Self::Hard(cursor.address()?));
        }
        let len = cursor.u16()?;
        let mut value = cursor.part(len.into())?;
        Ok(match class {
            SOFT => Self::Soft(text(value.rest)),
            EXTERNAL => {
                let _version_and_flags = value.u8()?;
                Self::External { file: value.terminated(1)?.to_vec(), path: text(value.terminated(1)?) }
            }
            _ => Self::Custom(class),
        })
    }
}
