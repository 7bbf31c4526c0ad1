//! Damaged and hostile files give errors: no panic, signal or hang.

#[path = "../src/hdf5/format/checksum.rs"]
mod checksum;
mod common;
#[path = "damage/exercise.rs"]
mod exercise;

use std::path::Path;
use std::sync::LazyLock;

use exercise::Files;
use fastrand::Rng;
use h5frames::{ErrorKind, File, Limits, OpenOptions};

static FIXTURES: LazyLock<Files> = LazyLock::new(|| exercise::files_in(&common::fixtures()));

const SEALED: [&[u8; 4]; 14] = [
    b"\x89HDF", b"OHDR", b"OCHK", b"BTHD", b"BTIN", b"BTLF", b"FRHP", b"FHIB", b"FAHD", b"FADB", b"EAHD",
    b"EAIB", b"EASB", b"EADB",
];

/// Changes a few bytes of a fixture, mostly behind a valid checksum. Returns its path and what became of it.
fn damaged(rng: &mut Rng) -> (&'static Path, Vec<u8>) {
    let choices: Vec<_> =
        FIXTURES.iter().filter(|(_, bytes)| (100..200_000).contains(&bytes.len())).collect();
    let (path, original) = rng.choice(choices).unwrap();
    let mut bytes = original.to_vec();
    for _ in 0..rng.u8(1..6) {
        // Old files are mostly padding.
        let mut places = std::iter::repeat_with(|| rng.usize(..bytes.len() - 8));
        let at = places.find(|&at| bytes[at..at + 8] != [0; 8]).unwrap();
        let start =
            (at.saturating_sub(1024)..=at).rfind(|&i| SEALED.iter().any(|s| bytes[i..].starts_with(*s)));
        let block = start.and_then(|start| {
            let mut blocks = (at + 5..=bytes.len().min(start + 1024)).map(|end| start..end);
            blocks.find(|block| checksum::is_sealed(&bytes[block.clone()]))
        });
        match rng.u8(..6) {
            0 | 1 => bytes[at] ^= 1 << rng.u8(..8),
            2 => bytes[at] = rng.u8(..),
            3 => bytes[at..][..1 << rng.u8(..4)].fill(if rng.bool() { 0xff } else { 0 }),
            4 => bytes[at..][..4].copy_from_slice(&(rng.u32(..) >> rng.u8(..32)).to_le_bytes()),
            _ => {
                let from = rng.usize(..bytes.len() - 8);
                bytes.copy_within(from..from + 8, at);
            }
        }
        if let Some((body, seal)) = block.and_then(|block| bytes[block].split_last_chunk_mut()) {
            *seal = checksum::lookup3(body).to_le_bytes();
        }
    }
    if rng.u8(..20) == 0 {
        bytes.truncate(rng.usize(..bytes.len()));
    }
    (path, bytes)
}

#[test]
fn the_library_survives_damaged_fixtures() {
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let (path, bytes) = damaged(rng);
        // The output is shown only on failure, where its last line names the culprit.
        println!("seed {seed}: {}", path.display());
        for _ in 0..16 {
            exercise::note(exercise::file(&exercise::options(&bytes, &FIXTURES, rng), rng));
        }
    }
}

