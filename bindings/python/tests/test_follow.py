"""Following scans that h5py writes in another process, one step at a time."""

import os
import signal
import subprocess
import sys
import threading
import warnings

import h5frames
import h5py
import numpy as np
import pytest
from helpers import same

SHAPE = (20, 24)
FRAMES = np.random.default_rng(3).integers(1, 50, (12, *SHAPE), "u2")
GROWING = "(0, 20, 24), maxshape=(None, 20, 24)"
BRIEF = 0.15

WRITER = """
import sys, threading, h5py, hdf5plugin, numpy as np
frames = np.random.default_rng(3).integers(1, 50, (12, 20, 24), "u2")

def early():
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    return properties

def put(d, i, value):
    if len(d) <= i:
        d.resize(i + 1, 0)
    d[i] = value
    d.flush()

def later(action):
    return lambda *arguments: threading.Timer(0.1, action, arguments).start()

for line in sys.stdin:
    exec(line)
    print(flush=True)
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Runs a line of Python in the writer."""
    monkeypatch.chdir(tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WRITER], **pipes) as writer:

        def run(line):
            print(line, file=writer.stdin, flush=True)
            assert writer.stdout.readline(), "the writer failed"

        run.process = writer
        yield run
        writer.kill()


def start(write, layout, name="t"):
    write(f"{name} = h5py.File('{name}.h5', 'w', libver='latest')")
    write(
        f"d{name} = {name}.create_dataset('entry/data/data', {layout}, dtype='u2'); {name}.swmr_mode = True"
    )


def so_far(source, **options):
    """The numbers of the frames that a follower gives before it gives up, and whether frames were still owed."""
    numbers = []
    with warnings.catch_warnings(action="ignore"):
        try:
            for batch in h5frames.open(source).follow(5, timeout=BRIEF, **options):
                numbers += batch.frame_numbers.tolist()
        except h5frames.MissingDataError:
            return numbers, True
    return numbers, False


def save(name, frames, **attributes):
    with h5py.File(name, "w") as file:
        file.create_dataset("entry/data/data", data=frames, chunks=(1, *SHAPE)).attrs.update(attributes)


