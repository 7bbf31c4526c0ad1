//! The HDF5 format, with no knowledge of detectors.
//!
//! [`format`] parses the structures, [`file`] makes handles of them, and [`read`] gets values out of datasets.

pub mod file;
pub mod format;
pub mod read;