/// `DAMAGED_FILES` sets how many files are tried; see `fuzz/damage`.
#[cfg(all(feature = "cli", target_os = "linux"))]
#[test]
fn the_commands_survive_damaged_fixtures() {
    use std::collections::BTreeMap;
    use std::time::{Duration, Instant};

    const PATIENCE: Duration = Duration::from_secs(5);
    let count = std::env::var("DAMAGED_FILES").map_or(25, |count| count.parse().unwrap());
    let (mut tally, mut failures) = (BTreeMap::<_, u64>::new(), Vec::new());
    for seed in 0..count {
        let rng = &mut Rng::with_seed(!seed);
        let (original, bytes) = damaged(rng);
        let (name, folder) = (original.file_name().unwrap().to_str().unwrap(), tempfile::tempdir().unwrap());
        std::fs::write(folder.path().join(name), bytes).unwrap();
        for neighbour in original.parent().unwrap().read_dir().unwrap().map(Result::unwrap) {
            if neighbour.file_name() != name {
                std::os::unix::fs::symlink(neighbour.path(), folder.path().join(neighbour.file_name()))
                    .unwrap();
            }
        }
        let mut datasets = Vec::new();
        exercise::note(File::open(original).and_then(|file| file.root()).and_then(|root| {
            root.walk(|entry| {
                if let Ok(h5frames::Object::Dataset(dataset)) = entry.object {
                    datasets.push((dataset.shape().len(), entry.path));
                }
                Ok(())
            })
        }));
        let frames = rng.choice(datasets.iter().filter(|(rank, _)| *rank > 1).collect::<Vec<_>>());
        let is_found = h5frames::FrameStack::open(original).is_ok();
        let source = frames.filter(|_| !is_found).map_or(name.into(), |(_, path)| format!("{name}::{path}"));
        let dataset = rng.choice(&datasets).map_or("data", |(_, path)| path);
        let (io, known) = (if rng.bool() { "mmap" } else { "read" }, failures.len());
        for arguments in [
            &["ls", name, "--attributes", "--chunks"][..],
            &["info", &source],
            &["check", &source],
            &["read", &source, "-o", "-"],
            &["sum", &source, "-o", "-", "--missing", "skip"],
            &["dump", name, dataset, "-o", "-"],
        ] {
            let mut command = assert_cmd::Command::new("sh");
            command.args([
                "-c",
                r#"ulimit -v 4194304 && exec "$0" "$@" >/dev/null"#,
                env!("CARGO_BIN_EXE_h5frames"),
            ]);
            command.args(arguments).args(["--io", io]).current_dir(&folder).timeout(PATIENCE);
            let (start, output) = (Instant::now(), command.output().unwrap());
            let message = String::from_utf8_lossy(&output.stderr);
            let outcome = match output.status.code() {
                None if start.elapsed() >= PATIENCE => "hang",
                None => "signal",
                Some(0) => "success",
                Some(1 | 2) if !message.contains("panicked") => "refusal",
                Some(_) => "panic",
            };
            *tally.entry(outcome).or_default() += 1;
            if !matches!(outcome, "success" | "refusal") {
                failures
                    .push(format!("{outcome}: {arguments:?} --io {io} in {:?}\n{message}", folder.path()));
                println!("{}", failures[failures.len() - 1]);
            }
        }
        if failures.len() > known {
            drop(folder.keep());
        }
    }
    println!("{count} files: {tally:?}");
    assert!(failures.is_empty(), "{} commands failed; their files were kept", failures.len());
}

/// A file of the oldest format, which has no checksums, with these bytes from [`ROOT`] on.
fn file_of(contents: &[u8]) -> Vec<u8> {
    let mut file = b"\x89HDF\r\n\x1a\n\0\0\0\0\0\x08\x08".to_vec();
    file.resize(64, 0);
    file.extend(ROOT.to_le_bytes());
    file.resize(ROOT as usize, 0);
    [&file, contents].concat()
}

const ROOT: u64 = 96;

fn message(kind: u16, body: &[u8]) -> Vec<u8> {
    [&kind.to_le_bytes()[..], &(body.len() as u16).to_le_bytes(), &[0; 4], body].concat()
}

fn header(messages: &[u8]) -> Vec<u8> {
    [&[1, 0, 0, 0, 0, 0, 0, 0][..], &(messages.len() as u64).to_le_bytes(), messages].concat()
}

/// The message that makes a header a group of its link messages.
fn link_info() -> Vec<u8> {
    message(2, &[&[0; 2][..], &[0xff; 16]].concat())
}

