//! The progress bar.

use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use h5frames::{Progress, Result, Selection};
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
    let bar = ProgressBar::no_length().with_style(style);
    let start = Instant::now();
    let shared_bar = bar.clone();
    let observed = selection.on_progress(move |progress| {
        if start.elapsed() > PATIENCE {
            draw(&shared_bar, progress, start.elapsed());
        }
        ControlFlow::Continue(())
    });
    let result = work(&observed);
    bar.finish_and_clear();
    result
}

fn draw(bar: &ProgressBar, progress: Progress, elapsed: Duration) {
    bar.update(|state| {
        state.set_len(progress.total);
        state.set_pos(progress.done);
    });
    let frames_per_second = progress.done as f64 / elapsed.as_secs_f64();
    let megabytes_per_second = frames_per_second * progress.bytes_per_frame as f64 / 1e6;
    bar.set_message(format!("{frames_per_second:.0} frames/s, {megabytes_per_second:.0} MB/s"));
}
