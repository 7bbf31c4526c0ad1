//! The text of URLs: their parts, the names beside them, and what of them may be shown.
//!
//! A URL may be a chain, as fsspec writes it: `simplecache::s3://bucket/scan.h5` or
//! `zip://scan.h5::https://host/all.zip`. The first link that has a `://` names the file.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::Path;

/// These schemes name a member of the archive that the next link of the chain names.
const ARCHIVES: [&str; 3] = ["zip", "tar", "libarchive"];

/// A URL, cut around the path of its file.
#[derive(Clone, Copy, Debug)]
pub struct Url<'a> {
    pub text: &'a str,
    pub scheme: &'a str,
    /// Everything up to and including the `://`.
    start: &'a str,
    /// The user, the host or bucket, and the path.
    pub place: &'a str,
    /// The query, and the rest of the chain.
    end: &'a str,
}

/// Whether a name is a URL, and not a path on disk.
///
/// ```
/// assert!(h5frames::is_url("s3://bucket/scan.h5") && !h5frames::is_url("scan.h5::/entry/data"));
/// ```
pub fn is_url(name: impl AsRef<OsStr>) -> bool {
    Url::of(name.as_ref()).is_some()
}

/// A name as it may be shown. A URL loses its user, its password and its query, which may all be secrets.
///
/// ```
/// let shown = h5frames::without_secrets("https://me:word@host/scan.h5?token=1".as_ref());
/// assert_eq!(shown.to_str(), Some("https://host/scan.h5"));
/// ```
pub fn without_secrets(name: &Path) -> Cow<'_, Path> {
    match Url::of(name) {
        Some(url) => Cow::Owned(url.shown().into()),
        None => Cow::Borrowed(name),
    }
}

/// Takes the secrets out of every URL in a message that someone else wrote.
pub fn message_without_secrets(message: &str) -> String {
    let shown = |word: &str| {
        let Some((before, _)) = word.split_once("://") else { return word.to_owned() };
        let start = before.trim_end_matches(|letter: char| letter.is_ascii_alphanumeric()).len();
        match Url::parse(&word[start..]) {
            Some(url) => format!("{}{}", &word[..start], url.shown()),
            None => word.to_owned(),
        }
    };
    message.split_whitespace().map(shown).collect::<Vec<_>>().join(" ")
}

impl<'a> Url<'a> {
    pub fn of(name: &'a (impl AsRef<OsStr> + ?Sized)) -> Option<Self> {
        Self::parse(name.as_ref().to_str()?)
    }

    fn parse(text: &'a str) -> Option<Self> {
        let (schemes, rest) = text.split_once("://")?;
        if !schemes.split("::").all(is_scheme) {
            return None;
        }
        let scheme = schemes.rsplit("::").next()?;
        let place = without_query(scheme, &rest[..link_len(rest)]);
        Some(Self { text, scheme, start: &text[..text.len() - rest.len()], place, end: &rest[place.len()..] })
    }

    /// Whether its path is percent-encoded, and may have a query after it.
    pub fn is_web(&self) -> bool {
        is_web(self.scheme)
    }

    /// Whether it has more than one link.
    #[cfg(feature = "remote")]
    pub fn is_chain(&self) -> bool {
        self.start.contains("::") || self.end.contains("::")
    }

    /// The query of its own link, and what follows the `::` after that.
    fn query_and_rest(&self) -> (&'a str, Option<&'a str>) {
        match self.end.split_once("::") {
            Some((query, rest)) => (query, Some(rest)),
            None => (self.end, None),
        }
    }

    /// Cuts `URL::/path` into the URL and the path.
    pub fn split_off_path(&self) -> (&'a str, Option<&'a str>) {
        let mut link = *self;
        let path = loop {
            let Some(rest) = link.query_and_rest().1 else { break None };
            match Url::parse(rest) {
                Some(next) => link = next,
                None if ARCHIVES.contains(&link.scheme) => break rest.split_once("::").map(|(_, path)| path),
                None => break Some(rest),
            }
        };
        match path {
            Some(path) => (&self.text[..self.text.len() - path.len() - "::".len()], Some(path)),
            None => (self.text, None),
        }
    }

