//! Virtual datasets of anything but numbers.
//!
//! Their stored bytes cannot simply be copied together, since each source has its own heap and its own layout.
//! Each part is decoded where it is stored, and then the values are put in order.

use super::column::{ByteStrings, Column};
use super::decode::Decoder;
use crate::buffer::Values;
use crate::error::{Result, bail};
use crate::geometry::{Axes, advance};
use crate::hdf5::file::Dataset;
use crate::hdf5::read::{Portion, Region};
use crate::limits::{reserve, within, zeroed};

/// What each column of a decoded part takes in memory, beyond its values.
const PART_COST: u64 = 256;

/// Which value of which part an output value is.
#[derive(Clone, Copy)]
struct Pick {
    part: usize,
    index: usize,
}

/// Reads regions of a virtual dataset that together fill an output of `count` values.
pub fn read(dataset: &Dataset, regions: &[Region], count: u64) -> Result<Column> {
    let limits = dataset.file().limits();
    let bytes = count.saturating_mul((size_of::<Pick>() + size_of::<u32>()) as u64);
    within!(limits, chunk_bytes, bytes, "putting the values in order takes {bytes} bytes");
    let mut decoder = Decoder::for_dataset(limits);
    decoder.expect(dataset.datatype(), 0)?;
    // The first part has no values. It gives the result the virtual dataset's own type.
    let mut parts = vec![decoder.decode(dataset.file(), dataset.datatype(), Default::default())?];
    let part_cost = PART_COST * column_count(&parts[0]);
    let mut picks = Vec::new();
    reserve(&mut picks, count as usize)?;
    picks.resize(count as usize, Pick { part: 0, index: 0 });
    // Where mappings overlap, the one of the highest layer hides the others.
    let mut layers: Vec<u32> = zeroed(count as usize)?;

    dataset.visit_portions(regions, &mut |Portion { dataset, region, is_fill, layer }| {
        let bytes = part_cost.saturating_mul(parts.len() as u64);
        within!(limits, chunk_bytes, bytes, "the values come from {} places", parts.len());
        decoder.expect(dataset.datatype(), region.len())?;
        let spans: Axes<_> = region.axes.iter().map(|axis| axis.span).collect();
        let stored = if is_fill {
            dataset.repeated(dataset.fill(), region.len())?
        } else {
            dataset.read_stored(&spans)?
        };
        let part = parts.len();
        let column = decoder.decode(dataset.file(), dataset.datatype(), stored);
        parts.push(column.map_err(|error| dataset.blame(error))?);
        for (index, position) in output_positions(region).enumerate() {
            if layer >= layers[position] {
                layers[position] = layer;
                picks[position] = Pick { part, index };
            }
        }
        Ok(())
    })?;
    merge(&parts.iter().collect::<Vec<_>>(), &picks)
}

/// How many columns a column is made of, counting itself.
fn column_count(column: &Column) -> u64 {
    1 + match column {
        Column::Compounds(fields) => fields.iter().map(|(_, field)| column_count(field)).sum(),
        Column::Arrays { items, .. } | Column::Sequences { items, .. } => column_count(items),
        _ => 0,
    }
}

/// Where each value of a region goes, in row-major order.
fn output_positions(region: &Region) -> impl Iterator<Item = usize> {
    let mut index = Axes::from_elem(0, region.axes.len());
    (0..region.len()).map(move |_| {
        let distance: u64 = index.iter().zip(&region.axes).map(|(at, axis)| at * axis.stride).sum();
        advance(&mut index, |axis| region.axes[axis].span.count);
        (region.at + distance) as usize
    })
}

