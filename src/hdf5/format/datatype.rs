//! The datatype message (specification IV.A.2.d).

use std::fmt;

use super::cursor::width_of;
use super::{Cursor, text};
use crate::dtype::Dtype;
use crate::error::{Result, bail, ensure};
use crate::limits::{Limits, within};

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
    FixedString {
        is_space_padded: bool,
    },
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

/// An integer or float of at most 8 bytes, with every bit position inside them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    pub size: usize,
    pub order: Order,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Little,
    Big,
    /// Little-endian 16-bit words, most significant first.
    Vax,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Integer { is_signed: bool, bits: Bits },
    Float { sign: u32, exponent: Bits, mantissa: Bits, bias: u32, implies_one: bool },
}

/// A run of bits, counted from the least significant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bits {
    pub at: u32,
    pub len: u32,
}

impl Bits {
    fn new(at: impl Into<u32>, len: impl Into<u32>, size: usize) -> Result<Self> {
        let (at, len) = (at.into(), len.into());
        ensure!(
            len > 0 && (at + len) as usize <= 8 * size,
            Damaged,
            "bits {at}+{len} do not fit a number of {size} bytes"
        );
        Ok(Self { at, len })
    }

    pub fn of(self, word: u64) -> u64 {
        word >> self.at & u64::MAX >> (64 - self.len)
    }
}

impl Number {
    /// The type whose bits these are, byte order aside.
    pub fn native(&self) -> Option<Dtype> {
        let width = 8 * self.size as u32;
        match self.form {
            Form::Integer { is_signed, bits } if bits.len == width => {
                Dtype::of(if is_signed { 'i' } else { 'u' }, self.size)
            }
            Form::Float { sign, exponent, mantissa, bias, implies_one: true } if self.order != Order::Vax => {
                let is_ieee = [(16, 5), (32, 8), (64, 11)].contains(&(width, exponent.len))
                    && (sign, exponent.at, mantissa.at) == (width - 1, mantissa.len, 0)
                    && exponent.len + mantissa.len == width - 1
                    && bias == (1 << (exponent.len - 1)) - 1;
                Dtype::of('f', self.size).filter(|_| is_ieee)
            }
            _ => None,
        }
    }

    /// The smallest type in memory that holds every value.
    pub fn dtype(&self) -> Dtype {
        let wider = || match self.form {
            Form::Integer { is_signed, .. } => {
                Dtype::of(if is_signed { 'i' } else { 'u' }, self.size.next_power_of_two())
            }
            Form::Float { exponent, mantissa, bias, .. } => {
                let highest = (1i64 << exponent.len.min(32)) - 2 - i64::from(bias);
                (mantissa.len <= 23 && highest <= 127 && bias.saturating_add(mantissa.len) <= 150)
                    .then_some(Dtype::F32)
            }
        };
        self.native().or_else(wider).unwrap_or(Dtype::F64)
    }
}

