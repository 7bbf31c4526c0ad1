//! Weighted sums in each output format, against sums of the frames that `read` gives.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use tiff::decoder::{Decoder, DecodingResult};

use crate::common::Npy;
use crate::{assert_refused, command, succeeds};

const RINGS: &str = "project @/eiger/scan_master.h5 --rings 0:20:8 --center 500,560";
const EDGES: [f64; 4] = [0.0, 8.0, 16.0, 20.0];

/// The sums of the rings in each frame. The outer two reach into the gap between the modules.
fn expected(folder: &Path) -> Vec<[u64; 3]> {
    let line = "read @/eiger/scan_master.h5 --size 40 --center 500,560 --invalid zero -o -";
    let frames: Vec<u32> =
        bytemuck::pod_collect_to_vec(&Npy::parse(&succeeds(&mut command(folder, line))).unwrap().bytes);
    let sums_of = |frame: &[u32]| {
        let mut sums = [0; 3];
        for (at, &count) in frame.iter().enumerate() {
            let radius = ((at / 40) as f64 - 20.0).hypot((at % 40) as f64 - 20.0);
            if let Some(ring) = EDGES.windows(2).position(|edges| (edges[0]..edges[1]).contains(&radius)) {
                sums[ring] += u64::from(count);
            }
        }
        sums
    };
    frames.chunks(40 * 40).map(sums_of).collect()
}

#[test]
fn tables_arrays_and_pages_hold_the_same_sums() {
    let folder = tempfile::tempdir().unwrap();
    let run = |options: &str| succeeds(&mut command(folder.path(), &format!("{RINGS} {options}")));
    let sums = expected(folder.path());
    assert!(sums.as_flattened().iter().any(|&sum| sum > 0));

    let line = |frame: usize| format!("{frame},{},{},{}\n", sums[frame][0], sums[frame][1], sums[frame][2]);
    let table = format!("frame,sum[0],sum[1],sum[2]\n{}{}", line(9), line(2));
    assert_eq!(String::from_utf8(run("--frames 9,2")).unwrap(), table);

    let array = Npy::parse(&run("--scan-shape 2x8 -o -")).unwrap();
    assert_eq!((array.dtype.as_str(), &array.shape[..]), ("uint64", &[2, 8, 3][..]));
    assert_eq!(array.bytes, bytemuck::cast_slice::<_, u8>(&sums));

    run("--scan-shape 2x8 -o out.tif");
    let mut tiff = Decoder::new(BufReader::new(File::open(folder.path().join("out.tif")).unwrap())).unwrap();
    for ring in 0..3 {
        tiff.seek_to_image(ring).unwrap();
        assert_eq!(tiff.dimensions().unwrap(), (8, 2));
        let DecodingResult::I32(page) = tiff.read_image().unwrap() else { panic!("ImageJ needs 32 bits") };
        assert_eq!(page, sums.iter().map(|sums| sums[ring] as i32).collect::<Vec<_>>());
    }
    assert!(!tiff.more_images());
}

#[test]
fn a_picture_shows_each_sum_where_it_belongs() {
    let folder = tempfile::tempdir().unwrap();
    let sums = expected(folder.path());
    let picture = |options: &str| {
        succeeds(&mut command(folder.path(), &format!("{RINGS} {options}")));
        let file = BufReader::new(File::open(folder.path().join("out.png")).unwrap());
        let mut reader = png::Decoder::new(file).read_info().unwrap();
        let mut shades = vec![0; reader.output_buffer_size().unwrap()];
        let info = reader.next_frame(&mut shades).unwrap();
        ndarray::Array2::from_shape_vec((info.height as usize, info.width as usize), shades).unwrap()
    };

    let panels = picture("--scan-shape 2x8 -o out.png");
    let zoom = panels.nrows() / 2;
    let step = 8 * zoom + 2;
    assert_eq!(panels.ncols(), 3 * step - 2);
    let table = picture("-o out.png");
    let table_zoom = table.nrows() / 16;
    assert_eq!(table.ncols(), 3 * table_zoom);
    for ring in 0..3 {
        let in_panel = |frame: usize| panels[[frame / 8 * zoom, ring * step + frame % 8 * zoom]];
        let in_table = |frame: usize| table[[frame * table_zoom, ring * table_zoom]];
        let mut frames: Vec<usize> = (0..16).collect();
        frames.sort_by_key(|&frame| sums[frame][ring]);
        assert!(frames.iter().map(|&frame| in_panel(frame)).is_sorted());
        assert!(frames.iter().map(|&frame| in_table(frame)).is_sorted());
        assert_eq!([frames[0], frames[15]].map(in_panel), [0, 253]);
    }
}

#[test]
fn weights_are_neither_overwritten_nor_trusted() {
    let folder = tempfile::tempdir().unwrap();
    let refused = |options: &str, cause: &str| {
        let line = format!("project @/eiger/scan_master.h5 {options}");
        assert_refused(&command(folder.path(), &line).output().unwrap(), cause);
    };
    succeeds(&mut command(folder.path(), "sum @/eiger/scan_master.h5 --size 8 -o small.npy"));
    refused("--weights small.npy -o small.npy", "replace an input");
    refused("--weights small.npy", "shape [8, 8]");
    refused("--rings 0,9 --norm small.npy", "--op mean");

    succeeds(&mut command(folder.path(), "sparse @/eiger/scan_master.h5 --size 8 --center beam -o hits.npz"));
    refused("--weights hits.npz", "shape [16, 64]");
    let whole = fs::read(folder.path().join("hits.npz")).unwrap();
    fs::write(folder.path().join("cut.npz"), &whole[..whole.len() / 2]).unwrap();
    refused("--weights cut.npz", "not an npz file");
}
