//! Names and strings, which are meant to be UTF-8 or its ASCII subset.

use crate::error::{Result, ensure};

/// The bytes as text. Whatever is not UTF-8 becomes the replacement character.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The bytes before the first NUL.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or(bytes)
}

/// The stored bytes of a wanted name, by which an index can find it.
///
/// A name that was not UTF-8 no longer gives them, and must be looked for among all the names.
pub fn stored_form(wanted: Option<&str>) -> Option<&[u8]> {
    wanted.filter(|name| !name.contains(char::REPLACEMENT_CHARACTER)).map(str::as_bytes)
}

/// The name of a link or an attribute.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    /// The stored bytes are kept apart only if they are not UTF-8.
    odd_bytes: Option<Box<[u8]>>,
}

impl Name {
    pub fn new(stored: &[u8]) -> Self {
        let text = text(stored);
        let odd_bytes = (text.as_bytes() != stored).then(|| stored.into());
        Self { text, odd_bytes }
    }

    pub fn bytes(&self) -> &[u8] {
        self.odd_bytes.as_deref().unwrap_or(self.text.as_bytes())
    }
}

/// Refuses to choose among the names that a wanted one matched, if they differ in bytes that are not UTF-8.
pub fn ensure_unambiguous<'a>(mut matches: impl Iterator<Item = &'a Name>) -> Result<()> {
    if let Some(first) = matches.next() {
        let are_equal = matches.all(|other| other.bytes() == first.bytes());
        ensure!(are_equal, Request, "several names that are not UTF-8 read as {}", first.text);
    }
    Ok(())
}
