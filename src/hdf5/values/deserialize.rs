//! Filling a program's own types from a [`Column`], through serde.

use bytemuck::cast_slice;
use serde::Deserialize;
use serde::de::value::{BorrowedStrDeserializer, Error as Mismatch, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Visitor};

use super::column::Column;
use crate::buffer::Values;
use crate::dtype::{Real, with_real};
use crate::error::{Result, error};
use crate::hdf5::format::reference::ObjectReference;
use crate::limits::reserve;

impl Column {
    /// Makes a `T` of each value, by the rules of [`Dataset::read_as`](crate::Dataset::read_as).
    ///
    /// `T` may borrow `&str` and `&[u8]` from the column.
    pub fn deserialize<'a, T: Deserialize<'a>>(&'a self) -> Result<Vec<T>> {
        let mut values = Vec::new();
        reserve(&mut values, self.len())?;
        for index in 0..self.len() {
            let value = T::deserialize(Cell { column: self, index })
                .map_err(|mismatch| error!(Request, "value {index} does not suit its type: {mismatch}"))?;
            values.push(value);
        }
        Ok(values)
    }
}

/// One value of a column.
#[derive(Clone, Copy)]
struct Cell<'a> {
    column: &'a Column,
    index: usize,
}

type Outcome<T> = Result<T, Mismatch>;

impl<'a> Cell<'a> {
    /// The value, if it is an integer.
    fn integer(self) -> Option<i128> {
        let (Column::Numbers(values) | Column::Enumerations(values, _)) = self.column else { return None };
        if !values.dtype().is_integer() {
            return None;
        }
        Some(with_real!(values.dtype(), T => cast_slice::<u8, T>(values.as_bytes())[self.index].to_i128()))
    }

    /// The value as a name, if it is a string or an enumeration's named integer.
    fn name(self) -> Option<&'a str> {
        match self.column {
            Column::Enumerations(_, labels) => labels.get(&self.integer()?).map(String::as_str),
            Column::Strings(strings) => str::from_utf8(&strings[self.index]).ok(),
            _ => None,
        }
    }

    fn visit_number<V: Visitor<'a>>(self, values: &Values, visitor: V) -> Outcome<V::Value> {
        let dtype = values.dtype();
        with_real!(dtype, T => {
            let numbers = cast_slice::<u8, T>(values.as_bytes());
            match dtype.kind() {
                'u' => visitor.visit_u64(numbers[self.index].cast()),
                'i' => visitor.visit_i64(numbers[self.index].cast()),
                'f' => visitor.visit_f64(Real::to_f64(numbers[self.index])),
                // A complex number is offered as its two parts.
                _ => visit_all(numbers[2 * self.index..][..2].iter().map(|&part| Real::to_f64(part)), visitor),
            }
        })
    }
}

/// Offers the items as a sequence, and fails if the visitor leaves some.
fn visit_all<'a, V: Visitor<'a>>(
    items: impl Iterator<Item: IntoDeserializer<'a, Mismatch>>,
    visitor: V,
) -> Outcome<V::Value> {
    SeqDeserializer::new(items).deserialize_any(visitor)
}

impl<'a> Deserializer<'a> for Cell<'a> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        let index = self.index;
        match self.column {
            Column::Numbers(values) | Column::Enumerations(values, _) => self.visit_number(values, visitor),
            Column::Booleans(flags) => visitor.visit_bool(flags[index]),
            Column::Strings(strings) => match str::from_utf8(&strings[index]) {
                Ok(text) => visitor.visit_borrowed_str(text),
                Err(_) => visitor.visit_borrowed_bytes(&strings[index]),
            },
            Column::Compounds(fields) => {
                let entries = fields
                    .iter()
                    .map(|(name, column)| (BorrowedStrDeserializer::new(name), Cell { column, index }));
                MapDeserializer::new(entries).deserialize_any(visitor)
            }
            Column::References(references) => {
                let ObjectReference { address, file, selection, attribute } = &references[index];
                let fields = [
                    Field::Address(*address),
                    Field::Bytes(file),
                    Field::Bytes(selection),
                    Field::Bytes(attribute),
                ];
                visit_all(fields.into_iter(), visitor)
            }
            Column::Opaque(..) | Column::Arrays { .. } | Column::Sequences { .. } => {
                self.deserialize_seq(visitor)
            }
        }
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        let index = self.index;
        if let Some((column, indices)) = self.column.items_of(index) {
            return visit_all(indices.map(|index| Cell { column, index }), visitor);
        }
        match self.column {
            Column::Strings(strings) | Column::Opaque(strings, _) => {
                visit_all(strings[index].iter().copied(), visitor)
            }
            Column::Compounds(fields) => {
                visit_all(fields.iter().map(|(_, column)| Cell { column, index }), visitor)
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'a>>(self, _len: usize, visitor: V) -> Outcome<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'a>>(
        self,
        _name: &str,
        _len: usize,
        visitor: V,
    ) -> Outcome<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_bytes<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        match self.column {
            Column::Strings(strings) | Column::Opaque(strings, _) => {
                visitor.visit_borrowed_bytes(&strings[self.index])
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        self.deserialize_bytes(visitor)
    }

    /// PyTables and C programs store booleans as plain integers.
    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        match self.integer() {
            Some(flag @ (0 | 1)) => visitor.visit_bool(flag == 1),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        match self.name() {
            Some(name) => visitor.visit_borrowed_str(name),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        name: &str,
        _variants: &[&str],
        visitor: V,
    ) -> Outcome<V::Value> {
        let label =
            self.name().ok_or_else(|| Mismatch::custom(format!("it has no name to choose a {name} by")))?;
        visitor.visit_enum(BorrowedStrDeserializer::new(label))
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        match self.column {
            Column::References(references) if references[self.index].is_null() => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _name: &str, visitor: V) -> Outcome<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char unit unit_struct map struct identifier
    }
}

impl<'a> IntoDeserializer<'a, Mismatch> for Cell<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// One field of an [`ObjectReference`], which is rebuilt from its fields in the order of their declaration.
enum Field<'a> {
    Address(u64),
    Bytes(&'a [u8]),
}

impl<'a> Deserializer<'a> for Field<'a> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        match self {
            Self::Address(address) => visitor.visit_u64(address),
            Self::Bytes(bytes) => visit_all(bytes.iter().copied(), visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'a> IntoDeserializer<'a, Mismatch> for Field<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
