//! Reading an attribute of any type.

use serde::de::DeserializeOwned;

use super::column::{self, Column};
use super::decode::Decoder;
use crate::buffer::Buffer;
use crate::error::Result;
use crate::hdf5::file::Attribute;

/// Each method gives all the values, in row-major order.
impl Attribute {
    /// Reads its values into a type of your own, as [`Dataset::read_as`](crate::Dataset::read_as) does.
    pub fn read_as<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.read_column()?.deserialize().map_err(|error| self.owner.blame(error))
    }

    /// Reads its values, whatever their type.
    pub fn read_column(&self) -> Result<Column> {
        let read = || {
            let file = &self.owner.file;
            let mut decoder = Decoder::for_attribute(file.limits());
            decoder.expect(self.datatype(), self.shape().iter().product())?;
            decoder.decode(file, self.datatype(), Buffer::copied(&self.stored.bytes)?)
        };
        read().map_err(|error| self.owner.blame(error))
    }

    /// Reads its strings as their stored bytes, without the padding.
    pub fn read_byte_strings(&self) -> Result<Vec<Vec<u8>>> {
        column::byte_strings(self.datatype(), || self.read_column()).map_err(|error| self.owner.blame(error))
    }

    /// Reads its strings as text for display: whatever is not UTF-8 becomes the replacement character.
    pub fn read_strings(&self) -> Result<Vec<String>> {
        self.read_byte_strings().map(column::texts)
    }
}
