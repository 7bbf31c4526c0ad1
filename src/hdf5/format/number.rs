//! How an integer or a float lies in its bytes (specification IV.A.2.d, classes 0, 1 and 4).

use super::cursor::Cursor;
use crate::dtype::Dtype;
use crate::error::{Result, ensure};

/// Wider numbers, such as long doubles, are not read.
pub const MAX_SIZE: usize = 8;
/// The bytes that describe an integer's and a float's bits.
pub const INTEGER_PROPERTIES_LEN: usize = 4;
pub const FLOAT_PROPERTIES_LEN: usize = 12;

/// The flags of a type's class.
const IS_BIG_ENDIAN: u32 = 1 << 0;
const IS_SIGNED: u32 = 1 << 3;
const IS_VAX_ENDIAN: u32 = 1 << 6;
const NORMALISATION: Bits = Bits { at: 4, len: 2 };
const SIGN_POSITION: Bits = Bits { at: 8, len: 8 };
/// The normalisation in which the mantissa's leading 1 is not stored.
const IMPLIED_ONE: u64 = 2;

/// For each IEEE 754 type, its bits in all and the bits of its exponent.
const IEEE_FORMATS: [(u32, u32); 3] = [(16, 5), (32, 8), (64, 11)];
/// An `f32` stores this many bits of its mantissa, and reaches this power of two.
const F32_MANTISSA_BITS: u32 = 23;
const F32_HIGHEST_POWER: i64 = 127;
/// The bias of an `f32` and the bits of its mantissa together. A larger sum means a smaller step near zero.
const F32_DEPTH: u32 = 150;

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
    /// Parses a position and a length, each of `width` bytes, that must lie in a number of `size` bytes.
    fn parse(cursor: &mut Cursor, width: usize, size: usize) -> Result<Self> {
        Self { at: cursor.uint(width)? as u32, len: cursor.uint(width)? as u32 }.inside(size)
    }

    fn inside(self, size: usize) -> Result<Self> {
        let Self { at, len } = self;
        let fits = len > 0 && (at + len) as usize <= 8 * size;
        ensure!(fits, Damaged, "bits {at}+{len} do not fit a number of {size} bytes");
        Ok(self)
    }

    /// The value of these bits in a word.
    pub fn of(self, word: u64) -> u64 {
        (word >> self.at) & (u64::MAX >> (u64::BITS - self.len))
    }
}

impl Number {
    pub(super) fn parse_integer(cursor: &mut Cursor, flags: u32, size: usize) -> Result<Self> {
        let bits = Bits::parse(cursor, size_of::<u16>(), size)?;
        let form = Form::Integer { is_signed: flags & IS_SIGNED != 0, bits };
        Ok(Self { size, order: plain_order(flags), form })
    }

    /// A bit field reads as an unsigned integer.
    pub(super) fn parse_bit_field(cursor: &mut Cursor, flags: u32, size: usize) -> Result<Self> {
        Self::parse_integer(cursor, flags & !IS_SIGNED, size)
    }

    pub(super) fn parse_float(cursor: &mut Cursor, flags: u32, size: usize) -> Result<Self> {
        let _significant_bits = Bits::parse(cursor, size_of::<u16>(), size)?;
        let sign = Bits { at: SIGN_POSITION.of(flags.into()) as u32, len: 1 }.inside(size)?;
        let form = Form::Float {
            sign: sign.at,
            exponent: Bits::parse(cursor, size_of::<u8>(), size)?,
            mantissa: Bits::parse(cursor, size_of::<u8>(), size)?,
            bias: cursor.u32()?,
            implies_one: NORMALISATION.of(flags.into()) == IMPLIED_ONE,
        };
        let order = if flags & IS_VAX_ENDIAN != 0 { Order::Vax } else { plain_order(flags) };
        Ok(Self { size, order, form })
    }

    /// The stored bytes of one number as a word.
    pub fn word(&self, stored: &[u8]) -> u64 {
        let push = |word: u64, byte: &u8| word << 8 | u64::from(*byte);
        match self.order {
            Order::Little => stored.iter().rfold(0, push),
            Order::Big => stored.iter().fold(0, push),
            Order::Vax => stored.chunks(2).flat_map(|pair| pair.iter().rev()).fold(0, push),
        }
    }

    /// The value of one stored integer. A float gives its bits.
    pub fn integer(&self, stored: &[u8]) -> i128 {
        let word = self.word(stored);
        let Form::Integer { is_signed, bits } = self.form else { return word.into() };
        let value = i128::from(bits.of(word));
        let is_negative = is_signed && value >> (bits.len - 1) == 1;
        if is_negative { value - (1 << bits.len) } else { value }
    }

    /// The type whose bits these are, byte order aside.
    pub fn native(&self) -> Option<Dtype> {
        let width = 8 * self.size as u32;
        match self.form {
            Form::Integer { is_signed, bits } if bits.len == width => integer_dtype(is_signed, self.size),
            Form::Float { sign, exponent, mantissa, bias, implies_one: true } if self.order != Order::Vax => {
                let is_ieee = IEEE_FORMATS.contains(&(width, exponent.len))
                    && mantissa.at == 0
                    && exponent.at == mantissa.len
                    && sign == exponent.at + exponent.len
                    && sign == width - 1
                    && bias == (1 << (exponent.len - 1)) - 1;
                if is_ieee { Dtype::of('f', self.size) } else { None }
            }
            _ => None,
        }
    }

    /// The smallest type in memory that holds every value.
    pub fn dtype(&self) -> Dtype {
        if let Some(native) = self.native() {
            return native;
        }
        match self.form {
            Form::Integer { is_signed, .. } => {
                integer_dtype(is_signed, self.size.next_power_of_two()).unwrap_or(Dtype::F64)
            }
            Form::Float { exponent, mantissa, bias, .. } => {
                // The exponent of all ones is for infinities and NaN.
                let highest_exponent = (1i64 << exponent.len.min(u32::BITS)) - 2;
                let fits_f32 = mantissa.len <= F32_MANTISSA_BITS
                    && highest_exponent - i64::from(bias) <= F32_HIGHEST_POWER
                    && bias.saturating_add(mantissa.len) <= F32_DEPTH;
                if fits_f32 { Dtype::F32 } else { Dtype::F64 }
            }
        }
    }
}

fn plain_order(flags: u32) -> Order {
    if flags & IS_BIG_ENDIAN != 0 { Order::Big } else { Order::Little }
}

fn integer_dtype(is_signed: bool, size: usize) -> Option<Dtype> {
    Dtype::of(if is_signed { 'i' } else { 'u' }, size)
}
