import io
import multiprocessing
import os
import pickle
import sys

import h5frames
import h5py
import numpy as np
import pytest
from servers import http_server

FRAMES = np.random.default_rng(6).integers(0, 60000, (100, 256, 256), "u2")


class Counting(io.FileIO):
    fetched = 0

    def read(self, size=-1):
        # A raw file may return less than it is asked for.
        data = super().read(min(size, 100_000))
        self.fetched += len(data)
        return data


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("objects") / "large.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("data", data=FRAMES, chunks=(1, 256, 256))
    return path


def test_only_ranges_are_read(large):
    with Counting(large) as file:
        scan = h5frames.open(file)
        assert np.array_equal(scan[70], FRAMES[70])
        assert np.array_equal(h5frames.File(file)["data"][20], FRAMES[20])
        assert file.fetched < FRAMES.nbytes / 4
        copy = pickle.loads(pickle.dumps(scan))
    assert np.array_equal(copy.read(), FRAMES)
    with pytest.raises(OSError, match="closed file"):
        scan[50]


@pytest.mark.skipif(os.name != "posix", reason="needs positional reads")
@pytest.mark.parametrize("opener", [lambda path: path.open("rb"), lambda path: io.BytesIO(path.read_bytes())])
def test_real_files_and_memory_may_be_closed_and_pickled(large, opener):
    with opener(large) as file:
        scan = h5frames.open(file)
    assert np.array_equal(scan.read(), FRAMES)
    assert np.array_equal(pickle.loads(pickle.dumps(scan))[90], FRAMES[90])


def test_a_file_of_fsspec_pickles_as_its_name(large):
    import fsspec

    with http_server(large.parent) as server:
        with fsspec.open(f"{server.url}/large.h5") as file:
            scan = h5frames.open(file)
        assert np.array_equal(scan[60], FRAMES[60])
        assert len(pickle.dumps(scan)) < 10_000
        assert np.array_equal(pickle.loads(pickle.dumps(scan))[90], FRAMES[90])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_never_shares_a_position(large):
    def in_child():
        with pytest.raises(OSError, match="forked"):
            other[50]
        sys.exit(not np.array_equal(real.read(), FRAMES))

    with large.open("rb") as real_file, Counting(large) as other_file:
        real = h5frames.open(real_file)
        other = h5frames.open(other_file)
        child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
        child.start()
        assert np.array_equal(real.read(), FRAMES)
        child.join(60)
    assert child.exitcode == 0


def test_text_mode_is_refused(large):
    with large.open() as file, pytest.raises(TypeError, match="binary"):
        h5frames.open(file)
