//! Taking chosen pixels out of their rectangle, while a band is written out.
//!
//! The rectangle's other pixels go through the steps too. They are set to 0 wherever they could cause an error, such
//! as a bright pixel that does not fit in the output's type.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::overwrite::overwrite;
use super::pixels::Pixels;
use crate::dtype::Dtype;
use crate::error::Result;
use crate::hdf5::read::{Inspector, Origin, Run, Unremarkable};
use crate::request::{ChosenPixels, Invalid, Plan};

/// Copies the chosen pixels from some rows of one frame to the start of `out`. Values have `size` bytes.
pub fn gather(chosen: &ChosenPixels, band: &[u8], size: usize, rows: &Range<usize>, out: &mut [u8]) {
    // A complex number is only as aligned as one of its parts.
    match size {
        1 => gather_as::<u8>(chosen, band, rows, out),
        2 => gather_as::<u16>(chosen, band, rows, out),
        4 => gather_as::<u32>(chosen, band, rows, out),
        8 => gather_as::<[u32; 2]>(chosen, band, rows, out),
        _ => gather_as::<[u64; 2]>(chosen, band, rows, out),
    }
}

fn gather_as<T: Pod>(chosen: &ChosenPixels, band: &[u8], rows: &Range<usize>, out: &mut [u8]) {
    let band: &[T] = cast_slice(band);
    let first = rows.start * chosen.width();
    for (out, position) in cast_slice_mut::<u8, T>(out).iter_mut().zip(chosen.positions_in(rows)) {
        *out = band[position - first];
    }
}

/// Clears the other pixels of a band that is about to be converted to the output's type.
pub fn clear_others(plan: &Plan, rows: &Range<usize>, pixels: &mut Pixels) {
    let Some(chosen) = &plan.chosen else { return };
    if pixels.dtype == plan.dtype {
        return;
    }
    let flags = &chosen.flags[rows.start * chosen.width()..rows.end * chosen.width()];
    for frame in pixels.values.get_mut().chunks_exact_mut(flags.len() * pixels.dtype.size()) {
        overwrite(frame, pixels.dtype, flags, Invalid::Zero);
    }
}

/// Clears the other pixels as they are decoded, before another inspector or a conversion sees them.
pub struct ChosenOnly<'a> {
    inner: &'a mut dyn Inspector,
    /// The flags from the band's first pixel on, if anything needs clearing.
    flags: Option<&'a [u8]>,
    /// The type of the values that are coming.
    dtype: Dtype,
}

impl<'a> ChosenOnly<'a> {
    pub fn new(plan: &'a Plan, rows: &Range<usize>, inner: &'a mut dyn Inspector) -> Self {
        let may_fail = inner.wants_values() || !plan.decoded.holds(plan.scan.dtype);
        let chosen = plan.chosen.as_ref().filter(|_| may_fail && !plan.scan.dtype.is_complex());
        let flags = chosen.map(|chosen| &chosen.flags[rows.start * chosen.width()..]);
        Self { inner, flags, dtype: plan.decoded }
    }
}

impl Inspector for ChosenOnly<'_> {
    fn begin(&mut self, origin: Origin) -> Unremarkable {
        if self.flags.is_some() {
            self.dtype = origin.dataset.datatype().dtype().unwrap_or(self.dtype);
        }
        self.inner.begin(origin)
    }

    fn wants_values(&self) -> bool {
        self.flags.is_some() || self.inner.wants_values()
    }

    fn inspect(&mut self, run: Run, values: &mut [u8]) -> Result<()> {
        if let Some(flags) = self.flags {
            overwrite(values, self.dtype, &flags[run.start..][..run.len], Invalid::Zero);
        }
        self.inner.inspect(run, values)
    }
}
