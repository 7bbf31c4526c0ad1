//! The command line. It parses arguments and prints; the library does the work.

mod arguments;
mod describe;
mod follow;
mod list;
mod options;
mod output;
mod progress;
mod project;
mod sandbox;
mod signals;
mod slice;
mod stats;
mod wording;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use arguments::{Command, Dump};
use clap::{CommandFactory, Parser};
use h5frames::export::{self, Format, Sink};
use h5frames::{Error, Result, Selection, SparseOptions};
use options::{ForReading, Scan};
use output::Output;
use sandbox::Access;

const MEBIBYTE: usize = 1 << 20;

fn main() -> ExitCode {
    let command = Command::parse();
    signals::install();
    match run(&command) {
        Ok(status) => status,
        // `h5frames ls big.h5 | head` is no failure.
        Err(error) if command.prints_text() && is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "error: {}", wording::message(&sandbox::explain(error)));
            ExitCode::FAILURE
        }
    }
}

fn is_broken_pipe(error: &Error) -> bool {
    error.io_error().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}

fn run(command: &Command) -> Result<ExitCode> {
    match command {
        Command::Read { scan, output, valid_out } => {
            with_outputs(scan, output, valid_out.as_deref(), None, |selection, out, valid| {
                export::write_frames(selection, Format::of(output)?, out, valid)
            })?;
        }
        Command::Sum { scan, op, output, valid_out } => {
            with_outputs(scan, output, valid_out.as_deref(), None, |selection, out, valid| {
                export::write_image(selection, *op, Format::of(output)?, out, valid)
            })?;
        }
        Command::Preview { scan, output } => {
            with_outputs(scan, output, None, None, |selection, out, _| export::write_preview(selection, out))?
        }
        Command::Sparse { scan, threshold, by_pixel, memory, output } => {
            let mut options = SparseOptions::default();
            options.threshold = *threshold;
            options.by_pixel = *by_pixel;
            options.memory = memory.saturating_mul(MEBIBYTE);
            options.spill_folder = Some(output::spill_folder(output));
            let mut count = 0;
            with_outputs(scan, output, None, options.spill_folder.clone(), |selection, out, _| {
                export::write_npz(selection, &options, out).map(|nnz| count = nnz)
            })?;
            let _ = writeln!(std::io::stderr(), "{count} non-zero values");
        }
        Command::Stats(stats) => stats.run()?,
        Command::Project(project) => project.run()?,
        Command::Info { scan, json } => describe::info(&scan.open(Access::default())?, *json)?,
        Command::Check { scan, json } => {
            let checkup = progress::shown(scan.open(Access::default())?.select(), Selection::checkup)?;
            // The status must get out even if the list does not.
            let printed = describe::checkup(&checkup, *json);
            if let bad @ 1.. = checkup.missing_frames() + checkup.damaged_frames() {
                let _ = writeln!(
                    std::io::stderr(),
                    "error: {bad} of {} frames are missing or damaged",
                    checkup.frames
                );
                return Ok(ExitCode::FAILURE);
            }
            printed?;
        }
        Command::Ls(arguments) => list::run(arguments)?,
        Command::Dump(arguments) => dump(arguments)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Command::command(), "h5frames", &mut script);
            output::stdout()?.write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Lets `write` fill an output and any second one for its validity, which appear only if it succeeds.
///
/// `scratch` is the folder for any temporary files.
fn with_outputs(
    scan: &Scan<ForReading>,
    output: &Path,
    valid_out: Option<&Path>,
    scratch: Option<PathBuf>,
    write: impl FnOnce(&Selection, &mut dyn Sink, Option<&mut dyn Sink>) -> Result<()>,
) -> Result<()> {
    let paths = std::iter::once(output).chain(valid_out);
    let mut outputs = Output::create_all(paths, scan.options.request.inputs())?;
    let stack = scan.open(Access {
        outputs: outputs.iter().filter_map(Output::folder).collect(),
        scratch: scratch.into_iter().collect(),
        ..Access::default()
    })?;

    let mut sinks = outputs.iter_mut().map(Output::sink);
    let out = sinks.next().expect("each path has an output");
    progress::shown(stack.select(), |selection| write(selection, out, sinks.next()))?;
    Output::commit_all(outputs, |path| stack.has_opened(path))
}

fn dump(Dump { file, dataset, slice, field, output, opening }: &Dump) -> Result<()> {
    let dtype = opening.request.dtype();
    let mut outputs = Output::create_all(output.as_deref(), [file])?;
    let access = Access {
        inputs: vec![file.into()],
        outputs: outputs.iter().filter_map(Output::folder).collect(),
        ..Access::default()
    };
    let file = opening.options(access)?.open(file)?;
    let dataset = field.iter().try_fold(file.dataset(dataset)?, |dataset, name| dataset.field(name))?;
    let (spans, shape) = slice.clone().unwrap_or_default().apply(&dataset)?;
    match output.as_ref().zip(outputs.first_mut()) {
        Some((path, out)) => {
            export::write_dataset(&dataset, &spans, &shape, dtype, Format::of(path)?, out.sink())?
        }
        None => {
            let per_line = shape.last().filter(|_| shape.len() > 1).copied().unwrap_or(1);
            export::write_text(&dataset, &spans, per_line, dtype, &mut output::stdout()?)?;
        }
    }
    Output::commit_all(outputs, |path| file.has_opened(path))
}
