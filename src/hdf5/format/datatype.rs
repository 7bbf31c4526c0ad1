//! The types of stored values.

use std::fmt;

pub use super::number::{Form, Number, Order};
use super::text::until_nul;
use crate::dtype::Dtype;

/// How the values of a dataset or attribute are stored.
///
/// It displays as NumPy's name for a number, and as a short description otherwise.
///
/// ```
/// let file = h5frames::File::open("fixtures/eiger/scan_master.h5")?;
/// let description = file.dataset("entry/instrument/detector/description")?;
/// assert!(description.datatype().is_string());
/// assert_eq!(file.dataset("entry/data/data_000001")?.datatype().to_string(), "uint32");
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Datatype {
    pub(crate) size: usize,
    pub(crate) class: Class,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Class {
    Number(Number),
    /// An enumeration of `FALSE` and `TRUE`, as h5py writes booleans.
    Boolean(Number),
    /// The real part and then the imaginary part.
    Complex(Number),
    FixedString(Padding),
    VariableString,
    Compound(Vec<Member>),
    /// Listed, but not read.
    Other(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub name: String,
    pub offset: usize,
    pub datatype: Datatype,
}

/// What fills the room that a string of fixed length does not need.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Padding {
    /// A NUL ends the string, and anything may follow it.
    Terminated,
    Nuls,
    Spaces,
}

impl Padding {
    /// The string in its stored bytes. Unless a NUL ends it, it may hold NULs.
    pub fn strip(self, stored: &[u8]) -> &[u8] {
        match self {
            Self::Terminated => until_nul(stored),
            Self::Nuls => without_trailing(0, stored),
            Self::Spaces => without_trailing(0, without_trailing(b' ', stored)),
        }
    }
}

fn without_trailing(padding: u8, bytes: &[u8]) -> &[u8] {
    let last = bytes.iter().rposition(|&byte| byte != padding);
    &bytes[..last.map_or(0, |last| last + 1)]
}

impl Datatype {
    /// The type that the values have in memory, if they are numbers.
    pub fn dtype(&self) -> Option<Dtype> {
        match &self.class {
            Class::Number(number) | Class::Boolean(number) => Some(number.dtype()),
            Class::Complex(part) => {
                Some(if part.dtype() == Dtype::F64 { Dtype::Complex128 } else { Dtype::Complex64 })
            }
            _ => None,
        }
    }

    /// Whether the values are text, of fixed or variable length.
    pub fn is_string(&self) -> bool {
        matches!(self.class, Class::FixedString(_) | Class::VariableString)
    }

    /// Whether the values are h5py's booleans, which read as the integers 0 and 1.
    pub fn is_boolean(&self) -> bool {
        matches!(self.class, Class::Boolean(_))
    }

    /// The names and types of a compound's fields; none for other types.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Self)> {
        self.members().iter().map(|member| (member.name.as_str(), &member.datatype))
    }

    /// Stored bytes per value.
    pub fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn members(&self) -> &[Member] {
        if let Class::Compound(members) = &self.class { members } else { &[] }
    }
}

impl fmt::Display for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.class {
            Class::Number(_) | Class::Complex(_) => f.write_str(self.dtype().map_or("", Dtype::name)),
            Class::Boolean(_) => f.write_str("bool"),
            Class::FixedString(_) => write!(f, "string[{}]", self.size),
            Class::VariableString => f.write_str("string"),
            Class::Other(name) => f.write_str(name),
            Class::Compound(_) => {
                let fields: Vec<_> =
                    self.fields().map(|(name, datatype)| format!("{name}: {datatype}")).collect();
                write!(f, "compound {{{}}}", fields.join(", "))
            }
        }
    }
}
