//! The header of NumPy's `.npy` format, version 1.

use crate::dtype::Dtype;

/// The bytes before the row-major values of an array. `None` is NumPy's `bool`.
pub fn header(dtype: Option<Dtype>, shape: &[u64]) -> Vec<u8> {
    let (kind, size) = dtype.map_or(('b', 1), |dtype| (dtype.kind(), dtype.size()));
    described(&format!("{}{kind}{size}", if size == 1 { '|' } else { '<' }), shape)
}

pub fn described(description: &str, shape: &[u64]) -> Vec<u8> {
    let shape: String = shape.iter().map(|len| format!("{len}, ")).collect();
    let text = format!("{{'descr': '{description}', 'fortran_order': False, 'shape': ({shape}), }}");
    let len = (text.len() + 11).next_multiple_of(64) - 10;
    [b"\x93NUMPY\x01\x00", &(len as u16).to_le_bytes()[..], format!("{text:0$}\n", len - 1).as_bytes()]
        .concat()
}
