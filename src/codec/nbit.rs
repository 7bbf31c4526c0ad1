//! N-bit (filter 5): only the significant bits of each value, most significant first, with no padding between.
//!
//! The parameters are their own count, a flag for "stored as is", the number of elements, and a type:
//!
//! | class | then |
//! |---|---|
//! | 1, atomic | size, byte order (1 = big-endian), precision, bit offset |
//! | 2, array | size, the base type |
//! | 3, compound | size, number of members, and each member's offset and type |
//! | 4, any other | size; every byte is kept |
//!
//! Bits that were dropped come back as zeros.

use super::bits::{Bits, copy_unpacked, fill, require};
use crate::error::{Result, bail, ensure, error};

// The classes of type.
const ATOMIC: usize = 1;
const ARRAY: usize = 2;
const COMPOUND: usize = 3;
const OTHER: usize = 4;

/// How deeply types may nest, which bounds the recursion.
const MAX_DEPTH: usize = 32;

pub fn decode(input: &[u8], parameters: &[u32], out: &mut [u8]) -> Result<usize> {
    let &[_, as_is, count, ref description @ ..] = parameters else {
        bail!(Damaged, "the n-bit filter has too few parameters");
    };
    if as_is != 0 {
        return copy_unpacked(input, out);
    }
    let element = Type::parse(&mut &*description, 0)
        .ok_or_else(|| error!(Damaged, "the n-bit filter's parameters do not describe a valid type"))?;
    ensure!(
        !element.derails_libhdf5(false),
        Unsupported,
        "libhdf5 garbles n-bit data in which a member follows an array of arrays or of compounds"
    );
    let len = element.size.saturating_mul(count as usize);
    let out = out.get_mut(..len).ok_or_else(|| error!(Damaged, "the n-bit data is longer than its chunk"))?;
    out.fill(0);
    element
        .unpack(&mut Bits::new(input), out)
        .ok_or_else(|| error!(Damaged, "the n-bit data is truncated"))?;
    Ok(len)
}

struct Type {
    /// The bytes in one value, which are never zero.
    size: usize,
    layout: Layout,
}

enum Layout {
    Atomic { big_endian: bool, precision: usize, offset: usize },
    Array(Box<Type>),
    Compound(Vec<(usize, Type)>),
    Opaque,
}

impl Type {
    /// Takes the description of a type that lies inside `depth` others from the front of the parameters.
    fn parse(parameters: &mut &[u32], depth: usize) -> Option<Self> {
        let next = |parameters: &mut &[u32]| parameters.split_off_first().map(|&value| value as usize);
        let class = next(parameters)?;
        let size = next(parameters)?;
        require(size > 0 && depth < MAX_DEPTH)?;
        let layout = match class {
            ATOMIC => {
                let order = next(parameters)?;
                let precision = next(parameters)?;
                let offset = next(parameters)?;
                require(order <= 1 && precision > 0 && offset.checked_add(precision)?.div_ceil(8) <= size)?;
                Layout::Atomic { big_endian: order == 1, precision, offset }
            }
            ARRAY => {
                let base = Self::parse(parameters, depth + 1)?;
                require(size.is_multiple_of(base.size))?;
                Layout::Array(Box::new(base))
            }
            COMPOUND => {
                // Members may not add up to more than the whole, which bounds the work by the output.
                let mut spare = size;
                let mut members = Vec::new();
                for _ in 0..next(parameters)? {
                    let offset = next(parameters)?;
                    let member = Self::parse(parameters, depth + 1)?;
                    spare = spare.checked_sub(member.size)?;
                    require(offset <= size - member.size)?;
                    members.push((offset, member));
                }
                Layout::Compound(members)
            }
            OTHER => Layout::Opaque,
            _ => return None,
        };
        Some(Self { size, layout })
    }

    /// Whether libhdf5 loses its place in the parameters, and so packs the wrong bits of later members.
    ///
    /// `followed` says whether another member comes after this type.
    fn derails_libhdf5(&self, followed: bool) -> bool {
        match &self.layout {
            Layout::Array(base) if followed => matches!(base.layout, Layout::Array(_) | Layout::Compound(_)),
            Layout::Array(base) => base.derails_libhdf5(false),
            Layout::Compound(members) => members
                .iter()
                .zip(1..)
                .any(|((_, member), n)| member.derails_libhdf5(followed || n < members.len())),
            _ => false,
        }
    }

    /// Fills `out`, which is a whole number of zeroed values.
    fn unpack(&self, bits: &mut Bits<'_>, out: &mut [u8]) -> Option<()> {
        match self.layout {
            Layout::Atomic { big_endian, precision, offset } if self.size <= 8 => {
                fill(out, self.size, big_endian, || Some(bits.read(precision as u32)? << offset))?;
            }
            // A value that is wider than a word is put together a byte at a time, from its most significant.
            Layout::Atomic { big_endian, precision, offset } => {
                let top = offset + precision;
                for value in out.chunks_exact_mut(self.size) {
                    for byte in (offset / 8..top.div_ceil(8)).rev() {
                        let low = offset.max(8 * byte);
                        let width = (top - low).min(8 - low % 8);
                        let at = if big_endian { self.size - 1 - byte } else { byte };
                        value[at] = (bits.read(width as u32)? as u8) << (low % 8);
                    }
                }
            }
            Layout::Array(ref base) => base.unpack(bits, out)?,
            Layout::Compound(ref members) => {
                for value in out.chunks_exact_mut(self.size) {
                    for (offset, member) in members {
                        member.unpack(bits, &mut value[*offset..][..member.size])?;
                    }
                }
            }
            Layout::Opaque => fill(out, 1, false, || bits.read(8))?,
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_twelve_bits_at_offset_four_from_libhdf5() {
        let chunk = b"\xab\xc1\x23\xff\xf0";
        let parameters = [8, 0, 3, 1, 2, 1, 12, 4];
        let mut out = [0xff; 6];
        assert_eq!(decode(chunk, &parameters, &mut out).unwrap(), 6);
        assert_eq!(out, [0xab, 0xc0, 0x12, 0x30, 0xff, 0xf0]);
        assert!(decode(&chunk[..4], &parameters, &mut out).is_err());
    }

    #[test]
    fn reads_a_value_wider_than_eight_bytes() {
        let mut out = [0xff; 10];
        decode(b"\xab\xcd", &[8, 0, 1, 1, 10, 0, 16, 60], &mut out).unwrap();
        assert_eq!(out, [0, 0, 0, 0, 0, 0, 0, 0xd0, 0xbc, 0x0a]);
    }

    #[test]
    fn refuses_endless_nesting() {
        let parameters = [vec![0, 0, 1], [2, 1].repeat(30_000), vec![4, 1]].concat();
        assert!(decode(&[0], &parameters, &mut [0]).is_err());
    }
}
