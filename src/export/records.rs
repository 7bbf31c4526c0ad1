//! Anything but plain numbers as an npy array.

use std::borrow::Cow;
use std::io::{self, BufWriter, Read, Write};

use super::sink::Sink;
use crate::buffer::Values;
use crate::error::{Result, bail};
use crate::geometry::Span;
use crate::hdf5::file::{Dataset, File};
use crate::hdf5::values::{ByteStrings, Column, numpy_type_in_tag};
use crate::limits::within;
use crate::npy;

/// NumPy's Unicode type gives each character 32 bits.
const CHARACTER_SIZE: usize = size_of::<u32>();

/// Writes part of a dataset under a shape with as many values. The axes of an array type follow that shape.
pub fn write(dataset: &Dataset, spans: &[Span], shape: &[u64], out: &mut dyn Sink) -> Result<()> {
    let mut out = BufWriter::new(out);
    let is_text = dataset.datatype().is_string();
    let mut has_header = false;
    let mut write_column = |column: Column| {
        let field = match &column {
            Column::Strings(strings) => Field::of_text(Cow::Borrowed(strings)),
            _ => Field::new(&column, dataset.file()).map_err(|error| dataset.blame(error))?,
        };
        let bytes = field.size().saturating_mul(column.len());
        within!(dataset.file().limits(), chunk_bytes, bytes, "the padded values take {bytes} bytes");
        if !has_header {
            let (item, axes) = field.without_axes();
            out.write_all(&npy::with_type_literal(&item.description(), &[shape, &axes].concat()))?;
            has_header = true;
        }
        (0..column.len()).try_for_each(|index| Ok(field.write(index, &mut out)?))
    };
    if is_text {
        // The type depends on the longest string, so all must be seen before any is written.
        write_column(dataset.read_column(spans)?)?;
    } else {
        dataset.stream_columns(spans, write_column)?;
    }
    Ok(out.flush()?)
}

