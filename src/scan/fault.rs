//! Frames that are missing or cannot be read.

use std::ops::Range;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::error::{Error, ErrorKind};

/// Consecutive frames that are missing or cannot be read, for one reason.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fault {
    /// Their numbers in the stack.
    pub frames: Range<u64>,
    /// The reason. Its kind is [`ErrorKind::Missing`] for missing frames.
    pub error: Error,
}

impl Fault {
    /// `missing`, `damaged` or `unreadable`.
    pub fn kind(&self) -> &'static str {
        match self.error.kind() {
            ErrorKind::Missing => "missing",
            ErrorKind::Damaged | ErrorKind::Changed => "damaged",
            _ => "unreadable",
        }
    }
}

impl Serialize for Fault {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut record = serializer.serialize_struct("Fault", 5)?;
        record.serialize_field("start", &self.frames.start)?;
        record.serialize_field("stop", &self.frames.end)?;
        record.serialize_field("kind", self.kind())?;
        record.serialize_field("file", &self.error.file().map(|file| file.to_string_lossy()))?;
        record.serialize_field("cause", self.error.reason())?;
        record.end()
    }
}

/// A list in which neighbouring frames with the same reason are one fault.
#[derive(Default)]
pub struct Faults(pub Vec<Fault>);

impl Faults {
    pub fn add(&mut self, frames: Range<u64>, error: Error) {
        let is_same = |known: &Error| {
            known.kind() == error.kind() && known.file() == error.file() && known.reason() == error.reason()
        };
        match self.0.last_mut() {
            Some(last) if last.frames.end == frames.start && is_same(&last.error) => {
                last.frames.end = frames.end
            }
            _ => self.0.push(Fault { frames, error }),
        }
    }

    /// Moves the faults of later frames here.
    pub fn append(&mut self, later: &mut Self) {
        later.0.drain(..).for_each(|fault| self.add(fault.frames, fault.error));
    }
}
