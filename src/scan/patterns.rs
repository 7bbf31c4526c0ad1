//! Patterns of names, and the natural order in which they expand.

use std::borrow::Cow;
use std::cmp::Ordering;

pub fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

/// The items whose names match, in natural order.
pub fn matching<T>(pattern: &str, mut items: Vec<T>, name: impl Fn(&T) -> Cow<str>) -> Vec<T> {
    // A stray bracket makes no pattern, and the caller has already looked for that very name.
    let Ok(pattern) = glob::Pattern::new(pattern) else { return Vec::new() };
    items.retain(|item| pattern.matches(&name(item)));
    items.sort_by(|a, b| natural(&name(a), &name(b)));
    items
}

/// Compares runs of digits by their value, and everything else by its bytes.
fn natural(a: &str, b: &str) -> Ordering {
    /// A number sorts where the digit 0 would, then by its length without leading zeros, and then by its digits.
    fn runs(name: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|run| {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            (if run[0].is_ascii_digit() { b'0' } else { run[0] }, digits.len(), digits)
        })
    }
    runs(a).cmp(runs(b)).then(a.cmp(b))
}

#[test]
fn numbers_sort_by_value() {
    let mut names = ["a10b", "a2b10", "a02b9", "b", "a", "a2b9", "a99999999999999999999999"];
    names.sort_by(|a, b| natural(a, b));
    assert_eq!(names, ["a", "a02b9", "a2b9", "a2b10", "a10b", "a99999999999999999999999", "b"]);
}
