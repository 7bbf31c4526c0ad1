//! Numbers and strings as text.

use std::io::{self, BufWriter, Write};

use crate::buffer::Values;
use crate::dtype::Dtype;
use crate::error::{Result, ensure};
use crate::escaped::Escaped;
use crate::frames::Stats;
use crate::geometry::Span;
use crate::hdf5::file::Dataset;

/// Writes [`Selection::stats`](crate::Selection::stats) as CSV, followed by named
/// [`Selection::per_frame`](crate::Selection::per_frame) values.
///
/// Values with several entries per frame get the columns `name[0]`, `name[1]` and so on. A name that a
/// spreadsheet would take for a formula gets a leading `'`.
pub fn write_stats(stats: &Stats, extras: &[(String, Values)], out: &mut dyn Write) -> Result<()> {
    let mut header =
        ["frame", "total", "max", "nonzero", "invalid", "com_row", "com_col"].map(String::from).to_vec();
    let mut columns = Vec::new();
    for (name, values) in extras {
        ensure!(
            values.shape().len() == 2 && values.shape()[0] == stats.frame.len(),
            Request,
            "{name} does not have one row for each frame"
        );
        let guard = if name.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        let (name, width) = (format!("{guard}{}", Escaped(name)), values.shape()[1]);
        header.extend((0..width).map(|i| if width == 1 { name.clone() } else { format!("{name}[{i}]") }));
        columns.push((width, values.texts()));
    }
    let mut csv = csv::Writer::from_writer(out);
    let failure = |error: csv::Error| {
        if let csv::ErrorKind::Io(error) = error.into_kind() {
            error
        } else {
            io::Error::other("the table is ragged")
        }
    };
    csv.write_record(header).map_err(failure)?;
    for (i, (total, max)) in stats.total.texts().zip(stats.max.texts()).enumerate() {
        let [row, column] = stats.center_of_mass[i].map(|at| format!("{at:?}"));
        let own = [
            stats.frame[i].to_string(),
            total,
            max,
            stats.nonzero[i].to_string(),
            stats.invalid[i].to_string(),
            row,
            column,
        ];
        csv.write_record(
            own.into_iter().chain(columns.iter_mut().flat_map(|(width, texts)| texts.take(*width))),
        )
        .map_err(failure)?;
    }
    Ok(csv.flush()?)
}

/// Streams part of a dataset as text: `per_line` numbers or one string on each line.
pub fn write_text(
    dataset: &Dataset,
    spans: &[Span],
    per_line: u64,
    dtype: Option<Dtype>,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    let mut out = BufWriter::new(out);
    if dataset.datatype().is_string() && dtype.is_none() {
        dataset.read_strings(spans)?.iter().try_for_each(|string| writeln!(out, "{}", Escaped(string)))?;
    } else {
        let (dtype, mut count) = (dtype.map_or_else(|| dataset.dtype(), Ok)?, 0u64);
        dataset.stream(spans, dtype, |bytes| {
            bytes.chunks_exact(dtype.size()).try_for_each(|value| {
                count += 1;
                Ok(write!(
                    out,
                    "{}{}",
                    dtype.text(value),
                    if count.is_multiple_of(per_line) { '\n' } else { ' ' }
                )?)
            })
        })?;
    }
    Ok(out.flush()?)
}
