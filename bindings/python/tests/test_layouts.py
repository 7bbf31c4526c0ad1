"""Every result is NumPy's, whatever the chunks, the codec and the mappings."""

import h5frames
import h5py
import hdf5plugin
import numpy as np
import pytest
from helpers import same

CODECS = {
    "none": {},
    "gzip": {"compression": "gzip", "shuffle": True},
    "bitshuffle": dict(hdf5plugin.Bitshuffle()),
}
SHAPE = (70, 130, 300)
CHUNKS = [(1, 130, 300), (9, 130, 300), (1, 17, 33), (16, 16, 16), (70, 1, 300), (70, 130, 1), (33, 4, 4)]


def write(path, frames, **storage):
    with h5py.File(path, "w") as file:
        file.create_dataset("d", data=frames, **storage)
    return path


@pytest.fixture(scope="module")
def counts():
    return np.random.default_rng(3).poisson(2, SHAPE).astype("u2")


def check_results(path, frames):
    picks = np.random.default_rng(4).integers(0, len(frames), 40)
    scan = h5frames.open(path, dataset="d", threads=3)
    for source in scan, h5frames.File(path, threads=3)["d"]:
        for key in (..., np.s_[3:, 5:90, 7:40], np.s_[:, 100], np.s_[::3, ::2, ::5], picks, (picks, 2)):
            same(source[key], frames[key])
        for index in [*range(20), 69, 0]:
            same(source[index], frames[index])
    same(scan.read(dtype="f4", invalid="nan"), frames.astype("f4"))
    same(scan.read(sum_frames=5, bin=2), frames.reshape(14, 5, 65, 2, 150, 2).sum((1, 3, 5), "u4"))
    same(np.concatenate(list(scan.batches(8))), frames)
    same(scan.sum(), frames.sum(0, "u8"))
    same(scan.stats()["total"], frames.sum((1, 2), "u8"))
    same(scan.sparse(threshold=6).toarray(), np.where(frames > 6, frames, 0).reshape(70, -1).astype("u4"))
    assert not scan.check()


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("chunks", CHUNKS)
def test_any_chunks(tmp_path, counts, chunks, codec):
    check_results(write(tmp_path / "t.h5", counts, chunks=chunks, **CODECS[codec]), counts)


@pytest.mark.parametrize(
    "parts",
    [
        [np.s_[first::23] for first in range(23)],
        [np.s_[:, row] for row in range(130)],
        [np.s_[:, :, first::7] for first in range(7)],
        [np.s_[first::2, top : top + 65] for first in range(2) for top in (0, 65)],
        [np.s_[:50], np.s_[20:, :100], np.s_[30:, 60:]],
    ],
    ids=["interleaved", "rows", "columns", "modules", "overlapping"],
)
def test_any_mappings(tmp_path, counts, parts):
    layout, frames = h5py.VirtualLayout(SHAPE, "u2"), counts.copy()
    with h5py.File(tmp_path / "t.h5", "w") as file:
        for number, part in enumerate(parts):
            frames[part] = counts[part] + number
            chunks = (1, *frames[part].shape[1:])
            source = file.create_dataset(
                f"parts/{number}", data=frames[part], chunks=chunks, **CODECS["bitshuffle"]
            )
            layout[part] = h5py.VirtualSource(".", source.name, source.shape)
        file.create_virtual_dataset("d", layout)
    check_results(tmp_path / "t.h5", frames)


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "i2", "i4", "u8"])
@pytest.mark.parametrize(
    ("shape", "block"), [((37, 259), 0), ((150, 1030), 0), ((64, 512), 1032), ((9, 300), 8)]
)
def test_sums_and_hits_on_bit_planes(tmp_path, dtype, shape, block):
    """The shapes leave short blocks and raw tails. Some pixels are markers, some masked, and some very bright."""
    random = np.random.default_rng(5)
    highest = min(np.iinfo(dtype).max, 2**40)
    marker = -1 if dtype[0] == "i" else np.iinfo(dtype).max
    frames = random.poisson(0.01, (75, *shape)).astype(dtype)
    frames[5] = 0
    frames[40:43] = random.poisson(3, shape)
    frames[:, 3, 5:9] = highest - 2
    frames[:, :, 100] = frames[7, 8, 9] = frames[:, -1, -1] = marker
    frames[:, -1, -2] = 3
    mask = random.random(shape) < 0.1
    storage = hdf5plugin.Bitshuffle(nelems=block)
    scan = h5frames.open(write(tmp_path / "t.h5", frames, chunks=(1, *shape), **storage))
    labels = random.integers(0, 4, shape)
    for options, is_valid in [({}, True), ({"mask": mask}, ~mask)]:
        options["markers"] = True
        valid = np.where((frames != marker) & is_valid, frames, 0).astype(dtype[0] + "8")
        same(scan.sum(**options), valid.sum(0))
        same(scan.sum(roi=np.s_[2:, 1:258], frames="3::2", **options), valid[3::2, 2:, 1:258].sum(0))
        for threshold in 0, 1:
            found = scan.sparse(threshold=threshold, **options).toarray().reshape(valid.shape)
            np.testing.assert_array_equal(found, np.where(valid > threshold, valid, 0))
        same(scan.project(labels, **options), np.stack([valid[:, labels == k].sum(1) for k in (1, 2, 3)], 1))