/// Makes one column of the picked values. The parts have the same structure, since their types were accepted.
fn merge(parts: &[&Column], picks: &[Pick]) -> Result<Column> {
    Ok(match parts[0] {
        Column::Numbers(own) => Column::Numbers(merge_numbers(own, parts, picks)?),
        Column::Enumerations(own, labels) => {
            Column::Enumerations(merge_numbers(own, parts, picks)?, labels.clone())
        }
        Column::Strings(own) => Column::Strings(merge_strings(own, parts, picks)?),
        Column::Opaque(own, tag) => Column::Opaque(merge_strings(own, parts, picks)?, tag.clone()),
        Column::Booleans(_) => Column::Booleans(merge_each(parts, picks, |part, index| match part {
            Column::Booleans(flags) => Some(flags[index]),
            _ => None,
        })?),
        Column::References(_) => Column::References(merge_each(parts, picks, |part, index| match part {
            Column::References(references) => Some(references[index].clone()),
            _ => None,
        })?),
        Column::Compounds(own) => {
            let mut fields = Vec::new();
            for (number, (name, _)) in own.iter().enumerate() {
                let of_field = inner_parts(parts, |part| match part {
                    Column::Compounds(fields) => fields.get(number).map(|(_, field)| field),
                    _ => None,
                })?;
                fields.push((name.clone(), merge(&of_field, picks)?));
            }
            Column::Compounds(fields)
        }
        Column::Arrays { len, .. } => {
            let (items, _ends) = merge_items(parts, picks)?;
            Column::Arrays { len: *len, items: items.into() }
        }
        Column::Sequences { .. } => {
            let (items, ends) = merge_items(parts, picks)?;
            Column::Sequences { ends, items: items.into() }
        }
    })
}

fn differ<T>() -> Result<T> {
    bail!(Unsupported, "the sources of the virtual dataset differ in type")
}

/// The column that `inner` finds inside each part.
fn inner_parts<'a>(
    parts: &[&'a Column],
    inner: impl Fn(&'a Column) -> Option<&'a Column>,
) -> Result<Vec<&'a Column>> {
    parts.iter().map(|part| inner(part).map_or_else(differ, Ok)).collect()
}

fn merge_each<T>(
    parts: &[&Column],
    picks: &[Pick],
    get: impl Fn(&Column, usize) -> Option<T>,
) -> Result<Vec<T>> {
    picks.iter().map(|pick| get(parts[pick.part], pick.index).map_or_else(differ, Ok)).collect()
}

fn merge_numbers(own: &Values, parts: &[&Column], picks: &[Pick]) -> Result<Values> {
    let size = own.dtype().size();
    let mut merged = Values::zeroed(own.dtype(), &[picks.len()])?;
    for (out, pick) in merged.as_bytes_mut().chunks_exact_mut(size).zip(picks) {
        let (Column::Numbers(values) | Column::Enumerations(values, _)) = parts[pick.part] else {
            return differ();
        };
        out.copy_from_slice(&values.as_bytes()[pick.index * size..][..size]);
    }
    Ok(merged)
}

/// `own` is the first part, which has no strings but knows their fixed length.
fn merge_strings(own: &ByteStrings, parts: &[&Column], picks: &[Pick]) -> Result<ByteStrings> {
    let mut merged = own.clone();
    for pick in picks {
        let (Column::Strings(strings) | Column::Opaque(strings, _)) = parts[pick.part] else {
            return differ();
        };
        merged.push(&strings[pick.index])?;
    }
    Ok(merged)
}

/// Merges the items of the picked arrays or sequences, and gives where each of those ends.
fn merge_items(parts: &[&Column], picks: &[Pick]) -> Result<(Column, Vec<usize>)> {
    let mut item_picks = Vec::new();
    let mut ends = Vec::new();
    reserve(&mut ends, picks.len())?;
    for &Pick { part, index } in picks {
        let Some((_, indices)) = parts[part].items_of(index) else { return differ() };
        reserve(&mut item_picks, indices.len())?;
        item_picks.extend(indices.map(|index| Pick { part, index }));
        ends.push(item_picks.len());
    }
    let items = inner_parts(parts, |part| match part {
        Column::Arrays { items, .. } | Column::Sequences { items, .. } => Some(items),
        _ => None,
    })?;
    Ok((merge(&items, &item_picks)?, ends))
}
