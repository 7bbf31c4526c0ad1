//! From stored bytes to the output: byte order, odd number formats, validity, and the type asked for.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::buffer::Buffer;
use crate::dtype::{Dtype, Real, with_real};
use crate::error::{Result, bail, ensure, error};
use crate::hdf5::format::datatype::{Class, Datatype, Form, Number, Order};
use crate::remedy::Remedy;
use crate::simd::vectorised;

/// Which stored values a detector means as "no data". NaN always does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MarkerRule {
    None,
    /// The maximum of 32- and 64-bit unsigned types, and of smaller ones in a detector's compression.
    #[default]
    ByStorage,
    /// The maximum of any unsigned type, and negative values.
    All,
}

impl MarkerRule {
    pub fn applies(self, stored: Dtype, filters: &[crate::codec::Filter]) -> bool {
        match (self, stored.kind()) {
            (_, 'f' | 'c') | (Self::All, _) => true,
            (Self::ByStorage, 'u') => {
                stored.size() >= 4 || filters.iter().any(crate::codec::Filter::is_a_detectors)
            }
            _ => false,
        }
    }
}

/// What the judge needs for one batch.
pub struct Verdict<'a> {
    pub mask: Option<&'a [u8]>,
    pub valid: Option<&'a mut [u8]>,
    pub zeroes_invalid: bool,
}

/// The steps from one stored type to one output type.
pub struct Conversion {
    /// Stored bytes per value.
    pub size: usize,
    /// How to make native numbers of them, unless they are already.
    foreign: Option<Number>,
    /// The type after that step, the types of the virtual datasets that narrow it, and the output type.
    types: smallvec::SmallVec<[Dtype; 4]>,
    has_markers: bool,
    /// The values stand for nothing, so they are invalid.
    is_hole: bool,
}

impl Conversion {
    pub fn new(
        datatype: &Datatype,
        via: &[Dtype],
        out: Option<Dtype>,
        has_markers: bool,
        is_hole: bool,
    ) -> Result<Self> {
        let mut conversion = Self {
            size: datatype.size,
            foreign: None,
            types: Default::default(),
            has_markers: has_markers || is_hole,
            is_hole,
        };
        let Some(out) = out else { return Ok(conversion) };
        let (Class::Number(number) | Class::Boolean(number) | Class::Complex(number)) = datatype.class else {
            return Err(datatype.not_numbers());
        };
        let stored = datatype.dtype().unwrap_or(out);
        conversion.foreign = Some(number).filter(|number| {
            number.order != Order::Little || number.native().is_none() || stored.size() != datatype.size
        });
        conversion.types.push(stored);
        for &narrower in via.iter().rev() {
            // An output that is narrower still checks the stored values themselves.
            let is_checked_later =
                out != narrower && out.is_integer() && narrower.is_integer() && narrower.holds(out);
            if !narrower.holds(conversion.types[conversion.types.len() - 1]) && !is_checked_later {
                conversion.types.push(narrower);
            }
        }
        conversion.types.push(out);
        let is_lossy = conversion.types.windows(2).any(|pair| pair[0].kind() == 'c' && pair[1].kind() != 'c');
        ensure!(!is_lossy, Request, "complex values cannot be read as real ones");
        Ok(conversion)
    }

    /// Whether the stored bytes can go straight into the output.
    pub fn is_identity(&self) -> bool {
        self.foreign.is_none() && self.types.iter().all(|dtype| *dtype == self.types[0])
    }

    pub fn out_size(&self) -> usize {
        self.types.last().map_or(self.size, |dtype| dtype.size())
    }

    /// Converts the stored values in `values`, with `spare` as scratch.
    pub fn apply(
        &self,
        values: &mut Buffer,
        spare: &mut Buffer,
        out: &mut [u8],
        verdict: Option<Verdict>,
    ) -> Result<()> {
        let count = out.len() / self.out_size();
        let [ref steps @ .., last, out_type] = self.types[..] else {
            out.copy_from_slice(values.get());
            return Ok(());
        };
        if let Some(number) = self.foreign {
            normalise(number, values.get(), self.types[0], spare.resize(count * self.types[0].size())?);
            std::mem::swap(values, spare);
        }
        if let Some(verdict) = verdict {
            self.judge(values.get_mut(), verdict);
        }
        for pair in self.types[..=steps.len()].windows(2) {
            convert(values.get(), pair[0], spare.resize(count * pair[1].size())?, pair[1], Misfit::Saturate)?;
            std::mem::swap(values, spare);
        }
        cast(values.get(), last, out, out_type, self.has_markers)
    }

    /// Judges values in their stored type, which is real.
    pub fn judge(&self, values: &mut [u8], Verdict { mask, valid, zeroes_invalid }: Verdict) {
        if self.is_hole {
            valid.into_iter().chain(zeroes_invalid.then_some(values)).for_each(|bytes| bytes.fill(0));
            return;
        }
        with_real!(self.types[0], S => judge::<S>(cast_slice_mut(values), self.has_markers, mask, valid, zeroes_invalid));
    }
}

impl Datatype {
    pub(crate) fn not_numbers(&self) -> crate::Error {
        match self.class {
            Class::Other(name) => error!(Unsupported, "{name} values are not read"),
            Class::Compound(_) => error!(
                Request,
                [Remedy::choose("field", "chooses one of its fields")],
                "the values are a {self}"
            ),
            _ => error!(Request, "the values are strings, not numbers"),
        }
    }
}

