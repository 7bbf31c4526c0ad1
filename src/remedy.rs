//! The way past an error, as data that each interface puts in its own words.

use std::fmt;

/// An option that would get past an [`Error`](crate::Error).
///
/// ```
/// use h5frames::Setting;
///
/// let scan = h5frames::FrameStack::open("fixtures/missing/aborted_master.h5")?;
/// let error = scan.select().read::<u32>().unwrap_err();
/// let remedy = &error.remedies()[0];
/// assert_eq!((remedy.option, &remedy.setting), ("missing", &Setting::To("skip".into())));
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remedy {
    /// The option's name, with underscores between its words.
    pub option: &'static str,
    /// What to set it to.
    pub setting: Setting,
    /// What that does, in words that follow the option's name, such as `leaves it out`.
    pub effect: &'static str,
}

/// The value that a [`Remedy`] gives its option.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Setting {
    /// The option takes no value, and is turned on.
    On,
    /// This very text.
    To(String),
    /// A value that only the user knows.
    Any,
}

impl Remedy {
    /// Turning on an option that takes no value.
    pub fn switch(option: &'static str, effect: &'static str) -> Self {
        Self { option, setting: Setting::On, effect }
    }

    /// Giving an option a known value.
    pub fn set(option: &'static str, value: impl fmt::Display, effect: &'static str) -> Self {
        Self { option, setting: Setting::To(value.to_string()), effect }
    }

    /// Giving an option a value of the user's choice.
    pub fn choose(option: &'static str, effect: &'static str) -> Self {
        Self { option, setting: Setting::Any, effect }
    }
}

/// Names the option and its value in no language's syntax.
impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.setting {
            Setting::To(value) => write!(f, "the option `{}` set to `{value}`", self.option),
            Setting::On | Setting::Any => write!(f, "the option `{}`", self.option),
        }
    }
}
