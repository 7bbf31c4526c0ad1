//! Multi-page TIFF.

use std::io::{BufWriter, Write};

use tiff::encoder::{TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::Tag;
use tiff::{TiffError, TiffResult};

use super::array::{Push, Sink};
use crate::dtype::Dtype;
use crate::error::{Error, Result, bail, ensure, error};

/// More than the directory of one page takes.
const PAGE_OVERHEAD: u64 = 256;

pub fn write(
    out: &mut dyn Sink,
    dtype: Dtype,
    shape: &[u64],
    produce: impl FnOnce(&mut Push) -> Result<()>,
) -> Result<()> {
    let &[ref leading @ .., rows, columns] = shape else {
        bail!(Request, "a TIFF page needs two axes, but the shape is {shape:?}")
    };
    ensure!(
        !shape.contains(&0) && dtype.kind() != 'c' && rows.max(columns) <= u32::MAX.into(),
        Request,
        "TIFF cannot hold {dtype} of the shape {shape:?}"
    );
    match is_big(leading.iter().product(), rows * columns * dtype.size() as u64) {
        true => write_pages::<TiffKindBig>(out, dtype, [rows as u32, columns as u32], produce),
        false => write_pages::<TiffKindStandard>(out, dtype, [rows as u32, columns as u32], produce),
    }
}

fn is_big(pages: u64, page_bytes: u64) -> bool {
    pages.saturating_mul(page_bytes + PAGE_OVERHEAD) >= u32::MAX.into()
}

fn write_pages<K: TiffKind + Send>(
    out: &mut dyn Sink,
    dtype: Dtype,
    shape: [u32; 2],
    produce: impl FnOnce(&mut Push) -> Result<()>,
) -> Result<()> {
    let mut out = BufWriter::new(out);
    let mut encoder = TiffEncoder::<_, K>::new_generic(&mut out).map_err(failure)?;
    let (page_bytes, mut partial) = (shape[0] as usize * shape[1] as usize * dtype.size(), Vec::new());
    produce(&mut |mut bytes| {
        while let Some(more) =
            bytes.split_off(..bytes.len().min(page_bytes - partial.len())).filter(|more| !more.is_empty())
        {
            // Frames come whole, but a dataset's values come in any runs.
            if more.len() < page_bytes {
                partial.extend_from_slice(more);
            }
            let page = if partial.is_empty() { more } else { &partial };
            if page.len() == page_bytes {
                write_page(&mut encoder, dtype, shape, page).map_err(failure)?;
                partial.clear();
            }
        }
        Ok(())
    })?;
    Ok(out.flush()?)
}

fn write_page<K: TiffKind>(
    encoder: &mut TiffEncoder<impl Sink, K>,
    dtype: Dtype,
    [rows, columns]: [u32; 2],
    page: &[u8],
) -> TiffResult<()> {
    let mut directory = encoder.image_directory()?;
    let offset = directory.write_data(page)?;
    // The directory must start at an even offset.
    directory.write_data(&[0u8][..page.len() % 2])?;
    let sample_format: u16 = match dtype.kind() {
        'u' => 1,
        'i' => 2,
        _ => 3,
    };
    for (tag, value) in [(Tag::ImageWidth, columns), (Tag::ImageLength, rows), (Tag::RowsPerStrip, rows)] {
        directory.write_tag(tag, value)?;
    }
    // No compression, and black is zero.
    for (tag, value) in [
        (Tag::BitsPerSample, 8 * dtype.size() as u16),
        (Tag::SampleFormat, sample_format),
        (Tag::SamplesPerPixel, 1),
        (Tag::Compression, 1),
        (Tag::PhotometricInterpretation, 1),
    ] {
        directory.write_tag(tag, value)?;
    }
    directory.write_tag(Tag::StripOffsets, K::convert_offset(offset)?)?;
    directory.write_tag(Tag::StripByteCounts, K::convert_offset(page.len() as u64)?)?;
    directory.finish()
}

pub fn failure(error: TiffError) -> Error {
    match error {
        TiffError::IoError(error) => error.into(),
        error => error!(Unsupported, "{error}"),
    }
}

#[test]
fn big_tiff_starts_where_offsets_outgrow_32_bits() {
    assert!(!is_big(1000, 4_000_000) && is_big(1074, 4_000_000));
    assert!(is_big(20_000_000, 4), "the directories count too");
}