fn hard_link(name: &str, address: u64) -> Vec<u8> {
    message(6, &[&[1, 0, name.len() as u8], name.as_bytes(), &address.to_le_bytes()].concat())
}

#[track_caller]
fn assert_passes<T>(limit: &str, outcome: h5frames::Result<T>) {
    let error = outcome.err().expect("it is refused");
    assert!(error.kind() == ErrorKind::Limit && error.to_string().contains(&format!("{limit}=")), "{error}");
}

fn with_little_metadata(file: Vec<u8>) -> File {
    let mut limits = Limits::default();
    limits.metadata_bytes = 4 << 20;
    OpenOptions::new().limits(limits).open_storage(file).unwrap()
}

#[test]
fn a_long_path_in_a_circle_is_refused() {
    let path = "a/".repeat(30_000) + "s";
    let soft =
        message(6, &[&[1, 8, 1, 1, b's'][..], &(path.len() as u16).to_le_bytes(), path.as_bytes()].concat());
    let file =
        File::from_bytes(file_of(&header(&[link_info(), hard_link("a", ROOT), soft].concat()))).unwrap();
    assert_passes("link_hops", file.dataset("s"));
    assert!(file.group(&"a/".repeat(500)).is_ok());
}

#[test]
fn a_walk_does_not_parse_a_large_header_once_for_each_of_its_links() {
    let links = (0..5000).flat_map(|name| hard_link(&name.to_string(), ROOT));
    let root =
        with_little_metadata(file_of(&header(&link_info().into_iter().chain(links).collect::<Vec<_>>())));
    assert_passes("metadata_bytes", root.root().unwrap().walk(|_| Ok(())));
}

#[test]
fn groups_that_share_their_links_are_refused() {
    let (count, group_len) = (300, 16 + 26 + 24);
    let links: Vec<_> = (0..count).flat_map(|i| hard_link(&i.to_string(), ROOT + i * group_len)).collect();
    let continuation = [ROOT + count * group_len, links.len() as u64].map(u64::to_le_bytes).concat();
    let group = header(&[link_info(), message(16, &continuation)].concat());
    let file = with_little_metadata(file_of(&[group.repeat(count as usize), links].concat()));
    assert_passes("metadata_bytes", file.root().unwrap().walk(|_| Ok(())));
}

#[test]
fn a_b_tree_whose_nodes_share_their_children_is_refused() {
    let (heap, node_len) = (ROOT + 40, 24 + 5 * 8);
    let tree = heap + 32;
    let mut contents = header(&message(17, &[tree, heap].map(u64::to_le_bytes).concat()));
    contents.extend([&b"HEAP"[..], &[0; 28]].concat());
    for (level, next) in (0..60u8).rev().zip(1..) {
        contents.extend([&b"TREE"[..], &[0, level, if level > 0 { 2 } else { 0 }, 0], &[0xff; 16]].concat());
        contents
            .extend([0, tree + next * node_len, 0, tree + next * node_len, 0].map(u64::to_le_bytes).concat());
    }
    let error = File::from_bytes(file_of(&contents)).unwrap().root().unwrap().links().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Damaged, "{error}");
}

#[test]
fn attributes_that_share_a_large_type_count_its_size_in_memory() {
    let member = b"\0\0\0\x13\0\0\0\x01\0\0\0";
    let datatype = header(&message(3, &[&b"\x36\0\x10\0\0\x10\0\0"[..], &member.repeat(4096)].concat()));
    let address = ROOT + 16 + 26 + 50 * (8 + 25);
    let attribute =
        [&b"\x02\x01\x02\0\x0a\0\x04\0a\0\x02\0"[..], &address.to_le_bytes(), b"\x02\0\0\x02x"].concat();
    let root = header(&[link_info(), message(12, &attribute).repeat(50)].concat());
    let root = with_little_metadata(file_of(&[root, datatype].concat())).root().unwrap();
    assert_passes("metadata_bytes", root.attributes());
}

