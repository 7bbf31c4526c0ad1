//! A picture of a scan.

use std::io::{self, Write};

use crate::dtype::Dtype;
use crate::error::Result;
use crate::frames::{Reduction, Selection};

/// The palette: the shades of the colour map, then grey for invalid pixels and red for the outline.
const SHADES: u8 = 254;
const INVALID: u8 = 254;
const OUTLINE: u8 = 255;

/// Writes a PNG of the summed frames, in viridis on a log scale.
///
/// It shows the whole frame, binned, transposed and flipped as the selection is, with the window outlined in
/// red. Pixels that are valid in no frame are grey.
pub fn write_preview(selection: &Selection, out: &mut dyn Write) -> Result<()> {
    let (whole, [rows, columns]) = selection.overview()?;
    let (image, valid) = whole.dtype(Dtype::F32).reduce_with_validity(Reduction::Sum)?;
    let ((height, width), sums) = (valid.dim(), image.as_slice::<f32>().unwrap_or_default());
    let pixels = || {
        sums.iter()
            .zip(valid.as_slice().unwrap_or_default())
            .map(|(&sum, &is_valid)| (is_valid && sum.is_finite()).then_some(sum))
    };

    // The scale starts at 0 or the lowest sum, and its first step is the smallest above that: one count.
    let (low, high) =
        pixels().flatten().fold((0.0f32, 0.0f32), |(low, high), sum| (low.min(sum), high.max(sum)));
    let unit = pixels()
        .flatten()
        .map(|sum| sum - low)
        .filter(|&above| above > 0.0)
        .fold(high - low, f32::min)
        .max((high - low) / 1e9);
    let shade = |above: f32| {
        (f32::from(SHADES - 1) * (above / unit).ln_1p() / ((high - low) / unit).ln_1p())
            .round()
            .min((SHADES - 1).into()) as u8
    };
    // The upper half of a float's bits is fine enough to look its shade up by.
    let shades: Vec<u8> =
        (0..1 << 15).map(|bits| if bits == 0 { 0 } else { shade(f32::from_bits(bits << 16)) }).collect();
    let mut picture: Vec<u8> = pixels()
        .map(|sum| sum.map_or(INVALID, |sum| shades[((sum - low).abs().to_bits() >> 16) as usize]))
        .collect();

    if (&rows, &columns) != (&(0..height as u64), &(0..width as u64)) {
        let thickness = 1 + height.max(width) as u64 / 700;
        for row in rows.clone() {
            let is_edge = |at: u64, range: &std::ops::Range<u64>| {
                at < range.start + thickness || at + thickness >= range.end
            };
            let edges = columns.clone().filter(|&column| is_edge(row, &rows) || is_edge(column, &columns));
            edges.for_each(|column| picture[row as usize * width + column as usize] = OUTLINE);
        }
    }
    let colours =
        (0..SHADES).map(|shade| colorous::VIRIDIS.eval_rational(shade.into(), SHADES.into()).into_array());
    let mut encoder = png::Encoder::new(out, width as u32, height as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(colours.chain([[128, 128, 128], [255, 48, 48]]).flatten().collect::<Vec<u8>>());
    encoder.set_compression(png::Compression::Fast);
    let written = encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(&picture).and_then(|()| writer.finish()));
    Ok(written.map_err(|error| {
        if let png::EncodingError::IoError(error) = error { error } else { io::Error::other(error) }
    })?)
}
