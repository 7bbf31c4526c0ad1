//! Deciding which pixels are valid. No other file does.
//!
//! A pixel is invalid where a mask flags it, where it is NaN or a marker, and where nothing is stored for it. Markers
//! are told by the type that their chunk is stored in, so this looks at the values before they are converted.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::bit_planes::{BitPlanes, Bits};
use crate::dtype::{Dtype, Real, with_real};
use crate::error::{Error, Result, error};
use crate::hdf5::file::Dataset;
use crate::hdf5::read::{Inspector, Origin, Run, Unremarkable};
use crate::remedy::Remedy;
use crate::request::Plan;
use crate::scan::{Counts, Doubt, Markers, Series};
use crate::simd::{Blend, vectorised};

/// The rule for the markers of one series under a plan.
pub fn markers(plan: &Plan, series: &Series) -> Result<Markers> {
    // A plain read needs the rule only to convert markers that its type cannot hold. It spares itself the search.
    let is_wide_float = plan.decoded.size() >= 4 && !plan.decoded.is_integer();
    let may_not_fit = !plan.decoded.holds(plan.scan.dtype) && !is_wide_float;
    let markers = match plan.markers {
        _ if !is_decided(plan) && !may_not_fit => Markers::Off,
        Some(false) => Markers::Off,
        Some(true) => Markers::On(series.detector()?),
        None => plan.scan.markers(series)?,
    };
    Ok(if plan.keeps_overloads { markers.without_saturation() } else { markers })
}

/// Whether a plan has any use for validity.
pub fn is_decided(plan: &Plan) -> bool {
    plan.zeroes_invalid || plan.tracks_validity
}

/// Decides for one band of some stored frames.
pub struct Validity<'a> {
    plan: &'a Plan,
    /// The rule of each volume that the frames come from, by the volume's number.
    markers: &'a [(usize, Markers)],
    /// For each frame, its band of [`Unmasked`](super::masks::Unmasked) if it has a mask.
    masks: &'a [Option<&'a [u8]>],
    /// The flags of all the frames; empty unless the plan tracks validity.
    valid: &'a mut [u8],
    frame_len: usize,
    current: Current,
    /// The worst doubt about a value that has been met.
    pub met: Option<Met>,
}

/// The highest value of a type, which was taken for a count although that is in doubt.
#[derive(Clone, Copy)]
pub struct Met {
    pub doubt: Doubt,
    /// The first of the band's frames that holds one.
    pub frame: usize,
    dtype: Dtype,
}

impl Met {
    /// The error that asks the user.
    pub fn question(self) -> Error {
        let value = with_real!(self.dtype, T => T::HIGHEST.to_i128());
        error!(
            Request,
            [
                Remedy::set("markers", "on", "leaves such pixels out"),
                Remedy::set("markers", "off", "counts them")
            ],
            "a pixel holds {value}, and the file names no detector, so it may be a dead pixel or a bright one"
        )
    }
}

/// What holds for the values that are coming.
struct Current {
    dtype: Dtype,
    counts: Counts,
    is_hole: bool,
}

impl<'a> Validity<'a> {
    pub fn new(
        plan: &'a Plan,
        markers: &'a [(usize, Markers)],
        masks: &'a [Option<&'a [u8]>],
        valid: &'a mut [u8],
        frame_len: usize,
    ) -> Self {
        let current = Current { dtype: plan.decoded, counts: Counts::ALL, is_hole: false };
        Self { plan, markers, masks, valid, frame_len, current, met: None }
    }

    /// Makes a whole frame invalid: one that is missing, or one whose pixels inside the stored frame are yet to come.
    pub fn invalidate(&mut self, frame: usize, values: &mut [u8]) {
        if self.plan.tracks_validity {
            self.valid[frame * self.frame_len..][..self.frame_len].fill(0);
        }
        if self.plan.zeroes_invalid {
            values.fill(0);
        }
    }
}

impl Inspector for Validity<'_> {
    fn begin(&mut self, Origin { dataset, tag, is_hole }: Origin) -> Unremarkable {
        let dtype = dataset.datatype().dtype().unwrap_or(self.plan.decoded);
        let own = self
            .markers
            .iter()
            .rfind(|(volume, _)| *volume == tag)
            .map_or(Markers::Off, |(_, markers)| *markers);
        // The fill value of a hole is mostly a marker, whatever the detector.
        let counts = if is_hole { Markers::On(Default::default()) } else { own }.counts(dtype, Some(dataset));
        self.current = Current { dtype, counts, is_hole };
        counts.integers
    }

    fn wants_values(&self) -> bool {
        is_decided(self.plan) || self.current.counts.doubt.is_some()
    }

    #[inline]
    fn inspect(&mut self, Run { slice: frame, start, len }: Run, values: &mut [u8]) -> Result<()> {
        let unmasked = self.masks[frame].map(|mask| &mask[start..][..len]);
        let Current { dtype, counts, .. } = self.current;
        if let Some(doubt) = counts.doubt
            && self.met.is_none_or(|met| met.doubt < doubt || frame < met.frame && met.doubt == doubt)
            && holds_highest(dtype, values, unmasked)
        {
            self.met = Some(Met { doubt, frame, dtype });
        }
        if !is_decided(self.plan) {
            return Ok(());
        }
        let zeroes = self.plan.zeroes_invalid;
        let valid =
            self.plan.tracks_validity.then(|| &mut self.valid[frame * self.frame_len + start..][..len]);
        if self.current.is_hole {
            if let Some(valid) = valid {
                valid.fill(0);
            }
            if zeroes {
                values.fill(0);
            }
            return Ok(());
        }
        with_real!(dtype, S => decide::<S>(cast_slice_mut(values), counts, unmasked, valid, zeroes));
        Ok(())
    }
}

