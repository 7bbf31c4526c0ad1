//! Multi-page TIFF.

use std::io::{BufWriter, Write};

use tiff::TiffResult;
use tiff::encoder::{TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::{CompressionMethod, PhotometricInterpretation, SampleFormat, Tag};

use super::sink::{Push, Sink};
use crate::dtype::Dtype;
use crate::error::{Result, bail, ensure};
use crate::request::tiff_failure as failure;

/// The directory of one page takes fewer bytes than this.
const PAGE_OVERHEAD: u64 = 256;

/// The type nearest to `dtype` that ImageJ and Pillow both read.
///
/// Neither opens 64-bit values or `float16`, and both take `int8` for unsigned. Both also take `uint32` for
/// signed, so `uint64` becomes `int32`: a count that they would show as negative is then an error.
pub fn viewable(dtype: Dtype) -> Dtype {
    match dtype {
        Dtype::I8 => Dtype::I16,
        Dtype::U64 | Dtype::I64 => Dtype::I32,
        Dtype::F16 | Dtype::F64 => Dtype::F32,
        other => other,
    }
}

/// The size and the type that all pages of a file share.
#[derive(Clone, Copy)]
struct PageFormat {
    rows: u32,
    columns: u32,
    dtype: Dtype,
}

impl PageFormat {
    fn bytes(self) -> usize {
        (self.rows as usize * self.columns as usize).saturating_mul(self.dtype.size())
    }
}

/// Writes the values that `produce` pushes, with the last two axes as a page.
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
        !shape.contains(&0) && !dtype.is_complex() && rows.max(columns) <= u32::MAX.into(),
        Request,
        "TIFF cannot hold {dtype} of the shape {shape:?}"
    );
    let format = PageFormat { rows: rows as u32, columns: columns as u32, dtype };
    if is_big(leading.iter().product(), format.bytes() as u64) {
        write_pages::<TiffKindBig>(out, format, produce)
    } else {
        write_pages::<TiffKindStandard>(out, format, produce)
    }
}

/// Whether the file needs the 64-bit offsets of BigTIFF.
fn is_big(pages: u64, page_bytes: u64) -> bool {
    pages.saturating_mul(page_bytes.saturating_add(PAGE_OVERHEAD)) >= u32::MAX.into()
}

fn write_pages<K: TiffKind + Send>(
    out: &mut dyn Sink,
    format: PageFormat,
    produce: impl FnOnce(&mut Push) -> Result<()>,
) -> Result<()> {
    let mut out = BufWriter::new(out);
    let mut encoder = TiffEncoder::<_, K>::new_generic(&mut out).map_err(failure)?;
    let page_bytes = format.bytes();
    // Frames come whole and are written without a copy, but a dataset's values come in runs of any length.
    let mut unfinished = Vec::new();
    produce(&mut |mut bytes| {
        while !bytes.is_empty() {
            let lacking = page_bytes - unfinished.len();
            let (piece, rest) = bytes.split_at(lacking.min(bytes.len()));
            bytes = rest;
            if piece.len() == page_bytes {
                write_page(&mut encoder, format, piece).map_err(failure)?;
                continue;
            }
            crate::limits::reserve(&mut unfinished, piece.len())?;
            unfinished.extend_from_slice(piece);
            if unfinished.len() == page_bytes {
                write_page(&mut encoder, format, &unfinished).map_err(failure)?;
                unfinished.clear();
            }
        }
        Ok(())
    })?;
    Ok(out.flush()?)
}

fn write_page<K: TiffKind>(
    encoder: &mut TiffEncoder<impl Sink, K>,
    format: PageFormat,
    page: &[u8],
) -> TiffResult<()> {
    let mut directory = encoder.image_directory()?;
    let offset = directory.write_data(page)?;
    // The directory must start at an even offset.
    if page.len() % 2 == 1 {
        directory.write_data(0u8)?;
    }
    let sample_format = match format.dtype.kind() {
        'u' => SampleFormat::Uint,
        'i' => SampleFormat::Int,
        _ => SampleFormat::IEEEFP,
    };
    directory.write_tag(Tag::ImageWidth, format.columns)?;
    directory.write_tag(Tag::ImageLength, format.rows)?;
    directory.write_tag(Tag::RowsPerStrip, format.rows)?;
    directory.write_tag(Tag::BitsPerSample, 8 * format.dtype.size() as u16)?;
    directory.write_tag(Tag::SampleFormat, sample_format.to_u16())?;
    directory.write_tag(Tag::SamplesPerPixel, 1u16)?;
    directory.write_tag(Tag::Compression, CompressionMethod::None.to_u16())?;
    directory.write_tag(Tag::PhotometricInterpretation, PhotometricInterpretation::BlackIsZero.to_u16())?;
    directory.write_tag(Tag::StripOffsets, K::convert_offset(offset)?)?;
    directory.write_tag(Tag::StripByteCounts, K::convert_offset(page.len() as u64)?)?;
    directory.finish()
}

#[test]
fn big_tiff_starts_where_offsets_outgrow_32_bits() {
    assert!(!is_big(1000, 4_000_000) && is_big(1074, 4_000_000));
    assert!(is_big(20_000_000, 4), "the directories count too");
}
