//! From stored bytes to the output: byte order, odd number formats, and the type asked for.

use bytemuck::{cast_slice, cast_slice_mut};

use super::target::Unremarkable;
use crate::buffer::{Buffer, Values};
use crate::dtype::{Dtype, Real, with_real};
use crate::error::{Result, bail, ensure, error};
use crate::hdf5::format::datatype::{Class, Datatype, Form, Number, Order};
use crate::remedy::Remedy;
use crate::simd::vectorised;

/// The steps from one stored type to one output type.
pub struct Conversion {
    /// Stored bytes per value.
    pub size: usize,
    /// How to make native numbers of them, unless they are already.
    foreign: Option<Number>,
    /// The type after that step, the types of the virtual datasets that narrow it, and the output type.
    types: smallvec::SmallVec<[Dtype; 4]>,
    unremarkable: Unremarkable,
}

impl Conversion {
    /// A conversion that refuses any value that does not fit. Without an output type, the bytes stay as they are.
    pub fn new(datatype: &Datatype, out: Option<Dtype>) -> Result<Self> {
        Self::through(datatype, &[], out, Unremarkable::ALL)
    }

    /// The same by way of the types of virtual datasets, the outermost first.
    pub fn through(
        datatype: &Datatype,
        via: &[Dtype],
        out: Option<Dtype>,
        unremarkable: Unremarkable,
    ) -> Result<Self> {
        let mut conversion =
            Self { size: datatype.size, foreign: None, types: Default::default(), unremarkable };
        let Some(out) = out else { return Ok(conversion) };
        let Some(number) = datatype.number() else {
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
                // The highest stored value saturates to the narrower type's highest, which is then as remarkable.
                if conversion.unremarkable.high < highest(stored) {
                    conversion.unremarkable.high = conversion.unremarkable.high.min(highest(narrower) - 1);
                }
            }
        }
        conversion.types.push(out);
        for pair in conversion.types.windows(2) {
            refuse_complex_as_real(pair[0], pair[1])?;
        }
        Ok(conversion)
    }

    /// Whether the stored bytes can go straight into the output.
    pub fn is_identity(&self) -> bool {
        self.foreign.is_none() && self.types.iter().all(|dtype| *dtype == self.types[0])
    }

    /// Output bytes per value.
    pub fn out_size(&self) -> usize {
        self.types.last().map_or(self.size, |dtype| dtype.size())
    }

    /// Converts the stored values in `values`, with `spare` as scratch.
    pub fn apply(&self, values: &mut Buffer, spare: &mut Buffer, out: &mut [u8]) -> Result<()> {
        self.apply_inspected(values, spare, out, |_| Ok(()))
    }

    /// The same, and `inspect` gets the values as native numbers of their stored type first.
    pub fn apply_inspected(
        &self,
        values: &mut Buffer,
        spare: &mut Buffer,
        out: &mut [u8],
        inspect: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let count = out.len() / self.out_size();
        let [.., last, out_type] = self.types[..] else {
            out.copy_from_slice(values.get());
            return Ok(());
        };
        if let Some(number) = self.foreign {
            normalise(number, values.get(), self.types[0], spare.resize(count * self.types[0].size())?);
            std::mem::swap(values, spare);
        }
        inspect(values.get_mut())?;
        for pair in self.types[..self.types.len() - 1].windows(2) {
            convert(values.get(), pair[0], spare.resize(count * pair[1].size())?, pair[1], Misfit::Saturate)?;
            std::mem::swap(values, spare);
        }
        convert(values.get(), last, out, out_type, Misfit::Fail(self.unremarkable))
    }
}

/// Fails for a conversion that would drop the imaginary parts.
pub fn refuse_complex_as_real(from: Dtype, to: Dtype) -> Result<()> {
    ensure!(to.is_complex() || !from.is_complex(), Request, "complex values cannot be read as real ones");
    Ok(())
}

fn highest(dtype: Dtype) -> i128 {
    with_real!(dtype, T => T::HIGHEST.to_i128())
}