    fn shown(&self) -> String {
        let mut shown = String::new();
        let mut link = *self;
        loop {
            shown += link.start;
            shown += link.shown_place();
            let Some(rest) = link.query_and_rest().1 else { return shown };
            shown += "::";
            let Some(next) = Url::parse(rest) else { return shown + rest };
            link = next;
        }
    }

    /// The place without its user and its password, even where those make the URL malformed.
    fn shown_place(&self) -> &'a str {
        let rest = &self.text[self.start.len()..];
        match rest[..link_len(rest)].split_once('@') {
            Some((_, after_user)) if self.host_ends_inside_a_password() => {
                let mended = Self { place: without_query(self.scheme, after_user), ..*self };
                let host_start = mended.host().rfind('@').map_or(0, |at| at + 1);
                &mended.place[host_start..]
            }
            _ => self.place_without_user(),
        }
    }

    /// A password ends the host early if it has a `/`, as many keys of S3 do, or a `?` or `#` that is not encoded.
    /// Its start then stands where a port would, but is no number.
    fn host_ends_inside_a_password(&self) -> bool {
        let has_a_host = self.scheme != "file" && !ARCHIVES.contains(&self.scheme);
        let host = self.host();
        let has_a_false_port = host.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
        has_a_host && has_a_false_port && !host.starts_with('[') && !host.contains('@')
    }

    /// The place without any user and password. In `abfs://container@account`, what looks like a user stays.
    fn place_without_user(&self) -> &'a str {
        match self.host().rsplit_once('@') {
            Some((user, _)) if self.is_web() || user.contains(':') => &self.place[user.len() + 1..],
            _ => self.place,
        }
    }

    /// The host or the bucket, with any user.
    pub fn host(&self) -> &'a str {
        self.place.split('/').next().unwrap_or_default()
    }

    /// The place of the folder that holds the file. It is empty at the top of an archive.
    pub fn folder(&self) -> &'a str {
        match self.place.rsplit_once('/') {
            Some((folder, _)) => folder,
            None if self.is_web() => self.place,
            None => "",
        }
    }

    /// The same URL for another place. It keeps the credentials, the query and the chain.
    pub fn at(&self, place: &str) -> String {
        format!("{}{place}{}", self.start, self.end)
    }

    /// The place of a file or a folder in `folder`. None if a server or a client could take the name for more.
    pub fn child(&self, folder: &str, name: &str) -> Option<String> {
        let lowercase = name.to_ascii_lowercase();
        let has = |parts: &[&str]| parts.iter().any(|part| lowercase.contains(part));
        // Some servers decode a path twice.
        let may_climb = matches!(name, "" | "." | "..") || has(&["/", "\\", "%2e", "%2f", "%5c"]);
        let may_add_a_part = has(&["::", "?", "#"]) || name.ends_with(':') || name.contains(char::is_control);
        if may_climb || may_add_a_part && !self.is_web() {
            return None;
        }
        let name = if self.is_web() { percent_encoded(name) } else { name.to_owned() };
        let is_at_top = folder.is_empty() && !self.place.starts_with('/');
        Some(if is_at_top { name } else { format!("{folder}/{name}") })
    }

    /// Whether a place of this URL's lies beneath a folder that has the same scheme and host.
    pub fn is_beneath(&self, place: &str, folder: &Url) -> bool {
        let place = Url { place, ..*self }.place_without_user();
        let rest = place.strip_prefix(folder.place_without_user().trim_end_matches('/'));
        self.scheme == folder.scheme && rest.is_some_and(|rest| rest.starts_with('/'))
    }
}

/// Whether a word can be a scheme. A single letter cannot, since that is a drive on Windows.
fn is_scheme(word: &str) -> bool {
    word.len() > 1
        && word.starts_with(|first: char| first.is_ascii_alphabetic())
        && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "+-_".contains(letter))
}

