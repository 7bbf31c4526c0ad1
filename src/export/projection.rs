//! Weighted sums as an array, a picture or a table.

use std::io::{BufWriter, Write};

use super::array::{Format, write_values};
use super::palette::{INVALID, SHADES, write_png};
use super::sink::Sink;
use crate::api::Selection;
use crate::buffer::Values;
use crate::dtype::Dtype;
use crate::error::{Result, ensure};
use crate::limits::zeroed;
use crate::reduce::Projection;

/// The panels of a picture are this many pixels apart.
const GAP: usize = 2;
/// A small picture is enlarged by a whole factor, until its longer side has about this many pixels.
const COMFORTABLE_SIDE: usize = 1024;
/// A panel's scale leaves out one value in this many at each end, so that an outlier cannot wash it out.
const VALUES_PER_OUTLIER: usize = 1000;

/// Writes [`Selection::project`] as an array, whose leading axes are the [`frame_axes`](Selection::frame_axes).
///
/// With a scan's shape, TIFF instead has one page for each of the K sums.
pub fn write_projection(
    selection: &Selection,
    projection: &Projection,
    format: Format,
    out: &mut dyn Sink,
) -> Result<()> {
    let mut shape = selection.frame_axes()?;
    let mut sums = selection.project(projection)?;
    let outputs = projection.outputs() as u64;
    if format == Format::Tiff && shape.len() > 1 {
        sums = transposed(&sums)?;
        shape.insert(0, outputs);
    } else {
        shape.push(outputs);
    }
    write_values(sums, &shape, selection.request().dtype(), format, out)
}

/// Swaps the two axes of a table.
fn transposed(table: &Values) -> Result<Values> {
    let [rows, columns] = [table.shape()[0], table.shape()[1]];
    let size = table.dtype().size();
    let mut swapped = Values::zeroed(table.dtype(), &[columns, rows])?;
    let out = swapped.as_bytes_mut();
    for (at, value) in table.as_bytes().chunks_exact(size).enumerate() {
        out[(at % columns * rows + at / columns) * size..][..size].copy_from_slice(value);
    }
    Ok(swapped)
}

/// Draws [`Selection::project`] as a PNG in viridis, with NaN in grey.
///
/// With a scan's shape it shows the K images side by side, each on a linear scale of its own. Otherwise it has a
/// row for each frame and a column for each sum, on a log scale unless a sum is negative.
pub fn write_projection_picture(
    selection: &Selection,
    projection: &Projection,
    out: &mut dyn Write,
) -> Result<()> {
    let axes = selection.frame_axes()?;
    let sums = selection.project(projection)?.converted(Dtype::F64)?;
    let [frames, outputs] = [sums.shape()[0], sums.shape()[1]];
    ensure!(frames > 0 && outputs > 0, Request, "a result of the shape {:?} makes no picture", sums.shape());
    let [_, .., width] = axes[..] else {
        let shades = shades_of(&on_a_log_scale(sums.as_slice().unwrap_or_default()));
        return write_panels(&shades, [frames, outputs], out);
    };
    let images = transposed(&sums)?;
    let images = images.as_slice().unwrap_or_default().chunks_exact(frames);
    let shades: Vec<u8> = images.flat_map(shades_of).collect();
    write_panels(&shades, [frames / width as usize, width as usize], out)
}

/// The logarithms of sums, with 0 a little below the smallest of the others. Sums of both signs stay as they are.
fn on_a_log_scale(sums: &[f64]) -> Vec<f64> {
    if sums.iter().any(|&sum| sum < 0.0) {
        return sums.to_vec();
    }
    let smallest = sums.iter().copied().filter(|&sum| sum > 0.0).fold(f64::MAX, f64::min);
    sums.iter().map(|sum| (sum / smallest).ln_1p()).collect()
}

fn shades_of(values: &[f64]) -> Vec<u8> {
    let mut finite: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
    finite.sort_unstable_by(f64::total_cmp);
    let outliers = finite.len() / VALUES_PER_OUTLIER;
    let mut usual = &finite[outliers..finite.len() - outliers];
    // Where nearly all the values are the same, the outliers are all that there is to see.
    if usual.first() == usual.last() {
        usual = &finite;
    }
    let low = usual.first().copied().unwrap_or_default();
    let high = usual.last().copied().unwrap_or_default();
    let shade =
        |value: f64| (((value - low) / (high - low)).clamp(0.0, 1.0) * f64::from(SHADES - 1)).round() as u8;
    values.iter().map(|&value| if value.is_finite() { shade(value) } else { INVALID }).collect()
}

/// Writes panels of one shape from left to right.
fn write_panels(shades: &[u8], [rows, columns]: [usize; 2], out: &mut dyn Write) -> Result<()> {
    let panels = shades.len() / (rows * columns);
    let zoom = (COMFORTABLE_SIDE / rows.max(panels * columns)).max(1);
    let panel_step = columns * zoom + GAP;
    let width = panels * panel_step - GAP;
    let mut picture = zeroed(rows * zoom * width)?;
    picture.fill(INVALID);
    for (row, line) in picture.chunks_exact_mut(width).enumerate() {
        for (panel, line) in shades.chunks_exact(rows * columns).zip(line.chunks_mut(panel_step)) {
            for (&shade, pixels) in panel[row / zoom * columns..][..columns].iter().zip(line.chunks_mut(zoom))
            {
                pixels.fill(shade);
            }
        }
    }
    write_png(&picture, [rows * zoom, width], out)
}

/// Writes the first line of a CSV table of weighted sums: `frame`, and then `sum[0]` or `mean[0]` and so on.
pub fn write_projection_header(projection: &Projection, out: &mut dyn Write) -> Result<()> {
    let name = if projection.is_mean() { "mean" } else { "sum" };
    let mut out = BufWriter::new(out);
    write!(out, "frame")?;
    for output in 0..projection.outputs() {
        write!(out, ",{name}[{output}]")?;
    }
    writeln!(out)?;
    Ok(out.flush()?)
}

/// Writes a line of that table for each of the [`frame_numbers`](Selection::frame_numbers), with its row of what
/// [`Selection::project`] gave.
pub fn write_projection_rows(frame_numbers: &[u64], sums: &Values, out: &mut dyn Write) -> Result<()> {
    let has_a_row_for_each = sums.shape().len() == 2 && sums.shape()[0] == frame_numbers.len();
    ensure!(has_a_row_for_each, Request, "the sums do not have one row for each frame");
    let mut out = BufWriter::new(out);
    let mut texts = sums.texts();
    for frame in frame_numbers {
        write!(out, "{frame}")?;
        for text in texts.by_ref().take(sums.shape()[1]) {
            write!(out, ",{text}")?;
        }
        writeln!(out)?;
    }
    Ok(out.flush()?)
}
