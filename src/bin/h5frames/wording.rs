//! Errors in the words of the command line.

use h5frames::{Error, Remedy, Setting};

/// An error's message, with each remedy as a flag.
pub fn message(error: &Error) -> String {
    error.worded(|remedy| Some(flag(remedy)))
}

fn flag(remedy: &Remedy) -> String {
    let name = remedy.option.replace('_', "-");
    match &remedy.setting {
        Setting::Any if name == "dataset" => "-d PATH".into(),
        Setting::On | Setting::Any => format!("--{name}"),
        Setting::To(value) => format!("--{name} {value}"),
    }
}