fn is_web(scheme: &str) -> bool {
    scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
}

/// Only a web URL has a query or a fragment. In any other, `?` and `#` belong to the name.
fn without_query<'a>(scheme: &str, link: &'a str) -> &'a str {
    match link.split_once(['?', '#']) {
        Some((place, _)) if is_web(scheme) => place,
        _ => link,
    }
}

/// How far the text after a `://` goes before the next `::`. The colons of an IPv6 address do not count.
fn link_len(text: &str) -> usize {
    let host = text.split('/').next().unwrap_or_default();
    let address_end = host.find(']').unwrap_or(0);
    text[address_end..].find("::").map_or(text.len(), |at| address_end + at)
}

fn percent_encoded(name: &str) -> String {
    let mut encoded = String::new();
    for byte in name.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            encoded.push(byte.into());
        } else {
            encoded += &format!("%{byte:02X}");
        }
    }
    encoded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_not_urls() {
        for name in ["scan.h5", "C://scan.h5", "/a://b", "scan.h5::s3://b", "a b://c", "://a", "scan::/x"] {
            assert!(!is_url(name), "{name}");
        }
    }

    #[test]
    fn the_path_comes_after_the_whole_chain() {
        for url in [
            "http://[::1]:80/a.h5",
            "https://me:word@[::1]/a.h5?sig=a/b",
            "simplecache::s3://bucket/a.h5",
            "zip://a.h5::simplecache::https://host/all.zip?sig=1",
            "zip://a.h5::/data/all.zip",
        ] {
            assert_eq!(Url::of(url).unwrap().split_off_path(), (url, None));
            assert_eq!(Url::of(&format!("{url}::/entry")).unwrap().split_off_path(), (url, Some("/entry")));
        }
    }

    #[test]
    fn secrets_are_left_out_of_every_link() {
        let shown = |text| Url::parse(text).unwrap().shown();
        assert_eq!(
            shown("zip://a.h5::https://token@host/b@c.zip?sig=1::/x"),
            "zip://a.h5::https://host/b@c.zip::/x"
        );
        assert_eq!(shown("sftp://me:w@rd@host/a?.h5"), "sftp://host/a?.h5");
        assert_eq!(message_without_secrets("403, url='http://a:b@host/c?d'"), "403, url='http://host/c");
    }

    #[test]
    fn a_password_that_is_not_encoded_is_left_out_too() {
        let shown = |text| Url::parse(text).unwrap().shown();
        for password in ["se/cret", "/secret", "se/cr@et"] {
            assert_eq!(Url::parse(&format!("s3://key:{password}@b/a.h5")).unwrap().shown(), "s3://b/a.h5");
        }
        assert_eq!(shown("https://me:se#cret@host/a.h5?sig=1@2::/x"), "https://host/a.h5::/x");
        assert_eq!(shown("https://me:se?cret@host/a.h5"), "https://host/a.h5");
        for plain in ["http://host:80/a@b.h5", "http://[::1]/a@b.h5", "file://C:/a@b.h5", "zip://a:b/c@d.h5"]
        {
            assert_eq!(shown(plain), plain);
        }
    }

    #[test]
    fn a_name_stays_one_name() {
        let web = Url::parse("http://host/in/a.h5?sig=1").unwrap();
        assert_eq!(
            web.at(&web.child(web.folder(), "b c?#::é").unwrap()),
            "http://host/in/b%20c%3F%23%3A%3A%C3%A9?sig=1"
        );
        let member = Url::parse("zip://a.h5::s3://bucket/all.zip").unwrap();
        assert_eq!(
            member.at(&member.child(member.folder(), "b c").unwrap()),
            "zip://b c::s3://bucket/all.zip"
        );
        for name in ["..", "%2E%2e", "a%2Fb", "a\\b", "a::b", "a:", "a?versionId=1"] {
            assert_eq!(member.child("in", name), None, "{name}");
        }
    }
}
