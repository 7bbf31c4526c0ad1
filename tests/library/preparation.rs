//! Every sink against the naive reference, under random options.

use fastrand::Rng;
use h5frames::{Center, File, FrameStack, Missing, OpenOptions, Reduction, Selection, SparseOptions, Values};
use ndarray::{Array3, Axis, s};

use crate::common::fixtures;
use crate::naive::{self, Pixel, Recipe, Scan};
use crate::{numbers, open};

#[track_caller]
fn assert_close(found: &[f64], expected: impl IntoIterator<Item = f64>, what: &str) {
    let expected: Vec<f64> = expected.into_iter().collect();
    assert_eq!(found.len(), expected.len(), "{what}");
    for (at, (a, b)) in found.iter().zip(expected).enumerate() {
        let agrees = (a - b).abs() <= 1e-11 * b.abs().max(1.0) || a.is_nan() && b.is_nan();
        assert!(agrees, "{what}: value {at} is {a} and not {b}");
    }
}

fn check_read(selection: &Selection, recipe: &Recipe, pixels: &Array3<Pixel>, what: &str) {
    let mut values = selection.read_values().unwrap();
    assert_eq!(values.shape(), pixels.shape(), "{what}");
    let expected = pixels.iter().map(|pixel| recipe.overwritten(pixel.value, pixel.is_valid));
    assert_close(&numbers(&values), expected.clone(), what);

    let (mut streamed, mut flags, mut valid) = (Vec::new(), Vec::new(), vec![9; pixels.len()]);
    let consume = |values: &[u8], valid: &[u8]| {
        streamed.extend_from_slice(values);
        flags.extend_from_slice(valid);
        Ok(())
    };
    selection.stream(true, consume).unwrap();
    values.as_bytes_mut().fill(0x55);
    selection.read_into_bytes(values.as_bytes_mut(), Some(&mut valid)).unwrap();
    assert!(valid.iter().copied().eq(pixels.iter().map(|pixel| u8::from(pixel.is_valid))), "{what}");
    assert!(streamed == values.as_bytes() && flags == valid, "{what}");
    assert_close(&numbers(&values), expected, what);
}

fn check_images(selection: &Selection, recipe: &Recipe, pixels: &Array3<Pixel>, what: &str) {
    let is_valid = pixels.map_axis(Axis(0), |lane| lane.iter().any(|pixel| pixel.is_valid));
    for (reduction, image) in [
        (Reduction::Sum, pixels.map_axis(Axis(0), naive::total)),
        (Reduction::Mean, pixels.map_axis(Axis(0), naive::mean)),
        (Reduction::Max, pixels.map_axis(Axis(0), naive::max)),
    ] {
        let expected =
            image.iter().zip(&is_valid).map(|(&value, &is_valid)| recipe.overwritten(value, is_valid));
        assert_close(
            &numbers(&selection.reduce(reduction).unwrap()),
            expected,
            &format!("{reduction:?} of {what}"),
        );
    }
    assert!(selection.reduce_with_validity(Reduction::Sum).unwrap().1 == is_valid, "{what}");
}

fn check_stats(selection: &Selection, recipe: &Recipe, pixels: &Array3<Pixel>, what: &str) {
    let stats = selection.stats().unwrap();
    let count = |test: fn(&Pixel) -> bool| -> Vec<u64> {
        pixels.outer_iter().map(|frame| frame.iter().filter(|pixel| test(pixel)).count() as u64).collect()
    };
    assert!(stats.frame.iter().eq(recipe.frames.iter().step_by(recipe.group)), "{what}");
    assert_close(&numbers(&stats.total), pixels.outer_iter().map(naive::total), what);
    assert_close(&numbers(&stats.max), pixels.outer_iter().map(naive::max), what);
    assert_eq!(stats.nonzero, count(|pixel| pixel.weight != 0.0), "{what}");
    assert_eq!(stats.invalid, count(|pixel| !pixel.is_valid), "{what}");
    let centers = pixels.outer_iter().flat_map(|frame| {
        let moment = |axis: usize| frame.iter().map(|pixel| pixel.weight * pixel.place[axis]).sum::<f64>();
        let total = naive::total(frame);
        [0, 1].map(|axis| if total == 0.0 { f64::NAN } else { moment(axis) / total })
    });
    assert_close(stats.center_of_mass.as_flattened(), centers, what);
}

fn check_sparse(selection: &Selection, random: &mut Rng, pixels: &Array3<Pixel>, what: &str) {
    let mut options = SparseOptions::default();
    options.threshold = [0.0, 0.0, 1.5, 2.0, -3.0][random.usize(..5)];
    options.by_pixel = random.bool();
    options.memory = [0, options.memory][random.usize(..2)];
    let (sparse, (frames, rows, columns)) = (selection.sparse(&options).unwrap(), pixels.dim());
    assert_eq!(sparse.shape, [frames as u64, (rows * columns) as u64], "{what}");

    let matrix = pixels.to_shape((frames, rows * columns)).unwrap();
    let (mut indptr, mut indices, mut data) = (vec![0], Vec::new(), Vec::new());
    for line in matrix.axis_iter(Axis(options.by_pixel.into())) {
        for (at, pixel) in line.iter().enumerate() {
            if pixel.weight > options.threshold && pixel.weight != 0.0 {
                indices.push(at as i32);
                data.push(pixel.weight);
            }
        }
        indptr.push(data.len() as i32);
    }
    let found = (sparse.indptr.as_slice(), sparse.indices.as_slice());
    assert!(found == (Some(&indptr[..]), Some(&indices[..])), "{options:?} of {what}");
    assert_close(&numbers(&sparse.data), data, what);
}

