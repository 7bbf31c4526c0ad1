"""Dark and flat images, and the variance, against NumPy."""

import pickle

import h5frames
import h5py
import hdf5plugin
import numpy as np
import pytest
from helpers import same

SHAPE = (150, 260)
MARKER = 2**32 - 1


def write(path, values, **storage):
    with h5py.File(path, "w") as file:
        storage = storage or {"chunks": (1, *values.shape[1:]), "compression": "gzip"}
        file.create_dataset("data", data=values, **storage)
    return path


def near(actual, expected, rtol=2e-6):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=rtol / 2)


@pytest.fixture(scope="module")
def lit(tmp_path_factory):
    """Three files, and the corrected frames with NaN where they are invalid."""
    folder = tmp_path_factory.mktemp("lit")
    random = np.random.default_rng(3)
    data, darks, flats = (
        random.integers(low, low + 50, (n, *SHAPE), "u4") for low, n in [(200, 6), (0, 3), (900, 4)]
    )
    data[2, 9, 9] = darks[:, 7, 7] = darks[0, 8, 8] = MARKER
    flats[:, 5, 5] = 0
    flats[:, 6, 6] = darks[:, 6, 6] = 40
    for name, values in {"data": data, "darks": darks, "flats": flats}.items():
        write(folder / f"{name}.h5", values, chunks=(1, *SHAPE), **hdf5plugin.Bitshuffle())
    data, darks, flats = (np.ma.masked_equal(values, MARKER).astype("f8") for values in (data, darks, flats))
    dark, flat = darks.mean(0).filled(np.nan), flats.mean(0).filled(np.nan)
    divisor = np.where(flat > dark, flat - dark, np.nan)
    options = {"dark": folder / "darks.h5", "flat": f"{folder}/flats.h5::/data"}
    return h5frames.open(folder / "data.h5"), options, (data.filled(np.nan) - dark) / divisor, (dark, flat)


def test_both_images(lit):
    scan, options, expected, _ = lit
    valid = np.empty(expected.shape, bool)
    frames = scan.read(valid_out=valid, **options)
    assert frames.dtype == np.float32 and (~valid).sum() == 3 * 6 + 1
    near(frames, np.nan_to_num(expected))
    same(valid, ~np.isnan(expected))
    near(scan.read(invalid="nan", **options), expected)


def test_either_image_alone(lit):
    scan, _, _, (dark, flat) = lit
    data = scan.read(invalid="nan")
    near(scan.read(dark=dark, invalid="nan"), data - dark)
    near(scan.read(flat=flat, invalid="nan"), data / np.where(flat > 0, flat, np.nan))


def test_every_form_of_an_image(lit, tmp_path):
    scan, options, expected, (dark, _) = lit
    darks = h5frames.open(options["dark"])
    np.save(tmp_path / "dark.npy", dark)
    write(tmp_path / "image.h5", dark, chunks=True)
    for form in dark, darks, darks.read(invalid="nan"), tmp_path / "dark.npy", tmp_path / "image.h5":
        near(
            scan.read(dark=form, flat=options["flat"], invalid="nan", roi="3:20:2,1:99:3"),
            expected[:, 3:20:2, 1:99:3],
        )


def test_it_comes_before_every_other_step(lit):
    scan, options, expected, _ = lit
    zeroed = np.nan_to_num(expected)
    bins = zeroed.reshape(3, 2, 75, 2, 130, 2).sum((1, 3, 5))
    near(scan.read(bin=2, sum_frames=2, sqrt=True, transpose=True, **options), np.sqrt(bins).swapaxes(1, 2))
    padded = np.pad(zeroed, ((0, 0), (6, 0), (3, 0)))
    near(scan.read(size=20, center=(4, 7), **options), padded[:, :20, :20])
    near(scan.sum(**options), zeroed.sum(0))
    near(scan.sum(op="max", **options), zeroed.max(0))
    near(scan.stats(**options)["total"], zeroed.sum((1, 2)))
    near(scan.sparse(**options).toarray(), zeroed.reshape(6, -1))
    patch = np.pad(np.ones((9, 20), bool), ((3, 138), (4, 236)))
    near(scan.project(patch, **options)[:, 0], zeroed[:, patch].sum(1))
    near(scan.project(patch, lazy=True, **options).compute()[:, 0], zeroed[:, patch].sum(1))
    near(np.concatenate(list(scan.batches(4, **options))), zeroed)
    diagonal = np.eye(*SHAPE, dtype=bool)
    near(scan.read(pixels=diagonal, **options), zeroed[:, diagonal])


def test_the_centre_is_that_of_the_corrected_frames(tmp_path):
    data = np.full((2, 30, 40), 1000, "u2")
    data[:, 7, 31] += 5
    scan = h5frames.open(write(tmp_path / "data.h5", data))
    assert scan.center(size=4, center="auto", dark=np.full((30, 40), 1000)) == (7, 31)


@pytest.mark.parametrize(
    "dtype, offset", [("u1", 9), ("i2", -900), ("u4", 4e9), ("i8", -1e14), ("f2", 9), ("f8", 1e14)]
)
def test_an_offset_costs_no_precision(tmp_path, dtype, offset):
    signal = np.arange(24).reshape(2, 3, 4)
    scan = h5frames.open(write(tmp_path / "data.h5", (signal + offset).astype(dtype)), "data")
    same(scan.read(dark=np.full((3, 4), offset + 0.5)), (signal - 0.5).astype("f4"))


