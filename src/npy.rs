//! The header of NumPy's `.npy` format, version 1.

use crate::dtype::Dtype;

/// A file starts with this signature, whose last two bytes are the version.
const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";

/// The header is padded so that the values start at a multiple of this many bytes.
const ALIGNMENT: usize = 64;

/// The bytes before the row-major values of an array. `None` is NumPy's `bool`.
pub fn header(dtype: Option<Dtype>, shape: &[u64]) -> Vec<u8> {
    let Some(dtype) = dtype else { return described("|b1", shape) };
    // Single bytes have no byte order.
    let byte_order = if dtype.size() == 1 { '|' } else { '<' };
    described(&format!("{byte_order}{}{}", dtype.kind(), dtype.size()), shape)
}

/// The same for a type in NumPy's own notation, such as `<U8`.
pub fn described(description: &str, shape: &[u64]) -> Vec<u8> {
    let shape: String = shape.iter().map(|len| format!("{len}, ")).collect();
    let mut text = format!("{{'descr': '{description}', 'fortran_order': False, 'shape': ({shape}), }}");
    // The text follows the signature and its own length, and ends with a newline.
    let unpadded = MAGIC.len() + size_of::<u16>() + text.len() + 1;
    text += &" ".repeat(unpadded.next_multiple_of(ALIGNMENT) - unpadded);
    text += "\n";
    [MAGIC, &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat()
}