def test_a_doubtful_value_is_not_summed_unasked(tmp_path):
    frames = np.ones((40, 64, 512), "u2")
    frames[33, 60, 7] = 65535
    scan = h5frames.open(write(tmp_path / "t.h5", frames, chunks=(1, 64, 512), **CODECS["bitshuffle"]))
    with pytest.raises(ValueError, match="65535"):
        scan.sum()
    same(scan.sum(markers=False), frames.sum(0, "u8"))


def test_sorting_by_pixel_spills_many_runs(tmp_path, counts):
    matrix = h5frames.open(write(tmp_path / "t.h5", counts)).sparse(by_pixel=True, memory=1)
    same(matrix.toarray(), counts.reshape(70, -1).astype("u4"))
    rises = np.diff(matrix.indices) > 0
    assert np.delete(rises, matrix.indptr[1:-1] - 1).all()


@pytest.mark.parametrize("codec", CODECS)
def test_the_cache_of_chunks_does_not_outlive_their_file(tmp_path, counts, codec):
    storage = {"chunks": (16, 16, 16), **CODECS[codec]}
    dataset = h5frames.File(path := write(tmp_path / "t.h5", counts, **storage))["d"]
    for index in range(5):
        same(dataset[index], counts[index])
    with h5py.File(path, "r+") as file:
        file["d"][...] = counts + 1
    with pytest.raises(h5frames.DataError, match="changed"):
        dataset[5]


def test_a_small_file_cannot_ask_for_endless_fill_values(tmp_path):
    """One deep chunk makes every frame present."""
    with h5py.File(tmp_path / "t.h5", "w") as file:
        dataset = file.create_dataset(
            "d", (2**16, 2**13, 2**13), "u2", chunks=(2**16, 8, 8), compression="gzip"
        )
        dataset[:, 0, 0] = 1
    scan = h5frames.open(tmp_path / "t.h5", limit={"fill_bytes": 10**8})
    for result in scan.stats, scan.sum, scan.check:
        with pytest.raises(h5frames.DataError, match="fill_bytes"):
            result()
    assert scan[:, 0, :2].sum() == 2**16


def test_one_long_unit_of_work_can_be_cancelled(tmp_path):
    chunk = np.ones((2000, 1, 512), "u2")
    with h5py.File(tmp_path / "t.h5", "w") as file:
        dataset = file.create_dataset("d", (2000, 2000, 512), "u2", chunks=chunk.shape, compression="gzip")
        dataset[:, :1] = chunk
        stored = dataset.id.read_direct_chunk((0, 0, 0))[1]
        for row in range(1, 2000):
            dataset.id.write_direct_chunk((0, row, 0), stored)
    heard = []

    def cancel(done, total):
        heard.append(done)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        h5frames.open(tmp_path / "t.h5").stats(progress=cancel)
    assert heard == [0]


@pytest.mark.parametrize("size", [3, 5, 12, 16, 27])
def test_shuffled_records_of_any_size(tmp_path, size):
    records = np.random.default_rng(size).integers(0, 256, (1500, size), "u1").view(f"V{size}")[:, 0]
    dataset = h5frames.File(write(tmp_path / "t.h5", records, chunks=(700,), **CODECS["gzip"]))["d"]
    assert dataset[3:].tobytes() == records[3:].tobytes()
