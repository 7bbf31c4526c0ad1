//! The datatype message (specification IV.A.2.d).

use super::cursor::{Cursor, width_of};
use super::datatype::{Class, Datatype, Labels, Member, Padding};
use super::number::{self, Bits, Form, Number};
use super::reference::Encoding;
use super::text::{text, until_nul};
use crate::error::{Result, bail, ensure};
use crate::limits::{Limits, product, within};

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
const FIXED_CHARACTER_SET: Bits = Bits { at: 4, len: 4 };
const UTF8: u64 = 1;

/// The flags of an opaque type give the length of its description.
const TAG_LEN: Bits = Bits { at: 0, len: 8 };

/// The flags of a compound or an enumeration give the number of its members.
const MEMBER_COUNT: Bits = Bits { at: 0, len: 16 };

/// The flags of a variable-length type say whether it is a string or a sequence.
const VARIABLE_KIND: Bits = Bits { at: 0, len: 4 };
const VARIABLE_STRING: u64 = 1;
const VARIABLE_CHARACTER_SET: Bits = Bits { at: 8, len: 4 };

/// The flags of a reference give its type. All later types share the encoding of HDF5 1.12.
const REFERENCE_TYPE: Bits = Bits { at: 0, len: 4 };
const OLD_OBJECT_REFERENCE: u64 = 0;
const OLD_REGION_REFERENCE: u64 = 1;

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
            FIXED_STRING => Ok(Class::FixedString {
                padding: self.padding(),
                is_utf8: FIXED_CHARACTER_SET.of(self.flags) == UTF8,
            }),
            OPAQUE => self.opaque(),
            COMPOUND => self.compound(),
            REFERENCE => Ok(self.reference()),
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
        let tag = self.cursor.take(TAG_LEN.of(self.flags) as usize)?;
        Ok(Class::Opaque { tag: text(until_nul(tag)) })
    }

    fn compound(&mut self) -> Result<Class> {
        let members = (0..MEMBER_COUNT.of(self.flags)).map(|_| self.member()).collect::<Result<Vec<_>>>()?;
        if members.is_empty() {
            return Ok(Class::Other("empty compound"));
        }
        // Fields that shared their bytes could make a value thousands of times larger in memory.
        let total: usize = members.iter().map(|member| member.datatype.size).sum();
        ensure!(total <= self.size, Damaged, "the fields of a compound overlap");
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
        let datatype = if self.version == 1 { self.old_member_type()? } else { self.inner_type()? };
        let fits = datatype.size <= self.size.saturating_sub(offset);
        ensure!(fits, Damaged, "the field {name} lies outside its compound");
        Ok(Member { name, offset, datatype })
    }

    /// Version 1 has no array class, but lets each member have a shape.
    fn old_member_type(&mut self) -> Result<Datatype> {
        let rank = usize::from(self.cursor.u8()?);
        ensure!(rank <= OLD_MEMBER_AXES, Damaged, "a field of a compound has {rank} axes");
        self.cursor.skip(OLD_MEMBER_UNUSED_LEN)?;
        let mut shape = self.shape(OLD_MEMBER_AXES)?;
        shape.truncate(rank);
        if shape.is_empty() { self.inner_type() } else { self.array_of(shape) }
    }

    fn reference(&self) -> Class {
        Class::Reference(match REFERENCE_TYPE.of(self.flags) {
            OLD_OBJECT_REFERENCE => Encoding::OldObject,
            OLD_REGION_REFERENCE => Encoding::OldRegion,
            _ => Encoding::Revised,
        })
    }

    fn enumeration(&mut self) -> Result<Class> {
        let base = self.inner_type()?;
        ensure!(base.size == self.size, Damaged, "an enumeration differs in size from its integers");
        let names = (0..MEMBER_COUNT.of(self.flags)).map(|_| self.name()).collect::<Result<Vec<_>>>()?;
        let values = self.cursor.take(names.len() * self.size)?;
        let Class::Number(number @ Number { form: Form::Integer { .. }, .. }) = base.class else {
            return Ok(base.class);
        };
        let values = values.chunks_exact(self.size).map(|stored| number.integer(stored));
        let labels: Labels = values.zip(names.into_iter().map(text)).collect();
        if labels == Labels::from([(0, "FALSE".into()), (1, "TRUE".into())]) {
            return Ok(Class::Boolean(number));
        }
        Ok(Class::Enumeration(number, labels.into()))
    }

    fn variable_length(&mut self) -> Result<Class> {
        let item = self.inner_type()?;
        if VARIABLE_KIND.of(self.flags) == VARIABLE_STRING {
            return Ok(Class::VariableString { is_utf8: VARIABLE_CHARACTER_SET.of(self.flags) == UTF8 });
        }
        Ok(Class::Sequence(item.into()))
    }

    fn array(&mut self) -> Result<Class> {
        let rank = usize::from(self.cursor.u8()?);
        if !self.is_packed() {
            self.cursor.skip(OLD_ARRAY_RESERVED_LEN)?;
        }
        let shape = self.shape(rank)?;
        if !self.is_packed() {
            let _permutation = self.shape(rank)?;
        }
        let array = self.array_of(shape)?;
        ensure!(array.size == self.size, Damaged, "an {array} does not take {} bytes", self.size);
        Ok(array.class)
    }

    fn shape(&mut self, rank: usize) -> Result<Vec<usize>> {
        (0..rank).map(|_| Ok(self.cursor.u32()? as usize)).collect()
    }

    /// Parses the type of an array's items. Each axis counts as one level of nesting.
    fn array_of(&mut self, shape: Vec<usize>) -> Result<Datatype> {
        ensure!(!shape.is_empty() && !shape.contains(&0), Damaged, "an array type has the shape {shape:?}");
        let item = Datatype::parse(self.cursor, self.limits, self.depth + shape.len() as u64)?;
        let size = product(shape.iter().chain([&item.size]).map(|&len| len as u64))? as usize;
        Ok(Datatype { size, class: Class::Array { shape, item: item.into() } })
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
