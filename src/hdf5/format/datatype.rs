//! The types of stored values.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use super::number::{Form, Number, Order};
use super::reference::Encoding;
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
    /// Integers of which some have names.
    Enumeration(Number, Arc<Labels>),
    /// An enumeration of `FALSE` and `TRUE`, as h5py writes booleans.
    Boolean(Number),
    /// The real part and then the imaginary part.
    Complex(Number),
    FixedString {
        padding: Padding,
        is_utf8: bool,
    },
    /// The string lies in a global heap.
    VariableString {
        is_utf8: bool,
    },
    /// Bytes whose meaning only the tag describes.
    Opaque {
        tag: String,
    },
    Compound(Vec<Member>),
    Array {
        shape: Vec<usize>,
        item: Box<Datatype>,
    },
    /// Any number of items, which lie in a global heap.
    Sequence(Box<Datatype>),
    Reference(Encoding),
    /// The type is listed under this name, but not read.
    Other(&'static str),
}

/// The names of an enumeration's values.
pub type Labels = BTreeMap<i128, String>;

/// What a [`Datatype`] is, with the types inside it.
///
/// ```
/// use h5frames::Kind;
///
/// let events = h5frames::File::open("fixtures/types/structured_new.h5")?.dataset("ragged")?;
/// assert!(matches!(events.datatype().kind(), Kind::Sequence(item) if item.to_string() == "int32"));
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Kind<'a> {
    /// Integers, floats or complex numbers.
    Number(Dtype),
    /// Integers, and the name of each that has one.
    Enumeration(Dtype, &'a BTreeMap<i128, String>),
    /// An enumeration of `FALSE` and `TRUE`, as h5py writes booleans.
    Boolean,
    /// Strings.
    String {
        /// The bytes that each has room for, unless their length is variable.
        fixed_len: Option<usize>,
        /// Whether they are declared to be UTF-8 rather than ASCII. Either may hold any bytes.
        is_utf8: bool,
    },
    /// Bytes that HDF5 does not interpret.
    Opaque {
        /// The writer's description of them.
        tag: &'a str,
    },
    /// Records, whose types [`Datatype::fields`] gives.
    Compound,
    /// Arrays of one shape.
    Array(&'a [usize], &'a Datatype),
    /// Sequences of any length.
    Sequence(&'a Datatype),
    /// References to objects, or to parts of datasets.
    Reference {
        /// Whether they can only be to parts of datasets.
        is_region: bool,
    },
    /// A type that is not read, such as a long double.
    Unreadable,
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
    /// What it is.
    pub fn kind(&self) -> Kind<'_> {
        match &self.class {
            Class::Number(number) => Kind::Number(number.dtype()),
            Class::Enumeration(number, labels) => Kind::Enumeration(number.dtype(), labels),
            Class::Boolean(_) => Kind::Boolean,
            Class::Complex(part) => Kind::Number(complex_dtype(part)),
            Class::FixedString { is_utf8, .. } => {
                Kind::String { fixed_len: Some(self.size), is_utf8: *is_utf8 }
            }
            Class::VariableString { is_utf8 } => Kind::String { fixed_len: None, is_utf8: *is_utf8 },
            Class::Opaque { tag } => Kind::Opaque { tag },
            Class::Compound(_) => Kind::Compound,
            Class::Array { shape, item } => Kind::Array(shape, item),
            Class::Sequence(item) => Kind::Sequence(item),
            Class::Reference(encoding) => Kind::Reference { is_region: *encoding == Encoding::OldRegion },
            Class::Other(_) => Kind::Unreadable,
        }
    }

    /// The type that the values have in memory, if they are numbers.
    pub fn dtype(&self) -> Option<Dtype> {
        if let Class::Complex(part) = &self.class {
            return Some(complex_dtype(part));
        }
        self.number().map(|number| number.dtype())
    }

    /// The type of both parts, if the values are complex. Half floats are widened when they are read as complex.
    pub fn complex_part(&self) -> Option<Dtype> {
        if let Class::Complex(part) = &self.class { Some(part.dtype()) } else { None }
    }

    /// How each number is stored, or each part of a complex one.
    pub(crate) fn number(&self) -> Option<Number> {
        match self.class {
            Class::Number(number)
            | Class::Enumeration(number, _)
            | Class::Boolean(number)
            | Class::Complex(number) => Some(number),
            _ => None,
        }
    }

    /// Whether the values are text, of fixed or variable length.
    pub fn is_string(&self) -> bool {
        matches!(self.kind(), Kind::String { .. })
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

    /// Whether values of `other` can stand in a virtual dataset of this type, which holds no plain numbers.
    pub(crate) fn accepts(&self, other: &Self) -> bool {
        match (&self.class, &other.class) {
            (Class::FixedString { .. }, Class::FixedString { .. }) => other.size <= self.size,
            (Class::VariableString { .. }, Class::VariableString { .. }) => true,
            (Class::Opaque { .. }, Class::Opaque { .. }) => other.size == self.size,
            (Class::Compound(own), Class::Compound(theirs)) => {
                let agree = |(own, theirs): (&Member, &Member)| {
                    own.name == theirs.name && own.datatype.accepts(&theirs.datatype)
                };
                own.len() == theirs.len() && own.iter().zip(theirs).all(agree)
            }
            (Class::Array { shape, item }, Class::Array { shape: their_shape, item: their_item }) => {
                shape == their_shape && item.accepts(their_item)
            }
            (Class::Sequence(item), Class::Sequence(their_item)) => item.accepts(their_item),
            _ => self.kind() == other.kind(),
        }
    }

    /// Whether the values are references, or hold some.
    pub(crate) fn has_references(&self) -> bool {
        match &self.class {
            Class::Reference(_) => true,
            Class::Array { item, .. } | Class::Sequence(item) => item.has_references(),
            _ => self.members().iter().any(|member| member.datatype.has_references()),
        }
    }

    pub(crate) fn members(&self) -> &[Member] {
        if let Class::Compound(members) = &self.class { members } else { &[] }
    }
}

fn complex_dtype(part: &Number) -> Dtype {
    if part.dtype() == Dtype::F64 { Dtype::Complex128 } else { Dtype::Complex64 }
}

impl fmt::Display for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.class {
            Class::Number(number) | Class::Enumeration(number, _) => write!(f, "{}", number.dtype()),
            Class::Complex(part) => write!(f, "{}", complex_dtype(part)),
            Class::Boolean(_) => f.write_str("bool"),
            Class::FixedString { .. } => write!(f, "string[{}]", self.size),
            Class::VariableString { .. } => f.write_str("string"),
            Class::Opaque { .. } => write!(f, "opaque[{}]", self.size),
            Class::Compound(_) => {
                let fields: Vec<_> =
                    self.fields().map(|(name, datatype)| format!("{name}: {datatype}")).collect();
                write!(f, "compound {{{}}}", fields.join(", "))
            }
            Class::Array { shape, item } => write!(f, "array {shape:?} of {item}"),
            Class::Sequence(item) => write!(f, "variable-length sequence of {item}"),
            Class::Reference(Encoding::OldRegion) => f.write_str("region reference"),
            Class::Reference(_) => f.write_str("reference"),
            Class::Other(name) => f.write_str(name),
        }
    }
}
