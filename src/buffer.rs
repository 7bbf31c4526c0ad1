//! Owned memory for values whose type is known only at run time.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use crate::dtype::{Dtype, Element};
use crate::error::{Result, ensure};
use crate::limits::{product, zeroed};
use crate::pages;

const CACHE_LINE: usize = 64;
const WORD: usize = size_of::<u64>();

/// Reusable bytes that start on a cache line, and so suit any number type.
#[derive(Default)]
pub(crate) struct Buffer {
    /// These have a cache line to spare, so that the bytes can start on one wherever the words do.
    words: Vec<u64>,
    len: usize,
}

impl std::fmt::Debug for Buffer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes", self.len)
    }
}

impl Buffer {
    pub fn zeroed(len: usize) -> Result<Self> {
        let mut buffer = Self::default();
        buffer.resize(len)?;
        Ok(buffer)
    }

    pub fn copied(bytes: &[u8]) -> Result<Self> {
        let mut buffer = Self::zeroed(bytes.len())?;
        buffer.get_mut().copy_from_slice(bytes);
        Ok(buffer)
    }

    /// Sets the length in bytes. Shortening keeps the contents; after lengthening they are earlier ones, or zeros.
    #[inline]
    pub fn resize(&mut self, len: usize) -> Result<&mut [u8]> {
        if !self.has_room_for(len) {
            // The old memory goes first, so that both are never held at once.
            *self = Self::default();
            self.words = large(len.div_ceil(WORD) + CACHE_LINE / WORD)?;
        }
        self.len = len;
        Ok(self.get_mut())
    }

    /// Sets the length in values. What the buffer then holds is arbitrary.
    pub fn resize_as<T: Pod>(&mut self, count: usize) -> Result<&mut [T]> {
        self.resize(count.saturating_mul(size_of::<T>())).map(cast_slice_mut)
    }

    /// Appends bytes, and keeps those before them.
    pub fn extend(&mut self, bytes: &[u8]) -> Result<()> {
        let old_len = self.len;
        let new_len = old_len + bytes.len();
        if !self.has_room_for(new_len) {
            let mut larger = Self::zeroed(2 * new_len)?;
            larger.get_mut::<u8>()[..old_len].copy_from_slice(self.get());
            *self = larger;
        }
        self.len = new_len;
        self.get_mut()[old_len..].copy_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn has_room_for(&self, len: usize) -> bool {
        len.saturating_add(CACHE_LINE) <= self.words.len() * WORD
    }

    /// The index of the first word that starts a cache line.
    #[inline]
    fn start(&self) -> usize {
        let bytes_to_next_line = self.words.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        (bytes_to_next_line / WORD).min(self.words.len())
    }

    #[inline]
    pub fn get<T: Pod>(&self) -> &[T] {
        cast_slice(&cast_slice::<u64, u8>(&self.words[self.start()..])[..self.len])
    }

    #[inline]
    pub fn get_mut<T: Pod>(&mut self) -> &mut [T] {
        let start = self.start();
        cast_slice_mut(&mut cast_slice_mut::<u64, u8>(&mut self.words[start..])[..self.len])
    }
}

/// Allocates zeros that are about to be overwritten, on huge pages if there are many.
pub(crate) fn large<T: Zeroable + Pod>(len: usize) -> Result<Vec<T>> {
    let mut values = zeroed(len)?;
    pages::prefer_huge(cast_slice_mut(&mut values));
    Ok(values)
}

/// Allocates an array that is about to be overwritten.
pub(crate) fn array<T: Element, D: ndarray::Dimension>(shape: D) -> Result<ndarray::Array<T, D>> {
    let values = large(product(shape.slice().iter().map(|&len| len as u64))? as usize)?;
    Ok(ndarray::Array::from_shape_vec(shape, values).expect("the length is the shape's product"))
}

/// Checks that the caller's memory suits `count` values, and asks for huge pages in case it is new.
pub(crate) fn prepare_output(out: &mut [u8], dtype: Dtype, count: u64) -> Result<()> {
    let bytes = product([count, dtype.size() as u64])?;
    ensure!(
        out.len() as u64 == bytes,
        Request,
        "the output holds {} bytes, but {count} {dtype} values take {bytes}",
        out.len()
    );
    // A complex number is aligned as each of its two parts is.
    let alignment = if dtype.is_complex() { dtype.size() / 2 } else { dtype.size() };
    ensure!(
        out.is_empty() || out.as_ptr().addr().is_multiple_of(alignment),
        Request,
        "the output is not aligned for {dtype}"
    );
    pages::prefer_huge(out);
    Ok(())
}

/// How many bytes an array takes.
fn byte_count(dtype: Dtype, shape: &[usize]) -> Result<usize> {
    Ok(product(shape.iter().chain([&dtype.size()]).map(|&len| len as u64))? as usize)
}

/// Numbers whose type is known only at run time.
///
/// ```
/// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
/// let total = scan.select().roi(0..4, 0..8).reduce(h5frames::Reduction::Sum)?;
/// assert_eq!((total.dtype(), total.shape()), (h5frames::Dtype::U64, &[4, 8][..]));
/// assert_eq!(total.as_slice::<u64>().unwrap().len(), 32);
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Debug)]
pub struct Values {
    dtype: Dtype,
    shape: Vec<usize>,
    buffer: Buffer,
}

