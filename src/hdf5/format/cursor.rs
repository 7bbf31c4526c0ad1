//! Bounds-checked reading of little-endian fields.

use crate::error::{Error, Result, ensure, error};

/// A length or count without an end.
pub const UNLIMITED: u64 = u64::MAX;

/// The widths in bytes that a file's superblock gives to its addresses and lengths.
#[derive(Clone, Copy, Debug)]
pub struct Widths {
    pub address: usize,
    pub length: usize,
}

/// The unread part of a structure.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a [u8],
    pub widths: Widths,
}

#[cold]
fn ended() -> Error {
    error!(Damaged, "a metadata structure ends early")
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..len).ok_or_else(ended)
    }

    #[inline]
    pub fn skip(&mut self, len: usize) -> Result<&mut Self> {
        self.take(len)?;
        Ok(self)
    }

    /// Takes `len` bytes and the padding that rounds them up to a multiple of `multiple`.
    pub fn padded(&mut self, len: usize, multiple: usize) -> Result<&'a [u8]> {
        let bytes = self.take(len)?;
        self.take(len.next_multiple_of(multiple) - len)?;
        Ok(bytes)
    }

    /// A cursor over other bytes of the same file.
    pub fn over<'b>(&self, rest: &'b [u8]) -> Cursor<'b> {
        Cursor { rest, widths: self.widths }
    }

    /// Takes `len` bytes, and gives a cursor that cannot read beyond them.
    pub fn part(&mut self, len: usize) -> Result<Self> {
        Ok(Self { rest: self.take(len)?, widths: self.widths })
    }

    /// An unsigned integer of `width` bytes.
    #[inline]
    pub fn uint(&mut self, width: usize) -> Result<u64> {
        let bytes = self.take(width)?;
        if let Ok(word) = bytes.try_into() {
            return Ok(u64::from_le_bytes(word));
        }
        ensure!(width < 8, Unsupported, "a field of {width} bytes is wider than 64 bits");
        Ok(bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16> {
        Ok(self.uint(2)? as u16)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        Ok(self.uint(4)? as u32)
    }

    /// An integer in which all ones mean [`UNLIMITED`].
    #[inline]
    pub fn extent(&mut self, width: usize) -> Result<u64> {
        let value = self.uint(width)?;
        Ok(if value.count_ones() as usize == 8 * width { UNLIMITED } else { value })
    }

    #[inline]
    pub fn length(&mut self) -> Result<u64> {
        self.uint(self.widths.length)
    }

    /// An address that may be undefined.
    #[inline]
    pub fn maybe_address(&mut self) -> Result<Option<u64>> {
        let address = self.extent(self.widths.address)?;
        Ok((address != UNLIMITED).then_some(address))
    }

    #[inline]
    pub fn address(&mut self) -> Result<u64> {
        self.maybe_address()?.ok_or_else(|| error!(Damaged, "a required address is undefined"))
    }

    /// Bytes up to a NUL, which is consumed with the padding to a multiple of `multiple`.
    pub fn terminated(&mut self, multiple: usize) -> Result<&'a [u8]> {
        let len = self.rest.iter().position(|&byte| byte == 0).ok_or_else(ended)?;
        Ok(&self.padded(len + 1, multiple)?[..len])
    }

    /// A version number in the known range.
    pub fn version(&mut self, known: std::ops::RangeInclusive<u8>, what: &str) -> Result<u8> {
        let version = self.u8()?;
        ensure!(
            known.contains(&version),
            Unsupported,
            "version {version} of the {what} is unknown; the file is damaged or too new"
        );
        Ok(version)
    }
}

/// The fewest bytes that hold `value`.
pub fn width_of(value: u64) -> usize {
    value.max(1).ilog2() as usize / 8 + 1
}

/// Computes `base + count * size` for values that came from a file, and so may overflow.
pub fn offset(base: u64, count: u64, size: u64) -> Result<u64> {
    let sum = count.checked_mul(size).and_then(|bytes| bytes.checked_add(base));
    sum.ok_or_else(|| error!(Damaged, "an address or length overflows"))
}