/// A column, and the NumPy type that it is written in.
enum Field<'a> {
    Numbers(&'a Values),
    Booleans(&'a [bool]),
    /// Each value is padded with NULs to `size` bytes.
    Bytes {
        strings: Cow<'a, ByteStrings>,
        size: usize,
        code: String,
    },
    /// Each value is UTF-8, and is padded to `len` characters.
    Unicode {
        strings: Cow<'a, ByteStrings>,
        len: usize,
    },
    Record(Vec<(&'a str, Field<'a>)>),
    Array {
        len: usize,
        item: Box<Field<'a>>,
    },
}

impl<'a> Field<'a> {
    fn new(column: &'a Column, file: &File) -> Result<Self> {
        Ok(match column {
            Column::Numbers(values) | Column::Enumerations(values, _) => Self::Numbers(values),
            Column::Booleans(flags) => Self::Booleans(flags),
            Column::Strings(strings) => match strings.fixed_len() {
                Some(size) => {
                    Self::Bytes { strings: Cow::Borrowed(strings), size, code: format!("|S{size}") }
                }
                None => Self::of_text(Cow::Borrowed(strings)),
            },
            Column::Opaque(blobs, tag) => {
                let size = blobs.fixed_len().unwrap_or(0);
                let code = numpy_type_in_tag(tag, size).map_or(format!("|V{size}"), String::from);
                Self::Bytes { strings: Cow::Borrowed(blobs), size, code }
            }
            Column::Compounds(fields) => {
                let fields = fields.iter().map(|(name, field)| Ok((name.as_str(), Self::new(field, file)?)));
                Self::Record(fields.collect::<Result<_>>()?)
            }
            Column::Arrays { len, items } => Self::Array { len: *len, item: Self::new(items, file)?.into() },
            Column::References(references) => {
                let mut paths = ByteStrings::default();
                let mut bytes = 0;
                for reference in references {
                    let path = file.describe(reference)?;
                    bytes += path.len();
                    within!(file.limits(), chunk_bytes, bytes, "the paths take over {bytes} bytes");
                    paths.push(path.as_bytes())?;
                }
                Self::of_text(Cow::Owned(paths))
            }
            Column::Sequences { .. } => {
                bail!(
                    Request,
                    "an npy file cannot hold variable-length sequences; they can be printed as text"
                )
            }
        })
    }

    /// Strings become Unicode, unless that would change the bytes of one.
    fn of_text(strings: Cow<'a, ByteStrings>) -> Self {
        let most_characters = strings
            .iter()
            .try_fold(1, |most: usize, bytes| Some(most.max(str::from_utf8(bytes).ok()?.chars().count())));
        if let Some(len) = most_characters {
            return Self::Unicode { strings, len };
        }
        let size = strings.iter().map(<[u8]>::len).max().unwrap_or(1);
        Self::Bytes { strings, size, code: format!("|S{size}") }
    }

    fn size(&self) -> usize {
        match self {
            Self::Numbers(values) => values.dtype().size(),
            Self::Booleans(_) => size_of::<bool>(),
            Self::Bytes { size, .. } => *size,
            Self::Unicode { len, .. } => len * CHARACTER_SIZE,
            Self::Record(fields) => {
                fields.iter().map(|(_, field)| field.size()).fold(0, usize::saturating_add)
            }
            Self::Array { len, item } => item.size().saturating_mul(*len),
        }
    }

    /// What lies inside any arrays, and their axes.
    fn without_axes(&self) -> (&Self, Vec<u64>) {
        let mut inner = self;
        let mut axes = Vec::new();
        while let Self::Array { len, item } = inner {
            axes.push(*len as u64);
            inner = item;
        }
        (inner, axes)
    }

    /// The type as a Python literal. That of an array is its items', since NumPy gives the axes separately.
    fn description(&self) -> String {
        match self {
            Self::Numbers(values) => format!("'{}'", npy::type_code(values.dtype())),
            Self::Booleans(_) => "'|b1'".into(),
            Self::Bytes { code, .. } => format!("'{code}'"),
            Self::Unicode { len, .. } => format!("'<U{len}'"),
            Self::Array { item, .. } => item.description(),
            Self::Record(fields) => {
                let describe = |(name, field): &(&str, Self)| {
                    let (item, axes) = field.without_axes();
                    format!(
                        "({}, {}, {}), ",
                        python_string(name),
                        item.description(),
                        npy::shape_literal(&axes)
                    )
                };
                format!("[{}]", fields.iter().map(describe).collect::<String>())
            }
        }
    }

    fn write(&self, index: usize, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Numbers(values) => out.write_all(&values.as_bytes()[index * self.size()..][..self.size()]),
            Self::Booleans(flags) => out.write_all(&[flags[index].into()]),
            Self::Bytes { strings, size, .. } => {
                io::copy(&mut strings[index].chain(io::repeat(0)).take(*size as u64), out).map(drop)
            }
            Self::Unicode { strings, len } => {
                let text = String::from_utf8_lossy(&strings[index]);
                let mut characters = text.chars().chain(std::iter::repeat('\0')).take(*len);
                characters.try_for_each(|character| out.write_all(&u32::from(character).to_le_bytes()))
            }
            Self::Record(fields) => fields.iter().try_for_each(|(_, field)| field.write(index, out)),
            Self::Array { len, item } => {
                (index * len..(index + 1) * len).try_for_each(|index| item.write(index, out))
            }
        }
    }
}

/// Quotes a name from the file. NumPy evaluates the header, so all but letters and digits is escaped.
fn python_string(name: &str) -> String {
    let escape = |character: char| {
        if character.is_ascii_alphanumeric() || character == '_' {
            character.to_string()
        } else {
            format!("\\U{:08x}", u32::from(character))
        }
    };
    format!("'{}'", name.chars().map(escape).collect::<String>())
}
