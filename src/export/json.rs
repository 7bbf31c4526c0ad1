//! Values of any type as JSON.

use std::io::Write;

use crate::error::Result;
use crate::escaped::Escaped;
use crate::hdf5::file::File;
use crate::hdf5::format::text;
use crate::hdf5::values::Column;

/// Writes the value at `index` as JSON that is safe to print. `file` is the one that the column was read from.
///
/// Compounds become objects, and arrays and sequences become lists. A reference becomes the path that it leads to,
/// or null. Opaque bytes become hexadecimal text, and numbers that JSON lacks become text too.
pub fn write_json(column: &Column, index: usize, file: &File, out: &mut dyn Write) -> Result<()> {
    if let Some((items, indices)) = column.items_of(index) {
        out.write_all(b"[")?;
        for (position, index) in indices.enumerate() {
            separate(position, out)?;
            write_json(items, index, file, out)?;
        }
        return Ok(out.write_all(b"]")?);
    }
    match column {
        Column::Numbers(values) | Column::Enumerations(values, _) => {
            let dtype = values.dtype();
            let number = dtype.text(&values.as_bytes()[index * dtype.size()..][..dtype.size()]);
            // NaN, the infinities and complex numbers all end in a letter.
            if number.ends_with(|last: char| last.is_ascii_digit()) {
                write!(out, "{number}")?;
            } else {
                write_string(&number, out)?;
            }
        }
        Column::Booleans(flags) => write!(out, "{}", flags[index])?,
        Column::Strings(strings) => write_string(&text(&strings[index]), out)?,
        Column::Opaque(blobs, _) => {
            out.write_all(b"\"")?;
            for byte in &blobs[index] {
                write!(out, "{byte:02x}")?;
            }
            out.write_all(b"\"")?;
        }
        Column::Compounds(fields) => {
            out.write_all(b"{")?;
            for (position, (name, field)) in fields.iter().enumerate() {
                separate(position, out)?;
                write_string(name, out)?;
                out.write_all(b":")?;
                write_json(field, index, file, out)?;
            }
            out.write_all(b"}")?;
        }
        Column::References(references) if references[index].is_null() => out.write_all(b"null")?,
        Column::References(references) => write_string(&file.describe(&references[index])?, out)?,
        Column::Arrays { .. } | Column::Sequences { .. } => unreachable!("these have items"),
    }
    Ok(())
}

fn separate(position: usize, out: &mut dyn Write) -> Result<()> {
    if position > 0 {
        out.write_all(b",")?;
    }
    Ok(())
}

fn write_string(string: &str, out: &mut dyn Write) -> Result<()> {
    let mut quoted = String::from('"');
    for character in string.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            _ if Escaped::acts(character) => quoted += &format!("\\u{:04x}", u32::from(character)),
            _ => quoted.push(character),
        }
    }
    quoted.push('"');
    Ok(out.write_all(quoted.as_bytes())?)
}
