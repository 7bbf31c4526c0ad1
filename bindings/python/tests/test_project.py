"""Weighted sums, against NumPy."""

import math
import os
import pickle
import subprocess
import sys

import dask
import h5frames
import h5py
import hdf5plugin
import numpy as np
import pytest
import scipy.sparse
from helpers import PRESENT, same

SHAPE = (45, 150)
PIXELS = math.prod(SHAPE)
ROWS, COLUMNS = np.indices(SHAPE)
RADIUS = np.hypot(ROWS - 20, COLUMNS - 70)
LABELS = np.where(RADIUS < 60, RADIUS // 7 + 1, 0).astype("i4")


def write(path, data, chunks=None, mask=None, **storage):
    storage = storage or hdf5plugin.Bitshuffle(nelems=512)
    with h5py.File(path, "w") as file:
        file.create_dataset("entry/data/data", data=data, chunks=chunks or (1, *data.shape[1:]), **storage)
        if mask is not None:
            file["entry/instrument/detector/pixel_mask"] = mask.astype("u4")
    return h5frames.open(path)


def counts(dtype, frames=37, shape=SHAPE):
    """Some frames are bright and some nearly empty, and two neighbouring hits are common in both."""
    rng = np.random.default_rng(0)
    is_lit = rng.random((frames, *shape)) < np.where(np.arange(frames) % 19 < 2, 0.6, 0.002)[:, None, None]
    is_lit[:, :, 1:] |= is_lit[:, :, :-1]
    if np.dtype(dtype).kind == "f":
        return (is_lit * rng.normal(0, 100, is_lit.shape)).astype(dtype)
    info = np.iinfo(dtype)
    return is_lit * rng.integers(max(info.min, -(2**50)), min(info.max, 2**50), is_lit.shape, dtype)


def assert_near(got, data, stack):
    data, stack = data.reshape(len(data), -1).astype("f8"), stack.reshape(len(stack), -1).astype("f8")
    assert (got.shape, got.dtype) == ((len(data), len(stack)), np.float64)
    assert (abs(got - data @ stack.T) <= 1e-6 * (abs(data) @ abs(stack.T))).all()


def by_label(data, labels):
    wide = data.astype(data.dtype.kind + "8")
    return np.stack([wide[:, labels == label].sum(1) for label in range(1, labels.max() + 1)], 1)


def random_stack(count=3):
    rng = np.random.default_rng(1)
    return rng.normal(size=(count, *SHAPE)) * (rng.random((count, *SHAPE)) < 0.7)


@pytest.fixture(scope="module")
def data():
    return counts("u2")


@pytest.fixture(scope="module")
def stack(tmp_path_factory, data):
    return write(tmp_path_factory.mktemp("project") / "scan.h5", data)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"])
def test_every_type_of_frame(tmp_path, dtype):
    data = counts(dtype)
    scan = write(tmp_path / "t.h5", data)
    weights = random_stack()
    whole = scan.project(weights, markers=False)
    assert_near(whole, data, weights)
    labelled = scan.project(LABELS, markers=False)
    if data.dtype.kind == "f":
        assert_near(labelled, data, np.array([label == LABELS for label in range(1, 10)]))
    else:
        same(labelled, by_label(data, LABELS))
    # These are a lone bright frame, a lone dark one, and dark ones without the bright ones beside them.
    for frames in [0], [5], list(range(2, 19)):
        same(scan.project(weights, markers=False, frames=frames), whole[frames])
        same(scan.project(LABELS, markers=False, frames=frames), labelled[frames])


@pytest.mark.parametrize("chunks", [(1, 45, 150), (1, 7, 150), (20, 5, 33), (3, 45, 150)])
@pytest.mark.parametrize("storage", [{}, {"compression": "gzip"}])
def test_the_bits_do_not_depend_on_storage_threads_or_shards(tmp_path, chunks, storage):
    data = np.tile(counts("u2"), (1, 4, 5))
    weights = np.tile(random_stack(), (1, 4, 5))
    weights[:, 50:61] = weights[:, :3] = weights[:, :, :9] = 0
    chunks = data[:1].shape if chunks == (1, 45, 150) else chunks
    expected = write(tmp_path / "plain.h5", data).project(weights, threads=1)
    assert_near(expected, data, weights)
    scan = write(tmp_path / "t.h5", data, chunks, **storage)
    same(scan.project(weights, threads=5), expected)
    same(np.concatenate([scan.project(weights, shard=(k, 7)) for k in range(7)]), expected)


@pytest.mark.parametrize("level", ["portable", "avx2", "avx512", "neon"])
def test_the_bits_do_not_depend_on_the_vector_level(tmp_path, data, level):
    scan = write(tmp_path / "t.h5", data)
    np.save(tmp_path / "weights.npy", random_stack())
    code = "import h5frames, numpy; numpy.save('out.npy', h5frames.open('t.h5').project('weights.npy'))"
    subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | {"H5FRAMES_SIMD": level}, check=True
    )
    same(np.load(tmp_path / "out.npy"), scan.project(random_stack()))


