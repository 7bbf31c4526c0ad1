//! Names and strings, which are meant to be UTF-8 or its ASCII subset.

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
