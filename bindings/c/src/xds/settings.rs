//! The plugin's options. XDS passes none, so they are variables of the environment.

use h5frames::{Remedy, Setting};

const CHANNEL: &str = "H5FRAMES_CHANNEL";
const MARKERS: &str = "H5FRAMES_MARKERS";
const NO_FILE_MASK: &str = "H5FRAMES_NO_FILE_MASK";
/// The library reads this one itself.
const ALLOW: &str = "H5FRAMES_ALLOW";

/// The name or index of the channel to read, if the user chose one.
pub fn channel() -> Option<String> {
    std::env::var(CHANNEL).ok().filter(|name| !name.is_empty())
}

/// `on` or `off`, if the user says whether the highest value of a type marks a pixel.
pub fn markers() -> Option<String> {
    std::env::var(MARKERS).ok().filter(|value| !value.is_empty())
}

/// Whether the file's pixel mask applies.
pub fn uses_file_mask() -> bool {
    std::env::var_os(NO_FILE_MASK).is_none_or(|value| value.is_empty() || value == "0")
}

/// A remedy as the variable that applies it, if there is one.
pub fn spell(remedy: &Remedy) -> Option<String> {
    let variable = match remedy.option {
        "allow" => ALLOW,
        "channel" => CHANNEL,
        "markers" => MARKERS,
        "no_file_mask" => NO_FILE_MASK,
        _ => return None,
    };
    Some(match &remedy.setting {
        Setting::On => format!("{variable}=1"),
        Setting::To(value) => format!("{variable}={value}"),
        Setting::Any => variable.into(),
    })
}

#[test]
fn a_remedy_is_a_variable_or_is_left_out() {
    assert_eq!(spell(&Remedy::set("allow", "/data", "")).unwrap(), "H5FRAMES_ALLOW=/data");
    assert_eq!(spell(&Remedy::choose("channel", "")).unwrap(), "H5FRAMES_CHANNEL");
    assert_eq!(spell(&Remedy::switch("no_file_mask", "")).unwrap(), "H5FRAMES_NO_FILE_MASK=1");
    assert_eq!(spell(&Remedy::set("missing", "skip", "")), None);
}
