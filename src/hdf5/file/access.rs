//! The settings that a file passes on to every file that it leads to.

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;

use crate::codec::Registry;
use crate::limits::Limits;
use crate::storage::{Io, Opener, Store};

/// How files are opened and read.
#[derive(Clone, Default)]
pub struct Access {
    pub io: Io,
    /// 0 stands for the cores that this process may use.
    pub threads: usize,
    pub limits: Limits,
    /// The folders that names inside a file may lead into, beyond its own.
    pub allowed: Vec<PathBuf>,
    pub registry: Registry,
    pub opener: Option<Opener>,
    pub store: Option<Arc<dyn Store>>,
    /// Whether an absent source reads as the fill value instead of failing.
    pub fills_absent: bool,
    /// Whether an unlimited virtual dataset goes on past a source that is short or absent, so that the loss shows.
    /// Otherwise it has the shape and the fill values that libhdf5 gives it.
    pub shows_losses: bool,
    /// Whether a file that is still being copied, or written without SWMR, is refused as changing.
    pub awaits_writers: bool,
    /// Whatever the caller that opened a file wants to get back from it.
    pub attachment: Option<Arc<dyn Any + Send + Sync>>,
}
