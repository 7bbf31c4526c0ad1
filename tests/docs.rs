//! Runs the commands that the manual and the help show.
#![cfg(all(feature = "cli", unix))]

use std::io::Write;
use std::path::Path;
use std::process::{Command, Output};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs a line in a shell, with the binary on the path.
fn shell(line: &str, folder: &Path) -> Output {
    let binaries = Path::new(env!("CARGO_BIN_EXE_h5frames")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let output =
        Command::new("sh").args(["-c", line]).env("PATH", path).current_dir(folder).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    if message.contains("needs Landlock") {
        // The test harness would hide what `eprintln!` prints.
        let _ = writeln!(std::io::stderr(), "SKIPPED `{line}`: {message}");
    } else {
        assert!(output.status.success(), "{line}\n{message}");
    }
    output
}

#[test]
fn the_manual_is_true() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(Path::new(ROOT).join("fixtures"), folder.path().join("fixtures")).unwrap();
    let pages = std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut count = 0;
    for page in pages
        .filter(|page| page.extension().is_some_and(|extension| extension == "md"))
        .chain([Path::new(ROOT).join("README.md")])
    {
        let text = std::fs::read_to_string(page).unwrap().replace("cargo run --release --", "h5frames");
        for block in text.split("```").skip(1).step_by(2) {
            for line in block
                .strip_prefix("sh\n")
                .unwrap_or_default()
                .lines()
                .filter(|line| line.starts_with("h5frames "))
            {
                shell(line, folder.path());
                count += 1;
            }
            for exchange in block.strip_prefix("console\n").unwrap_or_default().split("$ ").skip(1) {
                let (line, shown) = exchange.split_once('\n').unwrap();
                assert_eq!(String::from_utf8(shell(line, folder.path()).stdout).unwrap(), shown, "{line}");
                count += 1;
            }
        }
    }
    assert!(count > 20, "only {count} commands were found");
    let roi = std::fs::read(folder.path().join("roi.npy")).unwrap();
    let pixels: Vec<f32> = bytemuck::pod_collect_to_vec(&roi[128..]);
    assert_eq!(pixels.len(), 16 * 128 * 128);
    assert!(pixels.iter().all(|&count| count < 1e9), "the first command leaves markers among its floats");
}

#[test]
fn every_help_has_an_example_that_runs() {
    let folder = tempfile::tempdir().unwrap();
    shell(&format!("cp '{ROOT}'/fixtures/eiger/* ."), folder.path());
    for command in [
        "",
        "info",
        "read",
        "sum",
        "stats",
        "project",
        "sparse",
        "preview",
        "check",
        "ls",
        "dump",
        "completions",
    ] {
        let help =
            String::from_utf8(shell(&format!("h5frames {command} --help"), folder.path()).stdout).unwrap();
        let example = help.split_once("Example:").unwrap().1.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(example.starts_with(&format!("h5frames {command}")), "{example}");
        shell(&example, folder.path());
    }
}
