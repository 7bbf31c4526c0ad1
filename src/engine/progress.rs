//! Telling the caller how far a job has come, and letting it cancel.

use std::ops::ControlFlow;
use std::sync::Arc;

/// How far a pass over the frames has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Stored frames that are done.
    pub done: u64,
    /// Stored frames in this pass.
    pub total: u64,
    /// The bytes of one frame's window in the stored type.
    pub bytes_per_frame: u64,
}

/// Hears of the progress on any thread, and cancels the job by breaking.
pub type Observer = Arc<dyn Fn(Progress) -> ControlFlow<()> + Send + Sync>;
