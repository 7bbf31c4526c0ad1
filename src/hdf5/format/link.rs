//! The link message (specification IV.A.2.g).

use super::{Cursor, text};
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct Link {
    pub name: String,
    pub target: Target,
}

#[derive(Clone, Debug)]
pub enum Target {
    Hard(u64),
    Soft(String),
    External {
        file: Vec<u8>,
        path: String,
    },
    /// A link class that some program defined for itself.
    Custom(u8),
}

impl Link {
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        cursor.version(1..=1, "link message")?;
        let flags = cursor.u8()?;
        let class = if flags & 8 != 0 { cursor.u8()? } else { 0 };
        // Creation order and character set.
        cursor.skip(if flags & 4 != 0 { 8 } else { 0 } + usize::from(flags & 16 != 0))?;
        let name_len = cursor.uint(1 << (flags & 3))?;
        let name = text(cursor.take(name_len as usize)?);
        if class == 0 {
            return Ok(Self { name, target: Target::Hard(cursor.address()?) });
        }
        let len = cursor.u16()?;
        let mut value = cursor.take(len.into()).map(|value| cursor.over(value))?;
        let target = match class {
            1 => Target::Soft(text(value.rest)),
            64 => Target::External {
                file: value.skip(1)?.terminated(1)?.to_vec(),
                path: text(value.terminated(1)?),
            },
            _ => Target::Custom(class),
        };
        Ok(Self { name, target })
    }
}
