//! What each kind of writer does in its own way.

pub mod dectris;
mod numbering;
