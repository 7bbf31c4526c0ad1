//! The header of NumPy's `.npy` format.

use crate::dtype::Dtype;

/// A file starts with this signature, and then its version.
const MAGIC: &[u8] = b"\x93NUMPY";
/// Version 1 gives the header's length in two bytes, and version 2 in four.
const VERSION_1: &[u8] = &[1, 0];
const VERSION_2: &[u8] = &[2, 0];

/// The header is padded so that the values start at a multiple of this many bytes.
const ALIGNMENT: usize = 64;

/// The bytes before the row-major values of an array. `None` is NumPy's `bool`.
pub fn header(dtype: Option<Dtype>, shape: &[u64]) -> Vec<u8> {
    described(&dtype.map_or("|b1".into(), type_code), shape)
}

/// A number type in NumPy's own notation.
pub fn type_code(dtype: Dtype) -> String {
    // Single bytes have no byte order.
    let byte_order = if dtype.size() == 1 { '|' } else { '<' };
    format!("{byte_order}{}{}", dtype.kind(), dtype.size())
}

/// The header for a type in NumPy's own notation, such as `<U8`.
pub fn described(code: &str, shape: &[u64]) -> Vec<u8> {
    with_type_literal(&format!("'{code}'"), shape)
}

/// The header for a type that is given as a Python literal in ASCII, such as a list of fields.
pub fn with_type_literal(literal: &str, shape: &[u64]) -> Vec<u8> {
    let mut text =
        format!("{{'descr': {literal}, 'fortran_order': False, 'shape': {}, }}", shape_literal(shape));
    let is_short = text.len() + ALIGNMENT <= u16::MAX.into();
    let version = if is_short { VERSION_1 } else { VERSION_2 };
    let length_width = if is_short { size_of::<u16>() } else { size_of::<u32>() };
    // The text follows its own length, and ends with a newline.
    let unpadded = MAGIC.len() + version.len() + length_width + text.len() + 1;
    text += &" ".repeat(unpadded.next_multiple_of(ALIGNMENT) - unpadded);
    text += "\n";
    [MAGIC, version, &text.len().to_le_bytes()[..length_width], text.as_bytes()].concat()
}

/// A shape as a Python tuple.
pub fn shape_literal(shape: &[u64]) -> String {
    format!("({})", shape.iter().map(|len| format!("{len}, ")).collect::<String>())
}
