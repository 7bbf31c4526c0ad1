"""Files that are written to while they are open: adding to one is harmless, and overwriting it is an error."""

import os
import shutil
import subprocess
import sys

import h5frames
import h5py
import hdf5plugin
import numpy as np
import pytest
from helpers import same

STORAGES = {
    "contiguous": {},
    "chunked": {"chunks": (1, 20, 24)},
    "compressed": {"chunks": (1, 20, 24), **hdf5plugin.Bitshuffle()},
    "unfinished chunk": {"chunks": (16, 20, 24), "maxshape": (None, 20, 24)},
    "unfinished compressed chunk": {
        "chunks": (16, 20, 24),
        "maxshape": (None, 20, 24),
        "compression": "gzip",
    },
}
each_storage = pytest.mark.parametrize("storage", STORAGES.values(), ids=STORAGES)


def write(path, frames, storage):
    with h5py.File(path, "w") as file:
        file.create_dataset("d", data=frames, **storage)
    return path


@each_storage
@pytest.mark.parametrize("io", ["auto", "mmap"])
def test_a_finished_scan_outlives_the_next_ones(tmp_path, frames, storage, io):
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        file.create_dataset("scan0", data=frames, **storage)
        file["count"] = 0
        file.flush()
        scan, opened = h5frames.open(f"{path}::/scan0", io=io), h5frames.File(path, io=io)
        assert opened["count"][()] == 0
        for k in range(1, 12):
            file.create_dataset(f"scan{k}", data=frames + k, **storage)
            file["scan0"].attrs[f"note{k}"] = "x" * 100
            file["count"][()] = k
            file.flush()
            same(scan[...], frames)
            same(opened[f"scan{k}"][...], frames + k)


@each_storage
@pytest.mark.parametrize("was_read", [False, True])
def test_another_scan_of_the_same_size_and_time_is_an_error(tmp_path, frames, storage, was_read):
    path, other = write(tmp_path / "t.h5", frames, storage), write(tmp_path / "u.h5", frames[::-1], storage)
    os.utime(other, ns=(path.stat().st_atime_ns, path.stat().st_mtime_ns))
    readers = h5frames.open(path), h5frames.File(path)["d"]
    for reader in readers[: 2 * was_read]:
        same(reader[...], frames)
    shutil.copy2(other, path)
    for reader in readers:
        with pytest.raises(h5frames.DataError, match="changed"):
            reader[3]


@each_storage
def test_frames_that_are_rewritten_in_mid_read_are_an_error(tmp_path, frames, storage):
    path = write(tmp_path / "t.h5", frames, storage)
    batches = h5frames.open(path).batches(1)
    same(np.asarray(next(batches)), frames[:1])
    with h5py.File(path, "a") as file:
        file["d"][...] = frames[::-1] + 1
    with pytest.raises(h5frames.DataError, match="changed"):
        for number, batch in enumerate(batches, 1):
            same(batch[0], frames[number])


@pytest.mark.parametrize("storage", list(STORAGES.values())[3:], ids=list(STORAGES)[3:])
def test_a_dataset_that_has_grown_keeps_its_first_shape(tmp_path, frames, storage):
    scan = h5frames.open(path := write(tmp_path / "t.h5", frames, storage))
    same(scan[...], frames)
    with h5py.File(path, "a") as file:
        file["d"].resize(24, 0)
        file["d"][12:] = frames + 1
    same(scan[...], frames)


SWMR_WRITER = """
import h5py, os, sys
file = h5py.File(sys.argv[1], "w", libver="latest")
d = file.create_dataset("d", (0, 8, 8), "u2", maxshape=(None, 8, 8), chunks=(int(sys.argv[2]), 8, 8), compression=sys.argv[3] or None)
file.swmr_mode = True
for line in sys.stdin:
    d.resize(len(d) + 1, 0); d[-1] = int(line); d.flush(); print(flush=True)
os._exit(0)
"""


@pytest.mark.parametrize("depth", [1, 16])
@pytest.mark.parametrize("compression", ["", "gzip"])
def test_a_live_file_may_grow_but_not_start_again(tmp_path, depth, compression):
    def start():
        words = [sys.executable, "-c", SWMR_WRITER, path, str(depth), compression]
        return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def append(writer, values):
        for value in values:
            writer.stdin.write(b"%d\n" % value)
            writer.stdout.readline()

    path = tmp_path / "t.h5"
    with start() as writer:
        append(writer, [1, 2, 3])
        scan = h5frames.open(path)
        for value in range(4, 9):
            assert scan[:, 0, 0].tolist() == [1, 2, 3]
            append(writer, [value])
    with start() as writer:
        append(writer, range(100, 112))
    with pytest.raises(h5frames.DataError, match="changed"):
        scan[...]


def test_a_raw_file_that_is_overwritten_is_an_error(tmp_path, frames):
    (raw := tmp_path / "frames.raw").write_bytes(frames.tobytes())
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        file.create_dataset("d", frames.shape, frames.dtype, external=[(raw.name, 0, frames.nbytes)])
    scan = h5frames.open(path)
    same(scan[0], frames[0])
    raw.write_bytes(frames.tobytes() + b"more")
    same(scan[1], frames[1])
    raw.write_bytes(frames[::-1].tobytes() + b"more")
    with pytest.raises(h5frames.DataError, match="frames.raw.*changed"):
        scan[2]


def test_a_file_that_is_emptied_in_mid_read_ends_only_the_read(tmp_path):
    frames = np.ones((64, 512, 512), "u2")
    path = write(tmp_path / "t.h5", frames, {"chunks": (1, 512, 512)})
    batches = h5frames.open(path).batches(4)
    next(batches)
    os.truncate(path, 0)
    with pytest.raises(h5frames.DataError, match="truncated"):
        list(batches)


@pytest.mark.parametrize("storage", [{}, {"fletcher32": True}, {"shuffle": True}, {"compression": "gzip"}])
def test_a_swmr_writer_fills_in_a_chunk_that_was_read(tmp_path, storage):
    with h5py.File(tmp_path / "t.h5", "w", libver="latest") as file:
        written = file.create_dataset("d", (16, 64, 64), "u2", chunks=(8, 64, 64), **storage)
        written[:9] = 1
        file.swmr_mode = True
        file.flush()
        dataset = h5frames.File(file.filename)["d"]
        for index in range(9, 14):
            assert dataset[index - 1].all()
            written[index] = index
            file.flush()
            assert (dataset[index] == index).all()