fn check(stack: &FrameStack, scan: &Scan, seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let random = &mut Rng::with_seed(seed);
        let (recipe, selection) = Recipe::random(random, stack, scan.values.dim().0 as u64);
        let (pixels, what) = (recipe.apply(scan), format!("seed {seed}: {recipe:?}"));
        check_read(&selection, &recipe, &pixels, &what);
        check_images(&selection, &recipe, &pixels, &what);
        check_stats(&selection, &recipe, &pixels, &what);
        check_sparse(&selection, random, &pixels, &what);
    }
}

/// The stored values of a dataset, which `cases.json` ties to those that h5py wrote.
fn stored(file: &str, path: &str) -> Array3<f64> {
    File::open(fixtures().join(file))
        .unwrap()
        .dataset(path)
        .unwrap()
        .read()
        .unwrap()
        .into_dimensionality()
        .unwrap()
}

/// Values outside `sound` are markers or NaN.
fn judged(values: Array3<f64>, sound: std::ops::Range<f64>, file: &str, mask: &str) -> Scan {
    let mask = File::open(fixtures().join(file)).unwrap().dataset(mask).unwrap().read::<u32>().unwrap();
    let valid = Array3::from_shape_fn(values.dim(), |at @ (_, row, column)| {
        mask[[row, column]] & 0xffff == 0 && sound.contains(&values[at])
    });
    Scan { values, valid }
}

#[test]
fn small_frames_of_each_type_and_chunk_shape() {
    let file = "layouts/blemished.h5";
    for (dtype, first) in ["uint16", "uint32", "int32", "float32"].into_iter().zip((0..).step_by(1000)) {
        let path = format!("/entry/data/{dtype}");
        let sound = if dtype == "float32" { -1.0 } else { 0.0 }..200.0;
        let scan = judged(stored(file, &path), sound, file, "/entry/instrument/detector/pixel_mask");
        check(&open(&format!("{file}::{path}")), &scan, first..first + 150);
    }
}

#[test]
fn frames_of_many_bands() {
    let values = stored("eiger/scan_data_000001.h5", "/entry/data/data").slice_move(s![..3, .., ..]);
    let mask = "/entry/instrument/detector/detectorSpecific/pixel_mask";
    let scan = judged(values, 0.0..u32::MAX.into(), "eiger/scan_master.h5", mask);
    check(&open("eiger/scan_master.h5"), &scan, 0..8);
}

#[test]
fn filled_in_frames_are_invalid() {
    let name = "missing/dropped_new.h5";
    let values = stored(name, "/entry/data/data");
    let valid = Array3::from_shape_fn(values.dim(), |(frame, ..)| ![2, 5].contains(&frame));
    let stack = OpenOptions::new().missing(Missing::Fill).open_stack([fixtures().join(name)]).unwrap();
    check(&stack, &Scan { values, valid }, 0..100);
}

#[test]
fn a_window_equals_the_crop_of_a_full_read() {
    let (stack, mut random) = (open("eiger/scan_master.h5"), Rng::with_seed(1));
    let selection = stack.select().frames([5, 6, 15]);
    let whole = selection.read::<u32>().unwrap();
    for _ in 0..60 {
        let center = stack
            .frame_shape()
            .map(|len| [0, len - 1, random.u64(..len), random.u64(..len)][random.usize(..4)]);
        let size = [random.u64(1..200), random.u64(1..200)];
        let corner = [0, 1].map(|axis| (center[axis] as usize).wrapping_sub(size[axis] as usize / 2));
        let expected =
            Array3::from_shape_fn((3, size[0] as usize, size[1] as usize), |(frame, row, column)| {
                *whole.get([frame, corner[0].wrapping_add(row), corner[1].wrapping_add(column)]).unwrap_or(&0)
            });
        assert!(
            selection.clone().window(center, size).read::<u32>().unwrap() == expected,
            "{center:?} {size:?}"
        );
    }
}

#[test]
fn float_results_do_not_depend_on_the_number_of_threads() {
    let stack = open("layouts/blemished.h5::stripes");
    for selection in [stack.select(), stack.select().bin(2).sum_frames(2), stack.select().frames(0..17)] {
        let results = |threads| {
            let (selection, bytes) =
                (selection.clone().threads(threads), |values: Values| values.as_bytes().to_vec());
            let (stats, images) = (selection.stats().unwrap(), [Reduction::Sum, Reduction::Mean]);
            (
                images.map(|reduction| bytes(selection.reduce(reduction).unwrap())),
                bytes(stats.total),
                stats.center_of_mass,
            )
        };
        let alone = results(1);
        assert!([2, 3, 7].into_iter().all(|threads| results(threads) == alone), "{selection:?}");
    }
}

#[test]
fn shards_cover_the_frames_and_share_their_centre() {
    let selection = open("layouts/stack.h5").select().frames(1..11).window(Center::Auto, [4, 4]);
    for count in [1, 3, 10, 13] {
        let shards: Vec<_> = (0..count).map(|index| selection.clone().shard(index, count)).collect();
        let numbers: Vec<_> = shards.iter().map(|shard| shard.frame_numbers().unwrap()).collect();
        assert_eq!(numbers.concat(), Vec::from_iter(1..11));
        assert!(numbers.iter().all(|own| (own.len() as u64).abs_diff(10 / count) <= 1));
        assert!(shards.iter().all(|shard| shard.center().unwrap() == selection.center().unwrap()));
    }
}
