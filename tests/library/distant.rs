//! Storage that keeps its readers waiting.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use h5frames::{ErrorKind, FrameStack, Limits, OpenOptions, Storage};

use crate::common::fixtures;

/// What has been asked of some files.
#[derive(Default)]
struct Log {
    openings: Mutex<HashMap<PathBuf, usize>>,
    requests: Mutex<Vec<(PathBuf, Range<u64>)>>,
    waiting: AtomicUsize,
    most_waiting: AtomicUsize,
}

struct Distant {
    path: PathBuf,
    bytes: Vec<u8>,
    log: Arc<Log>,
}

impl Log {
    fn travel(&self) {
        self.most_waiting.fetch_max(self.waiting.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(Duration::from_millis(20));
        self.waiting.fetch_sub(1, SeqCst);
    }
}

impl Storage for Distant {
    fn size(&self) -> io::Result<u64> {
        self.bytes.size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.log.requests.lock().unwrap().push((self.path.clone(), offset..offset + buffer.len() as u64));
        self.log.travel();
        self.bytes.read_exact_at(buffer, offset)
    }
}

fn from_afar(log: &Arc<Log>) -> OpenOptions {
    let log = log.clone();
    OpenOptions::new().threads(1).opener(move |path: &Path| {
        *log.openings.lock().unwrap().entry(path.to_owned()).or_default() += 1;
        log.travel();
        Ok(Box::new(Distant { path: path.to_owned(), bytes: std::fs::read(path)?, log: log.clone() }))
    })
}

#[test]
fn one_decoder_has_several_requests_in_flight_and_nothing_comes_twice() {
    let master = fixtures().join("eiger/scan_master.h5");
    let log = Arc::default();
    let read = |scan: FrameStack| scan.select().window([431, 566], [64, 64]).read::<u32>().unwrap();
    assert_eq!(
        read(from_afar(&log).open_stack([&master]).unwrap()),
        read(FrameStack::open(&master).unwrap())
    );

    assert!(log.most_waiting.load(SeqCst) > 1);
    assert!(log.openings.lock().unwrap().values().all(|&count| count == 1));
    let mut requests = log.requests.lock().unwrap().clone();
    assert!(requests.len() < 16, "there are as many requests as frames: {requests:?}");
    requests.sort_by_key(|(path, bytes)| (path.clone(), bytes.start));
    assert!(requests.is_sorted_by(|a, b| a.0 != b.0 || a.1.end <= b.1.start), "{requests:?}");
}

#[test]
fn sources_that_are_opened_side_by_side_spend_one_limit() {
    let mut limits = Limits::default();
    limits.steps /= 16;
    let file =
        from_afar(&Arc::default()).limits(limits).open(fixtures().join("../tests/damage/bombs.h5")).unwrap();
    assert_eq!(file.root().unwrap().walk(|_| Ok(())).unwrap_err().kind(), ErrorKind::Limit);
}
