//! Printing a table while its scan is being written.

use std::io::Write;
use std::time::Duration;

use clap::Args;
use h5frames::{Follower, Result, Selection};

use crate::{output, wording};

/// A backlog is read in batches of about this many bytes of frames, so that its lines flow too.
const BATCH_BYTES: u64 = 256 << 20;
/// A pipe takes a write of this many bytes whole or not at all.
const WHOLE_WRITE: usize = 4096;

#[derive(Args)]
pub struct Follow {
    /// Print each line as its frame arrives, until the scan ends or no frame has come for SECONDS [default: 10]
    #[arg(long = "follow", value_name = "SECONDS", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "10", value_parser = seconds)]
    pub timeout: Option<Duration>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse::<f64>().ok().filter(|seconds| *seconds >= 0.0).ok_or("this is not a time")?;
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

/// Prints the lines that `write` makes of the frames as they come. It hears whether they are the first.
pub fn print(
    mut follower: Follower,
    mut write: impl FnMut(&Selection, bool, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let mut out = output::stdout()?;
    // The size of a frame is known once one has come.
    let mut batch_len = None;
    loop {
        let read = |frames: &Selection| {
            let mut lines = Vec::new();
            write(frames, batch_len.is_none(), &mut lines)?;
            let [rows, columns] = frames.stack().frame_shape();
            Ok((lines, rows * columns * frames.stack().dtype().size() as u64))
        };
        let Some((lines, frame_bytes)) = follower.next_with(batch_len.unwrap_or(1), read)? else { break };
        batch_len = Some((BATCH_BYTES / frame_bytes).max(1) as usize);
        write_whole_lines(&lines, &mut out)?;
    }
    if let Some(notice) = follower.notice() {
        let _ = writeln!(std::io::stderr(), "warning: {}", wording::message(notice));
    }
    Ok(())
}

/// Ends each write with a line, so that a signal cuts none.
fn write_whole_lines(mut lines: &[u8], out: &mut impl Write) -> Result<()> {
    let is_end = |byte: &u8| *byte == b'\n';
    while !lines.is_empty() {
        let last_end = lines[..lines.len().min(WHOLE_WRITE)].iter().rposition(is_end);
        let len = last_end.or_else(|| lines.iter().position(is_end)).map_or(lines.len(), |end| end + 1);
        out.write_all(&lines[..len])?;
        lines = &lines[len..];
    }
    Ok(())
}