fn judge<S: Real>(
    values: &mut [S],
    has_markers: bool,
    mask: Option<&[u8]>,
    valid: Option<&mut [u8]>,
    zeroes_invalid: bool,
) {
    #[inline(always)]
    fn one<S: Real>(value: &mut S, is_kept: bool, has_markers: bool, zeroes_invalid: bool) -> u8 {
        let is_valid = is_kept & !(has_markers & value.is_marker());
        *value = if is_valid | !zeroes_invalid { *value } else { S::default() };
        is_valid.into()
    }
    let values = values.iter_mut();
    match (mask, valid) {
        (None, None) if !has_markers => {}
        (None, None) => vectorised!(for value in values {
            one(value, true, true, true);
        }),
        (Some(mask), None) => vectorised!(for (value, kept) in values.zip(mask) {
            one(value, *kept != 0, has_markers, true);
        }),
        (None, Some(valid)) => vectorised!(for (value, valid) in values.zip(valid) {
            *valid = one(value, true, has_markers, zeroes_invalid);
        }),
        (Some(mask), Some(valid)) => vectorised!(for ((value, kept), valid) in values.zip(mask).zip(valid) {
            *valid = one(value, *kept != 0, has_markers, zeroes_invalid);
        }),
    }
}

/// Converts values, and fails on one that does not fit unless it is a marker, which becomes the new type's.
pub fn cast(values: &[u8], from: Dtype, out: &mut [u8], to: Dtype, has_markers: bool) -> Result<()> {
    convert(values, from, out, to, Misfit::Fail { has_markers: has_markers && from.is_integer() })
}

/// What becomes of a value that the new type cannot hold.
#[derive(Clone, Copy, PartialEq)]
enum Misfit {
    Fail {
        has_markers: bool,
    },
    /// As HDF5 does between a virtual dataset and its source.
    Saturate,
}

fn convert(values: &[u8], from: Dtype, out: &mut [u8], to: Dtype, misfit: Misfit) -> Result<()> {
    if from == to {
        out.copy_from_slice(values);
        return Ok(());
    }
    with_real!(from, S => with_real!(to, T => convert_typed::<S, T>(cast_slice(values), cast_slice_mut(out), misfit)))
}

fn convert_typed<S: Real, T: Real>(values: &[S], out: &mut [T], misfit: Misfit) -> Result<()> {
    let (has_markers, [below, above]) = match misfit {
        Misfit::Fail { has_markers } => (has_markers, [T::MARKER; 2]),
        Misfit::Saturate => (false, [f64::NEG_INFINITY, f64::INFINITY].map(T::from_f64)),
    };
    let all_fit = vectorised!({
        let mut all_fit = true;
        for (value, out) in values.iter().zip(&mut *out) {
            let (fits, stand_in) = (value.fits::<T>(), if *value < S::default() { below } else { above });
            *out = if fits { value.cast() } else { stand_in };
            all_fit &= fits | (has_markers & value.is_marker());
        }
        all_fit
    });
    let is_wrong = |value: &&S| !(value.fits::<T>() || has_markers && value.is_marker());
    if !all_fit
        && misfit != Misfit::Saturate
        && let Some(value) = values.iter().find(is_wrong)
    {
        bail!(
            Request,
            [Remedy::choose("dtype", "takes a wider type")],
            "the value {value} does not fit in {}",
            T::DTYPE
        );
    }
    // A complex output has room for twice as many parts.
    if out.len() > values.len() {
        (0..values.len()).rev().for_each(|i| [out[2 * i], out[2 * i + 1]] = [out[i], T::default()]);
    }
    Ok(())
}

/// Turns numbers of any byte order and bit layout into native ones.
fn normalise(number: Number, stored: &[u8], dtype: Dtype, out: &mut [u8]) {
    fn swap<const N: usize>(stored: &[u8], out: &mut [u8]) {
        vectorised!(for (stored, out) in stored.as_chunks::<N>().0.iter().zip(out.as_chunks_mut::<N>().0) {
            *out = std::array::from_fn(|i| stored[N - 1 - i]);
        });
    }
    match (number.native().filter(|_| stored.len() == out.len()), number.size) {
        (Some(_), 2) => swap::<2>(stored, out),
        (Some(_), 4) => swap::<4>(stored, out),
        (Some(_), 8) => swap::<8>(stored, out),
        _ => with_real!(dtype, T => {
            stored.chunks_exact(number.size).zip(cast_slice_mut::<u8, T>(out)).for_each(|(bytes, out)| *out = decode(number, bytes));
        }),
    }
}

fn decode<T: Real>(number: Number, bytes: &[u8]) -> T {
    let push = |word: u64, byte: &u8| word << 8 | u64::from(*byte);
    let word = match number.order {
        Order::Little => bytes.iter().rfold(0, push),
        Order::Big => bytes.iter().fold(0, push),
        Order::Vax => bytes.chunks(2).flat_map(|pair| pair.iter().rev()).fold(0, push),
    };
    match number.form {
        Form::Integer { is_signed, bits } => {
            let value = i128::from(bits.of(word));
            T::from_i128(if is_signed && value >> (bits.len - 1) == 1 {
                value - (1 << bits.len)
            } else {
                value
            })
        }
        Form::Float { sign, exponent, mantissa, bias, implies_one } => {
            let (power, fraction) =
                (exponent.of(word), mantissa.of(word) as f64 / f64::from(mantissa.len).exp2());
            let magnitude = match power {
                _ if power == exponent.of(u64::MAX) => {
                    if fraction == 0.0 {
                        f64::INFINITY
                    } else {
                        f64::NAN
                    }
                }
                _ if power > 0 && implies_one => (1.0 + fraction) * (power as f64 - f64::from(bias)).exp2(),
                _ => 2.0 * fraction * (power as f64 - f64::from(bias)).exp2(),
            };
            T::from_f64(if word >> sign & 1 == 1 { -magnitude } else { magnitude })
        }
    }
}
