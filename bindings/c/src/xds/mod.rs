//! The reader plugin for XDS.

mod images;
mod plugin;
mod settings;