@pytest.mark.parametrize(
    "box", [np.s_[0:1, 0:1], np.s_[44:, 149:], np.s_[3:30, 60:70], np.s_[9:10, 5:140], np.s_[:0]]
)
def test_weights_in_a_part_of_the_frame(stack, data, box):
    weights = np.zeros((3, *SHAPE))
    weights[:, *np.index_exp[box]] = random_stack()[:, *np.index_exp[box]] + 9
    assert_near(stack.project(weights), data, weights)
    same(stack.project(weights[0] != 0), data[:, weights[0] != 0].sum(1, "u8")[:, None])


def test_the_form_of_an_array_says_what_it_is(stack, data):
    same(stack.project(LABELS.astype(">u8")), by_label(data, LABELS))
    same(stack.project(np.asfortranarray(LABELS.astype("u1"))), by_label(data, LABELS))
    same(stack.project(np.array([LABELS == 1, LABELS == 2])), by_label(data, LABELS)[:, :2])
    assert_near(stack.project(LABELS.astype("f2")), data, LABELS[None])
    assert_near(stack.project(LABELS[None]), data, LABELS[None])
    assert stack.project(0 * LABELS).shape == (37, 0)
    assert stack.project(LABELS, frames=slice(0)).shape == (0, 9)
    same(stack.project(LABELS, dtype="f4"), by_label(data, LABELS).astype("f4"))


def test_weights_beyond_the_range_of_float32(stack, data):
    weights = np.array([np.exp(-(RADIUS**2) / 20), 1e200 * RADIUS, 1e-200 * RADIUS])
    assert_near(stack.project(weights), data, weights)


def test_a_pixel_without_a_weight_is_not_looked_at(tmp_path):
    data = np.ones((3, *SHAPE), "f4")
    data[:, 20, 70], data[1, 20, 75], data[2, 20, 76] = np.inf, np.inf, np.nan
    ring = (RADIUS > 0) & (RADIUS < 9)
    same(
        write(tmp_path / "t.h5", data).project(2.0 * ring)[:, 0],
        2.0 * (ring.sum() + np.array([0, np.inf, -1])),
    )


def test_a_sum_that_does_not_fit_is_refused(tmp_path):
    scan = write(tmp_path / "t.h5", np.full((2, 4, 4), 2**62, "u8"))
    with pytest.raises(ValueError, match="does not fit"):
        scan.project(np.ones((4, 4), bool))
    same(scan.project(np.ones((4, 4))), np.full((2, 1), 2.0**66))


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil"])
def test_sparse_matrices(tmp_path, stack, data, form):
    weights = random_stack(30)
    matrix = scipy.sparse.coo_array(weights.reshape(30, -1)).asformat(form)
    expected = stack.project(weights)
    assert_near(expected, data, weights)
    same(stack.project(matrix), expected)
    for compressed in [True, False] if form != "lil" else []:
        scipy.sparse.save_npz(tmp_path / "matrix.npz", matrix, compressed)
        same(stack.project(tmp_path / "matrix.npz"), expected)


