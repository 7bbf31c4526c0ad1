//! An array of real numbers or booleans that a user gives, which may stay in the user's memory.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt;
use std::sync::Arc;

use bytemuck::{NoUninit, cast_slice};
use ndarray::{ArrayBase, Data, Dimension};

use super::array_file::{StoredArray, read_array};
use super::fields::Request;
use crate::buffer::Values;
use crate::dtype::{Dtype, Real, with_real};
use crate::error::{Result, ensure};
use crate::limits::{product, zeroed};
use crate::simd::{prefetch, vectorised};

/// An array of real numbers or booleans, such as [`Weights`](crate::Weights).
///
/// Slices and references to ndarray's arrays convert into it. It borrows those that are in row-major order.
#[derive(Clone)]
pub struct Numbers<'a> {
    /// Booleans are bytes.
    dtype: Dtype,
    is_boolean: bool,
    shape: Vec<usize>,
    memory: Memory<'a>,
}

#[derive(Clone)]
enum Memory<'a> {
    Borrowed(&'a [u8]),
    Owned(Arc<dyn Owner>),
}

/// Whatever holds aligned values.
trait Owner: Send + Sync {
    fn bytes(&self) -> &[u8];
}

impl Owner for Values {
    fn bytes(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl<T: Number> Owner for Vec<T> {
    fn bytes(&self) -> &[u8] {
        cast_slice(self)
    }
}

/// What [`Numbers`] can hold: the integers, `f16`, `f32`, `f64` and `bool`.
pub trait Number: NoUninit + Send + Sync + sealed::Typed {}

impl<T: Real> Number for T {}
impl Number for bool {}

mod sealed {
    use crate::dtype::{Dtype, Real};

    pub trait Typed {
        /// None stands for booleans.
        const TYPE: Option<Dtype>;
    }

    impl<T: Real> Typed for T {
        const TYPE: Option<Dtype> = Some(T::DTYPE);
    }

    impl Typed for bool {
        const TYPE: Option<Dtype> = None;
    }
}

impl<'a> Numbers<'a> {
    fn new(dtype: Option<Dtype>, shape: &[usize], memory: Memory<'a>) -> Self {
        Self { dtype: dtype.unwrap_or(Dtype::U8), is_boolean: dtype.is_none(), shape: shape.to_vec(), memory }
    }

    /// Borrows values in row-major order whose type is known only at run time.
    ///
    /// The type `None` stands for booleans, which are true where their byte is not 0.
    pub fn from_bytes(dtype: Option<Dtype>, shape: &[usize], bytes: &'a [u8]) -> Result<Self> {
        let numbers = Self::new(dtype, shape, Memory::Borrowed(bytes));
        let size = numbers.dtype.size();
        check_real(numbers.dtype)?;
        let expected = product(shape.iter().chain([&size]).map(|&len| len as u64))?;
        ensure!(
            bytes.len() as u64 == expected,
            Request,
            "{} bytes are not {shape:?} {} values",
            bytes.len(),
            numbers.dtype
        );
        if bytes.as_ptr().addr().is_multiple_of(size) {
            return Ok(numbers);
        }
        let aligned = Values::from_bytes(numbers.dtype, shape, bytes)?;
        Ok(Self { memory: Memory::Owned(Arc::new(aligned)), ..numbers })
    }

    /// Reads a `.npy` or `.tif` file or `FILE::/path`, under a request's options for access.
    pub fn read(source: impl AsRef<OsStr>, request: &Request) -> Result<Self> {
        Self::of_stored(read_array(source.as_ref(), &request.access)?)
            .map_err(|error| error.in_file(source.as_ref()))
    }

    pub(super) fn of_stored(StoredArray { values, is_boolean }: StoredArray) -> Result<Self> {
        check_real(values.dtype())?;
        let shape = values.shape().to_vec();
        Ok(Self { dtype: values.dtype(), is_boolean, shape, memory: Memory::Owned(Arc::new(values)) })
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn is_boolean(&self) -> bool {
        self.is_boolean
    }

    pub(crate) fn is_integer(&self) -> bool {
        self.dtype.is_integer() && !self.is_boolean
    }

    fn values<T: Real>(&self) -> &[T] {
        cast_slice(match &self.memory {
            Memory::Borrowed(bytes) => bytes,
            Memory::Owned(owner) => owner.bytes(),
        })
    }

    /// Starts fetching the value at a row-major position into the processor's cache.
    pub(crate) fn prefetch(&self, at: usize) {
        prefetch(self.values::<u8>(), at * self.dtype.size());
    }

    /// Fills `out` with the values from a row-major position on.
    pub(crate) fn copy_as_floats(&self, first: usize, out: &mut [f64]) {
        if self.is_boolean {
            for (out, byte) in out.iter_mut().zip(&self.values::<u8>()[first..]) {
                *out = f64::from((*byte).min(1));
            }
            return;
        }
        with_real!(self.dtype, T => for (out, value) in out.iter_mut().zip(&self.values::<T>()[first..]) {
            *out = Real::to_f64(*value);
        });
    }

    pub(crate) fn to_floats(&self) -> Result<Vec<f64>> {
        let mut floats = zeroed(self.len())?;
        self.copy_as_floats(0, &mut floats);
        Ok(floats)
    }

    /// Other values along one axis, which are booleans if its own are.
    pub(crate) fn with_values(&self, values: Vec<f64>) -> Numbers<'static> {
        let shape = [values.len()];
        if self.is_boolean {
            let flags: Vec<bool> = values.iter().map(|&value| value != 0.0).collect();
            return Numbers::new(None, &shape, Memory::Owned(Arc::new(flags)));
        }
        Numbers::new(Some(Dtype::F64), &shape, Memory::Owned(Arc::new(values)))
    }

    /// The lowest and the highest of 0 and its values, which must be integers.
    pub(crate) fn extremes(&self) -> [f64; 2] {
        fn of<T: Real>(values: &[T]) -> [f64; 2] {
            let mut lowest = T::default();
            let mut highest = T::default();
            if const { T::DTYPE.is_integer() } {
                vectorised!(for &value in values {
                    lowest = if value < lowest { value } else { lowest };
                    highest = if value > highest { value } else { highest };
                });
            }
            [lowest.to_f64(), highest.to_f64()]
        }
        with_real!(self.dtype, T => of::<T>(self.values()))
    }

    /// Its integers as indices. One that is negative or huge becomes 2³¹ or more.
    pub(crate) fn as_indices(&self) -> Result<Cow<'_, [u32]>> {
        ensure!(self.is_integer() || self.len() == 0, Request, "indices must be integers");
        if self.dtype.size() == size_of::<u32>() {
            return Ok(self.values().into());
        }
        let mut indices = zeroed(self.len())?;
        with_real!(self.dtype, T => for (index, value) in indices.iter_mut().zip(self.values::<T>()) {
            *index = u32::try_from(value.to_i128()).unwrap_or(u32::MAX);
        });
        Ok(indices.into())
    }
}

fn check_real(dtype: Dtype) -> Result<()> {
    ensure!(!dtype.is_complex(), Request, "the array must hold real numbers or booleans");
    Ok(())
}

impl<'a, T: Number> From<&'a [T]> for Numbers<'a> {
    fn from(values: &'a [T]) -> Self {
        Self::new(T::TYPE, &[values.len()], Memory::Borrowed(cast_slice(values)))
    }
}

impl<'a, S: Data<Elem: Number>, D: Dimension> From<&'a ArrayBase<S, D>> for Numbers<'a> {
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        let memory = match array.as_slice() {
            Some(values) => Memory::Borrowed(cast_slice(values)),
            None => Memory::Owned(Arc::new(array.iter().copied().collect::<Vec<_>>())),
        };
        Self::new(<S::Elem as sealed::Typed>::TYPE, array.shape(), memory)
    }
}

impl fmt::Debug for Numbers<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.shape, if self.is_boolean { "bool" } else { self.dtype.name() })
    }
}