impl Datatype {
    pub(crate) fn parse(cursor: &mut Cursor, limits: &Limits, depth: u64) -> Result<Self> {
        within!(limits, nesting, depth, "a type is nested {depth} deep");
        let (first, flags, size) = (cursor.u8()?, cursor.uint(3)? as u32, cursor.u32()? as usize);
        let version = first >> 4;
        ensure!(
            (1..=5).contains(&version) && size > 0,
            Damaged,
            "a datatype has version {version} and {size} bytes"
        );
        let name_padding = if version < 3 { 8 } else { 1 };
        let inner = |cursor: &mut Cursor| Self::parse(cursor, limits, depth + 1);
        let class = match first & 15 {
            class @ (0 | 1 | 4) => number(cursor, class, flags, size)?,
            2 => cursor.skip(2).map(|_| Class::Other("time"))?,
            3 => Class::FixedString { is_space_padded: flags & 15 == 2 },
            5 => cursor.skip(flags as usize & 0xff).map(|_| Class::Other("opaque"))?,
            6 => {
                let member = |_| {
                    let name = text(cursor.terminated(name_padding)?);
                    let offset = cursor.uint(if version < 3 { 4 } else { width_of(size as u64) })? as usize;
                    let is_array = version == 1 && cursor.take(28)?[0] > 0;
                    let mut datatype = inner(cursor)?;
                    if is_array {
                        datatype.class = Class::Other("array");
                    }
                    ensure!(
                        offset + datatype.size <= size,
                        Damaged,
                        "the field {name} lies outside its compound"
                    );
                    Ok(Member { name, offset, datatype })
                };
                compound((0..flags & 0xffff).map(member).collect::<Result<_>>()?, size)
            }
            7 => Class::Other("reference"),
            8 => {
                let base = inner(cursor)?;
                ensure!(base.size == size, Damaged, "an enumeration differs in size from its integers");
                let names = (0..flags & 0xffff)
                    .map(|_| cursor.terminated(name_padding))
                    .collect::<Result<Vec<_>>>()?;
                let values = cursor.take(names.len() * size)?;
                match base.class {
                    Class::Number(number) if names == [&b"FALSE"[..], b"TRUE"] && values == [0, 1] => {
                        Class::Boolean(number)
                    }
                    class => class,
                }
            }
            9 if flags & 15 == 1 => inner(cursor).map(|_| Class::VariableString)?,
            9 => inner(cursor).map(|_| Class::Other("variable-length sequence"))?,
            10 => {
                let rank = usize::from(cursor.u8()?);
                inner(cursor.skip(if version < 3 { 3 + 8 * rank } else { 4 * rank })?)?;
                Class::Other("array")
            }
            11 => match inner(cursor)?.class {
                Class::Number(part) if flags & 7 == 1 && is_complex(part, size) => Class::Complex(part),
                _ => Class::Other("polar or mixed complex"),
            },
            class => bail!(Unsupported, "datatype class {class} is unknown"),
        };
        Ok(Self { size, class })
    }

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
        matches!(self.class, Class::FixedString { .. } | Class::VariableString)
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

fn number(cursor: &mut Cursor, class: u8, flags: u32, size: usize) -> Result<Class> {
    let mut fields = cursor.take(if class == 1 { 12 } else { 4 }).map(|bytes| cursor.over(bytes))?;
    if size > 8 {
        return Ok(Class::Other("number wider than 64 bits"));
    }
    let bits = Bits::new(fields.u16()?, fields.u16()?, size)?;
    let mut order = if flags & 1 == 0 { Order::Little } else { Order::Big };
    let form = if class == 1 {
        if flags & 0x40 != 0 {
            order = Order::Vax;
        }
        Form::Float {
            sign: Bits::new(flags >> 8 & 0xff, 1u8, size)?.at,
            exponent: Bits::new(fields.u8()?, fields.u8()?, size)?,
            mantissa: Bits::new(fields.u8()?, fields.u8()?, size)?,
            bias: fields.u32()?,
            implies_one: flags >> 4 & 3 == 2,
        }
    } else {
        Form::Integer { is_signed: class == 0 && flags & 8 != 0, bits }
    };
    Ok(Class::Number(Number { size, order, form }))
}

fn is_complex(part: Number, size: usize) -> bool {
    matches!(part.form, Form::Float { .. }) && size == 2 * part.size
}

/// h5py stores complex numbers as compounds of `r` and `i`.
fn compound(members: Vec<Member>, size: usize) -> Class {
    if let [real, imaginary] = &members[..]
        && let Class::Number(part) = real.datatype.class
        && (&*real.name, real.offset, &*imaginary.name, imaginary.offset) == ("r", 0, "i", part.size)
        && real.datatype == imaginary.datatype
        && is_complex(part, size)
    {
        return Class::Complex(part);
    }
    Class::Compound(members)
}

impl fmt::Display for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.class {
            Class::Number(_) | Class::Complex(_) => f.write_str(self.dtype().map_or("", Dtype::name)),
            Class::Boolean(_) => f.write_str("bool"),
            Class::FixedString { .. } => write!(f, "string[{}]", self.size),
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
