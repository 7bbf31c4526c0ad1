//! Batches: their order, their memory, and what follows a failure.

use h5frames::{Batches, ErrorKind, FrameStack};
use ndarray::{Array3, Axis};

use crate::common::copies;
use crate::open;

/// Runs through an epoch, checks each frame, and returns their numbers.
fn epoch(batches: &mut Batches<u16>, whole: &Array3<u16>) -> Vec<u64> {
    let mut numbers = Vec::new();
    for batch in batches.map(Result::unwrap) {
        let frames: Vec<_> = batch.frame_numbers().iter().map(|&frame| frame as usize).collect();
        assert_eq!(batch.view(), whole.select(Axis(0), &frames));
        numbers.extend(batch.frame_numbers());
    }
    numbers
}

fn stack() -> (FrameStack, Array3<u16>) {
    let stack = open("layouts/stack.h5");
    (stack.clone(), stack.select().read().unwrap())
}

#[test]
fn they_follow_the_selection_and_the_last_is_short() {
    let (stack, whole) = stack();
    let mut batches = stack.select().frames([9, 2, 3, 4, 4, 0, 10]).batches(3).unwrap();
    assert_eq!(batches.len(), 3);
    assert_eq!(epoch(&mut batches, &whole), [9, 2, 3, 4, 4, 0, 10]);
    assert!(batches.next().is_none());
    batches.restart();
    assert_eq!(Vec::from_iter(batches.map(|batch| batch.unwrap().view().dim().0)), [3, 3, 1]);
    assert_eq!(stack.select().batches::<u16>(0).unwrap_err().kind(), ErrorKind::Request);
    assert_eq!(stack.select().frames(0..0).batches::<u16>(4).unwrap().count(), 0);
}

#[test]
fn the_seed_and_the_epoch_decide_the_order() {
    let (stack, whole) = stack();
    let shuffled = |seed, len| stack.select().batches(len).unwrap().shuffle(seed);
    let mut batches = shuffled(7, 4);
    let first = epoch(&mut batches, &whole);
    batches.restart();
    let second = epoch(&mut batches, &whole);
    for mut order in [first.clone(), second.clone()] {
        assert!(!order.is_sorted());
        order.sort();
        assert_eq!(order, Vec::from_iter(0..11));
    }
    assert_ne!(first, second);
    assert_ne!(first, epoch(&mut shuffled(8, 4), &whole));
    let mut again = shuffled(7, 5);
    assert_eq!(epoch(&mut again, &whole), first);
    again.set_epoch(1);
    assert_eq!(epoch(&mut again, &whole), second);

    let sampled = |count| epoch(&mut stack.select().batches(2).unwrap().sample(count, 7), &whole);
    assert_eq!((sampled(5), sampled(99)), (first[..5].to_vec(), first));
}

#[test]
fn a_shuffle_keeps_summed_frames_together() {
    let selection = stack().0.select().frames(0..10).sum_frames(2).transpose(true);
    let sums = selection.read::<u32>().unwrap();
    for batch in selection.batches::<u32>(2).unwrap().shuffle(1).map(Result::unwrap) {
        let groups: Vec<_> = batch.frame_numbers().iter().map(|&frame| frame as usize / 2).collect();
        assert_eq!(batch.view(), sums.select(Axis(0), &groups));
    }
}

#[test]
fn a_kept_batch_outlives_its_iterator_unchanged() {
    let (stack, whole) = stack();
    let mut batches = stack.select().batches(1).unwrap();
    let kept = batches.next().unwrap().unwrap();
    for _ in 0..3 {
        batches.restart();
        batches.next().unwrap().unwrap().view_mut().fill(9);
        assert_eq!(epoch(&mut batches, &whole).len(), 10);
    }
    batches.restart();
    batches.next();
    drop((batches, stack));
    assert_eq!(kept.view(), whole.select(Axis(0), &[0]));
}

#[test]
fn a_failed_batch_can_be_passed_over_or_tried_again() {
    let folder = copies("missing", "lost_middle");
    let stack = FrameStack::open(folder.path().join("lost_middle_master.h5")).unwrap();
    let mut batches = stack.select().batches::<u32>(3).unwrap();
    assert_eq!(Vec::from_iter(batches.by_ref().map(|batch| batch.is_ok())), [true, false, true]);

    batches.restart();
    let error = batches.nth(1).unwrap().unwrap_err();
    assert_eq!((error.kind(), error.frame()), (ErrorKind::Missing, Some(3)));
    // That series has the same frames, and its second file.
    let found = crate::common::fixtures().join("missing/lost_first_data_000002.h5");
    std::fs::copy(&found, folder.path().join("lost_middle_data_000002.h5")).unwrap();
    batches.retry();
    let batch = batches.next().unwrap().unwrap();
    assert_eq!(batch.frame_numbers(), [3, 4, 5]);
    assert_eq!(batch.view(), FrameStack::open(found).unwrap().select().read::<u32>().unwrap());
    assert_eq!(batches.next().unwrap().unwrap().frame_numbers(), [6, 7]);
}
