"""Any index gives what NumPy gives."""

import h5frames
import h5py
import numpy as np
import pytest
from helpers import is_decoded_in_place, same
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

SHAPE = (12, 20, 24)
BOUND = st.none() | st.integers(-30, 30)
NUMBER = st.integers(-13, 12)
ITEM = st.one_of(
    NUMBER,
    st.builds(slice, BOUND, BOUND, BOUND),
    st.lists(NUMBER, max_size=3),
    npst.arrays("i1", st.sampled_from([(), (1,), (2,), (2, 1), (1, 2)]), elements=NUMBER),
    npst.arrays(bool, st.sampled_from([(12,), (20,), (24,), (12, 20), (20, 24), SHAPE])),
    st.sampled_from([None, ..., True, False]),
)
KEY = st.one_of(
    npst.basic_indices(SHAPE, allow_newaxis=True),
    npst.integer_array_indices(SHAPE),
    ITEM,
    st.lists(ITEM, max_size=4).map(tuple),
)


@pytest.fixture(scope="module", params=["stack", "dataset"])
def ours(request, path, tmp_path_factory):
    path = tmp_path_factory.mktemp("distinct") / "distinct.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("data", data=distinct(), chunks=(5, 7, 9), compression="gzip")
    return h5frames.open(path) if request.param == "stack" else h5frames.File(path)["data"]


def distinct():
    return np.arange(np.prod(SHAPE), dtype="i4").reshape(SHAPE)


@given(key=KEY)
def test_any_index(ours, key):
    try:
        expected = distinct()[key]
    except (IndexError, ValueError) as error:
        with pytest.raises(type(error)):
            ours[key]
    else:
        assert type(ours[key]) is type(expected)
        same(ours[key], expected)


@pytest.mark.parametrize("key", [1.0, [1.5], 2**70, -(2**70), np.array([2**64 - 1], "u8"), (0, 0, 0, 0)])
def test_wrong_index(ours, key):
    with pytest.raises(IndexError):
        ours[key]


def test_huge_slices_are_clamped(ours):
    key = np.s_[-(2**70) : 2**70, :: 2**70, :: -(2**70)]
    same(ours[key], distinct()[key])


def test_array_and_iteration(ours):
    same(np.asarray(ours), distinct())
    same(np.asarray(ours, "f4"), distinct().astype("f4"))
    same(np.asarray(ours, "u1"), distinct().astype("u1"))
    same(np.array(list(ours)), distinct())
    assert (len(ours), ours.ndim, ours.size, ours.nbytes) == (12, 3, 5760, 23040)
    with pytest.raises(ValueError, match="copy=False"):
        ours.__array__(copy=False)


@pytest.mark.parametrize("key", [3, np.s_[::-2, ::-1, 3:9], np.s_[[7, 1, 1], 2:5]])
def test_frames_are_not_copied(scan, key):
    assert is_decoded_in_place(scan[key])
    assert scan[key].flags.c_contiguous and scan[key].flags.writeable


CUBE = (3, 4, 5, 6)
SMALL = st.integers(-4, 3)
CUBE_ITEM = st.one_of(
    SMALL,
    st.builds(slice, BOUND, BOUND, st.sampled_from([None, 2, -1, -2])),
    st.just(slice(None)),
    st.lists(SMALL, min_size=2, max_size=2),
    npst.arrays("i1", st.sampled_from([(), (0,), (1,), (2, 1)]), elements=SMALL),
    npst.arrays(bool, st.sampled_from([(3,), (4,), (5,), (3, 4), (4, 5), (5, 6)])),
    st.sampled_from([None, ..., True]),
)


@pytest.fixture(scope="module")
def raster(tmp_path_factory):
    cube = np.arange(np.prod(CUBE)).reshape(CUBE)
    path = tmp_path_factory.mktemp("raster") / "raster.h5"
    with h5py.File(path, "w") as file:
        file["data"] = cube
    return h5frames.open(path, scan_shape="file"), cube


@settings(max_examples=1500)
@given(key=st.lists(CUBE_ITEM, max_size=5).map(tuple) | npst.integer_array_indices(CUBE))
def test_any_index_of_a_raster(raster, key):
    scan, cube = raster
    try:
        expected = cube[key]
    except IndexError:
        with pytest.raises(IndexError):
            scan[key]
    else:
        assume(expected.size > 0)
        assert type(scan[key]) is type(expected)
        same(scan[key], expected)


def test_far_apart_rows_of_a_large_dataset(tmp_path):
    values = np.arange(400_000.0).reshape(-1, 4)
    with h5py.File(tmp_path / "long.h5", "w") as file:
        file["values"] = values
    rows = np.random.default_rng(2).integers(-100_000, 100_000, 50)
    same(h5frames.File(tmp_path / "long.h5")["values"][rows, ::-1], values[rows, ::-1])
