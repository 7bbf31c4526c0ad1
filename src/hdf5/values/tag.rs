//! The tags by which h5py stores NumPy's dates and durations as opaque values.

/// The bytes of one date or duration.
const TIME_SIZE: usize = 8;
const UNITS: [&str; 13] = ["Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns", "ps", "fs", "as"];

/// The NumPy type that the tag of an opaque type of `size` bytes names, such as `<M8[ns]`.
///
/// A tag may name any type, among them Python objects. Only those that are plain bytes of this size are believed.
pub fn numpy_type_in_tag(tag: &str, size: usize) -> Option<&str> {
    let code = tag.strip_prefix("NUMPY:")?;
    let (kind, rest) = code.strip_prefix(['<', '>', '|'])?.split_at_checked(1)?;
    let is_plain = match kind {
        "M" | "m" => size == TIME_SIZE && rest.strip_prefix('8').is_some_and(is_time_unit),
        "S" | "V" => rest == size.to_string(),
        "U" => size.is_multiple_of(size_of::<char>()) && rest == (size / size_of::<char>()).to_string(),
        _ => false,
    };
    is_plain.then_some(code)
}

/// A unit stands in brackets, may have a factor, and may be left out.
fn is_time_unit(text: &str) -> bool {
    let Some(inner) = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) else {
        return text.is_empty();
    };
    let unit = inner.trim_start_matches(|digit: char| digit.is_ascii_digit());
    let factor = &inner[..inner.len() - unit.len()];
    UNITS.contains(&unit) && (factor.is_empty() || factor.parse::<i32>().is_ok_and(|factor| factor > 0))
}

#[test]
fn only_plain_types_of_the_right_size_are_believed() {
    for (code, size) in [("<M8[ns]", 8), (">m8[25s]", 8), ("<M8", 8), ("<U3", 12), ("|S5", 5)] {
        assert_eq!(numpy_type_in_tag(&format!("NUMPY:{code}"), size), Some(code));
    }
    for code in ["|O8", "|O", "<M8[ns]', 'x", "<M8[0s]", "<M8[é]", "<U3", "|S9", "<é", ""] {
        assert_eq!(numpy_type_in_tag(&format!("NUMPY:{code}"), 8), None, "{code}");
    }
}
