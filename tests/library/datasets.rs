//! Datasets: a second opinion on their values, their slices, their chunks, and a program's own filters.

use h5frames::{Dataset, Error, ErrorKind, File, Missing, Object, OpenOptions, Span};
use ndarray::{ArrayD, Axis};

use crate::common::{fixtures, names_in};
use crate::{indices, random_span};

/// Each dataset of real numbers in a fixture folder that can be read, with its file's name and its values.
fn readable(folder: &str) -> Vec<(String, Dataset, ArrayD<f64>)> {
    let mut found = Vec::new();
    for name in names_in(&fixtures().join(folder)).iter().filter(|name| name.ends_with(".h5")) {
        let file =
            OpenOptions::new().missing(Missing::Fill).open(fixtures().join(folder).join(name)).unwrap();
        let mut count = 0;
        let visit = |entry: h5frames::Entry| {
            if let (Ok(Object::Dataset(dataset)), None, ..200) =
                (entry.object, entry.link.target_path(), count)
                && dataset.shape().iter().product::<u64>() < 1 << 20
                && let Ok(values) = dataset.read()
            {
                found.push((format!("{folder}/{name}"), dataset, values));
                count += 1;
            }
            Ok(())
        };
        file.root().unwrap().walk(visit).unwrap();
    }
    found
}

fn bits(values: &ArrayD<f64>) -> ArrayD<u64> {
    values.mapv(f64::to_bits)
}

#[test]
fn a_slice_equals_that_part_of_the_whole() {
    let mut random = fastrand::Rng::with_seed(1);
    for (file, dataset, whole) in ["storage", "filters", "virtual"].into_iter().flat_map(readable) {
        for _ in (0..6).filter(|_| !whole.is_empty()) {
            let spans: Vec<Span> = dataset.shape().iter().map(|&len| random_span(&mut random, len)).collect();
            let expected = (spans.iter().enumerate()).fold(bits(&whole), |part, (axis, &span)| {
                part.select(Axis(axis), &Vec::from_iter(indices(span)))
            });
            let found = bits(&dataset.read_slice(&spans).unwrap());
            assert!(found == expected, "{file}::{} {spans:?}", dataset.path());
        }
    }
}

#[test]
fn the_hdf5_reader_crate_agrees_where_it_can_read() {
    let mut compared = 0;
    for (file, dataset, _) in ["storage", "types", "filters", "layouts"].into_iter().flat_map(readable) {
        // It disagrees with h5py on reduced precision, on an implicit index with room to grow, and on cache images.
        if file.contains("cache_image")
            || ["_at_", "padded_with_ones", "nbit_", "implicit_roomy"]
                .iter()
                .any(|name| dataset.path().contains(name))
        {
            continue;
        }
        let theirs =
            hdf5_reader::Hdf5File::open(fixtures().join(&file)).and_then(|file| file.dataset(dataset.path()));
        let (Ok(theirs), ours) = (theirs, dataset.read_values(&[], None).unwrap()) else { continue };
        macro_rules! compare {
            ($($number:ty),*) => {$(
                if let Some(ours) = ours.as_slice::<$number>()
                    && let Ok(theirs) = theirs.read_array::<$number>()
                {
                    let agrees = ours.iter().map(|value| value.to_le_bytes()).eq(theirs.iter().map(|value| value.to_le_bytes()));
                    assert!(agrees, "{file}::{}", dataset.path());
                    compared += 1;
                }
            )*};
        }
        compare!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64);
    }
    assert!(compared >= 500, "only {compared} datasets were compared");
}

/// Its first frame is stored as it is, and its second through filter 40000, which inverts every bit.
fn with_unknown_filter(options: OpenOptions) -> Dataset {
    options.open(fixtures().join("filters/each_new.h5")).unwrap().dataset("unknown").unwrap()
}

#[test]
fn a_registered_filter_decodes_and_may_fail() {
    let invert = |stored: &[u8], parameters: &[u32], out: &mut [u8]| {
        assert_eq!(parameters, [1, 2, 3]);
        Ok(out.iter_mut().zip(stored).map(|(out, byte)| *out = !byte).count())
    };
    let read = |options| with_unknown_filter(options).read::<u16>();
    let values = read(OpenOptions::new().filter(40_000, invert)).unwrap();
    let expected =
        with_unknown_filter(OpenOptions::new()).file().dataset("unknown_skipped").unwrap().read::<u16>();
    assert_eq!(values, expected.unwrap());

    assert_eq!(read(OpenOptions::new()).unwrap_err().kind(), ErrorKind::Unsupported);
    let refuse =
        OpenOptions::new().filter(40_000, |_, _, _| Err(Error::new(ErrorKind::Damaged, "no licence")));
    assert!(read(refuse).unwrap_err().to_string().contains("no licence"));
    for len in [0, 3, usize::MAX] {
        assert!(read(OpenOptions::new().filter(40_000, move |_, _, _| Ok(len))).is_err(), "{len} bytes");
    }
}

#[test]
fn chunks_are_listed_and_lend_their_stored_bytes() {
    let dataset = with_unknown_filter(OpenOptions::new());
    let (chunks, file) = (dataset.chunks().unwrap(), std::fs::read(dataset.file().path()).unwrap());
    let listed: Vec<_> =
        chunks.iter().map(|chunk| (chunk.start.clone(), chunk.size, chunk.filter_mask)).collect();
    assert_eq!(listed, [(vec![0, 0, 0], 19 * 23 * 2, 1), (vec![1, 0, 0], 19 * 23 * 2, 0)]);
    for chunk in &chunks {
        let bytes = dataset.with_chunk(chunk, <[u8]>::to_vec).unwrap();
        assert_eq!(bytes, file[chunk.address as usize..][..chunk.size as usize]);
    }
    let first = dataset.read_values(&[(0..1).into()], None).unwrap();
    assert!(dataset.with_chunk(&chunks[0], |bytes| bytes == first.as_bytes()).unwrap());

    let dropped =
        File::open(fixtures().join("missing/dropped_old.h5")).unwrap().dataset("entry/data/data").unwrap();
    assert_eq!(
        Vec::from_iter(dropped.chunks().unwrap().iter().map(|chunk| chunk.start[0])),
        [0, 1, 3, 4, 6, 7]
    );
}
