"""Threads, signals, forks and pickles."""

import multiprocessing
import os
import pickle
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import h5frames
import h5py
import numpy as np
import pytest
from helpers import same

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals or fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    """The last pixels of 2**16 frames, each at the end of a 16 MiB deflate stream: a terabyte of work."""
    path = tmp_path_factory.mktemp("endless") / "endless.h5"
    with h5py.File(path, "w") as file:
        data = file.create_dataset("0", (256, 4096, 4096), "u1", chunks=(1, 4096, 4096), compression="gzip")
        data[0] = np.ones((4096, 4096), "u1")
        chunk = data.id.read_direct_chunk((0, 0, 0))[1]
        # A chunk that comes again soon is decoded only once, so it takes many to keep a read busy.
        for i in range(1, 256):
            data.id.write_direct_chunk((i, 0, 0), chunk)
    return h5frames.open(path), {"frames": [*range(256)] * 256, "roi": "4000:,4000:"}


@contextmanager
def interrupted():
    """The signal comes from a Python thread, which can run only if the GIL is released."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)


@posix
@pytest.mark.parametrize("method", ["read", "sum", "stats", "sparse"])
def test_ctrl_c(endless, method):
    scan, options = endless
    with interrupted():
        getattr(scan, method)(**options)
    assert scan[1, 5, 5] == 1


@posix
def test_ctrl_c_loses_no_batch(endless):
    scan, options = endless
    batches = scan.batches(2**15, **options)
    with interrupted():
        next(batches)
    assert "2 of 2 left" in repr(batches)


@posix
def test_ctrl_c_in_a_dataset(endless, tmp_path):
    with h5py.File(endless[0].info["sources"][0]["file"]) as file:
        chunk = file["0"].id.read_direct_chunk((0, 0, 0))[1]
    with h5py.File(tmp_path / "long.h5", "w") as file:
        data = file.create_dataset("0", (2048, 4096, 4096), "u1", chunks=(1, 4096, 4096), compression="gzip")
        for i in range(2047):
            data.id.write_direct_chunk((i, 0, 0), chunk)
        # A read that came this far would fail.
        data.id.write_direct_chunk((2047, 0, 0), b"damaged")
    with interrupted():
        h5frames.File(tmp_path / "long.h5")["0"][:, -16:]


def test_a_progress_function_can_cancel(endless):
    def report(done, total):
        raise TimeoutError(0 < done < total == 2**16)

    with pytest.raises(TimeoutError, match="True"):
        endless[0].sum(progress=report, **endless[1])


def test_threads_fill_parts_of_one_array(scan, frames):
    out = np.zeros_like(frames)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: scan.read(shard=(k, 6), out=out[2 * k : 2 * k + 2]), range(6)))
    same(out, frames)


def test_a_pickle_holds_absolute_names(path, frames, tmp_path, monkeypatch):
    shutil.copy(path, tmp_path / "a1.h5")
    monkeypatch.chdir(tmp_path)
    scan = h5frames.open("a*.h5::/entry/data")
    monkeypatch.chdir(path.parent)
    shutil.copy(path, tmp_path / "a0.h5")
    assert len(pickle.dumps(scan)) < 1000
    same(pickle.loads(pickle.dumps(scan))[:], frames)
    same(scan[:], frames)


def test_a_pickle_notices_other_frames(path, gappy, frames, tmp_path):
    shutil.copy(path, tmp_path / "a.h5")
    pickled = pickle.dumps(h5frames.open(tmp_path / "a.h5"))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = frames[:5]
    with pytest.raises(h5frames.DataError, match=r"was \(12, 20, 24\)"):
        pickle.loads(pickled)[0]


def test_spawned_workers(scan, frames):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        same(np.array(pool.map_async(scan.__getitem__, range(12)).get(120)), frames)


@posix
@pytest.mark.parametrize("is_reading", [False, True])
def test_forked_children(path, frames, is_reading):
    scan = h5frames.open(path, threads=4)
    same(scan[:], frames)
    batches = scan.batches(1, frames=[0, 1] * 100) if is_reading else None
    if is_reading:
        next(batches)

    def child():
        same(scan[:], frames)
        same(np.concatenate(list(scan.batches(5))), frames)
        if is_reading:
            with pytest.raises(RuntimeError, match="fork"):
                next(batches)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 0


def test_a_child_does_not_wait_for_a_chunk_that_its_parent_was_decoding(tmp_path):
    frames = np.random.default_rng(0).integers(0, 4, (16, 1024, 1024), "u2")
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file.create_dataset("d", data=frames, chunks=frames.shape, compression=1)
    dataset = h5frames.File(tmp_path / "t.h5", threads=1)["d"]
    reader = threading.Thread(target=lambda: dataset[0])
    reader.start()
    reader.join(0.02)
    process = multiprocessing.get_context("fork").Process(
        target=lambda: same(dataset[1], frames[1]), daemon=True
    )
    process.start()
    process.join(60)
    reader.join()
    assert process.exitcode == 0
