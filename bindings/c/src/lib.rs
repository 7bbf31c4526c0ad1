//! The C interface of h5frames, and the reader plugin for XDS.
//!
//! `include/h5frames.h` is generated from these modules by cbindgen, so their comments are written for C.

#![allow(non_camel_case_types, reason = "the names are those of the header")]

mod dtype;
mod handle;
mod pointers;
mod project;
mod read;
mod request;
mod scan;
mod selection;
mod status;
mod xds;

use std::ffi::c_char;

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn h5frames_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
