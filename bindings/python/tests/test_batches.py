import pickle

import h5frames
import numpy as np
import pytest
from helpers import is_decoded_in_place, same


def order(batches):
    return [number for batch in batches for number in batch.frame_numbers.tolist()]


def test_batches_are_arrays_with_their_numbers(scan, frames):
    batches = scan.batches(5, frames="1:", roi="2:9,3:8", dtype="f4")
    assert len(batches) == 3
    for batch, numbers in zip(batches, [range(1, 6), range(6, 11), [11]], strict=True):
        assert isinstance(batch, np.ndarray) and is_decoded_in_place(batch)
        assert batch.frame_numbers.tolist() == list(numbers)
        same(np.asarray(batch), frames[numbers, 2:9, 3:8].astype("f4"))


def test_what_is_kept_is_never_overwritten(scan, frames):
    views = [batch[0, 2:] for batch in scan.batches(1)]
    same(np.array(views), frames[:, 2:])


def test_derived_arrays_are_plain(scan, frames):
    batch = next(scan.batches(4, frames="2:"))
    assert type(batch[1:]) is type(batch + 1) is type(batch.sum(0)) is np.ndarray
    assert type(batch.max()) is np.uint16
    batch += 1
    copy = pickle.loads(pickle.dumps(batch))
    assert copy.frame_numbers.tolist() == [2, 3, 4, 5]
    same(np.asarray(copy), frames[2:6] + 1)


def test_the_seed_and_the_epoch_decide_the_order(scan, frames):
    batches = scan.batches(5, shuffle=0)
    first, second = order(batches), order(batches.restart())
    assert sorted(first) == sorted(second) == list(range(12))
    assert sorted(first) != first != second and batches.epoch == 1
    assert order(scan.batches(3, shuffle=0).set_epoch(1)) == second
    same(np.concatenate(list(batches.set_epoch(0))), frames[first])
    assert order(scan.batches(3, shuffle=0, sample=7)) == first[:7]
    assert order(scan.batches(5, shuffle=False)) == sorted(order(scan.batches(5, shuffle=True)))


def test_going_on_after_an_error(gappy):
    batches = h5frames.open(gappy).batches(4)
    next(batches)
    for _ in range(2):
        with pytest.raises(h5frames.MissingDataError):
            next(batches)
        batches.retry()
    with pytest.raises(h5frames.MissingDataError):
        next(batches)
    assert order(batches) == [8, 9, 10, 11]


def test_progress(scan):
    calls = []
    list(scan.batches(5, progress=lambda *call: calls.append(call)))
    assert calls == [(5, 12), (10, 12), (12, 12)]
