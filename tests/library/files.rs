//! Where bytes come from, which files are opened, and files that change.

use std::collections::BTreeSet;
use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use h5frames::{ErrorKind, File, FrameStack, Io, OpenOptions, Selection};

use crate::common::{copies, fixtures, resize};
use crate::open;

/// The names of the files that are opened to read a selection.
fn opened_for(source: &str, select: impl Fn(Selection) -> Selection) -> Vec<String> {
    let names = Arc::new(Mutex::new(BTreeSet::new()));
    let noted = names.clone();
    let options = OpenOptions::new().opener(move |path: &Path| {
        noted.lock().unwrap().insert(path.file_name().unwrap().to_str().unwrap().to_owned());
        Ok(Box::new(fs::read(fixtures().join(path))?))
    });
    let frames = select(options.open_stack([source]).unwrap().select()).read::<u32>().unwrap();
    assert_eq!(frames, select(open(source).select()).read::<u32>().unwrap());
    names.lock().unwrap().iter().cloned().collect()
}

#[test]
fn a_shard_opens_its_own_data_files_and_the_two_that_number_the_series() {
    let opened = opened_for("layouts/long/scan_master.h5", |all| all.shard(2, 5));
    assert_eq!(
        opened,
        ["scan_data_000001.h5", "scan_data_000003.h5", "scan_data_000006.h5", "scan_master.h5"]
    );
}

#[test]
fn a_frame_of_a_virtual_dataset_opens_one_source() {
    let source = "layouts/gathered.h5";
    assert_eq!(opened_for(source, |all| all.frames([7])), ["frame_7.h5", "gathered.h5"]);
    assert_eq!(opened_for(source, |all| all.shard(1, 5)), ["frame_2.h5", "frame_3.h5", "gathered.h5"]);
}

#[test]
fn bytes_in_memory_read_as_the_file_does_and_reach_no_other() {
    let in_memory = |name: &str| FrameStack::from_file(&File::from_bytes(fs::read(fixtures().join(name))?)?);
    let frames = in_memory("layouts/stack.h5").unwrap().select().read::<u16>().unwrap();
    assert_eq!(frames, open("layouts/stack.h5").select().read::<u16>().unwrap());
    assert!(in_memory("layouts/gathered.h5").and_then(|stack| stack.select().read::<u16>()).is_err());
    assert_eq!(File::from_bytes(b"not HDF5").unwrap_err().kind(), ErrorKind::Damaged);
}

#[test]
fn handles_are_shared_between_threads() {
    use h5frames::{Attribute, Batch, Batches, Dataset, Error, Group, Values};
    fn shared<T: Send + Sync>() {}
    shared::<(File, Group, Dataset, Attribute, FrameStack, Selection, OpenOptions)>();
    shared::<(Batches<f32>, Batch<f32>, Values, Error)>();

    let (stack, expected) =
        (open("layouts/gathered.h5"), open("layouts/stack.h5").select().read::<u16>().unwrap());
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert_eq!(stack.select().read::<u16>().unwrap(), expected));
        }
    });
}

#[test]
fn the_progress_callback_counts_every_frame_and_can_cancel() {
    let (selection, most) = (open("eiger/scan_master.h5").select(), Arc::new(Mutex::new((0, 0))));
    let noted = most.clone();
    let watched = selection.clone().on_progress(move |progress| {
        let mut most = noted.lock().unwrap();
        *most = (progress.done, progress.total).max(*most);
        ControlFlow::Continue(())
    });
    watched.sum::<u64>().unwrap();
    assert_eq!(*most.lock().unwrap(), (16, 16));
    assert_eq!(
        selection.on_progress(|_| ControlFlow::Break(())).stats().unwrap_err().kind(),
        ErrorKind::Cancelled
    );
}

// Windows refuses to change a file that is mapped.
#[cfg(unix)]
#[test]
fn a_file_that_changed_since_it_was_opened_is_an_error() {
    let changes: [fn(&Path); 5] = [
        |path| resize(path, 0),
        |path| resize(path, path.metadata().unwrap().len() - 1),
        |path| fs::remove_file(path).unwrap(),
        |path| {
            let mut bytes = fs::read(path).unwrap();
            let chunk = &File::open(path).unwrap().dataset("entry/data/data").unwrap().chunks().unwrap()[0];
            bytes[chunk.address as usize..][..chunk.size as usize].reverse();
            fs::write(path, bytes).unwrap();
            fs::File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        },
        |path| {
            fs::copy(path, path.with_extension("new")).unwrap();
            fs::rename(path.with_extension("new"), path).unwrap();
        },
    ];
    for io in [Io::Mmap, Io::Read] {
        for (number, change) in changes.iter().enumerate() {
            let folder = copies("missing", "spare_links");
            let options = OpenOptions::new().io(io).missing(h5frames::Missing::Fill);
            let selection =
                options.open_stack([folder.path().join("spare_links_master.h5")]).unwrap().select();
            selection.read::<u32>().unwrap();
            change(&folder.path().join("spare_links_data_000002.h5"));
            let error = selection.read::<u32>().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Changed, "{io:?}, change {number}: {error}");
            assert!(error.to_string().contains("spare_links_data_000002.h5"), "{error}");
            selection.frames(0..4).read::<u32>().unwrap();
        }
    }
}
