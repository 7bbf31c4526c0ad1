//! Values that threads share.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// Locks a mutex whose data stay sound even if a holder panicked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The value in a cell, which is worked out if there is none. A failure is not remembered.
pub fn remembered<T, E>(cell: &OnceLock<T>, work_out: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
    match cell.get() {
        Some(known) => Ok(known),
        None => work_out().map(|value| cell.get_or_init(|| value)),
    }
}
