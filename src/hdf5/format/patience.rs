//! Reading a block again that a writer may have been half-way through.

use std::time::Duration;

use super::read_at::ReadAt;
use crate::error::{ErrorKind, Result};

/// The pause between attempts doubles from this.
const FIRST_PAUSE: Duration = Duration::from_micros(200);
/// So many pauses add up to 0.8 s, which a file gets if it has been written to lately. Any other gets 1.4 ms.
const PAUSES_FOR_A_FRESH_FILE: u32 = 12;
const PAUSES_FOR_ANY_OTHER: u32 = 3;

/// Tries something until it finds no damage, or the damage has lasted too long to be a write in progress.
pub fn patiently<T>(file: &dyn ReadAt, attempt: impl Fn() -> Result<T>) -> Result<T> {
    let mut pauses = 0;
    loop {
        let outcome = attempt();
        let is_damaged = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Damaged);
        if !is_damaged {
            return outcome;
        }
        let most_pauses = if file.is_fresh() { PAUSES_FOR_A_FRESH_FILE } else { PAUSES_FOR_ANY_OTHER };
        if pauses >= most_pauses {
            return outcome;
        }
        std::thread::sleep(FIRST_PAUSE * (1 << pauses));
        pauses += 1;
    }
}
