//! Values of a fixed size as they lie in memory: in the native byte order, and with no gaps between fields.

use super::column::is_true;
use crate::buffer::{Buffer, Values};
use crate::dtype::Dtype;
use crate::error::{Result, bail};
use crate::hdf5::format::datatype::{Class, Datatype, Member, Padding};
use crate::hdf5::read::{convert_stored, is_native};
use crate::short_copies::copy_spaced;

impl Datatype {
    /// The bytes that one packed value takes. There is no such size if any part of it lies elsewhere in the file.
    pub(crate) fn packed_size(&self) -> Option<usize> {
        match &self.class {
            Class::Boolean(_) => Some(size_of::<bool>()),
            Class::FixedString { .. } | Class::Opaque { .. } => Some(self.size),
            Class::Compound(members) => members.iter().map(|member| member.datatype.packed_size()).sum(),
            Class::Array { shape, item } => Some(shape.iter().product::<usize>() * item.packed_size()?),
            _ => self.dtype().map(Dtype::size),
        }
    }

    /// Whether each part of a stored value lies where it does in a packed one, in the same byte order.
    pub(super) fn is_laid_out_packed(&self) -> bool {
        match &self.class {
            Class::FixedString { .. } | Class::Opaque { .. } => true,
            Class::Boolean(_) if self.size != size_of::<bool>() => false,
            Class::Compound(members) => {
                let mut end = 0;
                for Member { offset, datatype, .. } in members {
                    if *offset != end || !datatype.is_laid_out_packed() {
                        return false;
                    }
                    end += datatype.size;
                }
                end == self.size
            }
            Class::Array { item, .. } => item.is_laid_out_packed(),
            _ => is_native(self),
        }
    }
}

/// Turns stored values into packed ones. The type must have a packed size.
pub fn pack(datatype: &Datatype, stored: &[u8], out: &mut [u8]) -> Result<()> {
    if datatype.is_laid_out_packed() {
        out.copy_from_slice(stored);
        tidy(datatype, out, datatype.size);
        return Ok(());
    }
    match &datatype.class {
        Class::Compound(members) => pack_fields(members, datatype.size, stored, out)?,
        Class::Array { item, .. } => pack(item, stored, out)?,
        Class::Boolean(_) => {
            let integers = numbers(datatype, Buffer::copied(stored)?)?;
            let integers = integers.as_bytes().chunks_exact(integers.dtype().size());
            out.iter_mut().zip(integers).for_each(|(flag, integer)| *flag = is_true(integer).into());
        }
        _ => out.copy_from_slice(numbers(datatype, Buffer::copied(stored)?)?.as_bytes()),
    }
    Ok(())
}

/// Packs compounds of `stored_size` bytes, one field or one run of fields at a time.
fn pack_fields(members: &[Member], stored_size: usize, stored: &[u8], out: &mut [u8]) -> Result<()> {
    let count = stored.len() / stored_size;
    let Some(packed_size) = out.len().checked_div(count) else { return Ok(()) };
    let mut packed = Buffer::default();
    let mut at = 0;
    let is_ready = |member: &Member| member.datatype.is_laid_out_packed();
    // Fields that need no conversion, and have no gap between them, move together.
    for run in members.chunk_by(|a, b| is_ready(a) && is_ready(b) && a.offset + a.datatype.size == b.offset) {
        let first = &run[0];
        if is_ready(first) {
            let len = run.iter().map(|member| member.datatype.size).sum();
            copy_spaced(&stored[first.offset..], stored_size, &mut out[at..], packed_size, len);
            for member in run {
                tidy(&member.datatype, &mut out[at..], packed_size);
                at += member.datatype.size;
            }
            continue;
        }
        let Some(size) = first.datatype.packed_size() else {
            bail!(Request, "the field {} has no fixed size", first.name)
        };
        pack(&first.datatype, field(first, stored_size, stored)?.get(), packed.resize(count * size)?)?;
        copy_spaced(packed.get(), size, &mut out[at..], packed_size, size);
        at += size;
    }
    Ok(())
}

/// Finishes values that are laid out packed, and lie `step` bytes apart: strings get NULs for their padding,
/// and booleans become 0 or 1.
pub fn tidy(datatype: &Datatype, values: &mut [u8], step: usize) {
    let size = datatype.size;
    match &datatype.class {
        Class::FixedString { padding: padding @ (Padding::Terminated | Padding::Spaces), .. } => {
            for value in values.chunks_mut(step) {
                let len = padding.strip(&value[..size]).len();
                value[len..size].fill(0);
            }
        }
        Class::Boolean(_) => values.iter_mut().step_by(step).for_each(|flag| *flag = (*flag).min(1)),
        Class::Compound(members) if !values.is_empty() => {
            for member in members {
                tidy(&member.datatype, &mut values[member.offset..], step);
            }
        }
        Class::Array { item, .. } if !matches!(item.class, Class::Number(_)) => {
            for value in values.chunks_mut(step) {
                tidy(item, &mut value[..size], item.size);
            }
        }
        _ => {}
    }
}

/// The stored values of one field, taken out of stored compounds of `compound_size` bytes.
pub fn field(member: &Member, compound_size: usize, stored: &[u8]) -> Result<Buffer> {
    let size = member.datatype.size;
    let mut values = Buffer::zeroed(stored.len() / compound_size * size)?;
    // Without any values, the field's offset lies beyond the bytes.
    let from_first = stored.get(member.offset..).unwrap_or_default();
    copy_spaced(from_first, compound_size, values.get_mut(), size, size);
    Ok(values)
}

/// Stored numbers in the type that they have in memory.
pub fn numbers(datatype: &Datatype, stored: Buffer) -> Result<Values> {
    let dtype = datatype.dtype().ok_or_else(|| datatype.not_numbers())?;
    let count = stored.get::<u8>().len() / datatype.size;
    convert_stored(datatype, stored, dtype, &[count])
}
