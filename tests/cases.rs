//! Runs the command lines in `fixtures/cases.json` and compares the binary's answers with those that
//! NumPy and h5py give. `fixtures/README.md` describes the format.
#![cfg(feature = "cli")]

mod common;

use std::process::Output;
use std::time::Duration;

use assert_cmd::Command;
use common::{Npy, crc32, fixtures};
use serde_json::{Value, json};

/// A command that takes longer than this counts as hung.
const TIMEOUT: Duration = Duration::from_secs(30);

macro_rules! folders {
    ($($test:ident: $folder:literal),* $(,)?) => {
        const FOLDERS: &[&str] = &[$($folder),*];
        $(
            #[test]
            fn $test() {
                run_folder($folder);
            }
        )*
    };
}

folders! {
    eiger: "eiger",
    storage: "storage",
    types: "types",
    writers: "writers",
    filters: "filters",
    virtual_datasets: "virtual",
    layouts: "layouts",
    facilities: "facilities",
    meaning: "meaning",
    missing: "missing",
    hostile: "hostile",
}

#[test]
fn every_case_belongs_to_a_tested_folder() {
    for case in cases() {
        assert!(FOLDERS.contains(&folder_of(&case)), "no test runs {case}");
    }
}

fn cases() -> Vec<Value> {
    let text = std::fs::read_to_string(fixtures().join("cases.json")).expect("cases.json is readable");
    serde_json::from_str(&text).expect("cases.json is a list")
}

fn command_line(case: &Value) -> &str {
    case["run"].as_str().expect("a case has a command line")
}

fn folder_of(case: &Value) -> &str {
    command_line(case).split([' ', '/']).nth(1).expect("a path follows the command")
}

fn run_folder(folder: &str) {
    let cases: Vec<_> = cases().into_iter().filter(|case| folder_of(case) == folder).collect();
    assert!(!cases.is_empty(), "{folder} has no cases");
    let failures: Vec<_> = cases
        .iter()
        .filter_map(|case| Some(format!("h5frames {}\n    {}", command_line(case), check(case).err()?)))
        .collect();
    assert!(
        failures.is_empty(),
        "{} of {} cases fail:\n{}",
        failures.len(),
        cases.len(),
        failures.join("\n")
    );
}

fn run(case: &Value) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_h5frames"));
    command.current_dir(fixtures()).timeout(TIMEOUT).args(command_line(case).split_whitespace());
    for prefix in ["HDF5_EXT_PREFIX", "HDF5_VDS_PREFIX", "HDF5_EXTFILE_PREFIX"] {
        command.env_remove(prefix);
    }
    if case.get("crc32").is_some() {
        command.args(["-o", "-"]);
    }
    command.output().expect("the binary starts")
}

fn check(case: &Value) -> Result<(), String> {
    let output = run(case);
    let message = String::from_utf8_lossy(&output.stderr);
    let statuses = case.get("status").and_then(Value::as_array).cloned().unwrap_or_else(|| vec![json!(0)]);
    if !statuses.contains(&json!(output.status.code())) {
        return Err(format!("{}, expected {}: {}", output.status, json!(statuses), excerpt(&message)));
    }
    check_printable(&message)?;
    if case.get("crc32").is_some() {
        return check_array(case, &output.stdout);
    }
    if let Some(words) = case.get("stderr") {
        return check_holds(&message.to_lowercase(), strings(words).map(str::to_lowercase));
    }
    let text = str::from_utf8(&output.stdout).map_err(|error| format!("the output is not text: {error}"))?;
    check_printable(text)?;
    match case.get("json") {
        Some(expected) => check_json(expected, text),
        None => check_holds(text, strings(&case["stdout"]).map(str::to_owned)),
    }
}

fn check_array(case: &Value, output: &[u8]) -> Result<(), String> {
    let array = Npy::parse(output)?;
    let found = json!([array.dtype, array.shape, crc32(&array.bytes)]);
    let expected = json!([case["dtype"], case["shape"], case["crc32"]]);
    if found == expected { Ok(()) } else { Err(format!("type, shape and CRC {found}, expected {expected}")) }
}

fn check_holds(text: &str, parts: impl Iterator<Item = String>) -> Result<(), String> {
    let absent: Vec<_> = parts.filter(|part| !text.contains(part)).collect();
    if absent.is_empty() { Ok(()) } else { Err(format!("{absent:?} not in {}", excerpt(text))) }
}

/// Nothing that a file holds may reach the terminal as a control character.
fn check_printable(text: &str) -> Result<(), String> {
    match text.chars().find(|&c| c.is_control() && !matches!(c, '\n' | '\t')) {
        Some(control) => Err(format!("{control:?} printed in {}", excerpt(text))),
        None => Ok(()),
    }
}

fn check_json(expected: &Value, text: &str) -> Result<(), String> {
    let found: Value = serde_json::from_str(text).map_err(|error| format!("{error} in {}", excerpt(text)))?;
    let wrong: Vec<_> = (expected.as_object().expect("expected keys are an object").iter())
        .filter_map(|(key, expected)| match found.get(key) {
            Some(found) if agrees(found, expected) => None,
            Some(found) => Some(format!("{key} is {found}, expected {expected}")),
            None => Some(format!("{key} is absent")),
        })
        .collect();
    if wrong.is_empty() { Ok(()) } else { Err(wrong.join("; ")) }
}

/// Equality, but for the rounding of a unit conversion. One expected float stands for both axes.
fn agrees(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Array(found), Value::Array(expected)) => {
            found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| agrees(a, b))
        }
        (Value::Array(axes), _) if expected.is_f64() => agrees(&json!(axes), &json!([expected, expected])),
        _ if expected.is_f64() => {
            found.as_f64().zip(expected.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= 1e-9 * b.abs())
        }
        _ => found == expected,
    }
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().expect("a list").iter().map(|item| item.as_str().expect("a string"))
}

fn excerpt(text: &str) -> String {
    format!("{:?}", text.trim_end().chars().take(400).collect::<String>())
}
