//! What the integration tests share: the fixtures, copies of them, and a reader of `.npy` output.

// Each test crate uses only part of this module.
#![allow(dead_code)]

use std::path::{Path, PathBuf};

/// The `fixtures` folder.
pub fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

/// A C-order array from a `.npy` file.
#[derive(Debug)]
pub struct Npy {
    /// NumPy's name for the element type, such as `uint16`.
    pub dtype: String,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The elements, little-endian, with every NaN replaced by the positive quiet one.
    pub bytes: Vec<u8>,
}

impl Npy {
    /// Parses a whole file of numbers or booleans.
    pub fn parse(file: &[u8]) -> Result<Self, String> {
        let (header, data) = split_header(file).ok_or("the output is not a .npy file")?;
        let (order, kind, size, shape) = parse_header(header).ok_or(format!("bad .npy header: {header}"))?;
        let dtype = match kind {
            'b' => "bool".to_owned(),
            'u' => format!("uint{}", 8 * size),
            'i' => format!("int{}", 8 * size),
            'f' => format!("float{}", 8 * size),
            'c' => format!("complex{}", 8 * size),
            _ => return Err(format!("unexpected type in .npy header: {header}")),
        };
        if data.len() != shape.iter().product::<usize>() * size {
            return Err(format!("{} bytes follow the header of {dtype} {shape:?}", data.len()));
        }
        let mut bytes = data.to_vec();
        for number in bytes.chunks_mut(if kind == 'c' { size / 2 } else { size }) {
            if order == '>' {
                number.reverse();
            }
            if matches!(kind, 'f' | 'c') {
                canonicalize_nan(number);
            }
        }
        Ok(Self { dtype, shape, bytes })
    }
}

fn split_header(file: &[u8]) -> Option<(&str, &[u8])> {
    let (length, rest) = match file.strip_prefix(b"\x93NUMPY")? {
        [1, 0, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [2 | 3, 0, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return None,
    };
    let (header, data) = rest.split_at_checked(length as usize)?;
    Some((str::from_utf8(header).ok()?, data))
}

/// The byte order, kind and size of the type, and the shape.
fn parse_header(header: &str) -> Option<(char, char, usize, Vec<usize>)> {
    let header = header.replace(' ', "");
    let between = |open, close| Some(header.split_once(open)?.1.split_once(close)?.0);
    let mut descr = between("'descr':'", '\'')?.chars();
    let (order, kind, size) = (descr.next()?, descr.next()?, descr.as_str().parse().ok()?);
    let axes = between("'shape':(", ')')?.split_terminator(',');
    let shape = axes.map(|length| length.parse().ok()).collect::<Option<_>>()?;
    header.contains("'fortran_order':False").then_some((order, kind, size, shape))
}

fn canonicalize_nan(float: &mut [u8]) {
    let (infinity, nan): (u64, u64) = match float.len() {
        2 => (0x7c00, 0x7e00),
        4 => (0x7f80 << 16, 0x7fc0 << 16),
        _ => (0x7ff0 << 48, 0x7ff8 << 48),
    };
    let bits = float.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let sign = 1 << (8 * float.len() - 1);
    if bits & !sign > infinity {
        float.copy_from_slice(&nan.to_le_bytes()[..float.len()]);
    }
}

/// The CRC-32 that zlib computes.
pub fn crc32(bytes: &[u8]) -> u32 {
    let step = |crc: u32, _| (crc >> 1) ^ (0xedb8_8320 * (crc & 1));
    let table: [u32; 256] = std::array::from_fn(|byte| (0..8).fold(byte as u32, step));
    !bytes.iter().fold(!0, |crc: u32, &byte| table[usize::from(crc as u8 ^ byte)] ^ (crc >> 8))
}

/// A temporary folder with copies of the files of one fixture folder whose names start with `prefix`.
pub fn copies(folder: &str, prefix: &str) -> tempfile::TempDir {
    let copies = tempfile::tempdir().unwrap();
    for entry in fixtures().join(folder).read_dir().unwrap().map(Result::unwrap) {
        if entry.path().is_file() && entry.file_name().to_string_lossy().starts_with(prefix) {
            std::fs::write(copies.path().join(entry.file_name()), std::fs::read(entry.path()).unwrap())
                .unwrap();
        }
    }
    copies
}

/// The names in a folder, sorted.
pub fn names_in(folder: &Path) -> Vec<String> {
    let names = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

/// Cuts a file short or lengthens it, in place.
pub fn resize(path: &Path, len: u64) {
    std::fs::File::options().write(true).open(path).unwrap().set_len(len).unwrap();
}
