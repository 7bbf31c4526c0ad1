//! The divisors of means: the weighted sums of the norm over the valid pixels.

use bytemuck::cast_slice;

use super::bright;
use super::projection::Projection;
use super::strip::{Strip, with_terms};
use super::strip_pixels::Block;
use super::totals::Totals;
use crate::buffer::Buffer;
use crate::dtype::Dtype;
use crate::error::Result;
use crate::simd::{LANES, vectorised};

/// Adds a strip to the divisors of the frames whose validity is given. `buffer` is any scratch memory.
///
/// Most frames have the same valid pixels, and the work is done once for all those of a batch that do.
pub fn add(
    projection: &Projection,
    strip: &Strip,
    valid: &Block,
    buffer: &mut Buffer,
    divisors: &mut Totals,
) -> Result<()> {
    for batch in 0..valid.frames.div_ceil(LANES) {
        let frames = (valid.frames - batch * LANES).min(LANES);
        let flags_of = |lane: usize| valid.bytes_of(batch * LANES + lane, &strip.rows);
        let mut is_done = [false; LANES];
        for first in 0..frames {
            if is_done[first] {
                continue;
            }
            let mut is_alike = [false; LANES];
            for lane in first..frames {
                is_alike[lane] = lane == first || !is_done[lane] && flags_of(lane) == flags_of(first);
                is_done[lane] |= is_alike[lane];
            }
            let flags =
                Block { bytes: flags_of(first), frames: 1, rows: strip.rows.clone(), ..valid.clone() };
            let norm = valid_norm(projection, flags, buffer)?;
            with_terms!(&strip.terms, terms => {
                bright::add_one_frame::<f64, _>(strip, &terms.groups, &norm, is_alike, divisors.batch(batch));
            });
        }
    }
    Ok(())
}

/// The norm where one frame's flags say that a pixel is valid, and 0 elsewhere.
fn valid_norm<'a>(projection: &Projection, flags: Block<'a>, buffer: &'a mut Buffer) -> Result<Block<'a>> {
    let Some(norm) = &projection.norm else { return Ok(flags) };
    let values = buffer.resize_as::<f64>(flags.frame_len())?;
    let norm_rows = norm.chunks_exact(projection.layout.frame_shape[1]).skip(flags.rows.start);
    let flag_rows = flags.bytes.chunks_exact(flags.columns.len());
    for ((values, valid), norm) in values.chunks_exact_mut(flags.columns.len()).zip(flag_rows).zip(norm_rows)
    {
        vectorised!(for ((value, valid), norm) in
            values.iter_mut().zip(valid).zip(&norm[flags.columns.start..])
        {
            *value = f64::from(*valid) * norm;
        });
    }
    Ok(Block { dtype: Dtype::F64, bytes: cast_slice(values), ..flags })
}