impl Values {
    pub(crate) fn zeroed(dtype: Dtype, shape: &[usize]) -> Result<Self> {
        Ok(Self::new(dtype, shape, Buffer::zeroed(byte_count(dtype, shape)?)?))
    }

    /// The buffer must hold the shape's bytes.
    pub(crate) fn new(dtype: Dtype, shape: &[usize], buffer: Buffer) -> Self {
        Self { dtype, shape: shape.to_vec(), buffer }
    }

    /// Copies numbers that are in row-major order, such as a mask for [`Request::set_array`](crate::Request::set_array).
    pub fn from_slice<T: Element>(shape: &[usize], numbers: &[T]) -> Result<Self> {
        Self::from_bytes(T::DTYPE, shape, cast_slice(numbers))
    }

    /// The same for numbers whose type is known only at run time.
    pub fn from_bytes(dtype: Dtype, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        ensure!(
            bytes.len() == byte_count(dtype, shape)?,
            Request,
            "{} bytes are not {shape:?} {dtype} values",
            bytes.len()
        );
        Ok(Self::new(dtype, shape, Buffer::copied(bytes)?))
    }

    /// Booleans as the bytes 0 and 1.
    pub(crate) fn of_flags(flags: ndarray::ArrayViewD<bool>) -> Self {
        let mut buffer =
            Buffer { words: vec![0; (flags.len() + CACHE_LINE).div_ceil(WORD)], len: flags.len() };
        for (byte, &flag) in buffer.get_mut::<u8>().iter_mut().zip(&flags) {
            *byte = flag.into();
        }
        Self::new(Dtype::U8, flags.shape(), buffer)
    }

    pub(crate) fn into_buffer(self) -> Buffer {
        self.buffer
    }

    /// The type of the numbers.
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// The length of each axis; empty for a scalar.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The numbers in row-major order and native byte order.
    pub fn as_bytes(&self) -> &[u8] {
        self.buffer.get()
    }

    /// The same bytes, to change them or to lend them to another language.
    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        self.buffer.get_mut()
    }

    /// The numbers in row-major order, if `T` is their type.
    pub fn as_slice<T: Element>(&self) -> Option<&[T]> {
        (T::DTYPE == self.dtype).then(|| self.buffer.get())
    }

    /// The numbers as an array, if `T` is their type.
    pub fn view<T: Element>(&self) -> Option<ndarray::ArrayViewD<'_, T>> {
        ndarray::ArrayViewD::from_shape(self.shape(), self.as_slice()?).ok()
    }

    /// Each number as the shortest text that identifies it.
    pub fn texts(&self) -> impl Iterator<Item = String> + '_ {
        self.as_bytes().chunks_exact(self.dtype.size()).map(|bytes| self.dtype.text(bytes))
    }
}

impl std::hash::Hash for Values {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        (self.dtype, &self.shape, self.as_bytes()).hash(hasher);
    }
}
