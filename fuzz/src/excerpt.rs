//! The parts of a file that one object needs, so that a mutation is likely to matter.
//!
//! An excerpt is the object's path and a NUL, then stretches: `u24` address, `u16` length, and the bytes.
//! The rest of the file is zeros.

use std::io;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use h5frames::Storage;

use crate::exercise::{self, INPUT};
use crate::{Action, FIXTURES};

/// The path and the file.
pub fn parse(input: &[u8]) -> (String, Vec<u8>) {
    let mut halves = input.splitn(2, |&byte| byte == 0);
    let (path, mut rest) = (halves.next().unwrap_or_default(), halves.next().unwrap_or_default());
    let mut stretches = Vec::new();
    while let &[a, b, c, low, high, ref after @ ..] = rest {
        let bytes;
        (bytes, rest) = after.split_at(after.len().min(u16::from_le_bytes([low, high]).into()));
        stretches.push((u32::from_le_bytes([a, b, c & 15, 0]) as usize, bytes));
    }
    let mut file = vec![0; stretches.iter().map(|(at, bytes)| at + bytes.len()).max().unwrap_or(0)];
    for (at, bytes) in stretches {
        file[at..][..bytes.len()].copy_from_slice(bytes);
    }
    (String::from_utf8_lossy(path).into(), file)
}

#[derive(Clone)]
struct Recorder {
    file: Arc<[u8]>,
    reads: Arc<Mutex<Vec<(usize, usize)>>>,
}

impl Storage for Recorder {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.reads.lock().unwrap().push((offset as usize, offset as usize + buffer.len()));
        self.file.read_exact_at(buffer, offset)
    }
}

/// What some runs of an action read of a file.
pub fn record(file: &Arc<[u8]>, path: &str, action: Action, runs: usize) -> Vec<u8> {
    let recorder = Recorder { file: file.clone(), reads: Arc::default() };
    let (reads, rng) = (recorder.reads.clone(), &mut Rng::with_seed(0));
    let options = exercise::options(&[], &FIXTURES, rng).opener(move |path| {
        let other = || FIXTURES.iter().find(|(known, _)| known.file_name() == path.file_name());
        Ok(match path.ends_with(INPUT) {
            true => Box::new(recorder.clone()),
            false => Box::new(other().ok_or(io::ErrorKind::NotFound)?.1.clone()),
        })
    });
    h5frames::fuzzing::READS_EXACTLY.set(true);
    for _ in 0..runs {
        exercise::note(action(&options, path, rng));
    }
    let mut reads = reads.lock().unwrap();
    reads.push((file.len(), file.len()));
    reads.sort_unstable();
    reads.dedup_by(|next, kept| {
        let touches = next.0 <= kept.1 + 5;
        kept.1 = if touches { kept.1.max(next.1) } else { kept.1 };
        touches
    });
    let mut excerpt = [path.as_bytes(), &[0]].concat();
    for &(start, end) in reads.iter() {
        let len = (end - start).min(u16::MAX.into());
        excerpt.extend([&start.to_le_bytes()[..3], &len.to_le_bytes()[..2], &file[start..][..len]].concat());
    }
    excerpt
}
