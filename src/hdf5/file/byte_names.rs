//! Finding links by the stored bytes of their names, which need not be UTF-8.

use super::group::{Group, Link, Object};
use crate::error::Result;
use crate::hdf5::format::text;

impl Link {
    /// The name as it is stored.
    pub fn name_bytes(&self) -> &[u8] {
        self.0.name.bytes()
    }
}

impl Group {
    /// As [`link`](Self::link), for a name that need not be UTF-8.
    pub fn link_bytes(&self, name: &[u8]) -> Result<Option<Link>> {
        match str::from_utf8(name) {
            Ok(name) => self.link(name),
            Err(_) => Ok(self.links()?.into_iter().find(|link| link.name_bytes() == name)),
        }
    }

    /// As [`get`](Self::get), for a path that need not be UTF-8.
    pub fn get_bytes(&self, path: &[u8]) -> Result<Object> {
        if let Ok(path) = str::from_utf8(path) {
            return self.get(path);
        }
        let mut object = self.get(if path.starts_with(b"/") { "/" } else { "." })?;
        for name in path.split(|&byte| byte == b'/').filter(|name| !matches!(*name, b"" | b".")) {
            let Object::Group(group) = object else { return Err(self.lacks(&text(path))) };
            let link = group.link_bytes(name)?.ok_or_else(|| group.lacks(&text(name)))?;
            object = group.follow(&link)?;
        }
        Ok(object)
    }
}
