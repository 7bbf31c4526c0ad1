"""A stack as a NumPy user treats it: chosen pixels, the scan's shape, NumPy's functions, and notebooks."""

import io
import pickle

import h5frames
import h5py
import hdf5plugin
import numpy as np
import pytest
from helpers import PRESENT, is_decoded_in_place, same

RADIUS = np.hypot(*(np.indices((300, 260)) - 140))
RING = RADIUS.astype(int) == 120
SPOTS = np.zeros((300, 260), bool)
SPOTS[3:5, 200] = SPOTS[290, 7:10] = True


@pytest.fixture(
    scope="module",
    params=[
        {},
        {"chunks": (1, 300, 260), **hdf5plugin.Bitshuffle()},
        {"chunks": (2, 300, 260), "compression": "gzip", "fletcher32": True},
        {"chunks": (4, 50, 64), "compression": "gzip"},
    ],
)
def large(request, tmp_path_factory):
    """Frames of several bands each."""
    data = np.random.default_rng(6).integers(0, 200, (8, 300, 260), "u8")
    data[:, 140, 140] = 10**6
    path = tmp_path_factory.mktemp("large") / "large.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("data", data=data, **request.param)
    return h5frames.open(path), data


@pytest.mark.parametrize("mask", [RING, SPOTS, RADIUS < 0, RADIUS > 0], ids=["ring", "spots", "none", "most"])
def test_chosen_pixels(large, mask, tmp_path):
    scan, data = large
    expected = data[:, mask]
    same(scan[:, mask], expected)
    same(scan.read(pixels=mask, threads=7), expected)
    same(np.concatenate(list(scan.batches(3, pixels=mask))), expected)
    same(scan.to_dask(pixels=mask, block_size=1).compute(), expected)
    # The bright pixel in the middle is not chosen, so it need not fit.
    same(scan.read(pixels=mask, dtype="u1"), expected.astype("u1"))
    same(scan.read(pixels=mask, sum_frames=2, dtype="u2"), (expected[::2] + expected[1::2]).astype("u2"))
    for _ in range(2):
        same(scan.read(pixels=mask, cache=tmp_path), expected)
    valid = np.empty(expected.shape, bool)
    top = np.indices(mask.shape)[0] < 100
    same(scan.read(pixels=mask, mask=top, invalid="zero", valid_out=valid), np.where(top[mask], 0, expected))
    same(valid, np.broadcast_to(~top[mask], expected.shape))


def test_chosen_pixels_are_not_copied(large):
    scan, data = large
    assert is_decoded_in_place(scan[:, RING]) and is_decoded_in_place(scan[2, RING])
    same(scan[1:, [290, 3, 3], ::-2], data[1:, [290, 3, 3], ::-2])


def test_rows_between_chosen_pixels_are_not_decoded(tmp_path):
    data = np.arange(300 * 260, dtype="u8").reshape(1, 300, 260)
    with h5py.File(tmp_path / "data.h5", "w") as file:
        dataset = file.create_dataset("data", data=data, chunks=(1, 10, 260), compression="gzip")
        dataset.id.write_direct_chunk((0, 150, 0), b"not deflate")
    same(h5frames.open(tmp_path / "data.h5")[:, SPOTS], data[:, SPOTS])


def test_chosen_pixels_that_do_not_suit(scan):
    mask = np.eye(20, 24)
    with pytest.raises(ValueError, match="shape"):
        scan.read(pixels=mask.T)
    with pytest.raises(ValueError, match="binned"):
        scan.read(pixels=mask, bin=2)
    for method in scan.sum, scan.stats, scan.sparse, scan.preview:
        with pytest.raises(ValueError, match="only be read"):
            method(pixels=mask)


def test_scan_shape(path, frames):
    scan, cube = h5frames.open(path, scan_shape=(3, 4)), frames.reshape(3, 4, 20, 24)
    assert (scan.shape, scan.ndim, len(scan), scan.size) == (cube.shape, 4, 3, cube.size)
    assert "3 x 4 frames" in repr(scan)
    for whole in np.asarray(scan), np.array(list(scan)), scan.read(out=np.empty_like(cube)):
        same(whole, cube)
    same(pickle.loads(pickle.dumps(scan))[2, 1], cube[2, 1])
    same(scan.read(pixels=frames[0] > 100), cube[:, :, frames[0] > 100])
    same(scan.frame_numbers(), np.arange(12).reshape(3, 4))
    stats = scan.stats(with_="/x")
    same(stats["total"], cube.sum((2, 3)))
    same(stats["/x"], np.arange(12).reshape(3, 4) / 4)


def test_a_part_of_a_shaped_scan_has_one_frame_axis(path, frames):
    scan = h5frames.open(path, scan_shape="3x4")
    same(scan.read(frames=np.eye(3, 4, dtype=bool)), frames[[0, 5, 10]])
    same(scan.read(frames=np.ones((3, 4), bool)), frames)
    same(scan.read(frames=slice(-2, None)), frames[-2:])
    same(scan.read(shard=(1, 2)), frames[6:])
    same(next(scan.batches(5)).frame_numbers, np.arange(5))
    with pytest.raises(IndexError, match="does not suit"):
        scan.read(frames=np.ones((4, 3), bool))


