//! Numbers and strings as text.

use std::io::{self, BufWriter, Write};

use super::json::write_json;
use crate::buffer::Values;
use crate::dtype::Dtype;
use crate::error::{Result, ensure};
use crate::escaped::Escaped;
use crate::geometry::Span;
use crate::hdf5::file::Dataset;
use crate::hdf5::values::Column;
use crate::reduce::Stats;

/// Writes [`Selection::stats`](crate::Selection::stats) as CSV, followed by named
/// [`Selection::per_frame`](crate::Selection::per_frame) values.
///
/// Values with several entries per frame get the columns `name[0]`, `name[1]` and so on. A name that a
/// spreadsheet would take for a formula gets a leading `'`.
pub fn write_stats(stats: &Stats, extras: &[(String, Values)], out: &mut dyn Write) -> Result<()> {
    write_table(stats, extras, true, out)
}

/// The same without the first line, to carry on a table.
pub fn write_stats_rows(stats: &Stats, extras: &[(String, Values)], out: &mut dyn Write) -> Result<()> {
    write_table(stats, extras, false, out)
}

fn write_table(
    stats: &Stats,
    extras: &[(String, Values)],
    has_header: bool,
    out: &mut dyn Write,
) -> Result<()> {
    let mut header =
        ["frame", "total", "max", "nonzero", "invalid", "com_row", "com_col"].map(String::from).to_vec();
    let mut extra_texts = Vec::new();
    for (name, values) in extras {
        ensure!(
            values.shape().len() == 2 && values.shape()[0] == stats.frame.len(),
            Request,
            "{name} does not have one row for each frame"
        );
        let name = heading(name);
        let width = values.shape()[1];
        if width == 1 {
            header.push(name);
        } else {
            header.extend((0..width).map(|index| format!("{name}[{index}]")));
        }
        extra_texts.push((width, values.texts()));
    }

    let mut csv = csv::Writer::from_writer(out);
    if has_header {
        csv.write_record(header).map_err(csv_failure)?;
    }
    for (index, (total, max)) in stats.total.texts().zip(stats.max.texts()).enumerate() {
        let [row, column] = stats.center_of_mass[index];
        let mut record = vec![
            stats.frame[index].to_string(),
            total,
            max,
            stats.nonzero[index].to_string(),
            stats.invalid[index].to_string(),
            format!("{row:?}"),
            format!("{column:?}"),
        ];
        for (width, texts) in &mut extra_texts {
            record.extend(texts.take(*width));
        }
        csv.write_record(record).map_err(csv_failure)?;
    }
    Ok(csv.flush()?)
}

/// A column's name as text that neither a terminal nor a spreadsheet acts on.
fn heading(name: &str) -> String {
    let looks_like_a_formula = name.trim_start().starts_with(['=', '+', '-', '@']);
    let prefix = if looks_like_a_formula { "'" } else { "" };
    format!("{prefix}{}", Escaped(name))
}

fn csv_failure(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        _ => io::Error::other("the table is ragged"),
    }
}

/// Streams part of a dataset as text: `per_line` numbers or one other value on each line.
///
/// A string is written as it is, and any other value as [`write_json`] writes it.
pub fn write_text(
    dataset: &Dataset,
    spans: &[Span],
    per_line: u64,
    dtype: Option<Dtype>,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    let mut out = BufWriter::new(out);
    if dataset.datatype().dtype().is_none() && dtype.is_none() {
        dataset.stream_columns(spans, |column| {
            for index in 0..column.len() {
                if let Column::Strings(strings) = &column {
                    write!(out, "{}", Escaped(&String::from_utf8_lossy(&strings[index])))?;
                } else {
                    write_json(&column, index, dataset.file(), &mut out)?;
                }
                writeln!(out)?;
            }
            Ok(())
        })?;
        return Ok(out.flush()?);
    }
    let dtype = match dtype {
        Some(requested) => requested,
        None => dataset.dtype()?,
    };
    let mut written = 0u64;
    dataset.stream(spans, dtype, |bytes| {
        for value in bytes.chunks_exact(dtype.size()) {
            written += 1;
            let separator = if written.is_multiple_of(per_line) { '\n' } else { ' ' };
            write!(out, "{}{separator}", dtype.text(value))?;
        }
        Ok(())
    })?;
    Ok(out.flush()?)
}
