"""Losses, leaks and wrong values that the default settings must rule out."""

import fcntl
import multiprocessing
import os
import shutil
import signal
import time

import h5frames
import h5py
import numpy as np
import pytest
from helpers import same

UNLIMITED, space = h5py.h5s.UNLIMITED, h5py.h5s.create_simple


def numbered(first, count):
    """Each frame holds its own number."""
    return np.arange(first, first + count, dtype="u2")[:, None, None] * np.ones((4, 4), "u2")


def write(path, data, **storage):
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        file.create_dataset("d", data=data, **storage)
    return path


def write_unlimited(path, shape, mappings):
    """Each mapping is the arguments of a hyperslab of the target, a file's name and a selection of the source."""
    with h5py.File(path, "w", libver="latest") as file:
        plist = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        for hyperslab, name, source in mappings:
            target = space(shape, (UNLIMITED, *shape[1:]))
            target.select_hyperslab(*hyperslab)
            plist.set_virtual(target, name, b"d", source)
        h5py.h5d.create(file.id, b"d", h5py.h5t.NATIVE_UINT16, space(shape, (UNLIMITED, *shape[1:])), plist)
    return path


def missing_runs(path):
    return [(fault["start"], fault["stop"]) for fault in h5frames.open(path).check()]


def test_a_short_or_absent_module_makes_frames_missing(tmp_path):
    source = space((0, 4, 4), (UNLIMITED, 4, 4))
    source.select_hyperslab((0, 0, 0), (UNLIMITED, 1, 1), (1, 1, 1), (1, 4, 4))
    modules = [
        (((0, 4 * k, 0), (UNLIMITED, 1, 1), (1, 1, 1), (1, 4, 4)), b"m%d.h5" % k, source) for k in (0, 1)
    ]
    path = write_unlimited(tmp_path / "t.h5", (0, 8, 4), modules)
    write(tmp_path / "m0.h5", numbered(1, 3), maxshape=(None, 4, 4))
    assert missing_runs(path) == [(0, 3)]
    write(tmp_path / "m1.h5", numbered(1, 1), maxshape=(None, 4, 4))
    assert missing_runs(path) == [(1, 3)]
    same(h5frames.open(path).read(missing="skip"), np.ones((1, 8, 4), "u2"))
    with h5py.File(path) as file:
        same(h5frames.File(path)["d"][...], file["d"][...])


@pytest.mark.parametrize("present, gaps", [((0, 1, 3, 4), [(4, 6)]), ((2, 40), [(0, 2), (2, 4)])])
def test_a_gap_among_numbered_sources_makes_frames_missing(tmp_path, present, gaps):
    for k in present:
        write(tmp_path / f"p{k}.h5", numbered(2 * k, 2))
    blocks = ((0, 0, 0), (UNLIMITED, 1, 1), (2, 1, 1), (2, 4, 4))
    path = write_unlimited(tmp_path / "t.h5", (0, 4, 4), [(blocks, b"p%b.h5", space((2, 4, 4)))])
    scan = h5frames.open(path)
    assert (len(scan), missing_runs(path)[:2]) == (2 * present[-1] + 2, gaps)
    same(scan[-2:], numbered(2 * present[-1], 2))
    with h5py.File(path) as file:
        assert h5frames.File(path)["d"].shape == file["d"].shape


@pytest.mark.parametrize(
    "lengths, start, gaps",
    [([4, 2, 4], None, [(6, 8)]), ([0, 4, 4], 101, [(0, 4)]), ([4, 4, 1, 4, 4, 4], None, [(9, 12)])],
)
def test_a_dectris_series_keeps_its_numbers(tmp_path, lengths, start, gaps):
    with h5py.File(path := tmp_path / "master.h5", "w") as master:
        master["entry/instrument/detector/detectorSpecific/nimages"] = 4 * len(lengths)
        for k, length in enumerate(lengths):
            master[f"entry/data/data_{k + 1:06}"] = h5py.ExternalLink(f"{k}.h5", "d")
            if length:
                with h5py.File(write(tmp_path / f"{k}.h5", numbered(4 * k, length)), "a") as file:
                    file["d"].attrs.update({"image_nr_low": start + 4 * k} if start else {})
    scan = h5frames.open(path, missing="skip")
    assert missing_runs(path) == gaps
    assert scan.read()[:, 0, 0].tolist() == scan.frame_numbers().tolist()