@pytest.mark.parametrize(
    "count, chunks", [(3, ((1, 1), (1, 1), (3,))), (6, ((1, 1), (2,), (3,))), (12, ((2,), (2,), (3,)))]
)
def test_a_shaped_scan_in_dask(path, frames, count, chunks):
    lazy = h5frames.open(path, scan_shape=(2, 2, 3)).to_dask(block_size=count * frames[0].nbytes)
    assert lazy.chunks[:3] == chunks
    same(lazy.compute(), frames.reshape(2, 2, 3, 20, 24))


def test_the_shape_in_the_file(tmp_path, frames):
    with h5py.File(tmp_path / "cube.h5", "w") as file:
        file["data"] = frames.reshape(2, 6, 20, 24)
    assert h5frames.open(tmp_path / "cube.h5", scan_shape="file").shape == (2, 6, 20, 24)
    assert h5frames.open([tmp_path / "cube.h5"] * 3, scan_shape="file").shape == (3, 2, 6, 20, 24)


def test_shapes_that_do_not_suit(path, gappy):
    for shape in (5, 3), (-3, -4), (), (2**40, 2**40), "rows":
        with pytest.raises((ValueError, h5frames.DataError)):
            h5frames.open(path, scan_shape=shape)
    with pytest.raises(ValueError, match='missing="fill"'):
        h5frames.open(gappy, scan_shape=(3, 4), missing="skip")


@pytest.mark.parametrize("function", [np.sum, np.mean, np.min, np.max, np.var, np.std, np.median, np.any])
@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 1), (2, 3), (1, 2), (0, 1, 3)])
def test_numpy_reductions(path, frames, function, axis, monkeypatch):
    monkeypatch.setattr(h5frames._stack, "_RUN_BYTES", 5 * frames[0].nbytes)
    scan, cube = h5frames.open(path, scan_shape=(3, 4)), frames.reshape(3, 4, 20, 24)
    for keepdims in False, True:
        actual, expected = function(scan, axis, keepdims=keepdims), function(cube, axis, keepdims=keepdims)
        assert (type(actual), actual.dtype, actual.shape) == (type(expected), expected.dtype, expected.shape)
        np.testing.assert_allclose(actual, expected, rtol=1e-12)


def test_other_uses_of_numpy(scan, frames):
    same(np.sum(scan, dtype="u1", axis=0), np.sum(frames, dtype="u1", axis=0))
    same(np.sum(scan, where=frames > 1), np.sum(frames, where=frames > 1))
    same(np.sum(scan, 0, out=np.empty((20, 24))), frames.sum(0, "f8"))
    np.testing.assert_allclose(np.var(scan, ddof=1, axis=0), frames.var(0, ddof=1))
    same(np.concatenate([scan, frames]), np.concatenate([frames, frames]))
    assert (np.shape(scan), np.nansum(scan)) == (frames.shape, frames.sum())
    for axis in 3, (0, 0):
        with pytest.raises(ValueError):
            np.sum(scan, axis)
    with pytest.raises(TypeError, match="numpy.sum"):
        scan.sum(axis=0)


def test_sparse_products_do_not_wrap(tmp_path):
    with h5py.File(tmp_path / "bright.h5", "w") as file:
        file["data"] = np.full((2, 30, 30), 200, "u1")
    scan = h5frames.open(tmp_path / "bright.h5")
    same(scan.sparse() @ np.ones(900, bool), np.array([180_000] * 2, "u4"))
    assert scan.sparse(dtype="u1").dtype == np.uint8


def test_skipped_frames_are_not_in_the_array(gappy, frames):
    scan, present = h5frames.open(gappy, missing="skip"), frames[PRESENT]
    assert (scan.shape, len(scan), scan.nbytes) == (present.shape, 10, present.nbytes)
    for key in ..., 4, -1, np.s_[3:6], np.s_[[6, 5, 3], 2], np.s_[[3, 4], [0, 1]]:
        same(scan[key], present[key])
    same(np.array(list(scan)), present)
    same(scan.read(frames=[3, 4, 6]), frames[[3, 6]])
    same(scan.read(frames=scan.frame_numbers() > 8), frames[9:])
    same(scan.read(frames=np.arange(12) > 8), frames[9:])


def test_notebooks(scan, path, tmp_path):
    picture = scan.preview()
    assert isinstance(picture, bytes) and picture._repr_png_() == picture and picture[1:4] == b"PNG"
    assert h5frames.File(path)._ipython_key_completions_() == ["entry", "x", "xy"]
    with h5py.File(tmp_path / "table.h5", "w") as file:
        file["table"] = np.zeros(2, [("x", "f4"), ("y", "f4")])
        file["table"].attrs["units"] = "mm"
    table = h5frames.File(tmp_path / "table.h5")["table"]
    assert table._ipython_key_completions_() == ["x", "y"]
    assert table.attrs._ipython_key_completions_() == ["units"]


@pytest.mark.parametrize("module", [h5frames, h5py])
def test_opening_an_object(module, path, frames):
    with module.File(path) as file:
        dataset = file["entry/data/data"]
        stacks = [h5frames.open(source) for source in (dataset, file["entry"], file)]
        assert len(h5frames.open([dataset, path])) == 24
    for stack in stacks:
        same(stack[:], frames)
    with pytest.raises(ValueError, match="closed"):
        h5frames.open(dataset)
    with module.File(io.BytesIO(path.read_bytes())) as file, pytest.raises(ValueError, match="on disk"):
        h5frames.open(file["entry/data/data"])
