//! The cache folder serves what a read would give, and nothing stale or damaged.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use h5frames::{Center, FrameStack, Missing, Reduction, Selection};

use crate::common::{Npy, copies, fixtures, names_in};
use crate::naive::Recipe;
use crate::open;

fn entry(cache: &Path, extension: &str) -> PathBuf {
    cache.join(names_in(cache).iter().find(|name| name.ends_with(extension)).unwrap())
}

#[test]
fn an_entry_is_a_plain_npy_that_is_built_once() {
    let cache = tempfile::tempdir().unwrap();
    let read = || open("layouts/stack.h5").select().bin(2).cache(cache.path()).read_values().unwrap();
    let (first, path) = (read(), entry(cache.path(), ".npy"));
    let npy = Npy::parse(&fs::read(&path).unwrap()).unwrap();
    assert_eq!((&npy.shape[..], &npy.bytes[..]), (&[11, 9, 12][..], first.as_bytes()));

    fs::File::options().write(true).open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(read().as_bytes(), first.as_bytes());
    assert_eq!(path.metadata().unwrap().modified().unwrap(), SystemTime::UNIX_EPOCH);
}

#[test]
fn a_found_centre_is_kept_without_the_whole_frames() {
    let (stack, cache) = (open("eiger/scan_master.h5"), tempfile::tempdir().unwrap());
    let selection = || stack.select().frames(0..2).window(Center::Auto, [8, 8]);
    for _ in 0..2 {
        assert_eq!(
            selection().cache(cache.path()).read::<u32>().unwrap(),
            selection().read::<u32>().unwrap()
        );
    }
    let sizes =
        names_in(cache.path()).into_iter().map(|name| cache.path().join(name).metadata().unwrap().len());
    assert!(sizes.sum::<u64>() < 100_000);
    let center = Npy::parse(&fs::read(entry(cache.path(), "center.npy")).unwrap()).unwrap();
    assert_eq!(center.bytes, bytemuck::bytes_of(&selection().center().unwrap().unwrap()));
}

#[test]
fn different_requests_can_share_a_folder() {
    let results = |selection: &Selection| {
        let (stats, batches) = (selection.stats().unwrap(), selection.untyped_batches(2).unwrap().shuffle(3));
        let mut all = vec![selection.read_values().unwrap(), stats.total, stats.max];
        all.extend([Reduction::Sum, Reduction::Mean, Reduction::Max].map(|op| selection.reduce(op).unwrap()));
        all.push(selection.sparse(&Default::default()).unwrap().indices);
        let mut all: Vec<_> = all.iter().map(|values| values.as_bytes().to_vec()).collect();
        all.extend(batches.map(|batch| batch.unwrap().values().as_bytes().to_vec()));
        (all, stats.invalid)
    };
    let cache = tempfile::tempdir().unwrap();
    for seed in 0..20 {
        let stacks =
            ["uint16", "int32"].map(|name| open(&format!("layouts/blemished.h5::entry/data/{name}")));
        for stack in stacks {
            let (_, selection) = Recipe::random(&mut fastrand::Rng::with_seed(seed), &stack, 12);
            for selection in [selection.clone(), selection.file_mask(false)] {
                assert!(
                    results(&selection.clone().cache(cache.path())) == results(&selection),
                    "{selection:?}"
                );
            }
        }
    }
}

#[test]
fn an_entry_is_rebuilt_when_a_data_file_appears_changes_or_goes() {
    let (folder, cache) = (copies("missing", "lost_middle"), tempfile::tempdir().unwrap());
    let read = || {
        let selection = FrameStack::open(folder.path().join("lost_middle_master.h5")).unwrap().select();
        let selection = selection.missing(Missing::Fill);
        let cached = selection.clone().cache(cache.path()).read::<u32>().map_err(|error| error.kind());
        assert_eq!(cached, selection.read().map_err(|error| error.kind()));
        cached
    };
    let (filled, second) = (read(), folder.path().join("lost_middle_data_000002.h5"));
    fs::write(&second, fs::read(fixtures().join("missing/lost_first_data_000002.h5")).unwrap()).unwrap();
    assert_ne!(read(), filled);
    fs::write(&second, "no longer HDF5").unwrap();
    assert!(read().is_err());
    fs::remove_file(&second).unwrap();
    assert_eq!(read(), filled);
}

#[test]
fn a_damaged_entry_is_rebuilt() {
    let (selection, cache) = (open("layouts/stack.h5").select(), tempfile::tempdir().unwrap());
    let (expected, cached) = (selection.read::<u16>().unwrap(), selection.cache(cache.path()));
    let damages: [fn(&mut Vec<u8>); 4] =
        [|bytes| bytes[130] ^= 1, |bytes| bytes.truncate(100), Vec::clear, |bytes| bytes.push(0)];
    cached.read::<u16>().unwrap();
    for path in [".npy", ".key"].map(|extension| entry(cache.path(), extension)) {
        let sound = fs::read(&path).unwrap();
        for damage in damages {
            let mut bytes = sound.clone();
            damage(&mut bytes);
            fs::write(&path, bytes).unwrap();
            assert_eq!(cached.read::<u16>().unwrap(), expected);
            assert_eq!(fs::read(&path).unwrap(), sound);
        }
    }
    assert_eq!(names_in(cache.path()).len(), 2);
}
