//! Copying bytes out of one chunk, wherever they are.

use super::external::RawFiles;
use crate::codec::Decoder;
use crate::error::{Error, ErrorKind, Result};
use crate::hdf5::file::Dataset;
use crate::hdf5::format::external::Segment;
use crate::remedy::Remedy;

/// Where one chunk's bytes come from.
pub enum ChunkBytes<'a> {
    /// A decoder makes them as they are asked for.
    Decoded(&'a mut Decoder),
    /// They are in the cache, or in the dataset's header.
    Memory(&'a [u8]),
    /// One element again and again; zeros if it is empty.
    Repeated(&'a [u8]),
    /// They lie in raw files.
    External { dataset: &'a Dataset, segments: &'a [Segment], files: &'a mut RawFiles, fills_absent: bool },
}

impl ChunkBytes<'_> {
    /// Whether all its bytes are in the dataset's own file, so that asking for more than are needed does no harm.
    pub fn is_stored_here(&self) -> bool {
        matches!(self, Self::Decoded(_) | Self::Memory(_))
    }

    /// Fills `out` with the bytes from `at` on.
    #[inline]
    pub fn copy(&mut self, at: usize, out: &mut [u8]) -> Result<()> {
        match self {
            Self::Decoded(decoder) => return decoder.copy(at, out),
            Self::Memory(bytes) => out.copy_from_slice(&bytes[at..][..out.len()]),
            Self::Repeated(element) => repeat(element, at, out),
            Self::External { dataset, segments, files, fills_absent } => {
                return files.visit(dataset, segments, at as u64..(at + out.len()) as u64, |share, file| {
                    let out = &mut out[share.start as usize - at..share.end as usize - at];
                    match file {
                        Ok(file) => return file.copy(0, out),
                        Err(_) if *fills_absent => repeat(dataset.fill(), share.start as usize, out),
                        Err(reason) => return Err(absence(reason)),
                    }
                    Ok(())
                });
            }
        }
        Ok(())
    }
}

/// Fills `out` with the bytes from `at` on of an endless row of one element.
fn repeat(element: &[u8], at: usize, out: &mut [u8]) {
    if element.iter().all(|byte| *byte == element[0]) {
        return out.fill(element.first().copied().unwrap_or(0));
    }
    let mut done = element.len().min(out.len());
    for (i, byte) in out[..done].iter_mut().enumerate() {
        *byte = element[(at + i) % element.len()];
    }
    // What is done doubles each time, so it always ends with a whole element.
    while done < out.len() {
        let more = done.min(out.len() - done);
        out.copy_within(..more, done);
        done += more;
    }
}

/// The error for values whose source is absent.
pub fn absence(reason: Error) -> Error {
    let remedy = Remedy::set("missing", "fill", "reads the fill value instead");
    reason.with_kind(ErrorKind::Missing).with_note("its values are missing").with_remedy(remedy)
}
