//! Where the writers of arrays put their bytes, and how they are fed.

use std::io::{Seek, Write};

use crate::error::Result;

/// Where an array is written. Only TIFF seeks.
pub trait Sink: Write + Seek + Send {}

impl<T: Write + Seek + Send> Sink for T {}

/// A function that takes the bytes of an array's next values.
pub type Push<'a> = dyn FnMut(&[u8]) -> Result<()> + Send + 'a;
