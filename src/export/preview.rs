//! A picture of a scan.

use std::io::Write;
use std::ops::Range;

use super::palette::{INVALID, OUTLINE, SHADES, write_png};
use crate::api::Selection;
use crate::dtype::Dtype;
use crate::error::Result;
use crate::reduce::Reduction;
use crate::request::{Orientation, Request};

/// The scale spans at most this factor, so that one tiny value cannot wash the picture out.
const MOST_CONTRAST: f32 = 1e9;

/// A shade is looked up by a float without this many of its lowest bits, which is fine enough.
const DROPPED_BITS: u32 = 16;
/// A distance is never negative, so its bits as a float are at most these.
const ALL_BUT_THE_SIGN: u32 = u32::MAX >> 1;

/// The outline gets a pixel thicker for each this many pixels of the picture's longer side.
const PIXELS_PER_THICKNESS: usize = 700;

/// Writes a PNG of the summed frames, in viridis on a log scale.
///
/// It shows the whole frame, binned, transposed and flipped as the selection is, with the window outlined in
/// red. Pixels that are valid in no frame are grey.
pub fn write_preview(selection: &Selection, out: &mut dyn Write) -> Result<()> {
    selection.refuse_chosen_pixels()?;
    let (whole_frames, window) = overview(selection)?;
    let (image, valid) = whole_frames.dtype(Dtype::F32).reduce_with_validity(Reduction::Sum)?;
    let (height, width) = valid.dim();
    let sums = image.as_slice::<f32>().unwrap_or_default();
    let pixels = sums
        .iter()
        .zip(valid.as_slice().unwrap_or_default())
        .map(|(&sum, &is_valid)| (is_valid && sum.is_finite()).then_some(sum));

    let scale = LogScale::fitting(pixels.clone().flatten());
    let mut picture: Vec<u8> = pixels.map(|sum| sum.map_or(INVALID, |sum| scale.shade(sum))).collect();
    if window != [0..height as u64, 0..width as u64] {
        draw_outline(&mut picture, [height, width], window);
    }
    write_png(&picture, [height, width], out)
}

/// Turns sums into shades through a table, which saves a logarithm for each pixel.
struct LogScale {
    lowest: f32,
    /// The upper bits of a sum's distance from `lowest` are its index here.
    shades: Vec<u8>,
}

impl LogScale {
    /// The scale starts at 0 or the lowest sum. Its unit is the smallest step above that, usually one count.
    fn fitting(sums: impl Iterator<Item = f32> + Clone) -> Self {
        let lowest = sums.clone().fold(0.0, f32::min);
        let span = sums.clone().fold(0.0, f32::max) - lowest;
        let smallest_step = sums.map(|sum| sum - lowest).filter(|&step| step > 0.0).fold(span, f32::min);
        let unit = smallest_step.max(span / MOST_CONTRAST);

        let brightest = f32::from(SHADES - 1);
        let log_span = (span / unit).ln_1p();
        let mut shades = vec![0];
        for index in 1..=ALL_BUT_THE_SIGN >> DROPPED_BITS {
            let distance = f32::from_bits(index << DROPPED_BITS);
            let shade = brightest * (distance / unit).ln_1p() / log_span;
            shades.push(shade.round().min(brightest) as u8);
        }
        Self { lowest, shades }
    }

    fn shade(&self, sum: f32) -> u8 {
        let distance = (sum - self.lowest).abs();
        self.shades[(distance.to_bits() >> DROPPED_BITS) as usize]
    }
}

fn draw_outline(picture: &mut [u8], [height, width]: [usize; 2], [rows, columns]: [Range<u64>; 2]) {
    let thickness = 1 + (height.max(width) / PIXELS_PER_THICKNESS) as u64;
    let is_edge = |at: u64, side: &Range<u64>| at < side.start + thickness || at + thickness >= side.end;
    for row in rows.clone() {
        for column in columns.clone() {
            if is_edge(row, &rows) || is_edge(column, &columns) {
                picture[row as usize * width + column as usize] = OUTLINE;
            }
        }
    }
}

/// The whole frame with a selection's bins and flips, and the rows and columns of it that are selected.
fn overview(selection: &Selection) -> Result<(Selection, [Range<u64>; 2])> {
    let request = selection.request();
    let window = selection.resolved()?.window;
    let frame_shape = selection.stack().frame_shape();
    let bin = request.bin.min(frame_shape[0]).min(frame_shape[1]);
    let shape = frame_shape.map(|len| len / bin);
    let orientation = Orientation { fftshift: false, ..request.orientation };
    let roi = Some(shape.map(|len| (0..len * bin).into()));
    let whole = selection.with_request(Request { roi, bin, orientation, ..request.unprepared() });
    let bounds = [0, 1].map(|axis| {
        let stored_axis = if orientation.transpose { 1 - axis } else { axis };
        let inside = window[stored_axis].inside;
        let len = shape[stored_axis];
        let start = (inside.start / bin).min(len);
        let end = (inside.at(inside.count.max(1) - 1) / bin + 1).min(len);
        if orientation.flips[axis] { len - end..len - start } else { start..end }
    });
    Ok((whole, bounds))
}
