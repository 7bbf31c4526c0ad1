//! What a scan's handle points to.

use std::sync::OnceLock;

use h5frames::FrameStack;

/// An open scan. Any number of threads may use it at once.
pub struct h5frames_scan {
    pub(crate) stack: FrameStack,
    source_shapes: OnceLock<Vec<Vec<u64>>>,
}

impl h5frames_scan {
    pub(crate) fn new(stack: FrameStack) -> Self {
        Self { stack, source_shapes: OnceLock::new() }
    }

    pub(crate) fn source_shapes(&self) -> &[Vec<u64>] {
        self.source_shapes.get_or_init(|| self.stack.scan_shapes())
    }
}
