//! The HDF5 format, with no knowledge of detectors.
//!
//! [`format`] parses the structures, [`file`] makes handles of them, [`read`] gets numbers and stored bytes out of
//! datasets, and [`values`] decodes every other type.

pub mod file;
pub mod format;
pub mod read;
pub mod values;