impl Datatype {
    /// The error for reading values of this type as numbers.
    pub(crate) fn not_numbers(&self) -> crate::Error {
        match self.class {
            Class::Other(name) => error!(Unsupported, "{name} values are not read"),
            Class::Compound(_) => error!(
                Request,
                [Remedy::choose("field", "chooses one of its fields")],
                "the values are a {self}"
            ),
            _ if self.is_string() => error!(Request, "the values are strings, not numbers"),
            _ => error!(Request, "the values are of the type {self}, not numbers"),
        }
    }
}

/// Whether stored values are numbers that need no conversion to be used in memory.
pub fn is_native(datatype: &Datatype) -> bool {
    datatype
        .dtype()
        .is_some_and(|own| Conversion::new(datatype, Some(own)).is_ok_and(|steps| steps.is_identity()))
}

/// Converts stored numbers that are in memory already, and fill a shape.
pub fn convert_stored(
    datatype: &Datatype,
    mut stored: Buffer,
    dtype: Dtype,
    shape: &[usize],
) -> Result<Values> {
    let conversion = Conversion::new(datatype, Some(dtype))?;
    if conversion.is_identity() {
        return Ok(Values::new(dtype, shape, stored));
    }
    let mut values = Values::zeroed(dtype, shape)?;
    conversion.apply(&mut stored, &mut Buffer::default(), values.as_bytes_mut())?;
    Ok(values)
}

/// Converts values, and fails on one that does not fit.
pub fn cast(values: &[u8], from: Dtype, out: &mut [u8], to: Dtype) -> Result<()> {
    convert(values, from, out, to, Misfit::Fail(Unremarkable::ALL))
}

/// What becomes of a value that the new type cannot hold.
#[derive(Clone, Copy, PartialEq)]
enum Misfit {
    /// It is an error, unless it is a remarkable integer. That becomes the new type's sentinel.
    Fail(Unremarkable),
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
    let (Unremarkable { low, high }, [below, above]) = match misfit {
        Misfit::Fail(unremarkable) => (unremarkable, [T::MARKER; 2]),
        Misfit::Saturate => (Unremarkable::ALL, [f64::NEG_INFINITY, f64::INFINITY].map(T::from_f64)),
    };
    let [low, high] =
        [low, high].map(|bound| S::from_i128(bound.clamp(S::LOWEST.to_i128(), S::HIGHEST.to_i128())));
    let is_remarkable = move |value: S| const { S::DTYPE.is_integer() } & ((value < low) | (value > high));
    let all_fit = vectorised!({
        // These are copied in. If they stayed captured, the loop would choose between their addresses.
        let [below, above] = [below, above];
        let is_remarkable = { is_remarkable };
        let mut all_fit = true;
        for (&value, out) in values.iter().zip(&mut *out) {
            let fits = value.fits::<T>();
            let stand_in = if value < S::default() { below } else { above };
            *out = if fits { value.cast() } else { stand_in };
            all_fit &= fits | is_remarkable(value);
        }
        all_fit
    });
    let is_wrong = |value: &&S| !(value.fits::<T>() || is_remarkable(**value));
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
    // Real values for a complex output fill its front half, and are spread out with imaginary parts of 0.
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

/// Works out one number from its bits, which is slow but suits any format.
fn decode<T: Real>(number: Number, bytes: &[u8]) -> T {
    match number.form {
        Form::Integer { .. } => T::from_i128(number.integer(bytes)),
        Form::Float { sign, exponent, mantissa, bias, implies_one } => {
            let word = number.word(bytes);
            let power = exponent.of(word);
            let fraction = mantissa.of(word) as f64 / f64::from(mantissa.len).exp2();
            let scale = (power as f64 - f64::from(bias)).exp2();
            let is_finite = power != exponent.of(u64::MAX);
            let magnitude = if !is_finite {
                if fraction == 0.0 { f64::INFINITY } else { f64::NAN }
            } else if power > 0 && implies_one {
                (1.0 + fraction) * scale
            } else {
                // Without an implied 1, the mantissa's first bit stands before the point.
                2.0 * fraction * scale
            };
            T::from_f64(if word >> sign & 1 == 1 { -magnitude } else { magnitude })
        }
    }
}