@pytest.mark.parametrize(
    "storage", [{}, {"chunks": (10, 4, 4), "compression": "gzip"}, {"chunks": (10, 2, 2)}]
)
@pytest.mark.parametrize("dtype, fill", [("u2", 0), (">i4", -7), ("f4", np.nan)])
def test_check_lists_frames_of_nothing_but_the_fill_value(tmp_path, storage, dtype, fill):
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        data = file.create_dataset("d", (20, 4, 4), dtype, fillvalue=fill, **storage)
        data[:13] = numbered(1, 13)
        data[15, 3, 3] = 5
    found = h5frames.open(path, "d").check()
    assert (found, found.blank) == ([], [range(13, 15), range(16, 20)])


def test_millions_of_gaps_are_counted_but_not_all_listed(tmp_path):
    count = 1 << 20
    every_other = ((0, 0, 0), (count // 2, 1, 1), (2, 1, 1), (1, 2, 2))
    path = write_unlimited(
        tmp_path / "t.h5", (count, 2, 2), [(every_other, b"gone.h5", space((count // 2, 2, 2)))]
    )
    info = h5frames.open(path).info
    assert (info["missing_frames"], len(info["missing"])) == (count, 1000)


def test_an_absolute_name_never_stands_for_another_run(tmp_path):
    layout = h5py.VirtualLayout((6, 4, 4), "u2")
    (old := tmp_path / "old").mkdir()
    for run in range(3):
        name = write(old / f"run{run}/frames.h5", numbered(2 * run, 2))
        layout[2 * run : 2 * run + 2] = h5py.VirtualSource(str(name), "d", (2, 4, 4))
    with h5py.File(old / "run1/all.h5", "w") as file:
        file.create_virtual_dataset("d", layout)
    with pytest.raises(PermissionError, match="allow="):
        h5frames.open(old / "run1/all.h5")[0]
    same(h5frames.open(old / "run1/all.h5", allow=old)[...], numbered(0, 6))

    new = old.rename(tmp_path / "new")
    assert missing_runs(new / "run1/all.h5") == [(0, 2), (4, 6)]
    same(h5frames.open(new / "run1/all.h5")[2:4], numbered(2, 2))
    assert missing_runs((new / "run1").rename(new / "renamed") / "all.h5") == [(0, 2), (2, 4), (4, 6)]


def test_two_files_cannot_share_a_stand_in(tmp_path):
    write(tmp_path / "frames.h5", numbered(0, 2))
    for run in "ab":
        with h5py.File(tmp_path / f"{run}.h5", "w") as file:
            file["d"] = h5py.ExternalLink(f"/nowhere/{run}/frames.h5", "d")
    same(h5frames.open(tmp_path / "a.h5")[...], numbered(0, 2))
    with pytest.raises(PermissionError, match="cannot stand for both"):
        h5frames.open([tmp_path / "a.h5", tmp_path / "b.h5"], "d")


@pytest.fixture
def upload(tmp_path):
    """Writes a file whose values are in a raw file, beside a folder with a secret."""
    (tmp_path / "upload").mkdir(), (tmp_path / "private").mkdir()
    (tmp_path / "private/secret").write_bytes(bytes(range(16)))

    def write_upload(name):
        with h5py.File(tmp_path / "upload/t.h5", "w") as file:
            file.create_dataset("d", (1, 4, 4), "u1", external=[(name, 0, 16)])
        return tmp_path / "upload/t.h5"

    return write_upload


def test_a_symbolic_link_leads_only_into_a_permitted_folder(tmp_path, upload):
    (tmp_path / "upload/file").symlink_to("../private/secret")
    (tmp_path / "upload/folder").symlink_to("../private")
    for name in ("file", "folder/secret"):
        with pytest.raises(PermissionError, match="allow=.*private"):
            h5frames.open(upload(name)).read()
        assert h5frames.open(upload(name), allow=tmp_path / "private").read().tobytes() == bytes(range(16))


@pytest.mark.parametrize("is_deleted", [False, True])
def test_other_descriptors_are_out_of_reach(tmp_path, upload, is_deleted):
    with open(tmp_path / "private/secret") as secret:
        (tmp_path / "upload/link").symlink_to(f"/dev/fd/{secret.fileno()}")
        if is_deleted:
            os.remove(secret.name)
        for name in (str(secret.fileno()), "link"):
            with open(upload(name)) as file, pytest.raises(OSError):
                h5frames.File(f"/dev/fd/{file.fileno()}")["d"][...]


def test_the_prefix_for_raw_files_is_searched(tmp_path, upload, monkeypatch):
    monkeypatch.setenv("HDF5_EXTFILE_PREFIX", "${ORIGIN}/../private")
    assert h5frames.open(upload("secret")).read().tobytes() == bytes(range(16))


def test_a_file_under_a_lease_opens(tmp_path):
    held = os.open(path := write(tmp_path / "t.h5", numbered(0, 2)), os.O_RDWR)
    if (child := os.fork()) == 0:
        signal.signal(signal.SIGIO, lambda *_: os._exit(0))
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        time.sleep(20)
        os._exit(1)
    while fcntl.fcntl(held, fcntl.F_GETLEASE) != fcntl.F_WRLCK:
        time.sleep(0.01)
    os.close(held)
    same(h5frames.open(path)[...], numbered(0, 2))
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i2", "i8"])
def test_the_lowest_value_can_be_the_maximum(tmp_path, dtype):
    lowest = -np.inf if dtype[0] == "f" else np.iinfo(dtype).min
    scan = h5frames.open(write(tmp_path / "t.h5", np.full((2, 1, 1), lowest, dtype)), "d")
    assert scan.sum(op="max").tolist() == [[lowest]]
    assert scan.stats()["max"].tolist() == [lowest] * 2


def test_a_root_is_taken_before_it_is_narrowed(tmp_path):
    scan = h5frames.open(write(tmp_path / "t.h5", np.array([[[1e-50, 1e50]]])))
    same(scan.read(sqrt=True), np.float32([[[1e-25, 1e25]]]))


def settled(path):
    """The cache keeps nothing of a file that could still change without a trace."""
    time.sleep(0.05)
    return path


def test_the_cache_gives_each_result_its_own_bits(tmp_path):
    data = np.random.default_rng(0).normal(size=(70, 40, 50)).astype("f4")
    scan = h5frames.open(settled(write(tmp_path / "t.h5", data, chunks=(7, 10, 50))))
    for _ in range(2):
        for result in (scan.read, scan.sum, lambda **options: scan.stats(**options)["total"]):
            same(result(sqrt=True, cache=tmp_path / "cache"), result(sqrt=True))
    assert list((tmp_path / "cache").glob("*.key"))


def test_the_cache_sees_a_copy_that_keeps_size_and_time(tmp_path):
    for value in (1, 2):
        os.utime(write(tmp_path / "new.h5", numbered(value, 1)), (1e9, 1e9))
        path = settled(shutil.copy2(tmp_path / "new.h5", tmp_path / "t.h5"))
        same(h5frames.open(path).read(cache=tmp_path / "cache"), numbered(value, 1))


def read_and_remove(path):
    cache = path.with_name("cache")
    for k in range(20):
        assert h5frames.open(path).read(cache=cache)[:, 0, 0].tolist() == list(range(500))
        if k % 3 == 0:
            shutil.rmtree(cache, ignore_errors=True)


def test_processes_share_a_cache_that_keeps_being_removed(tmp_path):
    path = settled(write(tmp_path / "t.h5", numbered(0, 500)))
    with multiprocessing.get_context("fork").Pool(4) as pool:
        pool.map(read_and_remove, [path] * 4)
