//! No chunk is decoded twice for one job, or for a loop over its frames.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use h5frames::{Dataset, Dtype, FrameStack, OpenOptions, Reduction};

use crate::common::fixtures;

const FLETCHER32: u16 = 3;
/// The datasets of the fixture, which hold nothing but ones, and how many chunks each has.
const LAYOUTS: [(&str, usize); 4] = [("sinograms", 12), ("virtual", 12), ("columns", 100), ("deep", 1)];

/// Options that count how many chunks are decoded. Each must end in a checksum.
pub fn counting(options: OpenOptions) -> (OpenOptions, Arc<AtomicUsize>) {
    let decoded = Arc::new(AtomicUsize::new(0));
    let counter = decoded.clone();
    let options = options.filter(FLETCHER32, move |stored, _, out| {
        counter.fetch_add(1, Relaxed);
        let values = &stored[..stored.len() - 4];
        out[..values.len()].copy_from_slice(values);
        Ok(values.len())
    });
    (options, decoded)
}

/// Does a job on each layout, freshly opened.
fn assert_decodes_once(job: impl Fn(FrameStack, Dataset)) {
    let path = fixtures().join("meaning/deep_chunks.h5");
    for (name, chunks) in LAYOUTS {
        for threads in [1, 5] {
            let (options, decoded) = counting(OpenOptions::new().threads(threads).dataset(name));
            job(options.open_stack([&path]).unwrap(), options.open(&path).unwrap().dataset(name).unwrap());
            assert_eq!(decoded.load(Relaxed), chunks, "{name} on {threads} threads");
        }
    }
}

#[test]
fn by_reads() {
    assert_decodes_once(|scan, _| drop(scan.select().read::<u16>().unwrap()));
    assert_decodes_once(|scan, _| {
        drop(scan.select().frames((0..scan.len()).rev().collect::<Vec<_>>()).read::<u16>().unwrap())
    });
    assert_decodes_once(|_, dataset| drop(dataset.read::<u16>().unwrap()));
}

#[test]
fn by_streams() {
    assert_decodes_once(|scan, _| scan.select().stream(false, |_, _| Ok(())).unwrap());
    assert_decodes_once(|_, dataset| dataset.stream(&[], Dtype::U16, |_| Ok(())).unwrap());
}

#[test]
fn by_reductions() {
    assert_decodes_once(|scan, _| drop(scan.select().reduce(Reduction::Sum).unwrap()));
    assert_decodes_once(|scan, _| drop(scan.select().frames(3..).stats().unwrap()));
    assert_decodes_once(|scan, _| assert!(scan.select().check().unwrap().is_empty()));
}

#[test]
fn by_loops() {
    assert_decodes_once(|scan, _| {
        (0..20).for_each(|frame| drop(scan.select().frames([frame]).read::<u16>().unwrap()))
    });
    assert_decodes_once(|scan, _| {
        scan.select().batches::<u16>(64).unwrap().for_each(|batch| drop(batch.unwrap()))
    });
    assert_decodes_once(|_, dataset| {
        (0..20).for_each(|at| drop(dataset.read_slice::<u16>(&[(at..at + 1).into()]).unwrap()))
    });
}