/// The same decision for integers that are still bit planes, but for the masks.
#[derive(Clone, Copy)]
pub struct PlaneRule {
    /// The highest count. As unsigned numbers, negative values lie above it.
    highest: u64,
    /// Whether a value above that is not invalid but in doubt.
    is_in_doubt: bool,
}

impl PlaneRule {
    /// None unless the counts start at 0. They may also start at 1, since an invalid pixel becomes 0 anyway.
    pub fn of(markers: Markers, dtype: Dtype, leaf: &Dataset) -> Option<Self> {
        let counts = markers.counts(dtype, Some(leaf));
        let [low, high] = with_real!(dtype, S => valid_range::<S>(counts).map(S::to_i128));
        let is_in_doubt = counts.doubt.is_some();
        let highest = u64::try_from(high - i128::from(is_in_doubt)).ok()?;
        (0..=1).contains(&low).then_some(Self { highest, is_in_doubt })
    }

    /// Which elements of a group are valid. None if one is in doubt.
    #[inline(always)]
    pub fn valid(self, planes: &BitPlanes, group: usize) -> Option<Bits> {
        let invalid = planes.above(self.highest, group);
        if self.is_in_doubt && invalid.any() { None } else { Some(!invalid) }
    }
}

/// Whether a pixel that no mask flags holds the highest value of `uint8` or `uint16`.
fn holds_highest(dtype: Dtype, values: &[u8], unmasked: Option<&[u8]>) -> bool {
    // To stop at the first would keep these loops from being vectorised.
    fn any<S: Real>(values: &[S], unmasked: Option<&[u8]>) -> bool {
        match unmasked {
            None => vectorised!(values.iter().fold(false, |any, value| any | (*value == S::HIGHEST))),
            Some(unmasked) => {
                vectorised!(values.iter().zip(unmasked).fold(false, |any, (value, unmasked)| {
                    any | (*value == S::HIGHEST) & (*unmasked != 0)
                }))
            }
        }
    }
    if dtype == Dtype::U8 { any(values, unmasked) } else { any::<u16>(cast_slice(values), unmasked) }
}

/// The lowest and the highest valid value of a type. NaN lies in no range.
fn valid_range<S: Real>(counts: Counts) -> [S; 2] {
    match S::DTYPE.is_integer() {
        true => [counts.integers.low, counts.integers.high]
            .map(|bound| S::from_i128(bound.clamp(S::LOWEST.to_i128(), S::HIGHEST.to_i128()))),
        false => counts.floats.map(S::from_f64),
    }
}

/// Flags the valid values in `valid` if that is given, and sets the others to 0 if it `zeroes` them.
fn decide<S: Real>(
    values: &mut [S],
    counts: Counts,
    unmasked: Option<&[u8]>,
    valid: Option<&mut [u8]>,
    zeroes: bool,
) {
    if unmasked.is_none() && valid.is_none() && S::DTYPE.is_integer() && counts.integers == Unremarkable::ALL
    {
        return;
    }
    let [low, high] = valid_range::<S>(counts);
    // Unsigned counts mostly have no lower bound, and that comparison would be a third of the work.
    if const { S::DTYPE.kind() == 'u' } && low == S::LOWEST {
        decide_by(values, move |value| value <= high, unmasked, valid, zeroes);
    } else {
        decide_by(values, move |value| (value >= low) & (value <= high), unmasked, valid, zeroes);
    }
}

#[inline(always)]
fn decide_by<S: Real>(
    values: &mut [S],
    is_count: impl Fn(S) -> bool + Copy,
    unmasked: Option<&[u8]>,
    valid: Option<&mut [u8]>,
    zeroes: bool,
) {
    let blend = Blend::new();
    #[inline(always)]
    fn one<S: Real>(
        value: &mut S,
        is_count: impl Fn(S) -> bool,
        is_unmasked: bool,
        zeroes: bool,
        blend: Blend<S>,
    ) -> u8 {
        let is_valid = is_unmasked & is_count(*value);
        *value = blend.choose(is_valid | !zeroes, *value, S::default());
        is_valid.into()
    }
    // Each case has a loop of its own, so that the compiler can vectorise it.
    let values = values.iter_mut();
    match (unmasked, valid) {
        (None, None) => vectorised!(for value in values {
            one(value, is_count, true, true, blend);
        }),
        (Some(unmasked), None) => vectorised!(for (value, unmasked) in values.zip(unmasked) {
            one(value, is_count, *unmasked != 0, true, blend);
        }),
        (None, Some(valid)) => vectorised!(for (value, valid) in values.zip(valid) {
            *valid = one(value, is_count, true, zeroes, blend);
        }),
        (Some(unmasked), Some(valid)) => {
            vectorised!(for ((value, unmasked), valid) in values.zip(unmasked).zip(valid) {
                *valid = one(value, is_count, *unmasked != 0, zeroes, blend);
            })
        }
    }
}
