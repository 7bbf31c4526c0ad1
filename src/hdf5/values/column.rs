//! Decoded values of any type.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::buffer::Values;
use crate::error::{Result, bail};
use crate::hdf5::format::datatype::{Class, Datatype};
use crate::hdf5::format::reference::ObjectReference;
use crate::hdf5::format::text;
use crate::limits::reserve;

/// Values whose type is known only at run time, in row-major order.
///
/// Like values lie together: a table is a column for each field, and sequences are one column of all their items.
///
/// ```
/// use h5frames::Column;
///
/// let table = h5frames::File::open("fixtures/types/structured_new.h5")?.dataset("peaks")?.read_column(&[])?;
/// let Some(Column::Numbers(energies)) = table.field("energy") else { panic!() };
/// assert_eq!(energies.as_slice(), Some(&[8.05, 17.48, 22.16][..]));
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum Column {
    /// Integers, floats or complex numbers, along one axis.
    Numbers(Values),
    /// The integers of an enumeration, and the name of each that has one.
    Enumerations(Values, Arc<BTreeMap<i128, String>>),
    /// Booleans, as h5py writes them.
    Booleans(Vec<bool>),
    /// Strings, without their padding.
    Strings(ByteStrings),
    /// Bytes that HDF5 does not interpret, and the writer's description of them.
    Opaque(ByteStrings, String),
    /// The name and the values of each field.
    Compounds(Vec<(String, Column)>),
    /// Arrays of one length. The items of an array with several axes are arrays again.
    Arrays {
        /// How many items each array has.
        len: usize,
        /// The items of all the arrays.
        items: Box<Column>,
    },
    /// Sequences of any length.
    Sequences {
        /// Where among the items each sequence ends. The next one starts there.
        ends: Vec<usize>,
        /// The items of all the sequences.
        items: Box<Column>,
    },
    /// References.
    References(Vec<ObjectReference>),
}

impl Column {
    /// How many values it has.
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(values) | Self::Enumerations(values, _) => values.shape().iter().product(),
            Self::Booleans(flags) => flags.len(),
            Self::Strings(strings) | Self::Opaque(strings, _) => strings.len(),
            Self::Compounds(fields) => fields.first().map_or(0, |(_, field)| field.len()),
            Self::Arrays { len, items } => items.len().checked_div(*len).unwrap_or(0),
            Self::Sequences { ends, .. } => ends.len(),
            Self::References(references) => references.len(),
        }
    }

    /// Whether it has no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The field with this name, if the values are compounds that have one.
    pub fn field(&self, name: &str) -> Option<&Self> {
        let Self::Compounds(fields) = self else { return None };
        fields.iter().find(|(known, _)| known == name).map(|(_, field)| field)
    }

    /// The items of all its arrays or sequences, and which of them belong to the one at `index`.
    pub(crate) fn items_of(&self, index: usize) -> Option<(&Self, Range<usize>)> {
        match self {
            Self::Arrays { len, items } => Some((items, index * len..(index + 1) * len)),
            Self::Sequences { ends, items } => Some((items, range_at(ends, index))),
            _ => None,
        }
    }

    /// Gives numbers the meaning that their stored type has.
    pub(super) fn of_numbers(datatype: &Datatype, values: Values) -> Self {
        let dtype = values.dtype();
        let count = values.shape().iter().product();
        let values = Values::new(dtype, &[count], values.into_buffer());
        match &datatype.class {
            Class::Enumeration(_, labels) => Self::Enumerations(values, labels.clone()),
            Class::Boolean(_) => {
                Self::Booleans(values.as_bytes().chunks_exact(dtype.size()).map(is_true).collect())
            }
            _ => Self::Numbers(values),
        }
    }
}

/// Whether the bytes of an integer are not zero.
pub(super) fn is_true(integer: &[u8]) -> bool {
    integer.iter().any(|&byte| byte != 0)
}

fn range_at(ends: &[usize], index: usize) -> Range<usize> {
    let start = if index == 0 { 0 } else { ends[index - 1] };
    start..ends[index]
}

/// Strings as their stored bytes, which need not be UTF-8 and may hold NULs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ByteStrings {
    pub(super) bytes: Vec<u8>,
    pub(super) ends: Vec<usize>,
    pub(super) fixed_len: Option<usize>,
}

impl ByteStrings {
    /// How many strings there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Each string in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|index| &self[index])
    }

    /// The bytes that each string has room for in the file, unless their length is variable.
    pub fn fixed_len(&self) -> Option<usize> {
        self.fixed_len
    }

    #[inline]
    pub(crate) fn push(&mut self, string: &[u8]) -> Result<()> {
        reserve(&mut self.bytes, string.len())?;
        reserve(&mut self.ends, 1)?;
        self.bytes.extend_from_slice(string);
        self.ends.push(self.bytes.len());
        Ok(())
    }
}

impl std::ops::Index<usize> for ByteStrings {
    type Output = [u8];

    #[inline]
    fn index(&self, index: usize) -> &[u8] {
        &self.bytes[range_at(&self.ends, index)]
    }
}

/// Reads strings and gives the bytes of each, or refuses another type before reading.
pub(super) fn byte_strings(
    datatype: &Datatype,
    read: impl FnOnce() -> Result<Column>,
) -> Result<Vec<Vec<u8>>> {
    if datatype.is_string()
        && let Column::Strings(strings) = read()?
    {
        let mut all = Vec::new();
        reserve(&mut all, strings.len())?;
        all.extend(strings.iter().map(<[u8]>::to_vec));
        return Ok(all);
    }
    bail!(Request, "the values are {datatype}, not strings")
}

/// Turns strings into text for display.
pub(super) fn texts(strings: Vec<Vec<u8>>) -> Vec<String> {
    strings
        .into_iter()
        .map(|bytes| String::from_utf8(bytes).unwrap_or_else(|odd| text(odd.as_bytes())))
        .collect()
}
