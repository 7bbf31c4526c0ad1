//! Corrections, chosen pixels, the variance and the scan's shape, against formulas applied to a plain read.

use std::path::Path;

use crate::common::Npy;
use crate::{command, succeeds};

const SCAN: &str = "@/layouts/stack.h5";

fn array(folder: &Path, line: &str) -> Npy {
    Npy::parse(&succeeds(&mut command(folder, &format!("{line} -o -")))).unwrap()
}

fn floats(folder: &Path, line: &str) -> Vec<f64> {
    bytemuck::pod_collect_to_vec(&array(folder, &format!("{line} --dtype float64")).bytes)
}

/// Each pixel's values through the frames.
fn time_series(folder: &Path) -> Vec<Vec<f64>> {
    let shape = array(folder, &format!("read {SCAN}")).shape;
    let pixels = shape[1] * shape[2];
    let values = floats(folder, &format!("read {SCAN}"));
    (0..pixels).map(|pixel| values[pixel..].iter().step_by(pixels).copied().collect()).collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
fn a_source_and_an_image_correct_the_frames() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    succeeds(&mut command(folder, &format!("sum {SCAN} --op max -o flat.tif")));
    let found =
        floats(folder, &format!("read {SCAN} --frames 1 --dark {SCAN} --flat flat.tif --invalid nan"));
    let series = time_series(folder);
    assert_eq!(found.len(), series.len());
    for (found, values) in found.iter().zip(series) {
        let flat = values.iter().copied().fold(0.0, f64::max);
        let expected = (values[1] - mean(&values)) / (flat - mean(&values));
        assert!((found - expected).abs() < 1e-4 || found.is_nan() && expected.is_nan(), "{found} {expected}");
    }
}

/// The fixture's script makes the rod let a quarter through.
#[test]
fn a_tomogram_corrects_itself() {
    let folder = tempfile::tempdir().unwrap();
    let line = "read @/facilities/tomography.nxs --dark auto --flat auto --roi 8:9,:";
    let mut expected = Vec::new();
    for angle in 0..12 {
        let rod = 10.0 + 6.0 * (f64::from(angle) * std::f64::consts::PI / 11.0).cos();
        expected.extend((0..21).map(|column| if (f64::from(column) - rod).abs() < 2.5 { 0.25 } else { 1.0 }));
    }
    assert_eq!(floats(folder.path(), line), expected);
    assert_eq!(floats(folder.path(), &format!("{line} --frames 0,2")), [[0.0; 21], [1.0; 21]].concat());
    assert_eq!(array(folder.path(), &format!("{line} --scan-shape 2x6")).shape, [2, 6, 1, 21]);
}

#[test]
fn the_variance_is_the_mean_squared_distance() {
    let folder = tempfile::tempdir().unwrap();
    let found = floats(folder.path(), &format!("sum {SCAN} --op var"));
    let series = time_series(folder.path());
    assert_eq!(found.len(), series.len());
    for (found, values) in found.iter().zip(series) {
        let squares: Vec<f64> = values.iter().map(|value| (value - mean(&values)).powi(2)).collect();
        assert!((found - mean(&squares)).abs() <= 1e-12 * found);
    }
}

#[test]
fn chosen_pixels_come_in_row_major_order() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    // The first frame less the mean is 0 wherever it is below the mean, once it is rooted.
    succeeds(&mut command(
        folder,
        &format!("read {SCAN} --frames 0 --dark {SCAN} --sqrt --invalid zero -o mask.npy"),
    ));
    let mut series = time_series(folder);
    let pixels = series.len();
    series.retain(|values| values[0] > mean(values));
    assert!((1..pixels).contains(&series.len()));
    let frames = series[0].len();
    let expected: Vec<f64> =
        (0..frames).flat_map(|frame| series.iter().map(move |values| values[frame])).collect();
    let line = format!("read {SCAN} --pixels mask.npy");
    assert_eq!(array(folder, &line).shape, [frames, series.len()]);
    assert_eq!(floats(folder, &line), expected);
}

#[test]
fn the_shape_of_the_scan_is_that_of_whole_results() {
    let folder = tempfile::tempdir().unwrap();
    let scan = "@/eiger/scan_master.h5 --roi 0:2,0:3";
    for (options, shape) in [
        ("--scan-shape 2x8", &[2, 8, 2, 3][..]),
        ("--scan-shape 2x4 --sum-frames 2", &[2, 4, 2, 3]),
        ("--scan-shape 3x5 --frames 1:", &[3, 5, 2, 3]),
        ("--scan-shape 2x8 --frames 0:5", &[5, 2, 3]),
        ("--scan-shape 2x8 --shard 1/4", &[4, 2, 3]),
        ("--scan-shape file", &[16, 2, 3]),
    ] {
        assert_eq!(array(folder.path(), &format!("read {scan} {options}")).shape, shape, "{options}");
    }
    let table = succeeds(&mut command(folder.path(), &format!("stats {scan} --scan-shape 2x8")));
    let lines: Vec<&str> = str::from_utf8(&table).unwrap().lines().collect();
    assert!(lines[0].ends_with(",scan_index[0],scan_index[1]") && lines[12].ends_with(",1,3"));

    let refusal =
        command(folder.path(), &format!("read {scan} --scan-shape 5x3 -o out.npy")).output().unwrap();
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("15 positions, but there are 16 frames"));
}
