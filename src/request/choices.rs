//! The options whose value is one of a few words.

use std::str::FromStr;

use crate::error::{Error, Result, bail};

/// What a read does with frames that are missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Missing {
    /// Fail, naming the frame and the file.
    #[default]
    Error,
    /// Leave them out. A [`Dataset`](crate::Dataset) has a fixed shape, so there this fails too.
    Skip,
    /// Give them the dataset's fill value, or 0 where there is no dataset, and count them as invalid.
    Fill,
}

impl FromStr for Missing {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "error" => Ok(Self::Error),
            "skip" => Ok(Self::Skip),
            "fill" => Ok(Self::Fill),
            _ => bail!(Request, "missing is error, skip or fill, not {name:?}"),
        }
    }
}

/// What the invalid pixels of the output become.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Invalid {
    /// A plain read keeps the stored value. A computation gives what the valid pixels add up to.
    #[default]
    Keep,
    /// 0.
    Zero,
    /// NaN. The default type is then a float.
    Nan,
}

impl FromStr for Invalid {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "keep" => Ok(Self::Keep),
            "zero" => Ok(Self::Zero),
            "nan" => Ok(Self::Nan),
            _ => bail!(Request, "invalid is keep, zero or nan, not {name:?}"),
        }
    }
}
