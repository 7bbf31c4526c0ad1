//! Reducers of the user's own, several in one pass, and the types that ndarray's users write.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use h5frames::reduce::{Band, Hits, Image, Measure, Outline, PerFrame, Reducer};
use h5frames::{Center, ErrorKind, File, Invalid, Reduction, Result, Rows, Selection, SparseOptions};
use ndarray::{Array3, Axis, NewAxis, s};

use crate::common::fixtures;
use crate::open;

/// Puts the frames and their validity together again.
struct Rebuild;

impl Reducer for Rebuild {
    type Pixel = u32;
    type Worker = ();
    type Partial = Vec<(usize, usize, Array3<u32>, Vec<u8>)>;
    type Total = (Array3<u32>, Vec<usize>, usize);
    type Output = Self::Total;

    fn start(&mut self, outline: &Outline) -> Result<Self::Total> {
        let [rows, columns] = outline.frame_shape();
        Ok((Array3::zeros((outline.frames(), rows, columns)), Vec::new(), 0))
    }

    fn add(&self, (): &mut (), bands: &mut Self::Partial, band: &Band<u32>) -> Result<()> {
        bands.push((band.frames.start, band.rows.start, band.view().to_owned(), band.valid.to_vec()));
        Ok(())
    }

    fn merge(&self, (frames, order, valid): &mut Self::Total, bands: Self::Partial) -> Result<()> {
        for (frame, row, values, flags) in bands {
            let (count, rows, _) = values.dim();
            frames.slice_mut(s![frame..frame + count, row..row + rows, ..]).assign(&values);
            order.push(frame);
            *valid += flags.iter().filter(|&&flag| flag == 1).count();
        }
        Ok(())
    }

    fn finish(self, total: Self::Total, _: &Outline) -> Result<Self::Total> {
        Ok(total)
    }
}

fn across_the_gap() -> Selection {
    open("eiger/scan_master.h5").select().frames([9, 2, 2, 15, 0]).roi(400..560, ..).threads(3)
}

/// The selection, and the highest number of frames that its passes have reported as done in all.
fn counted(selection: Selection) -> (Selection, Arc<AtomicU64>) {
    let passes = Arc::new(AtomicU64::new(0));
    let counter = passes.clone();
    let watched = selection.on_progress(move |progress| {
        counter.fetch_add(u64::from(progress.done == progress.total), Relaxed);
        ControlFlow::Continue(())
    });
    (watched, passes)
}

#[test]
fn a_reducer_gets_every_pixel_once_and_its_runs_in_order() {
    let selection = across_the_gap();
    let (frames, order, valid) = selection.run(Rebuild).unwrap();
    assert_eq!(frames, selection.clone().invalid(Invalid::Zero).read::<u32>().unwrap());
    assert!(order.is_sorted() && order.len() > 5);
    let mask = selection.stack().mask().unwrap().unwrap();
    assert_eq!(valid, 5 * mask.slice(s![400..560, ..]).iter().filter(|&&is_masked| !is_masked).count());
    assert_eq!(selection.flip_ud(true).run(Rebuild).unwrap_err().kind(), ErrorKind::Request);
}

#[test]
fn several_reducers_share_one_pass() {
    let frames = across_the_gap().invalid(Invalid::Zero).read::<u64>().unwrap();
    let (selection, passes) = counted(across_the_gap());
    let odd = PerFrame::new(|count: &mut usize, rows: Rows<u32>| {
        *count += rows.values.iter().filter(|&v| v % 2 == 1).count()
    });
    let all = (odd, Image::new(Reduction::Sum), Measure::new(), Hits::new(&SparseOptions::default()));
    let (odd, image, stats, hits) = selection.run(all).unwrap();
    assert_eq!(passes.load(Relaxed), 1);
    assert!(
        odd.into_iter().eq(frames.outer_iter().map(|frame| frame.iter().filter(|&v| v % 2 == 1).count()))
    );
    assert_eq!(image.values.to_array::<u64>().unwrap(), frames.sum_axis(Axis(0)).into_dyn());
    assert!(
        stats.total.to_array::<u64>().unwrap().into_iter().eq(frames.outer_iter().map(|frame| frame.sum()))
    );
    assert_eq!(hits.nnz(), frames.iter().filter(|&&value| value > 0).count());
}

#[test]
fn a_sum_of_many_bright_frames_outgrows_32_bits() {
    let scan = open("layouts/stack.h5");
    let selection = scan.select().roi(..2, ..3).markers(false);
    let once = selection.clone().frames([1]).sum::<u64>().unwrap();
    assert_eq!(selection.frames(vec![1; 70_000]).sum::<u64>().unwrap(), once * 70_000);
}

#[test]
fn a_shape_takes_no_decoding() {
    let (selection, passes) =
        counted(open("eiger/scan_master.h5").select().window(Center::Auto, [64, 32]).bin(2));
    assert_eq!((selection.dim().unwrap(), selection.frame_numbers().unwrap().len()), ((16, 32, 16), 16));
    assert_eq!(passes.load(Relaxed), 0);
}

#[test]
fn ranges_and_counts_may_be_of_usize() {
    let scan = open("layouts/stack.h5");
    let all = scan.select().read::<u16>().unwrap();
    let (frames, rows, _) = scan.dim();
    let part = scan.select().frames(2..=frames - 2).roi(rows / 2.., ..=4).read::<u16>().unwrap();
    assert_eq!(part, all.slice(s![2..frames - 1, rows / 2.., ..5]));
    assert_eq!(scan.select().frames([-1]).read::<u16>().unwrap_err().kind(), ErrorKind::OutOfRange);
}

#[test]
fn a_dataset_is_sliced_as_an_array_is() {
    let dataset = File::open(fixtures().join("layouts/grid.h5")).unwrap().dataset("raster").unwrap();
    let all = dataset.read::<f32>().unwrap();
    #[expect(clippy::reversed_empty_ranges, reason = "a negative bound counts from the end")]
    let slice = s![-1, ..;-2, NewAxis, 3..-2;-4, 1..;5];
    assert_eq!(dataset.slice::<f32, _>(slice).unwrap(), all.slice(slice));
    assert_eq!(dataset.slice::<f32, _>(s![2, .., .., ..]).unwrap_err().kind(), ErrorKind::OutOfRange);
}