LAYOUTS = {
    "a chunk each": f"{GROWING}, chunks=(1, 20, 24), **hdf5plugin.Bitshuffle()",
    "deep": f"{GROWING}, chunks=(5, 20, 24), **hdf5plugin.Bitshuffle()",
    "deep and raw": f"{GROWING}, chunks=(5, 20, 24)",
    "deep tiles": f"{GROWING}, chunks=(4, 10, 12), compression='gzip'",
    "sized": "(12, 20, 24), chunks=(1, 20, 24), compression='gzip'",
    "sized and deep": "(12, 20, 24), chunks=(5, 20, 24), compression='gzip', fillvalue=7",
    "sized, deep and raw": "(12, 20, 24), chunks=(5, 20, 24)",
    "allocated": "(12, 20, 24), chunks=(1, 20, 24), dcpl=early()",
    "allocated and compressed": "(12, 20, 24), chunks=(1, 20, 24), compression='gzip', dcpl=early()",
    "contiguous": "(12, 20, 24), dcpl=early()",
    "too long": "(30, 20, 24), maxshape=(None, 20, 24), chunks=(5, 20, 24), compression='gzip'",
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_each_frame_comes_as_soon_as_it_is_flushed(write, layout):
    start(write, layout)
    batches = h5frames.open("t.h5").follow(16, timeout=20)
    for i, frame in enumerate(FRAMES):
        # The follower gets to see the dataset before it has any storage.
        write(f"{'' if i else 'later'}(put)(dt, {i}, frames[{i}])")
        batch = next(batches)
        assert batch.frame_numbers.tolist() == [i]
        same(np.asarray(batch), frame[None])
    write("len(dt) > 12 and dt.resize(12, 0); t.close()")
    assert list(batches) == []


@pytest.mark.parametrize("chunks", ["(1, 10, 24)", "(4, 10, 24)"])
def test_half_a_frame_does_not_come(write, chunks):
    start(write, f"{GROWING}, chunks={chunks}, compression='gzip'")
    write("put(dt, 0, frames[0]); dt.resize(3, 0); dt[1, :10] = frames[1, :10]; dt.flush()")
    assert so_far("t.h5") == ([0], True)
    assert so_far("t.h5", missing="fill")[0] == [0]


def test_a_dark_frame_comes_with_the_next_or_the_end(write):
    start(write, LAYOUTS["sized and deep"].replace("7", "0"))
    write("put(dt, 0, frames[0]); put(dt, 1, 0)")
    assert so_far("t.h5") == ([0], True)
    write("put(dt, 2, frames[2]); put(dt, 11, 0)")
    assert so_far("t.h5") == ([0, 1, 2], True)
    write("put(dt, 5, 0); t.close()")
    assert so_far("t.h5") == (list(range(12)), False)


def test_a_module_that_lags_holds_its_frames_back(write):
    space = h5py.h5s.create_simple((0, *SHAPE), (h5py.h5s.UNLIMITED, *SHAPE))
    half = h5py.h5s.create_simple((0, 10, 24), (h5py.h5s.UNLIMITED, 10, 24))
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    for name, row in (("a", 0), ("b", 10)):
        start(write, "(0, 10, 24), maxshape=(None, 10, 24), chunks=(2, 10, 24), compression='gzip'", name)
        for side, first in ((space, row), (half, 0)):
            side.select_hyperslab((0, first, 0), (h5py.h5s.UNLIMITED, 1, 1), block=(1, 10, 24))
        properties.set_virtual(space, f"{name}.h5".encode(), b"entry/data/data", half)
    with h5py.File("v.h5", "w", libver="latest") as file:
        h5py.h5d.create(file.id, b"data", h5py.h5t.NATIVE_UINT16, space, properties)

    write("[put(da, i, frames[i, :10]) for i in range(5)]; put(db, 0, frames[0, 10:])")
    batches = h5frames.open("v.h5").follow(16, timeout=20)
    same(np.asarray(next(batches)), FRAMES[:1])
    write("a.close(); [put(db, i, frames[i, 10:]) for i in range(1, 5)]; b.close()")
    same(np.concatenate(list(batches)), FRAMES[1:5])


def test_a_pattern_gains_files_and_half_a_file_is_not_yet(tmp_path):
    names = [tmp_path / f"f{k}.h5" for k in range(8, 12)]
    for k, name in enumerate(names):
        save(name, FRAMES[3 * k : 3 * k + 3])
    contents = [name.read_bytes() for name in names]
    for name in names[1:]:
        name.unlink()
    batches = h5frames.open(tmp_path / "f*.h5").follow(16, timeout=BRIEF, frames=slice(1, None), sum_frames=2)
    same(np.asarray(next(batches)), FRAMES[1:3].sum(0, "u4")[None])
    names[1].write_bytes(contents[1])
    names[2].write_bytes(contents[2])
    names[3].write_bytes(contents[3][:-100])
    batch = next(batches)
    assert batch.frame_numbers.tolist() == [3, 5, 7]
    same(np.asarray(batch), FRAMES[3:9].reshape(3, 2, *SHAPE).sum(1, "u4"))
    with pytest.raises(h5frames.MissingDataError, match=r"f11\.h5.*only partly there"):
        next(batches)


def test_following_can_start_before_any_file_is_there(tmp_path):
    batches = h5frames.follow(tmp_path / "f*.h5", 16, timeout=20, frames="0:3", roi=np.s_[2:5, :])
    threading.Timer(BRIEF, save, (tmp_path / "f0.h5", FRAMES)).start()
    same(np.concatenate(list(batches)), FRAMES[:3, 2:5])


def test_many_files_keep_their_frame_numbers(tmp_path):
    for k in range(80):
        save(tmp_path / f"f{k}.h5", FRAMES[k % 12][None])
    batches = list(h5frames.open(tmp_path / "f*.h5").follow(7, timeout=BRIEF, size=4, center="auto"))
    assert np.concatenate([batch.frame_numbers for batch in batches]).tolist() == list(range(80))
    assert all(
        np.array_equal(frame, np.concatenate(batches)[k % 12])
        for k, frame in enumerate(np.concatenate(batches))
    )


def test_a_file_that_comes_too_late_for_its_place_is_an_error(tmp_path):
    save(tmp_path / "f5.h5", FRAMES[:2])
    batches = h5frames.open(tmp_path / "f*.h5").follow(16, timeout=20)
    assert len(next(batches)) == 2
    save(tmp_path / "f4.h5", FRAMES[2:4])
    with pytest.raises(h5frames.DataError, match="out of order"):
        next(batches)


def test_a_lost_data_file_is_waited_for_and_then_missing(tmp_path):
    with h5py.File(master := tmp_path / "s_master.h5", "w") as file:
        file["entry/instrument/detector/detectorSpecific/nimages"] = 12
        for k in range(3):
            file[f"entry/data/data_{k + 1:06}"] = h5py.ExternalLink(
                f"s_data_{k + 1:06}.h5", "entry/data/data"
            )
    for k in (0, 2):
        numbers = {"image_nr_low": 4 * k + 1, "image_nr_high": 4 * k + 4}
        save(tmp_path / f"s_data_{k + 1:06}.h5", FRAMES[4 * k : 4 * k + 4], **numbers)
    assert so_far(master) == ([0, 1, 2, 3], True)
    assert so_far(master, missing="skip") == ([0, 1, 2, 3, 8, 9, 10, 11], False)
    assert so_far(master, frames="1,3") == ([1, 3], False)


def test_the_frames_before_a_lost_one_come_first(gappy):
    assert so_far(gappy) == ([0, 1, 2, 3], True)


def test_a_writer_that_dies_is_named(write):
    start(write, LAYOUTS["deep"])
    write("put(dt, 0, frames[0])")
    write.process.kill()
    with pytest.warns(RuntimeWarning, match=r"t\.h5.*has not closed"):
        assert len(list(h5frames.open("t.h5").follow(4, timeout=BRIEF))) == 1


@pytest.mark.parametrize("is_in_place", [False, True])
def test_a_file_that_is_written_anew_ends_it(write, is_in_place):
    start(write, LAYOUTS["a chunk each"])
    write("put(dt, 0, frames[0])")
    batches = h5frames.open("t.h5").follow(4, timeout=20)
    next(batches)
    write("t.close()")
    if not is_in_place:
        os.remove("t.h5")
    start(write, LAYOUTS["a chunk each"])
    write("[put(dt, i, frames[11 - i]) for i in range(4)]")
    with pytest.raises(h5frames.DataError, match="has changed"):
        next(batches)


def test_ctrl_c_ends_the_wait(write):
    start(write, LAYOUTS["deep"])
    batches = h5frames.open("t.h5").follow(4, timeout=None)
    threading.Timer(BRIEF, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        next(batches)


@pytest.mark.parametrize(
    "options", [{"shard": (0, 2)}, {"frames": [3, 1]}, {"frames": slice(None, -1)}, {"timeout": -1}]
)
def test_what_needs_the_whole_scan_is_refused(scan, options):
    with pytest.raises(ValueError, match=r"shards|in order|timeout"):
        scan.follow(4, **options)
