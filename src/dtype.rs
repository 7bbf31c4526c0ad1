//! The number types that values have in memory.

use std::fmt;
use std::ops::Add;
use std::str::FromStr;

use half::f16;
use num_complex::{Complex32, Complex64};

use crate::error::{Error, Result, error};

/// A Rust type that values can be read as: the integers, `f16`, `f32`, `f64` and the complex floats.
pub trait Element: bytemuck::Pod + Send + Sync + fmt::Display + sealed::Sealed {
    /// The same type as a value.
    const DTYPE: Dtype;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! dtypes {
    ($($variant:ident $rust:ident $name:literal $kind:literal,)+) => {
        /// A number type in memory, named and parsed as NumPy names it.
        ///
        /// ```
        /// use h5frames::Dtype;
        /// assert_eq!("uint16".parse::<Dtype>()?, Dtype::U16);
        /// assert_eq!((Dtype::F32.to_string(), Dtype::F32.size()), ("float32".into(), 4));
        /// # Ok::<(), h5frames::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Dtype {
            $(#[doc = concat!("`", $name, "`")] $variant,)+
        }

        impl Dtype {
            const ALL: &[Self] = &[$(Self::$variant),+];

            /// NumPy's name.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)+ }
            }

            /// Bytes per value.
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$rust>(),)+ }
            }

            /// NumPy's kind: `u`, `i`, `f` or `c`.
            pub const fn kind(self) -> char {
                match self { $(Self::$variant => $kind,)+ }
            }
        }

        $(
            impl sealed::Sealed for $rust {}
            impl Element for $rust {
                const DTYPE: Dtype = Dtype::$variant;
            }
        )+
    };
}

dtypes! {
    U8 u8 "uint8" 'u',
    I8 i8 "int8" 'i',
    U16 u16 "uint16" 'u',
    I16 i16 "int16" 'i',
    U32 u32 "uint32" 'u',
    I32 i32 "int32" 'i',
    U64 u64 "uint64" 'u',
    I64 i64 "int64" 'i',
    F16 f16 "float16" 'f',
    F32 f32 "float32" 'f',
    F64 f64 "float64" 'f',
    Complex64 Complex32 "complex64" 'c',
    Complex128 Complex64 "complex128" 'c',
}

/// Evaluates an expression with a type alias for the Rust type of a real [`Dtype`].
///
/// Complex types take the type of their parts; callers refuse them or double their counts.
macro_rules! with_real {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::dtype::with_real!(@arms $dtype, $T, $body,
            U8 => u8, I8 => i8, U16 => u16, I16 => i16, U32 => u32, I32 => i32, U64 => u64, I64 => i64,
            F16 => half::f16, F32 | Complex64 => f32, F64 | Complex128 => f64)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($($variant:ident)|+ => $rust:ty),+) => {
        match $dtype {
            $($($crate::dtype::Dtype::$variant)|+ => {
                type $T = $rust;
                $body
            })+
        }
    };
}
pub(crate) use with_real;

impl Dtype {
    /// The type with this NumPy kind and this many bytes, if there is one.
    pub(crate) fn of(kind: char, size: usize) -> Option<Self> {
        Self::ALL.iter().copied().find(|dtype| dtype.kind() == kind && dtype.size() == size)
    }

    pub(crate) const fn is_integer(self) -> bool {
        matches!(self.kind(), 'u' | 'i')
    }

    pub(crate) const fn is_complex(self) -> bool {
        self.kind() == 'c'
    }

    /// Whether every value of `other` is exactly a value of this type.
    pub(crate) const fn holds(self, other: Self) -> bool {
        let size = self.size();
        let other_size = other.size();
        match (self.kind(), other.kind()) {
            ('u', 'u') | ('i', 'i') | ('f', 'f') | ('c', 'c') => size >= other_size,
            // A sign or an exponent takes up bits, and a complex number has two parts.
            ('i', 'u') | ('f', 'u' | 'i') | ('c', 'f') => size > other_size,
            ('c', 'u' | 'i') => size / 2 > other_size,
            _ => false,
        }
    }

    /// The shortest text that identifies one aligned value.
    pub(crate) fn text(self, bytes: &[u8]) -> String {
        with_real!(self, T => match bytemuck::cast_slice::<u8, T>(bytes) {
            // Rust gives NaN no sign, even when it is asked to.
            [real, imaginary] if imaginary.to_f64().is_nan() => format!("{real:?}+NaNj"),
            [real, imaginary] => format!("{real:?}{imaginary:+?}j"),
            parts => format!("{:?}", parts[0]),
        })
    }

    /// The type of sums: 64 bits of the same kind.
    pub(crate) fn wide(self) -> Self {
        with_real!(self, T => <T as Real>::Wide::DTYPE)
    }

