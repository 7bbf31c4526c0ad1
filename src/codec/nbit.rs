//! Filter 5: only the significant bits of each value, most significant first, with no padding between.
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

use crate::error::{Result, bail, ensure, error};

const MAX_DEPTH: usize = 32;

pub(super) fn decode(input: &[u8], params: &[u32], out: &mut [u8]) -> Result<usize> {
    let &[_, as_is, count, ref description @ ..] = params else {
        bail!(Damaged, "the n-bit filter has too few parameters");
    };
    if as_is != 0 {
        return copy(input, out);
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

/// Decodes a chunk that its filter left as it was.
pub(super) fn copy(input: &[u8], out: &mut [u8]) -> Result<usize> {
    ensure!(input.len() <= out.len(), Damaged, "the stored data is longer than its chunk");
    out[..input.len()].copy_from_slice(input);
    Ok(input.len())
}

struct Type {
    /// In bytes; never zero.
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
    fn parse(params: &mut &[u32], depth: usize) -> Option<Self> {
        let next = |params: &mut &[u32]| params.split_off_first().map(|&value| value as usize);
        let (class, size) = (next(params)?, next(params)?);
        require(size > 0 && depth < MAX_DEPTH)?;
        let layout = match class {
            1 => {
                let (order, precision, offset) = (next(params)?, next(params)?, next(params)?);
                require(order <= 1 && precision > 0 && offset.checked_add(precision)?.div_ceil(8) <= size)?;
                Layout::Atomic { big_endian: order == 1, precision, offset }
            }
            2 => {
                let base = Self::parse(params, depth + 1)?;
                require(size.is_multiple_of(base.size))?;
                Layout::Array(Box::new(base))
            }
            3 => {
                // Members may not add up to more than the whole, which bounds the work by the output.
                let (mut members, mut spare) = (Vec::new(), size);
                for _ in 0..next(params)? {
                    let (offset, member) = (next(params)?, Self::parse(params, depth + 1)?);
                    spare = spare.checked_sub(member.size)?;
                    require(offset <= size - member.size)?;
                    members.push((offset, member));
                }
                Layout::Compound(members)
            }
            4 => Layout::Opaque,
            _ => return None,
        };
        Some(Self { size, layout })
    }

    /// Whether libhdf5 loses its place in the parameters, and so packs the wrong bits of later members.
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

/// `None` unless the condition holds.
pub(super) fn require(holds: bool) -> Option<()> {
    holds.then_some(())
}

/// Fills `out` with the low `size` bytes, 1 to 8, of each value that `next` gives.
#[inline(always)]
pub(super) fn fill(
    out: &mut [u8],
    size: usize,
    big_endian: bool,
    next: impl FnMut() -> Option<u64>,
) -> Option<()> {
    #[inline(always)]
    fn sized(
        out: &mut [u8],
        size: usize,
        big_endian: bool,
        mut next: impl FnMut() -> Option<u64>,
    ) -> Option<()> {
        for slot in out.chunks_exact_mut(size) {
            let value = next()?;
            let value = if big_endian { value.swap_bytes() >> (64 - 8 * size) } else { value };
            slot.copy_from_slice(&value.to_le_bytes()[..size]);
        }
        Some(())
    }
    // A copy of fixed size needs no call.
    match size {
        1 => sized(out, 1, big_endian, next),
        2 => sized(out, 2, big_endian, next),
        4 => sized(out, 4, big_endian, next),
        8 => sized(out, 8, big_endian, next),
        _ => sized(out, size, big_endian, next),
    }
}

/// Reads bits, most significant first, as n-bit, scale-offset and szip store them.
pub(super) struct Bits<'a> {
    rest: &'a [u8],
    /// The next `held` bits, at the top; the others are zero.
    window: u64,
    held: u32,
}

impl<'a> Bits<'a> {
    pub(super) fn new(input: &'a [u8]) -> Self {
        Self { rest: input, window: 0, held: 0 }
    }

    /// The next `width` bits, 0 to 64, or `None` past the end.
    #[inline(always)]
    pub(super) fn read(&mut self, width: u32) -> Option<u64> {
        if width <= 32 { self.take(width) } else { Some((self.take(width - 32)? << 32) | self.take(32)?) }
    }

    /// Counts the zeros before the next one, and passes that one too.
    #[inline(always)]
    pub(super) fn unary(&mut self) -> Option<u64> {
        let mut count = 0;
        while self.window == 0 {
            count += u64::from(std::mem::take(&mut self.held));
            self.refill();
            require(self.held > 0)?;
        }
        let zeros = self.window.leading_zeros();
        self.window = self.window << zeros << 1;
        self.held -= zeros + 1;
        Some(count + u64::from(zeros))
    }

    #[inline(always)]
    fn take(&mut self, width: u32) -> Option<u64> {
        if self.held < width {
            self.refill();
        }
        self.held = self.held.checked_sub(width)?;
        let value = self.window >> 32 >> (32 - width);
        self.window <<= width;
        Some(value)
    }

    /// Adds 32 bits, or all that remain, to fewer than 32.
    #[inline(always)]
    fn refill(&mut self) {
        let (word, len) = match self.rest.first_chunk() {
            Some(&word) => (word, 4),
            None => ([0, 1, 2, 3].map(|i| *self.rest.get(i).unwrap_or(&0)), self.rest.len()),
        };
        self.window |= u64::from(u32::from_be_bytes(word)) << (32 - self.held);
        self.held += 8 * len as u32;
        self.rest = &self.rest[len..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_twelve_bits_at_offset_four_from_libhdf5() {
        let (chunk, params) = (b"\xab\xc1\x23\xff\xf0", [8, 0, 3, 1, 2, 1, 12, 4]);
        let mut out = [0xff; 6];
        assert_eq!(decode(chunk, &params, &mut out).unwrap(), 6);
        assert_eq!(out, [0xab, 0xc0, 0x12, 0x30, 0xff, 0xf0]);
        assert!(decode(&chunk[..4], &params, &mut out).is_err());
    }

    #[test]
    fn reads_a_value_wider_than_eight_bytes() {
        let mut out = [0xff; 10];
        decode(b"\xab\xcd", &[8, 0, 1, 1, 10, 0, 16, 60], &mut out).unwrap();
        assert_eq!(out, [0, 0, 0, 0, 0, 0, 0, 0xd0, 0xbc, 0x0a]);
    }

    #[test]
    fn refuses_endless_nesting() {
        let params = [vec![0, 0, 1], [2, 1].repeat(30_000), vec![4, 1]].concat();
        assert!(decode(&[0], &params, &mut [0]).is_err());
    }
}
