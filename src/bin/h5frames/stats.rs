//! The command that measures each frame.

use clap::Args;
use h5frames::{Result, Selection, Values, export};

use crate::follow::{self, Follow};
use crate::options::{ForReading, Scan};
use crate::sandbox::Access;
use crate::{output, progress};

#[derive(Args)]
pub struct Stats {
    /// Add per-frame values from /path in the source, or from FILE::/path
    #[arg(long, value_name = "DATASET")]
    with: Vec<String>,
    #[command(flatten)]
    follow: Follow,
    #[command(flatten)]
    scan: Scan<ForReading>,
}

impl Stats {
    pub fn run(&self) -> Result<()> {
        let access = Access { inputs: self.with.iter().map(Into::into).collect(), ..Access::default() };
        if let Some(timeout) = self.follow.timeout {
            return follow::print(self.scan.follow(access, timeout)?, |frames, are_first, out| {
                let write = if are_first { export::write_stats } else { export::write_stats_rows };
                let extras = self.extras(frames)?;
                write(&frames.stats()?, &extras, out)
            });
        }
        let selection = self.scan.open(access)?.select();
        let extras = self.extras(&selection)?;
        let stats = progress::shown(selection, Selection::stats)?;
        export::write_stats(&stats, &extras, &mut output::stdout()?)
    }

    /// The columns that follow the measurements.
    fn extras(&self, selection: &Selection) -> Result<Vec<(String, Values)>> {
        let named = |name: &String| Ok((column_name(name), selection.per_frame(name)?));
        let mut extras = self.with.iter().map(named).collect::<Result<Vec<_>>>()?;
        extras.extend(selection.scan_indices()?.map(|indices| ("scan_index".to_owned(), indices)));
        Ok(extras)
    }
}

/// The heading for a source of per-frame values, which must not give away the secrets of a URL.
fn column_name(source: &str) -> String {
    h5frames::without_secrets(source.as_ref()).to_string_lossy().into_owned()
}
