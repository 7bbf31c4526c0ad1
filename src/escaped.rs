//! Showing text that came from a file.

use std::fmt::{self, Write};

/// Displays text with its control and direction-changing characters spelled out.
///
/// ```
/// assert_eq!(h5frames::Escaped("a\x1b[2Jµ").to_string(), r"a\u{1b}[2Jµ");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Escaped<'a>(pub &'a str);

impl Escaped<'_> {
    /// Whether a terminal or an editor might act on a character instead of showing it.
    pub fn acts(c: char) -> bool {
        c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    }
}

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.contains(Self::acts) {
            return f.write_str(self.0);
        }
        for c in self.0.chars() {
            if Self::acts(c) {
                write!(f, "{}", c.escape_default())?;
            } else {
                f.write_char(c)?;
            }
        }
        Ok(())
    }
}