/// `bombs.py` makes the file.
#[test]
fn bombs_are_refused() {
    let mut limits = Limits::default();
    limits.steps /= 16;
    let (options, path) =
        (OpenOptions::new().limits(limits), common::fixtures().join("../tests/damage/bombs.h5"));
    assert_passes("steps", options.open(&path).unwrap().root().unwrap().walk(|_| Ok(())));
    for name in ["doubled_frames", "doubled_pixels", "unlimited", "dotted", "tiny_chunks"] {
        let stack = options.clone().dataset(name).open_stack([&path]);
        assert_passes("steps", stack.and_then(|stack| stack.select().frames(0..1).stats().and(stack.info())));
    }
}

fn sealed(block: &[u8]) -> Vec<u8> {
    [block, &checksum::lookup3(block).to_le_bytes()].concat()
}

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[test]
fn a_chunk_array_whose_blocks_are_all_one_is_refused() {
    let [dataset, array, index, secondary, data] = [200, 400, 500, 2000, 7000];
    let description = [
        message(1, &[&[2, 1, 1, 1][..], &words(&[1 << 19, u64::MAX])].concat()),
        message(3, b"\x10\0\0\0\x01\0\0\0\0\0\x08\0"),
        message(8, &[&[4, 2, 0, 2, 1, 1, 1, 4, 0, 0, 0, 0, 0][..], &words(&[array])].concat()),
    ];
    // Only the last tier exists: 512 blocks of 512 elements.
    let tiers = [&[0; 1][..], &[u64::MAX; 18], &[secondary]].concat();
    let mut file = file_of(&header(&[link_info(), hard_link("data", dataset)].concat()));
    for (address, block) in [
        (dataset, header(&description.concat())),
        (array, sealed(&[&b"EAHD\0\0\x08\x12\0\x01\x01\x0a"[..], &[0; 48], &words(&[index])].concat())),
        (index, sealed(&[&b"EAIB\0\0"[..], &words(&tiers)].concat())),
        (secondary, sealed(&[&b"EASB"[..], &[0; 13], &words(&[data; 512])].concat())),
        (data, sealed(&[&b"EADB"[..], &[0; 13], &words(&[0; 512])].concat())),
    ] {
        file.resize(address as usize, 0);
        file.extend(block);
    }
    let error = File::from_bytes(file).unwrap().dataset("data").unwrap().chunks().unwrap_err();
    assert!(error.to_string().contains("more chunks than"), "{error}");
}

#[test]
fn a_damaged_file_that_a_writer_left_open_is_not_waited_for_at_every_link() {
    let (bad, root) = (48, ROOT);
    let links = (0..2000).flat_map(|name| hard_link(&name.to_string(), bad));
    let mut file =
        sealed(&[&b"\x89HDF\r\n\x1a\n\x03\x08\x08\x04"[..], &words(&[0, u64::MAX, 0, root])].concat());
    file.extend(b"OHDR\x02");
    file.resize(root as usize, 0);
    file.extend(header(&link_info().into_iter().chain(links).collect::<Vec<_>>()));
    let start = std::time::Instant::now();
    let walked = File::from_bytes(file).unwrap().root().unwrap().walk(|entry| {
        assert!(entry.object.unwrap_err().to_string().contains("checksum"));
        Ok(())
    });
    // Waiting at each link takes 50 s.
    assert!(walked.is_ok() && start.elapsed().as_secs() < 20);
}

/// A fixture whose shape and chunk index were damaged.
#[test]
fn a_check_does_not_fail_once_for_each_of_millions_of_frames() {
    let file = File::from_bytes(include_bytes!("damage/long_scan_with_bad_index.h5")).unwrap();
    let start = std::time::Instant::now();
    let faults = h5frames::FrameStack::from_file(&file).unwrap().select().check().unwrap();
    assert_eq!(faults.last().unwrap().frames.end, 8_060_930);
    assert!(start.elapsed().as_secs() < 10);
}
