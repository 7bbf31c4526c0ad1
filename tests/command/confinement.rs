//! Which files a file may reach: search paths, symbolic links and the sandbox.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;

use tempfile::TempDir;

use crate::common::{copies, fixtures};
use crate::{assert_refused, command, succeeds};

/// A folder with a Dectris master in `master` and its data files in `data`.
fn parted() -> TempDir {
    let folder = copies("layouts/long", "scan");
    for name in crate::common::names_in(folder.path()) {
        let home = folder.path().join(if name.contains("master") { "master" } else { "data" });
        fs::create_dir_all(&home).unwrap();
        fs::rename(folder.path().join(&name), home.join(&name)).unwrap();
    }
    folder
}

fn link_data_files(folder: &TempDir) {
    for name in crate::common::names_in(&folder.path().join("data")) {
        symlink(format!("../data/{name}"), folder.path().join("master").join(name)).unwrap();
    }
}

fn frames() -> Vec<u8> {
    succeeds(&mut command(&fixtures(), "read layouts/stack.h5 -o -"))
}

#[test]
fn prefixes_are_searched_and_the_working_directory_is_not() {
    let folder = parted();
    let read = || command(&folder.path().join("data"), "read ../master/scan_master.h5 -o -");
    assert_refused(&read().output().unwrap(), "scan_data_000001.h5");
    assert_refused(&read().env("HDF5_VDS_PREFIX", ".").output().unwrap(), "scan_data_000001.h5");
    assert!(succeeds(read().env("HDF5_EXT_PREFIX", "absent::.")) == frames());

    fs::copy(fixtures().join("layouts/gathered.h5"), folder.path().join("master/gathered.h5")).unwrap();
    fs::rename(copies("layouts/series", "frame").keep(), folder.path().join("data/series")).unwrap();
    let read = || command(folder.path(), "read master/gathered.h5 -o -");
    assert_refused(&read().output().unwrap(), "frame_0.h5");
    assert!(succeeds(read().env("HDF5_VDS_PREFIX", "${ORIGIN}/../data")) == frames());
}

#[test]
fn the_cache_follows_the_prefix() {
    let folder = parted();
    let read = || command(folder.path(), "read master/scan_master.h5 --cache cache --missing fill -o -");
    fs::copy(
        folder.path().join("data/scan_data_000001.h5"),
        folder.path().join("master/scan_data_000001.h5"),
    )
    .unwrap();
    assert!(succeeds(&mut read()) != frames());
    assert!(succeeds(read().env("HDF5_EXT_PREFIX", "data")) == frames());
}

#[test]
fn a_symbolic_link_reaches_only_what_lies_in_a_permitted_folder() {
    let folder = parted();
    link_data_files(&folder);
    symlink("master/scan_master.h5", folder.path().join("latest.h5")).unwrap();
    let read = |words: &str| command(folder.path(), &format!("read {words} --missing fill -o -"));
    assert_refused(&read("master/scan_master.h5").output().unwrap(), "--allow");
    assert!(succeeds(&mut read("master/scan_master.h5 --allow data")) == frames());
    assert!(succeeds(read("master/scan_master.h5").env("H5FRAMES_ALLOW", "absent:data")) == frames());
    // The folder of the master's name holds them all.
    assert!(succeeds(&mut read("latest.h5")) == frames());
}

/// Where the kernel has no Landlock, the refusal is all that can be tested.
fn has_sandbox() -> bool {
    let output = command(&fixtures(), "ls layouts/stack.h5 --sandbox").output().unwrap();
    if !output.status.success() {
        assert_refused(&output, "Landlock");
        // The test harness would hide what `eprintln!` prints.
        let thread = std::thread::current();
        let name = thread.name().unwrap_or("a test");
        let _ = writeln!(std::io::stderr(), "SKIPPED {name}: it needs Landlock");
    }
    output.status.success()
}

#[test]
fn every_command_gives_the_same_in_the_sandbox() {
    let lines = [
        "info @/layouts/long/scan_master.h5",
        "check @/layouts/gathered.h5",
        "ls @/layouts/long/scan_master.h5 --attributes",
        "stats @/eiger/scan_master.h5 --size 8 --with entry/sample/x",
        "read @/layouts/series/frame_*.h5 --cache cache -o out",
        "sum @/layouts/gathered.h5 --mask @/layouts/mask.npy -o out --valid-out valid.npy",
        "sparse @/layouts/stack.h5 --by-pixel --memory 0 -o out",
        "sparse @/layouts/stack.h5 --by-pixel --memory 0 -o -",
        "preview @/layouts/stack.h5 -o out",
        "dump @/layouts/grid.h5 raster -o out",
    ];
    if !has_sandbox() {
        return;
    }
    for line in lines {
        let run = |line: &str| {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("out"), "previous").unwrap();
            (succeeds(&mut command(folder.path(), line)), fs::read(folder.path().join("out")).unwrap())
        };
        assert!(run(&format!("{line} --sandbox")) == run(line), "{line}");
    }
}

#[test]
fn the_sandbox_permits_the_allowed_folders() {
    if has_sandbox() {
        let folder = parted();
        link_data_files(&folder);
        let line = "read master/scan_master.h5 --sandbox -o -";
        assert!(succeeds(command(folder.path(), line).env("H5FRAMES_ALLOW", "data")) == frames());
    }
}
