//! What the names on a command line stand for.

use serde_json::{Value, json};

use crate::common::fixtures;
use crate::{assert_refused, command, succeeds};

fn info(sources: &str) -> Value {
    serde_json::from_slice(&succeeds(&mut command(&fixtures(), &format!("info --json {sources}")))).unwrap()
}

#[test]
fn a_master_beside_its_own_data_is_refused() {
    for sources in [
        "eiger/*.h5",
        "eiger/scan_master.h5 ./layouts/../eiger/scan_data_000001.h5",
        "virtual/a.h5::/data virtual/mappings_new.h5::/joined",
        "eiger/scan_master.h5 eiger/scan_data_000002.h5",
        "virtual/mappings_new.h5::/joined virtual/parts/b.h5::/data",
        "virtual/others.h5::/linked virtual/parts/b.h5::/data",
    ] {
        let output = command(&fixtures(), &format!("sum {sources} -o -")).output().unwrap();
        assert_refused(&output, "they would come twice");
    }
}

#[test]
fn a_source_may_be_named_twice_or_beside_an_unrelated_master() {
    assert_eq!(info("eiger/scan_master.h5 eiger/scan_master.h5")["frames"], 32);
    assert_eq!(info("virtual/a.h5::/data virtual/a.h5::/data")["frames"], 16);
    assert_eq!(info("virtual/a.h5::/data virtual/others.h5::/linked")["frames"], 12);
}

#[test]
fn info_shows_the_axes_of_a_raster_scan() {
    assert_eq!(info("layouts/grid.h5")["scan_shape"], json!([2, 3]));
    assert_eq!(info("eiger/scan_master.h5")["scan_shape"], Value::Null);
}

#[test]
fn a_url_of_columns_needs_a_path_and_keeps_its_secret() {
    let line = "stats layouts/stack.h5 --with http://127.0.0.1/motors.h5?token=secret";
    let output = command(&fixtures(), line).output().unwrap();
    assert_refused(&output, "URL::/path");
    assert!(!String::from_utf8_lossy(&output.stderr).contains("secret"));
}
