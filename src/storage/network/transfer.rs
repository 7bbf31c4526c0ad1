//! What the transfers from every kind of server share.

use std::error::Error;
use std::time::Duration;

/// How long a server may stay silent.
pub const SILENCE: Duration = Duration::from_secs(30);

/// An error with all its causes, since the outermost says little more than that a request failed.
pub fn with_causes(error: &dyn Error) -> String {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !message.contains(&cause) {
            message += &format!(": {cause}");
        }
    }
    message
}
