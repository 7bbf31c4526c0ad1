//! Axes, roles, masks and markers, where a command line cannot show what matters.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::decoded_once::counting;
use h5frames::{FrameStack, Frames, Invalid, OpenOptions, Reduction, Role};
use ndarray::{Array3, s};

use crate::common::fixtures;
use crate::{indices, open, random_span};

/// Opens a source, and counts how many of its chunks are decoded.
fn open_counting(options: OpenOptions, source: &str) -> (FrameStack, Arc<AtomicUsize>) {
    let (options, decoded) = counting(options);
    (options.open_stack([fixtures().join(source)]).unwrap(), decoded)
}

#[test]
fn any_part_of_the_frames_is_the_same_under_every_order_of_axes() {
    let mut random = fastrand::Rng::with_seed(15);
    for name in ["ffcmyx", "mffcyx", "cmyxff", "cmyxff_contiguous", "ffmyxc", "fcyfmx", "ffcmxy", "xfcyfm"] {
        for channel in 0..2 {
            let options = OpenOptions::new().dataset(name).axes(&name[..6]).channel(channel.to_string());
            let scan = options.open_stack([fixtures().join("meaning/orders.h5")]).unwrap();
            assert_eq!(scan.scan_shapes(), [[2, 3]]);
            for _ in 0..40 {
                let spans = [6, 12, 5].map(|len| random_span(&mut random, len));
                let [frames, rows, columns] = spans.map(|span| indices(span).collect::<Vec<_>>());
                let stored = Array3::from_shape_fn((frames.len(), rows.len(), columns.len()), |(f, y, x)| {
                    (1 + (frames[f] * 2 + channel) * 60 + rows[y] * 5 + columns[x]) as u32
                });
                let selection = scan.select().frames(spans[0]).roi(spans[1], spans[2]);
                assert_eq!(selection.read::<u32>().unwrap(), stored, "{name} {spans:?}");
                let masked = stored.mapv(|value| if value % 7 == 0 { 0 } else { value });
                assert_eq!(
                    selection.invalid(Invalid::Zero).read::<u32>().unwrap(),
                    masked,
                    "{name} {spans:?}"
                );
            }
        }
    }
}

#[test]
fn each_chunk_is_decoded_once_whatever_the_axes() {
    for (name, chunks) in [("yxf", 2), ("yxf_tiled", 3), ("yfx", 300), ("fmyx", 6), ("fxy", 3)] {
        for threads in [1, 3] {
            let options = OpenOptions::new().axes(name.trim_end_matches("_tiled")).threads(threads);
            let open = || open_counting(options.clone(), &format!("meaning/large_chunks.h5::{name}"));
            let (scan, decoded) = open();
            assert!(scan.select().read::<u16>().unwrap().iter().all(|value| *value == 1));
            assert_eq!(decoded.swap(0, Relaxed), chunks, "reading {name} on {threads} threads");
            let (scan, decoded) = open();
            let sum = scan.select().reduce(Reduction::Sum).unwrap().to_array::<u64>().unwrap();
            assert!(sum.iter().all(|total| *total == scan.len()));
            assert_eq!(decoded.swap(0, Relaxed), chunks, "summing {name} on {threads} threads");
        }
    }
}

#[test]
fn the_first_frame_is_decoded_once_and_only_for_a_value_that_depends_on_it() {
    let (scan, decoded) = open_counting(OpenOptions::new(), "meaning/gaps.h5::column_checksum");
    let zeroed = |frame: u64| scan.select().frames([frame]).invalid(Invalid::Zero).read::<u16>().unwrap();
    assert_eq!(scan.select().frames([2]).read::<u16>().unwrap()[[0, 1, 1]], u16::MAX);
    zeroed(1);
    assert_eq!(decoded.swap(0, Relaxed), 2);
    // Frame 2 holds a 65535, so the first frame is decoded too. Frame 2, which is read once more, then stays in the cache.
    assert_eq!(zeroed(2)[[0, 1, 1]], 0);
    assert_eq!(decoded.swap(0, Relaxed), 2);
    assert_eq!(zeroed(2)[[0, 1, 1]], 0);
    scan.info().unwrap();
    assert_eq!(decoded.swap(0, Relaxed), 0);
}

#[test]
fn darks_are_selected_alike_among_the_frames_and_apart_from_them() {
    let tomo = open("meaning/nexus/tomo.nxs::/entry");
    assert_eq!(tomo.role(Role::Flats).unwrap().unwrap().frame_numbers().unwrap(), [2, 8]);
    assert!(open("meaning/nexus/raw.h5").role(Role::Darks).unwrap().is_none());

    let exchange = open("meaning/exchange.h5");
    let stored = open("meaning/exchange.h5::/exchange/data_dark").select().read::<u16>().unwrap();
    let darks = exchange.role(Role::Darks).unwrap().unwrap();
    assert_eq!(darks.read::<u16>().unwrap(), stored);
    // The frames that a selection names mean the same to the stack that it came from.
    let (_, last_block) = darks.blocks(1).unwrap().pop().unwrap();
    let as_text: Frames = last_block.to_string().parse().unwrap();
    assert_eq!(exchange.select().frames(as_text).read::<u16>().unwrap(), stored.slice(s![2.., .., ..]));
    assert_eq!(darks.frames(..).read::<u16>().unwrap(), exchange.select().read::<u16>().unwrap());
}

#[test]
fn a_mask_for_each_frame_is_not_among_those_for_every_frame() {
    let scan = open("meaning/masks.nxs");
    assert!(scan.has_frame_masks().unwrap());
    let fixed = scan.mask().unwrap().unwrap();
    assert!(fixed.indexed_iter().all(|((row, _), is_masked)| *is_masked == (row < 3)));

    // No stored value is 0, so the zeros are the masked pixels.
    let zeroed = scan.select().invalid(Invalid::Zero).read::<u32>().unwrap();
    let masked = zeroed.mapv(|value| value == 0);
    let flags = scan.pixel_mask_of(4).unwrap().unwrap();
    assert_eq!(flags.mapv(|flags| flags != 0), masked.slice(s![4, .., ..]));
    let by_hand = scan.select().file_mask(false).frame_masks(masked.view()).invalid(Invalid::Zero);
    assert_eq!(by_hand.read::<u32>().unwrap(), zeroed);
    assert!(scan.pixel_mask_of(5).is_err());
}
