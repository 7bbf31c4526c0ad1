//! Tests of the binary that need more than one command line and its answer, which `cases.rs` covers.
#![cfg(feature = "cli")]

#[path = "../common/mod.rs"]
mod common;
#[cfg(target_os = "linux")]
mod confinement;
mod corrections;
#[cfg(target_os = "linux")]
mod failures;
mod following;
mod formats;
mod project;
mod sources;

use std::path::Path;
use std::process::{Command, Output};

const BINARY: &str = env!("CARGO_BIN_EXE_h5frames");

/// The words of a command line, in which `@/` stands for the fixtures folder.
fn words(line: &str) -> impl Iterator<Item = String> {
    line.split(' ').map(|word| word.replace("@/", &format!("{}/", common::fixtures().display())))
}

fn command(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.current_dir(folder).args(words(line)).env_remove("HDF5_EXT_PREFIX").env_remove("HDF5_VDS_PREFIX");
    command
}

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
fn succeeds(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[track_caller]
fn assert_refused(output: &Output, cause: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains(cause), "{}: {message}", output.status);
}
