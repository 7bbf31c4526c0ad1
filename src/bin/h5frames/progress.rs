//! The progress bar.

use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use h5frames::{Result, Selection};
use indicatif::{ProgressBar, ProgressStyle};

/// Work that is over sooner shows no bar.
const PATIENCE: Duration = Duration::from_millis(300);

/// Runs some work, with a bar if standard error is a terminal.
pub fn shown<T>(selection: Selection, work: impl FnOnce(&Selection) -> Result<T>) -> Result<T> {
    if !std::io::stderr().is_terminal() {
        return work(&selection);
    }
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} frames, {msg}, {eta} left")
        .expect("the template is fixed");
    let (bar, start) = (ProgressBar::no_length().with_style(style), Instant::now());
    let drawn = bar.clone();
    let result = work(&selection.on_progress(move |progress| {
        if start.elapsed() > PATIENCE {
            let rate = progress.done as f64 / start.elapsed().as_secs_f64();
            drawn.update(|state| {
                state.set_len(progress.total);
                state.set_pos(progress.done);
            });
            drawn.set_message(format!(
                "{rate:.0} frames/s, {:.0} MB/s",
                rate * progress.bytes_per_frame as f64 / 1e6
            ));
        }
        ControlFlow::Continue(())
    }));
    bar.finish_and_clear();
    result
}
