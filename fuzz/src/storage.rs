//! A sound scan behind a server that fails, answers short, or claims that a file has changed.
//!
//! The first byte of the input chooses the scan. Each further one is the fate of a request, and the rest are sound.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use h5frames::{FileState, OpenOptions, Reply, Store};

use crate::FIXTURES;
use crate::exercise::{self, Outcome};

pub const SCANS: [&str; 8] = [
    "layouts/long/scan_master.h5",
    "layouts/series/frame_*.h5",
    "layouts/gathered.h5",
    "facilities/dectris/nxmx_master.h5",
    "facilities/diamond/crystal_1.nxs",
    "facilities/esrf/one_scan.h5",
    "facilities/tomography.nxs",
    "filters/planes.h5::/u2",
];
const FOLDER: &str = "s3://fixtures/";

struct Server {
    fates: Vec<u8>,
    requests: AtomicUsize,
}

fn path_of(url: &str) -> std::path::PathBuf {
    crate::fixtures_folder().join(url.strip_prefix(FOLDER).unwrap_or(url))
}

impl Store for Server {
    fn read(&self, url: &str, offset: u64, buffer: &mut [u8]) -> io::Result<Reply> {
        let file = FIXTURES.get(&path_of(url)).ok_or(ErrorKind::NotFound)?;
        let rest = file.get(offset as usize..).unwrap_or_default();
        let mut len = rest.len().min(buffer.len());
        let mut state = Some(FileState { size: file.len() as u64, version: Some("first".into()) });
        match self.fates.get(self.requests.fetch_add(1, Relaxed)).copied().unwrap_or(u8::MAX) {
            0 => return Err(ErrorKind::PermissionDenied.into()),
            1..8 => {
                buffer.fill(0xa5);
                return Err(ErrorKind::ConnectionReset.into());
            }
            8 => state = Some(FileState { size: file.len() as u64, version: Some("second".into()) }),
            9..16 => state = None,
            share @ 16..=240 => len = len.min(usize::from(share - 16).pow(2)),
            _ => {}
        }
        buffer[..len].copy_from_slice(&rest[..len]);
        Ok(Reply { len, state })
    }

    fn list(&self, url: &str) -> io::Result<Vec<String>> {
        let folder = path_of(url);
        let inside = FIXTURES.keys().filter(|path| path.parent() == Some(&folder));
        Ok(inside.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect())
    }
}

/// The result is an error, or what the files on disk give.
pub fn read(input: &[u8]) {
    let Some((&scan, fates)) = input.split_first() else { return };
    let scan = SCANS[usize::from(scan) % SCANS.len()];
    let outcome = |options: OpenOptions, source: String, mut rng: Rng| -> Outcome {
        let stack =
            options.threads(rng.usize(1..3)).open_stack([source]).map_err(|error| error.to_string())?;
        exercise::frames(&stack, &mut rng)
    };
    let server = Server { fates: fates.to_vec(), requests: 0.into() };
    let from_afar = outcome(OpenOptions::new().store(server), format!("{FOLDER}{scan}"), crate::rng(input));
    // A check lists the frames that it could not fetch.
    if from_afar.as_ref().is_ok_and(|result| !result.contains("Fault")) {
        let on_disk = path_of(scan).to_string_lossy().into_owned();
        assert_eq!(from_afar, outcome(OpenOptions::new(), on_disk, crate::rng(input)));
    }
}
