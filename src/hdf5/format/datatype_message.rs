//! The datatype message (specification IV.A.2.d).

use super::cursor::{Cursor, width_of};
use super::datatype::{Class, Datatype, Member, Padding};
use super::number::{self, Bits, Form, Number};
use super::text::text;
use crate::error::{Result, bail, ensure};
use crate::limits::{Limits, within};

/// The first byte holds the class and the version. Three bytes of flags follow, which each class uses its own way.
const CLASS: Bits = Bits { at: 0, len: 4 };
const VERSION: Bits = Bits { at: 4, len: 4 };
const FLAGS_LEN: usize = 3;

/// The classes.
const INTEGER: u64 = 0;
const FLOAT: u64 = 1;
const TIME: u64 = 2;
const FIXED_STRING: u64 = 3;
const BIT_FIELD: u64 = 4;
const OPAQUE: u64 = 5;
const COMPOUND: u64 = 6;
const REFERENCE: u64 = 7;
const ENUMERATION: u64 = 8;
const VARIABLE_LENGTH: u64 = 9;
const ARRAY: u64 = 10;
const COMPLEX: u64 = 11;

/// The flags of a string of fixed length.
const PADDING: Bits = Bits { at: 0, len: 4 };
const NUL_TERMINATED: u64 = 0;
const SPACE_PADDED: u64 = 2;

/// The flags of an opaque type give the length of its description.
const TAG_LEN: Bits = Bits { at: 0, len: 8 };

/// The flags of a compound or an enumeration give the number of its members.
const MEMBER_COUNT: Bits = Bits { at: 0, len: 16 };

/// The flags of a variable-length type say whether it is a string or a sequence.
const VARIABLE_KIND: Bits = Bits { at: 0, len: 4 };
const VARIABLE_STRING: u64 = 1;

/// The flags of a complex type. Only a real and an imaginary part of one type are read.
const COMPLEX_FORM: Bits = Bits { at: 0, len: 3 };
const HOMOGENEOUS_RECTANGULAR: u64 = 1;

/// From this version on, names are not padded and nothing is reserved.
const FIRST_PACKED_VERSION: u64 = 3;
const OLD_NAME_ALIGNMENT: usize = 8;
const OLD_ARRAY_RESERVED_LEN: usize = 3;
/// In version 1, each member of a compound has a rank, unused bytes, and room for four axes.
const OLD_MEMBER_UNUSED_LEN: usize = 11;
const OLD_MEMBER_AXES: usize = 4;

impl Datatype {
    /// Parses a type that lies inside `depth` others.
    pub(crate) fn parse(cursor: &mut Cursor, limits: &Limits, depth: u64) -> Result<Self> {
        within!(limits, nesting, depth, "a type is nested {depth} deep");
        let first = cursor.u8()?.into();
        let version = VERSION.of(first);
        let flags = cursor.uint(FLAGS_LEN)?;
        let size = cursor.u32()? as usize;
        let is_sound = (1..=5).contains(&version) && size > 0;
        ensure!(is_sound, Damaged, "a datatype has version {version} and {size} bytes");
        let class = Properties { cursor, limits, depth, version, flags, size }.parse(CLASS.of(first))?;
        Ok(Self { size, class })
    }
}

/// The part of the message that differs from class to class, with what came before it.
struct Properties<'a, 'b> {
    cursor: &'a mut Cursor<'b>,
    limits: &'a Limits,
    depth: u64,
    version: u64,
    flags: u64,
    size: usize,
}

