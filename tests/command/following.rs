//! Tables that are printed while their scan arrives.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use crate::common::copies;
use crate::{assert_refused, command, succeeds};

#[test]
fn lines_come_with_their_files_and_are_those_of_the_finished_scan() {
    for job in ["stats --size 32 --center beam --with /entry/sample/x", "project --rings 0,20,40"] {
        let folder = copies("eiger", "scan_");
        let line = format!("{job} scan_master.h5");
        let expected = succeeds(&mut command(folder.path(), &line));
        let late = folder.path().join("scan_data_000002.h5");
        let contents = std::fs::read(&late).unwrap();
        std::fs::write(&late, &contents[..contents.len() / 2]).unwrap();

        let mut follower =
            command(folder.path(), &format!("{line} --follow=60")).stdout(Stdio::piped()).spawn().unwrap();
        let mut out = BufReader::new(follower.stdout.take().unwrap());
        let mut printed = Vec::new();
        // The heading, and the frames of the first file.
        for _ in 0..7 {
            out.read_until(b'\n', &mut printed).unwrap();
        }
        std::fs::write(&late, contents).unwrap();
        out.read_to_end(&mut printed).unwrap();
        assert!(follower.wait().unwrap().success());
        assert_eq!(String::from_utf8(printed), String::from_utf8(expected));
    }
}

#[test]
fn a_series_that_stops_short_fails_after_its_lines() {
    let folder = copies("eiger", "scan_");
    std::fs::remove_file(folder.path().join("scan_data_000003.h5")).unwrap();
    let output = command(folder.path(), "stats scan_master.h5 --size 8 --follow=0.2").output().unwrap();
    assert_refused(&output, "only 12 of 16 frames have come");
    assert_eq!(output.stdout.lines().count(), 1 + 12);
}

#[test]
fn a_time_without_its_equals_sign_is_not_waited_for() {
    let output =
        command(&crate::common::fixtures(), "stats eiger/scan_master.h5 --follow 600").output().unwrap();
    assert_refused(&output, "write --follow=600");
}