def test_the_cache_tells_images_apart(lit, tmp_path):
    scan, _, _, (dark, _) = lit
    for image in dark, dark + 1, dark:
        same(scan.read(dark=image, cache=tmp_path), scan.read(dark=image))


def test_only_the_window_of_a_source_is_decoded(tmp_path):
    data = np.arange(2 * 8 * 8, dtype="u2").reshape(2, 8, 8)
    scan = h5frames.open(write(tmp_path / "data.h5", data))
    dark = write(tmp_path / "dark.h5", np.ones_like(data), chunks=(1, 4, 8), compression="gzip")
    with h5py.File(dark, "r+") as file:
        file["data"].id.write_direct_chunk((1, 4, 0), b"not deflate")
    same(scan.read(dark=dark, roi="1:4,:"), data[:, 1:4].astype("f4") - 1)
    assert len(scan.frame_numbers(dark=dark)) == 2
    with pytest.raises(h5frames.DataError, match="dark image"):
        scan.read(dark=dark)


def test_blocks_and_batches_do_not_read_the_images_again(lit, tmp_path):
    scan, options, expected, (dark, _) = lit
    options = {
        **options,
        "dark": write(tmp_path / "dark.h5", dark[None]),
        "invalid": "nan",
        "roi": "2:30,4:50",
    }
    lazy = pickle.loads(pickle.dumps(scan.to_dask(block_size=1, **options)))
    batches = scan.batches(2, **options)
    options["dark"].unlink()
    assert (lazy.numblocks[0], lazy.dtype) == (6, np.float32)
    near(lazy.compute(), expected[:, 2:30, 4:50])
    near(np.concatenate(list(batches.restart())), expected[:, 2:30, 4:50])


@pytest.mark.parametrize("layout", ["image_key", "exchange"])
def test_the_scans_own_images(tmp_path, layout):
    random = np.random.default_rng(7)
    darks, flats, data = (random.integers(low, low + 50, (4, 9, 11), "u2") for low in (0, 900, 200))
    with h5py.File(tmp_path / "tomogram.h5", "w") as file:
        if layout == "exchange":
            file.create_group("exchange").update(data=data, data_dark=darks, data_white=flats)
        else:
            detector = file.create_group("entry/instrument/detector")
            detector["data"] = np.concatenate([darks, flats[:2], data[:1], flats[2:], data[1:]])
            detector["image_key"] = [2, 2, 2, 2, 1, 1, 0, 1, 1, 0, 0, 0]
    scan = h5frames.open(tmp_path / "tomogram.h5")
    options = {"dark": "auto", "flat": "auto", "roi": "2:5,:"}
    dark, flat = darks.mean(0), flats.mean(0)
    expected = ((data - dark) / (flat - dark))[:, 2:5]
    near(scan.read(**options), expected)
    near(scan.read(shard=(1, 2), **options), expected[2:])
    near(scan.to_dask(block_size=1, **options).compute(), expected)
    near(scan.to_dask(block_size=1, frames="flats", dark="auto").compute(), (flats - dark).astype("f4"))


def test_images_that_do_not_suit(lit, path):
    scan = lit[0]
    for image in np.ones((150, 259)), np.ones(260), np.ones((0, *SHAPE)), path:
        with pytest.raises(ValueError, match="shape.*flat image"):
            scan.read(flat=image)
    with pytest.raises(FileNotFoundError):
        scan.read(dark="absent.h5")
    with pytest.raises(ValueError, match="dark"):
        scan.read(dark="auto")


STORAGE = [
    {"chunks": (1, *SHAPE), **hdf5plugin.Bitshuffle()},
    {"chunks": (7, 40, 100), "compression": "gzip", "compression_opts": 1},
]
OFFSETS = [
    ("u1", 9),
    ("i2", -900),
    ("u4", 4 * 10**9),
    ("i4", -(2**31)),
    ("u8", 2**63),
    ("i8", -(2**62)),
    ("f4", 10**6),
    ("f8", 10**15),
]


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("dtype, offset", OFFSETS)
def test_variance(tmp_path, storage, dtype, offset):
    signal = np.random.default_rng(4).integers(0, 100, (70, *SHAPE))
    scan = h5frames.open(
        write(tmp_path / "data.h5", signal.astype(dtype) + np.array(offset, dtype), **storage)
    )
    variance = scan.sum(op="var", threads=1)
    near(variance, signal.var(0), 1e-12)
    same(scan.sum(op="var", threads=5), variance)


@pytest.mark.parametrize("dtype, invalid", [("u4", MARKER), ("f4", np.nan)])
def test_variance_leaves_invalid_pixels_out(tmp_path, dtype, invalid):
    random = np.random.default_rng(5)
    data = np.ma.masked_array(
        random.uniform(1e5, 2e5, (90, *SHAPE)).astype(dtype), random.random((90, *SHAPE)) < 0.1
    )
    data[:40, 1] = data[:, 2, 3] = data[1:, 4, 5] = np.ma.masked
    scan = h5frames.open(write(tmp_path / "data.h5", data.filled(invalid), **STORAGE[0]))
    data = data.astype("f8")
    variance = scan.sum(op="var", threads=1)
    near(variance, data.var(0).filled(np.nan), 1e-12)
    same(scan.sum(op="var", threads=6), variance)
    bins = np.ma.masked_invalid(data.filled(np.nan).reshape(90, 75, 2, 130, 2).sum((2, 4)))
    near(scan.sum(op="var", bin=2, flip_ud=True), bins.var(0).filled(np.nan)[::-1], 1e-10)
    assert np.isnan(scan.sum(op="var", frames=[])).all()
