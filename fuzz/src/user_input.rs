//! What users hand over beside their scans: options as text, and masks and weights in files of their own.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use h5frames::{FrameStack, Numbers, OpenOptions, Reduction, Request, Result, Rings, Weights};

use crate::exercise::{self, INPUT, note};
use crate::{FIXTURES, fixtures_folder};

/// Its frames have the shape of the fixtures' masks and weights.
const SCAN: &str = "layouts/stack.h5";
pub const EXTENSIONS: [&str; 3] = ["npy", "tif", "npz"];

/// Sets an option for each line of the form `NAME=VALUE`, and reads a small scan with them.
pub fn request(input: &[u8]) -> Result<()> {
    let rng = &mut crate::rng(input);
    let scan = &FIXTURES[&fixtures_folder().join(["facilities/tomography.nxs", SCAN][rng.usize(..2)])];
    let stack = exercise::options(scan, &FIXTURES, rng).open_stack([INPUT])?;
    let mut request = stack.request().clone();
    for line in input.split(|&byte| byte == b'\n') {
        let mut halves = line.splitn(2, |&byte| byte == b'=');
        let name = String::from_utf8_lossy(halves.next().unwrap_or_default());
        let value = OsStr::from_bytes(halves.next().unwrap_or_default());
        note(value.to_string_lossy().parse::<Rings>());
        // These would reach beyond the process, or lift its limits. They are only parsed.
        let is_path = Request::options().iter().any(|option| option.name == name && option.is_path());
        if is_path && value != "auto" || ["cache", "limit", "threads"].contains(&&*name) {
            note(Request::new().set(&name, value));
        } else {
            request.set(&name, value)?;
        }
    }
    let selection = OpenOptions::from(request).open_stack([INPUT])?.select();
    selection.array_shape()?;
    drop(exercise::result(&selection, rng));
    Ok(())
}

/// Reads a file as a mask and as weights. The first byte of the input chooses its extension.
pub fn array_file(input: &[u8]) -> Result<()> {
    static STACK: LazyLock<FrameStack> = LazyLock::new(|| {
        let scan = &FIXTURES[&fixtures_folder().join(SCAN)];
        exercise::options(scan, &FIXTURES, &mut crate::rng(&[])).open_stack([INPUT]).unwrap()
    });
    let Some((&extension, bytes)) = input.split_first() else { return Ok(()) };
    let extension = EXTENSIONS[usize::from(extension) % EXTENSIONS.len()];
    let file = tempfile::Builder::new().suffix(&format!(".{extension}")).tempfile()?;
    std::fs::write(&file, bytes)?;

    let mut request = STACK.request().clone();
    let rng = &mut crate::rng(input);
    if rng.bool() {
        request.set(["mask", "pixels", "dark", "flat"][rng.usize(..4)], file.path())?;
        return STACK.select_with(request).frames(..2).read_values().map(drop);
    }
    let frames = STACK.select().frames(..2);
    let norm = note(Numbers::read(file.path(), &request)).filter(|_| rng.bool());
    let op = if norm.is_some() { Reduction::Mean } else { Reduction::Sum };
    let projection = frames.projection(Weights::read(file.path(), &request)?, op, norm.as_ref())?;
    frames.project(&projection).map(drop)
}
