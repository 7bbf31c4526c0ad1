//! Reading a dataset of any type.

use std::ops::ControlFlow;

use serde::de::DeserializeOwned;

use super::column::{self, Column};
use super::decode::Decoder;
use super::{assemble, packing};
use crate::buffer::Buffer;
use crate::error::{Result, bail};
use crate::geometry::Span;
use crate::hdf5::file::{Dataset, Layout, verify};
use crate::hdf5::read::Repacking;

/// These methods read any type, and give the values in row-major order. Spans are as for
/// [`read_slice`](Self::read_slice).
impl Dataset {
    /// Reads all the values into a type of your own.
    ///
    /// | Stored | Reads as |
    /// |---|---|
    /// | Compound | A struct, by the names of its fields; a tuple of them all; a map |
    /// | Number | Any integer type that holds it, or a float; `Complex` |
    /// | Enumeration | Its integer, or its name as a `String` or a variant |
    /// | Boolean, or an integer that is 0 or 1 | `bool` |
    /// | String | `String`, which refuses what is not UTF-8, or `Vec<u8>` |
    /// | Opaque | `Vec<u8>` or `[u8; N]` |
    /// | Array or sequence | `Vec<T>` or `[T; N]`, nested for each axis |
    /// | Reference | [`ObjectReference`](crate::ObjectReference), or an `Option` of one that is `None` for null |
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Peak {
    ///     name: String,
    ///     energy: f64,
    /// }
    ///
    /// let file = h5frames::File::open("fixtures/types/structured_new.h5")?;
    /// let peaks: Vec<Peak> = file.dataset("peaks")?.read_as()?;
    /// assert_eq!((peaks[0].name.as_str(), peaks[0].energy), ("Cu Kα", 8.05));
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn read_as<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.read_slice_as(&[])
    }

    /// Reads some of the values into a type of your own.
    pub fn read_slice_as<T: DeserializeOwned>(&self, spans: &[Span]) -> Result<Vec<T>> {
        self.read_column(spans)?.deserialize().map_err(|error| self.blame(error))
    }

    /// Reads some of the values, whatever their type.
    pub fn read_column(&self, spans: &[Span]) -> Result<Column> {
        if self.datatype().dtype().is_some() {
            return Ok(Column::of_numbers(self.datatype(), self.read_values(spans, None)?));
        }
        let region = self.checked_region(spans)?;
        let count = region.len();
        if self.layout() == Layout::Virtual {
            return assemble::read(self, &[region], count).map_err(|error| self.blame(error));
        }
        self.decode(count, || self.read_stored(spans))
    }

    /// Reads some of the strings as their stored bytes, without the padding.
    pub fn read_byte_strings(&self, spans: &[Span]) -> Result<Vec<Vec<u8>>> {
        column::byte_strings(self.datatype(), || self.read_column(spans)).map_err(|error| self.blame(error))
    }

    /// Reads some of the strings as text for display: whatever is not UTF-8 becomes the replacement character.
    pub fn read_strings(&self, spans: &[Span]) -> Result<Vec<String>> {
        self.read_byte_strings(spans).map(column::texts)
    }

    /// The one value that stands wherever nothing was written, unless the writer asked that it never be used.
    pub fn fill_value(&self) -> Result<Column> {
        self.decode(1, || self.repeated(self.declared_fill(), 1))
    }

    /// The bytes of one value for [`read_packed_into`](Self::read_packed_into), if that can read this dataset.
    ///
    /// It cannot read strings or sequences of variable length, references, or a virtual dataset.
    pub fn packed_size(&self) -> Option<usize> {
        self.datatype().packed_size().filter(|_| self.layout() != Layout::Virtual)
    }

    /// Reads some of the values into the caller's memory, laid out as in a NumPy array without gaps.
    ///
    /// Numbers have the native byte order, booleans take a byte, and strings are padded with NULs. `proceed` is
    /// asked every few milliseconds, on any of the threads, and can cancel the read by breaking.
    pub fn read_packed_into(
        &self,
        spans: &[Span],
        out: &mut [u8],
        proceed: impl Fn() -> ControlFlow<()> + Sync,
    ) -> Result<()> {
        let datatype = self.datatype();
        let Some(size) = self.packed_size() else {
            bail!(Request, "the {datatype} values of {} cannot be read packed", self.path())
        };
        let tidy = |values: &mut [u8]| packing::tidy(datatype, values, size);
        let pack = |stored: &[u8], out: &mut [u8]| packing::pack(datatype, stored, out);
        let repacking =
            if datatype.is_laid_out_packed() { Repacking::InPlace(&tidy) } else { Repacking::Copying(&pack) };
        self.read_repacked(spans, out, size, repacking, &proceed)
    }

    /// Passes some of the values to `consume`, at least once. Packed values come a bounded number at a time.
    #[cfg(feature = "export")]
    pub(crate) fn stream_columns(
        &self,
        spans: &[Span],
        mut consume: impl FnMut(Column) -> Result<()> + Send,
    ) -> Result<()> {
        if self.packed_size().is_none() || self.slice_shape(spans)?.contains(&0) {
            return consume(self.read_column(spans)?);
        }
        self.stream_as(spans, None, |stored| {
            let count = stored.len() / self.datatype().size;
            consume(self.decode(count as u64, || Buffer::copied(stored))?)
        })
    }

    /// Decodes the `count` stored values that `read` gives, unless they would take too much memory.
    pub(super) fn decode(&self, count: u64, read: impl FnOnce() -> Result<Buffer>) -> Result<Column> {
        let mut decoder = Decoder::for_dataset(self.file().limits());
        let decode = || {
            decoder.expect(self.datatype(), count)?;
            let column = decoder.decode(self.file(), self.datatype(), read()?);
            // The heap is read after the stored values, and the file may have been overwritten in between.
            verify([self])?;
            column
        };
        decode().map_err(|error| self.blame(error))
    }
}