impl<'b> Properties<'_, 'b> {
    fn parse(&mut self, class: u64) -> Result<Class> {
        match class {
            INTEGER => self.number(number::INTEGER_PROPERTIES_LEN, Number::parse_integer),
            BIT_FIELD => self.number(number::INTEGER_PROPERTIES_LEN, Number::parse_bit_field),
            FLOAT => self.number(number::FLOAT_PROPERTIES_LEN, Number::parse_float),
            TIME => {
                let _precision = self.cursor.u16()?;
                Ok(Class::Other("time"))
            }
            FIXED_STRING => Ok(Class::FixedString(self.padding())),
            OPAQUE => self.opaque(),
            COMPOUND => self.compound(),
            REFERENCE => self.reference(),
            ENUMERATION => self.enumeration(),
            VARIABLE_LENGTH => self.variable_length(),
            ARRAY => self.array(),
            COMPLEX => self.complex(),
            _ => bail!(Unsupported, "datatype class {class} is unknown"),
        }
    }

    fn inner_type(&mut self) -> Result<Datatype> {
        Datatype::parse(self.cursor, self.limits, self.depth + 1)
    }

    fn is_packed(&self) -> bool {
        self.version >= FIRST_PACKED_VERSION
    }

    fn name(&mut self) -> Result<&'b [u8]> {
        self.cursor.terminated(if self.is_packed() { 1 } else { OLD_NAME_ALIGNMENT })
    }

    fn number(&mut self, len: usize, parse: fn(&mut Cursor, u32, usize) -> Result<Number>) -> Result<Class> {
        let mut properties = self.cursor.part(len)?;
        if self.size > number::MAX_SIZE {
            return Ok(Class::Other("number wider than 64 bits"));
        }
        parse(&mut properties, self.flags as u32, self.size).map(Class::Number)
    }

    fn padding(&self) -> Padding {
        match PADDING.of(self.flags) {
            NUL_TERMINATED => Padding::Terminated,
            SPACE_PADDED => Padding::Spaces,
            _ => Padding::Nuls,
        }
    }

    fn opaque(&mut self) -> Result<Class> {
        self.cursor.skip(TAG_LEN.of(self.flags) as usize)?;
        Ok(Class::Other("opaque"))
    }

    fn compound(&mut self) -> Result<Class> {
        let members = (0..MEMBER_COUNT.of(self.flags)).map(|_| self.member()).collect::<Result<Vec<_>>>()?;
        // This is how h5py stores complex numbers.
        if let [real, imaginary] = &members[..]
            && let Class::Number(part) = real.datatype.class
            && (real.name == "r" && real.offset == 0)
            && (imaginary.name == "i" && imaginary.offset == part.size)
            && real.datatype == imaginary.datatype
            && self.is_pair_of_floats(part)
        {
            return Ok(Class::Complex(part));
        }
        Ok(Class::Compound(members))
    }

    fn member(&mut self) -> Result<Member> {
        let name = text(self.name()?);
        let offset_width = if self.is_packed() { width_of(self.size as u64) } else { size_of::<u32>() };
        let offset = self.cursor.uint(offset_width)? as usize;
        let mut rank = 0;
        if self.version == 1 {
            rank = self.cursor.u8()?;
            self.cursor.skip(OLD_MEMBER_UNUSED_LEN + OLD_MEMBER_AXES * size_of::<u32>())?;
        }
        let mut datatype = self.inner_type()?;
        if rank > 0 {
            datatype.class = Class::Other("array");
        }
        ensure!(offset + datatype.size <= self.size, Damaged, "the field {name} lies outside its compound");
        Ok(Member { name, offset, datatype })
    }

    fn reference(&self) -> Result<Class> {
        Ok(Class::Other("reference"))
    }

    fn enumeration(&mut self) -> Result<Class> {
        let base = self.inner_type()?;
        ensure!(base.size == self.size, Damaged, "an enumeration differs in size from its integers");
        let names = (0..MEMBER_COUNT.of(self.flags)).map(|_| self.name()).collect::<Result<Vec<_>>>()?;
        let values = self.cursor.take(names.len() * self.size)?;
        let is_boolean = names == [&b"FALSE"[..], b"TRUE"] && values == [0, 1];
        Ok(match base.class {
            Class::Number(number) if is_boolean => Class::Boolean(number),
            class => class,
        })
    }

    fn variable_length(&mut self) -> Result<Class> {
        self.inner_type()?;
        if VARIABLE_KIND.of(self.flags) == VARIABLE_STRING {
            return Ok(Class::VariableString);
        }
        Ok(Class::Other("variable-length sequence"))
    }

    fn array(&mut self) -> Result<Class> {
        let axes_len = usize::from(self.cursor.u8()?) * size_of::<u32>();
        let len = if self.is_packed() { axes_len } else { OLD_ARRAY_RESERVED_LEN + 2 * axes_len };
        self.cursor.skip(len)?;
        self.inner_type()?;
        Ok(Class::Other("array"))
    }

    fn complex(&mut self) -> Result<Class> {
        if let Class::Number(part) = self.inner_type()?.class
            && COMPLEX_FORM.of(self.flags) == HOMOGENEOUS_RECTANGULAR
            && self.is_pair_of_floats(part)
        {
            return Ok(Class::Complex(part));
        }
        Ok(Class::Other("polar or mixed complex"))
    }

    fn is_pair_of_floats(&self, part: Number) -> bool {
        matches!(part.form, Form::Float { .. }) && self.size == 2 * part.size
    }
}
