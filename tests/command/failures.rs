//! A hostile environment gives a message or a result, and never a partial output or a lost input.

use std::fs;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::common::{copies, fixtures, names_in, resize};
use crate::{BINARY, assert_refused, command, succeeds, words};

/// The command under one of the shell's `ulimit` options.
fn limited(limit: &str, folder: &Path, line: &str) -> Command {
    let mut shell = Command::new("sh");
    shell
        .current_dir(folder)
        .args(["-c", &format!("ulimit {limit} && exec \"$@\""), "sh", BINARY])
        .args(words(line));
    shell
}

fn with_previous(name: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), "previous").unwrap();
    folder
}

#[track_caller]
fn assert_untouched(folder: &TempDir, name: &str) {
    assert_eq!(names_in(folder.path()), [name]);
    assert_eq!(fs::read(folder.path().join(name)).unwrap(), b"previous");
}

/// Starts a read that has begun to write `out.npy`, and stalls until its standard output is drained.
fn stalled(folder: &TempDir, source: &str) -> Child {
    let mut command = command(folder.path(), &format!("read {source} --threads 2 -o out.npy --valid-out -"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut vec![0; 1 << 21]).unwrap();
    child
}

fn signal(child: &Child, name: &str) {
    succeeds(Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]));
}

const WRITERS: [(&str, &str); 6] = [
    ("read @/layouts/stack.h5", "out.npy"),
    ("read @/layouts/stack.h5", "out.tif"),
    ("sum @/layouts/stack.h5", "out.raw"),
    ("sparse @/layouts/stack.h5", "out.npz"),
    ("preview @/layouts/stack.h5", "out.png"),
    ("dump @/layouts/grid.h5 raster", "out.npy"),
];

#[test]
fn a_full_disk_keeps_the_previous_output() {
    for (line, name) in WRITERS {
        let folder = with_previous(name);
        assert_refused(&limited("-f 1", folder.path(), &format!("{line} -o {name}")).output().unwrap(), name);
        assert_untouched(&folder, name);
    }
}

#[test]
fn a_full_standard_output_is_an_error() {
    let texts = ["stats", "info", "check", "ls"].map(|name| format!("{name} @/layouts/stack.h5"));
    let arrays = WRITERS.map(|(line, _)| format!("{line} -o -"));
    for line in texts.iter().chain(&arrays) {
        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        assert_refused(&command(&fixtures(), line).stdout(full).output().unwrap(), "No space left");
    }
}

#[test]
fn a_closed_pipe_fails_an_array_but_not_a_listing() {
    let folder = with_previous("out.npy");
    let mut child = stalled(&folder, "@/eiger/scan_master.h5");
    child.stdout = None;
    assert_refused(&child.wait_with_output().unwrap(), "Broken pipe");
    assert_untouched(&folder, "out.npy");

    let (_, closed) = std::io::pipe().unwrap();
    succeeds(command(&fixtures(), "ls storage/large_group.h5").stdout(closed));
}

#[test]
fn a_signal_keeps_the_previous_output() {
    // A shell makes its background jobs ignore SIGINT, and the binary respects that.
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:\t")).unwrap();
    let is_heeded =
        |(_, number): &(_, i32)| u64::from_str_radix(ignored, 16).unwrap() >> (number - 1) & 1 == 0;
    for (name, number) in [("INT", 2), ("TERM", 15)].into_iter().filter(is_heeded) {
        let folder = with_previous("out.npy");
        let child = stalled(&folder, "@/eiger/scan_master.h5");
        signal(&child, name);
        assert_eq!(child.wait_with_output().unwrap().status.signal(), Some(number));
        assert_untouched(&folder, "out.npy");
    }
}

#[test]
fn an_input_that_shrinks_in_mid_read_gives_a_message() {
    for io in ["mmap", "read"] {
        let (inputs, folder) = (copies("eiger", "scan"), with_previous("out.npy"));
        std::os::unix::fs::symlink(inputs.path(), folder.path().join("inputs")).unwrap();
        let child = stalled(&folder, &format!("inputs/scan_master.h5 --io {io}"));
        (1..=3).for_each(|number| resize(&inputs.path().join(format!("scan_data_00000{number}.h5")), 0));
        assert_refused(&child.wait_with_output().unwrap(), "truncated");
        fs::remove_file(folder.path().join("inputs")).unwrap();
        assert_untouched(&folder, "out.npy");
    }
    // What the kernel sends if that happens in the middle of a mapped chunk.
    let folder = with_previous("out.npy");
    let child = stalled(&folder, "@/eiger/scan_master.h5");
    signal(&child, "BUS");
    assert_refused(&child.wait_with_output().unwrap(), "truncated");
    assert_untouched(&folder, "out.npy");
}