def test_entries_in_any_order_and_more_than_once(stack, data):
    rng = np.random.default_rng(2)
    parts = rng.random(9000), rng.integers(0, 700, 9000), np.array([0, 10, 10, 9000])
    dense = scipy.sparse.csr_array(parts, (3, PIXELS)).toarray()
    assert_near(stack.project(parts), data, dense)
    members = scipy.sparse.csr_array(np.array([LABELS == 1, LABELS == 2]).reshape(2, -1))
    same(stack.project(members), by_label(data, LABELS)[:, :2])


def test_rings(stack, data):
    same(stack.project(rings=[0, 7, 14, 21], center=(20, 70)), by_label(data, LABELS)[:, :3])
    same(stack.project(rings="0:60:7", center=(20, 70)), by_label(data, LABELS))
    radius = np.hypot(ROWS - 22, COLUMNS - 75)
    same(stack.project(rings=[2.5, 5, np.inf]), by_label(data, np.digitize(radius, [2.5, 5])))
    center = stack.center(size=1, center="auto")
    expected = stack.project(rings=[0, 30], center=center)
    same(stack.project(rings=[0, 30], center="auto", shard=(1, 2)), expected[18:])


@pytest.mark.parametrize("has_norm", [False, True])
@pytest.mark.parametrize("group", [1, 2])
def test_means_leave_invalid_pixels_out(tmp_path, has_norm, group):
    data = counts("u2", 40)
    data[np.arange(30), 21, np.arange(30) // 3 + 66] = 65535
    mask = (ROWS == 9) | (LABELS == 4)
    scan = write(tmp_path / "t.h5", data, (1, 7, 150), mask)
    valid = (~mask & (data != 65535)).reshape(-1, group, PIXELS).all(1)
    summed = data.reshape(-1, group, PIXELS).sum(1) * valid
    norm = 1 / (1 + RADIUS) if has_norm else None
    members = np.array([LABELS.ravel() == label for label in range(1, 10)])
    for weights, matrix in (LABELS, members), ((members * 0.3).reshape(9, *SHAPE), members * 0.3):
        with np.errstate(invalid="ignore"):
            expected = summed @ matrix.T / ((valid * (norm.ravel() if has_norm else 1.0)) @ matrix.T)
        options = {"op": "mean", "norm": norm, "markers": True, "sum_frames": group}
        means = scan.project(weights, **options)
        np.testing.assert_allclose(means, expected, 1e-6)
        assert np.isnan(means[:, 3]).all()
        same(scan.project(weights, frames=slice(4, 4 + group), **options), means[4 // group][None])


def test_masks_corrections_and_missing_frames(stack, data, gappy, frames):
    same(stack.project(LABELS, mask=ROWS < 18), by_label(data * (ROWS >= 18), LABELS))
    dark, flat = RADIUS / 100, RADIUS + 2
    weights = random_stack() * (RADIUS < 15)
    corrected = stack.project(weights, dark=dark, flat=flat)
    assert_near(corrected, stack.read(dark=dark, flat=flat), weights)
    same(stack.project(weights, dark=dark, flat=flat, lazy=True).compute(), corrected)

    everything = np.ones((20, 24), bool)
    same(h5frames.open(gappy).project(everything, missing="skip")[:, 0], frames[PRESENT].sum((1, 2)))
    assert np.isnan(h5frames.open(gappy).project(everything, missing="fill", op="mean")[4:6]).all()
    with pytest.raises(h5frames.DataError, match="missing"):
        h5frames.open(gappy).project(everything)


def test_only_the_blocks_under_weights_are_decoded(tmp_path):
    data = np.random.default_rng(3).poisson(2, (20, 64, 512)).astype("u2")
    write(tmp_path / "t.h5", data)
    with h5py.File(tmp_path / "t.h5") as file:
        start = file["entry/data/data"].id.get_chunk_info(3).byte_offset + 12
    # Each block is one row. All of them are spoiled in one frame, except the three that have weights.
    raw = bytearray((tmp_path / "t.h5").read_bytes())
    for row in range(64):
        length = int.from_bytes(raw[start : start + 4], "big")
        if row not in (5, 6, 41):
            raw[start + 4 : start + 4 + length] = b"\xff" * length
        start += 4 + length
    (tmp_path / "spoiled.h5").write_bytes(raw)
    scan = h5frames.open(tmp_path / "spoiled.h5")
    labels = np.zeros((64, 512), "u1")
    labels[5:7, 100:400], labels[41, 3] = 1, 2
    same(scan.project(labels), by_label(data, labels))
    labels[20, 0] = 1
    with pytest.raises(h5frames.DataError):
        scan.project(labels)


def test_a_lazy_result_and_the_shape_of_a_scan(tmp_path, data):
    write(tmp_path / "t.h5", data[:36])
    scan = h5frames.open(tmp_path / "t.h5", scan_shape=(4, 9))
    expected = by_label(data[:36], LABELS).reshape(4, 9, 9)
    same(scan.project(LABELS), expected)
    with dask.config.set({"array.chunk-size": "100 kB"}):
        lazy = scan.project(LABELS, lazy=True)
        about_the_mass = scan.project(rings=[0, 30], center="auto", lazy=True)
    assert lazy.npartitions > 3 and lazy.dtype == expected.dtype
    same(lazy.compute(), expected)
    same(pickle.loads(pickle.dumps(lazy)).compute(), expected)
    same(about_the_mass.compute(), scan.project(rings=[0, 30], center="auto"))


def with_one(value, image):
    image = image.astype(type(value))
    image[7, 9] = value
    return image


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"weights": LABELS[1:]}, "shape"),
        ({"weights": np.ones((2, 2, *SHAPE))}, "shape"),
        ({"weights": scipy.sparse.eye_array(5)}, "shape"),
        ({"weights": with_one(np.nan, RADIUS)}, "NaN"),
        ({"weights": with_one(np.inf, RADIUS)}, "infinite"),
        ({"weights": with_one(-2, LABELS)}, "label -2 is negative"),
        ({"weights": with_one(2**32 - 1, LABELS)}, "4294967295 sums"),
        ({"weights": with_one(2**22, LABELS), "frames": [0] * 300}, "weighted_sums"),
        ({"weights": ([1.0], [PIXELS], [0, 1])}, "outside"),
        ({"weights": ([1.0], [-1], [0, 1])}, "outside"),
        ({"weights": ([1.0], [0.5], [0, 1])}, "integers"),
        ({"weights": ([1.0], [0, 1], [0, 1])}, "indices"),
        ({"weights": ([1.0], [0], [0, 2])}, "pointers"),
        ({"weights": ([1.0], [0], [])}, "pointers"),
        ({"weights": RADIUS * 1j}, "real numbers"),
        ({}, "either"),
        ({"weights": LABELS, "rings": [0, 1]}, "either"),
        ({"weights": LABELS, "center": (1, 1)}, "only rings"),
        ({"rings": [5]}, "two edges"),
        ({"rings": [5, 5]}, "rise"),
        ({"rings": [0, np.nan]}, "rise"),
        ({"rings": [-1, 5]}, "start at 0"),
        ({"rings": "0:1e9:1e-9"}, "limit"),
        ({"rings": "0:9:0"}, "width"),
        ({"rings": "0:9"}, "START:STOP:WIDTH"),
        ({"rings": [0, 5], "center": (99, 0)}, "outside"),
        ({"weights": LABELS, "op": "max"}, "sum or a mean"),
        ({"weights": LABELS, "norm": RADIUS}, "mean"),
        ({"weights": LABELS, "op": "mean", "norm": RADIUS[1:]}, "shape"),
        ({"weights": LABELS, "op": "mean", "norm": with_one(np.nan, RADIUS)}, "7,9"),
        ({"weights": LABELS, "size": 8}, "window"),
        ({"weights": LABELS, "roi": np.s_[:, :]}, "window"),
        ({"weights": LABELS, "bin": 5}, "binned"),
        ({"weights": LABELS, "flip_ud": True}, "flipped"),
        ({"weights": LABELS, "pixels": LABELS == 1}, "only be read"),
    ],
)
def test_refusals(stack, arguments, words):
    with pytest.raises((ValueError, TypeError, h5frames.DataError), match=words):
        stack.project(**arguments)
