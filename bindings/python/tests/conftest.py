from pathlib import Path

import h5frames
import h5py
import hdf5plugin
import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=300)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def fixtures():
    return Path(__file__).resolve().parents[3] / "fixtures"


@pytest.fixture(scope="session")
def frames():
    frames = np.random.default_rng(1).poisson(0.8, (12, 20, 24)).astype("u2")
    frames[:, 5:8, 14:17] += 200
    frames.flags.writeable = False
    return frames


@pytest.fixture(scope="session")
def path(tmp_path_factory, frames):
    """The frames in chunks of three."""
    path = tmp_path_factory.mktemp("scan") / "scan.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("entry/data/data", data=frames, chunks=(3, 20, 24), **hdf5plugin.Bitshuffle())
        file["x"] = np.arange(12) / 4
        file["xy"] = np.arange(24).reshape(12, 2)
    return path


@pytest.fixture(scope="session")
def scan(path):
    return h5frames.open(path)


@pytest.fixture(scope="session")
def gappy(tmp_path_factory, frames):
    """A file in which frames 4 and 5 were never written."""
    path = tmp_path_factory.mktemp("gappy") / "gappy.h5"
    with h5py.File(path, "w") as file:
        data = file.create_dataset("data", frames.shape, frames.dtype, chunks=(1, 20, 24))
        data[:4], data[6:] = frames[:4], frames[6:]
    return path
