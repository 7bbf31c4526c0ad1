//! NumPy's `.npz` files, which are zip archives of `.npy` files.

use std::io::{BufReader, Read};
use std::path::Path;

use zip::ZipArchive;
use zip::result::ZipError;

use super::array_file::{NpyHeader, Seekable, from_npy, open};
use super::numbers::Numbers;
use crate::error::{Error, Result, error};
use crate::hdf5::file::Access;
use crate::limits::Limits;

/// No more than this many bytes of a text are read.
const LONGEST_TEXT: u64 = 256;

pub struct NpzFile<'a> {
    archive: ZipArchive<BufReader<Box<dyn Seekable>>>,
    limits: &'a Limits,
}

impl<'a> NpzFile<'a> {
    pub fn open(path: &Path, access: &'a Access) -> Result<Self> {
        let archive = ZipArchive::new(BufReader::new(open(path, access)?)).map_err(failure)?;
        Ok(Self { archive, limits: &access.limits })
    }

    pub fn has(&self, name: &str) -> bool {
        self.archive.index_for_name(&format!("{name}.npy")).is_some()
    }

    pub fn array(&mut self, name: &str) -> Result<Numbers<'static>> {
        let limits = self.limits;
        let mut member = self.member(name)?;
        let array = from_npy(&mut member, limits)?;
        // The checksum is compared when a read finds the end.
        member.read_exact(&mut [0]).or_else(|error| match error.kind() {
            std::io::ErrorKind::UnexpectedEof => Ok(()),
            _ => Err(error),
        })?;
        Numbers::of_stored(array)
    }

    /// A short ASCII string, which NumPy may have stored with one byte or with four for each character.
    pub fn text(&mut self, name: &str) -> Result<String> {
        let mut member = self.member(name)?;
        NpyHeader::read(&mut member).ok_or_else(|| error!(Damaged, "{name} is not an npy array"))?;
        let mut bytes = Vec::new();
        member.take(LONGEST_TEXT).read_to_end(&mut bytes)?;
        bytes.retain(|&byte| byte != 0);
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    fn member(&mut self, name: &str) -> Result<impl Read> {
        self.archive.by_name(&format!("{name}.npy")).map_err(|error| match error {
            ZipError::FileNotFound => error!(Damaged, "the archive has no array {name:?}"),
            error => failure(error),
        })
    }
}

fn failure(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => error.into(),
        error => error!(Damaged, "this is not an npz file: {error}"),
    }
}