    /// The smallest type that holds both without loss.
    pub(crate) fn promoted(self, other: Self) -> Option<Self> {
        Self::ALL.iter().copied().find(|dtype| dtype.holds(self) && dtype.holds(other))
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Dtype {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let named =
            |dtype: &Self| name == dtype.name() || name == format!("{}{}", dtype.kind(), dtype.size());
        Self::ALL.iter().copied().find(named).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|dtype| dtype.name()).collect();
            error!(Request, "there is no type {name:?}; the types are {}", names.join(", "))
        })
    }
}

/// How many values a [`Real::Partial`] holds the sum of.
pub(crate) const MOST_PARTIAL_TERMS: usize = 1 << 15;

/// What generic kernels need of a real number. Every method is exact where the result can be.
#[doc(hidden)]
pub trait Real: Element + PartialOrd + Default {
    /// The value that detectors write for an invalid pixel: the maximum, -1 or NaN.
    const MARKER: Self;
    const LOWEST: Self;
    const HIGHEST: Self;

    /// The type of sums: 64 bits of the same kind.
    type Wide: Real;
    /// A narrower type that holds the sum of `MOST_PARTIAL_TERMS` values, where there is one.
    type Partial: Real;

    fn to_i128(self) -> i128;
    fn to_f64(self) -> f64;
    /// An integer that is out of range wraps around.
    fn from_i128(value: i128) -> Self;
    /// An integer type rounds towards zero, and stops at the ends of its range.
    fn from_f64(value: f64) -> Self;
    /// Adds two values. Integers wrap around.
    fn plus(self, other: Self) -> Self;

    /// Converts as `as` does.
    #[inline(always)]
    fn cast<T: Real>(self) -> T {
        if const { Self::DTYPE.is_integer() } {
            T::from_i128(self.to_i128())
        } else {
            T::from_f64(self.to_f64())
        }
    }

    /// Whether [`cast`](Self::cast) keeps the value, rounding aside.
    #[inline(always)]
    fn fits<T: Real>(self) -> bool {
        // The comparisons are joined by `&` and `|`, since a branch would keep loops from vectorising.
        if const { Self::DTYPE.is_integer() && T::DTYPE.is_integer() } {
            let low = Self::from_i128(T::LOWEST.to_i128().max(Self::LOWEST.to_i128()));
            let high = Self::from_i128(T::HIGHEST.to_i128().min(Self::HIGHEST.to_i128()));
            (self >= low) & (self <= high)
        } else if const { T::DTYPE.is_integer() } {
            (self.to_f64().trunc() >= T::LOWEST.to_f64()) & (self.to_f64() < T::HIGHEST.to_f64() + 1.0)
        } else if const { T::DTYPE.size() >= 4 && (Self::DTYPE.is_integer() || T::DTYPE.holds(Self::DTYPE)) }
        {
            // From 32 bits on, a float's range includes that of every integer type.
            true
        } else {
            // Only a finite value that would become infinite does not fit.
            self.cast::<T>().to_f64().is_finite() | !self.to_f64().is_finite()
        }
    }

    /// What no value is below: negative infinity, or the lowest integer.
    #[inline(always)]
    fn least() -> Self {
        Self::from_f64(f64::NEG_INFINITY)
    }
}

macro_rules! real {
    ($marker:expr, $plus:ident, $wide:ty, $($rust:ident => $partial:ty),+) => {$(
        impl Real for $rust {
            const MARKER: Self = $marker;
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;
            type Wide = $wide;
            type Partial = $partial;

            #[inline(always)]
            fn to_i128(self) -> i128 { self as i128 }
            #[inline(always)]
            fn to_f64(self) -> f64 { self as f64 }
            #[inline(always)]
            fn from_i128(value: i128) -> Self { value as Self }
            #[inline(always)]
            fn from_f64(value: f64) -> Self { value as Self }
            #[inline(always)]
            fn plus(self, other: Self) -> Self { self.$plus(other) }
        }
    )+};
}

real!(Self::MAX, wrapping_add, u64, u8 => u32, u16 => u32, u32 => u64, u64 => u64);
real!(-1, wrapping_add, i64, i8 => i32, i16 => i32, i32 => i64, i64 => i64);
real!(Self::NAN, add, f64, f32 => f64, f64 => f64);

impl Real for f16 {
    const MARKER: Self = Self::NAN;
    const LOWEST: Self = Self::MIN;
    const HIGHEST: Self = Self::MAX;
    type Wide = f64;
    type Partial = f64;

    fn to_i128(self) -> i128 {
        self.to_f32() as i128
    }
    fn to_f64(self) -> f64 {
        self.into()
    }
    fn from_i128(value: i128) -> Self {
        Self::from_f32(value as f32)
    }
    fn from_f64(value: f64) -> Self {
        Self::from_f64(value)
    }
    fn plus(self, other: Self) -> Self {
        self + other
    }
}

#[test]
fn a_sign_always_parts_the_halves_of_a_complex_number() {
    let text = |parts: [f64; 2]| Dtype::Complex128.text(bytemuck::cast_slice(&parts));
    assert_eq!(text([1.0, -2.5]), "1.0-2.5j");
    assert_eq!(text([1.0, f64::NAN]), "1.0+NaNj");
}
