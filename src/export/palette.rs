//! The colours of pictures, and writing those as PNG.

use std::io::{self, Write};

use crate::error::{Result, ensure};

// The palette has the shades of the colour map, and then one entry each for invalid pixels and the outline.
pub const SHADES: u8 = 254;
pub const INVALID: u8 = 254;
pub const OUTLINE: u8 = 255;
const GREY: [u8; 3] = [128, 128, 128];
const RED: [u8; 3] = [255, 48, 48];

/// Writes a picture whose pixels are entries of the palette.
pub fn write_png(picture: &[u8], shape: [usize; 2], out: &mut dyn Write) -> Result<()> {
    let fits = shape.iter().all(|&len| i32::try_from(len).is_ok());
    ensure!(fits, Request, "PNG cannot hold a picture of the shape {shape:?}");
    match encode(picture, shape, out) {
        Ok(()) => Ok(()),
        Err(png::EncodingError::IoError(error)) => Err(error.into()),
        Err(error) => Err(io::Error::other(error).into()),
    }
}

fn encode(
    picture: &[u8],
    [height, width]: [usize; 2],
    out: &mut dyn Write,
) -> Result<(), png::EncodingError> {
    let mut palette = Vec::new();
    for shade in 0..SHADES {
        palette.extend(colorous::VIRIDIS.eval_rational(shade.into(), SHADES.into()).into_array());
    }
    palette.extend(GREY);
    palette.extend(RED);

    let mut encoder = png::Encoder::new(out, width as u32, height as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(palette);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(picture)?;
    writer.finish()
}