#[test]
fn an_output_never_replaces_an_input() {
    let folder = copies("storage", "external");
    let path = |name: &str| folder.path().join(name);
    for (fixture, name) in [
        ("storage/unchunked_new.h5", "raw.h5"),
        ("layouts/stack.h5", "stack"),
        ("layouts/mask.npy", "mask.npy"),
    ] {
        fs::copy(fixtures().join(fixture), path(name)).unwrap();
    }
    std::os::unix::fs::symlink("stack", path("link.npy")).unwrap();
    let contents =
        || Vec::from_iter(names_in(folder.path()).iter().map(|name| fs::read(path(name)).unwrap()));
    let before = contents();
    for line in [
        "read stack -o stack",
        "read stack -o link.npy",
        "sum stack -o out.npy --valid-out ./stack",
        "sum stack -o out.npy --valid-out ./out.npy",
        "sparse stack -o stack",
        "preview stack --mask mask.npy -o mask.npy",
        "dump stack entry/data/data -o stack",
        "read raw.h5::external -o external_1.raw",
        "read raw.h5::external --frames 2 -o external_1.raw",
        "dump raw.h5 external --slice 2 -o external_1.raw",
    ] {
        assert_refused(&command(folder.path(), line).output().unwrap(), "would replace an input");
        assert!(contents() == before, "{line}");
    }
}

#[test]
fn it_carries_on_without_threads_or_maps() {
    let (folder, line) = (copies("eiger", "scan"), "sum scan_master.h5 --size 300 --threads 3 -o -");
    let expected = succeeds(&mut command(folder.path(), line));
    // No thread can have a stack of a petabyte, and no map of these files fits the address space.
    assert!(
        succeeds(command(folder.path(), line).env("RUST_MIN_STACK", (1u64 << 50).to_string())) == expected
    );
    resize(&folder.path().join("scan_data_000002.h5"), 8 << 30);
    assert!(succeeds(&mut limited("-v 4000000", folder.path(), line)) == expected);
    let forced = limited("-v 4000000", folder.path(), &format!("{line} --io mmap")).output().unwrap();
    assert_refused(&forced, "scan_data_000002.h5");
}

#[test]
fn many_threads_under_a_memory_limit_give_the_result_or_a_message() {
    /// This many MiB are ample for the scan.
    const AMPLE: u64 = 150;
    let line = "read @/eiger/scan_master.h5 --size 300 -o -";
    let expected = succeeds(&mut command(&fixtures(), line));
    let line = format!("{line} --threads 64");
    for option in ["-v", "-d"] {
        for mebibytes in [32, 40, 50, 70, AMPLE, 220, 330, 530] {
            let limit = format!("{option} {}", mebibytes << 10);
            let output = limited(&limit, &fixtures(), &line).output().unwrap();
            if output.status.success() || mebibytes >= AMPLE {
                assert!(output.stdout == expected, "under {limit}: {}", output.status);
            } else {
                assert_refused(&output, "memory");
            }
        }
    }
}

#[test]
fn many_files_need_few_descriptors() {
    let folder = tempfile::tempdir().unwrap();
    for number in 0..200 {
        fs::copy(fixtures().join("layouts/run1.h5"), folder.path().join(format!("{number}.h5"))).unwrap();
    }
    let frame = succeeds(&mut command(folder.path(), "sum 0.h5 --op mean -o -"));
    for io in ["mmap", "read"] {
        let line = format!("sum *.h5 --op mean --threads 4 --io {io} -o -");
        assert!(succeeds(&mut limited("-n 48", folder.path(), &line)) == frame);
    }
}

#[test]
fn a_lack_of_descriptors_is_not_missing_frames() {
    for source in ["layouts/gathered.h5", "layouts/long/scan_master.h5"] {
        let line = format!("read {source} --missing fill --io read -o -");
        let expected = succeeds(&mut command(&fixtures(), &line));
        for limit in 5..14 {
            let output = limited(&format!("-n {limit}"), &fixtures(), &line).output().unwrap();
            match output.status.success() {
                true => assert!(output.stdout == expected, "{source} with {limit} descriptors"),
                false => assert_refused(&output, "Too many open files"),
            }
        }
    }
}
