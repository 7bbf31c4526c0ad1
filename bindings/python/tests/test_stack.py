"""Opening, describing, reading and reducing."""

import errno
import inspect
import io
import pickle
import subprocess
import sys

import h5frames
import h5py
import numpy as np
import pytest
from helpers import PRESENT, is_decoded_in_place, same


def test_the_eiger_scan(fixtures):
    scan = h5frames.open(fixtures / "eiger/scan_master.h5")
    with h5py.File(fixtures / "eiger/scan_master.h5") as file:
        frames = np.concatenate([file[f"entry/data/data_{i:06}"][:] for i in (1, 2, 3)])
        detector = file["entry/instrument/detector"]
        flags = detector["detectorSpecific/pixel_mask"][:]
        beam = detector["beam_center_y"][()], detector["beam_center_x"][()]
    same(scan[:], frames)
    same(scan.pixel_mask, flags)
    same(scan.mask, flags & 0xFFFF != 0)
    same(scan.sum(), frames.sum(0, "u8", where=~scan.mask & (frames != 2**32 - 1)))
    same(scan.sum(frames=0, no_file_mask=True, markers=False), frames[0].astype("u8"))
    assert scan.geometry.beam_center == scan.info["beam_center"] == pytest.approx(beam)
    assert scan.center(size=8, center="beam") == scan.center(center="beam") == tuple(map(int, beam))
    assert scan.center() is None
    assert scan.info["mask"]["flagged_pixels"] == scan.mask.sum()
    assert [(source["start"], source["stop"]) for source in scan.info["sources"]] == [
        (0, 6),
        (6, 12),
        (12, 16),
    ]
    assert repr(scan).endswith("scan_master.h5': 16 frames of 1062 x 1028 uint32>")


def test_the_layouts(tmp_path, frames):
    with h5py.File(tmp_path / "all.h5", "w") as joined:
        for i, frame in enumerate(frames):
            joined[f"point_{i}/data"] = frame
            with h5py.File(tmp_path / f"frame_{i}.h5", "w") as file:
                file["a"], file["b"] = frame, frame + 1
        joined["grid"] = frames.reshape(3, 4, 20, 24)
    same(h5frames.open(tmp_path / "frame_*.h5", "a")[:], frames)
    same(h5frames.open(tmp_path / "all.h5", dataset="/point_*/data")[:], frames)
    pair = [tmp_path / "frame_3.h5", str(tmp_path / "frame_1.h5")]
    same(h5frames.open(pair, ["a", "b"])[:], np.stack([frames[3], frames[1] + 1]))
    grid = h5frames.open(f"{tmp_path}/all.h5::/grid", io="read", threads=1)
    same(grid[:], frames)
    assert (grid.scan_shapes, grid.mask, grid.geometry.distance_m) == ([(3, 4)], None, None)


def test_channels(fixtures):
    with h5py.File(fixtures / "facilities/dectris/nxmx_data_000001.h5") as file:
        first = file["entry/data/data"][0]
    master = fixtures / "facilities/dectris/nxmx_master.h5"
    for index, name in enumerate(h5frames.open(master).info["channels"]):
        same(h5frames.open(master, channel=index)[0], first[index])
        same(h5frames.open(master, channel=name)[0], first[index])


def test_a_file_object(path, frames):
    scan = h5frames.open(io.BytesIO(path.read_bytes()))
    same(pickle.loads(pickle.dumps(scan))[:], frames)


@pytest.mark.parametrize(
    "options, expected",
    [
        ({"frames": None, "size": None}, lambda a: a),
        ({"frames": -1}, lambda a: a[-1:]),
        ({"frames": slice(9, 99)}, lambda a: a[9:]),
        ({"frames": range(8, 1, -3)}, lambda a: a[8:1:-3]),
        ({"frames": [5, -12, 5]}, lambda a: a[[5, 0, 5]]),
        ({"frames": []}, lambda a: a[:0]),
        ({"frames": np.arange(12) % 5 == 0}, lambda a: a[::5]),
        ({"frames": "0:4:2,10:"}, lambda a: a[[0, 2, 10, 11]]),
        ({"shard": (1, 3)}, lambda a: a[4:8]),
        ({"shard": "2/3"}, lambda a: a[8:]),
        ({"roi": np.s_[2:-3:2, -5:]}, lambda a: a[:, 2:-3:2, -5:]),
        ({"roi": ((2, 5), (0, 9))}, lambda a: a[:, 2:5, :9]),
        ({"roi": np.s_[3, :]}, lambda a: a[:, 3:4]),
        ({"roi": np.s_[-2, -1]}, lambda a: a[:, -2:-1, -1:]),
        ({"roi": "2:5,3:"}, lambda a: a[:, 2:5, 3:]),
        ({"size": np.int64(4)}, lambda a: a[:, 8:12, 10:14]),
        ({"size": "4x2", "center": "5,6"}, lambda a: a[:, 3:7, 5:7]),
        (
            {"size": (4, 6), "center": np.array([0, 3])},
            lambda a: np.pad(a[:, :2, :6], [(0, 0), (2, 0), (0, 0)]),
        ),
        ({"size": 3, "center": "auto"}, lambda a: a[:, 6:9, 13:16]),
        ({"dtype": float}, lambda a: a.astype("f8")),
        ({"dtype": np.float16}, lambda a: a.astype("f2")),
        ({"bin": 2}, lambda a: a.reshape(12, 10, 2, 12, 2).sum((2, 4), "u4")),
        ({"sum_frames": 4}, lambda a: a.reshape(3, 4, 20, 24).sum(1, "u4")),
        ({"transpose": True, "flip_ud": True}, lambda a: a.swapaxes(1, 2)[:, ::-1]),
        ({"flip_lr": True, "fftshift": True}, lambda a: np.fft.fftshift(a[..., ::-1], (1, 2))),
        ({"sqrt": True}, lambda a: np.sqrt(a, dtype="f4")),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_options(scan, frames, options, expected):
    same(scan.read(**options), expected(frames))
    same(scan.to_dask(block_size=2000, **options).compute(), expected(frames))
    assert is_decoded_in_place(scan.read(**options))


def test_masks(scan, frames, tmp_path):
    mask = np.random.default_rng(3).random((24, 20)).T < 0.2
    np.save(tmp_path / "good.npy", ~mask)
    valid = np.zeros(frames.shape, bool)
    same(scan.read(mask=mask, invalid="nan", valid_out=valid), np.where(mask, np.float32("nan"), frames))
    same(valid, np.broadcast_to(~mask, frames.shape))
    same(scan.read(mask=tmp_path / "good.npy", invert_mask=True, invalid="zero"), frames * ~mask)
    valid = np.zeros(mask.shape, bool)
    same(scan.sum(mask=mask * 2, valid_out=valid), frames.sum(0, "u8") * ~mask)
    same(valid, ~mask)


def test_cache(scan, frames, tmp_path):
    for _ in range(2):
        same(scan.read(cache=tmp_path, flip_ud=True), frames[:, ::-1])
        assert any(tmp_path.iterdir())


def test_out(scan, frames, tmp_path):
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", "f4", (14, 20, 24))
    part = out[1:13]
    assert scan.read(out=part) is part
    same(np.asarray(out), np.pad(frames, [(1, 1), (0, 0), (0, 0)]).astype("f4"))


def test_unsuitable_outputs(scan, frames):
    good = np.zeros(frames.shape, "u1")
    for out, words in [
        (np.zeros((12, 24, 20), "u2"), "shape"),
        (np.zeros(frames.shape, "u2", order="F"), "contiguous"),
        (np.zeros(frames.shape, ">u2"), "byte order"),
        (np.zeros(frames.shape, object), "no type"),
        (np.zeros(frames.nbytes + 1, "u1")[1:].view("u2").reshape(frames.shape), "aligned"),
        (frames, "writeable"),
    ]:
        with pytest.raises(ValueError, match=words):
            scan.read(out=out)
    with pytest.raises(ValueError, match="holds uint8"):
        scan.read(out=good, dtype="f4")
    with pytest.raises(ValueError, match="overlaps"):
        scan.read(out=good, valid_out=good.view(bool))


def test_reductions(scan, frames):
    same(scan.sum(), frames.sum(0, "u8"))
    same(scan.sum(op="mean"), frames.mean(0))
    np.testing.assert_array_equal(scan.sum(op="max", frames="3:"), frames[3:].max(0))
    assert scan.preview().startswith(b"\x89PNG")


def test_stats(scan, frames):
    stats, picked = scan.stats(frames=[7, 2], with_=["/x", "xy"]), frames[[7, 2]]
    total = picked.sum((1, 2))
    expected = {
        "frame": [7, 2],
        "total": total,
        "max": picked.max((1, 2)),
        "nonzero": np.count_nonzero(picked, (1, 2)),
        "invalid": [0, 0],
        "com_row": picked.sum(2) @ np.arange(20) / total,
        "com_col": picked.sum(1) @ np.arange(24) / total,
        "/x": [1.75, 0.5],
        "xy[0]": [14, 4],
        "xy[1]": [15, 5],
    }
    assert list(stats) == list(expected)
    for name, column in expected.items():
        np.testing.assert_allclose(stats[name], column, rtol=1e-12)


@pytest.mark.parametrize("by_pixel", [False, True])
@pytest.mark.parametrize("threshold", [0, 2, 1000])
def test_sparse(scan, frames, by_pixel, threshold):
    matrix = scan.sparse(threshold=threshold, by_pixel=by_pixel)
    assert matrix.format == ("csc" if by_pixel else "csr")
    assert not matrix.nnz or is_decoded_in_place(matrix.data) and is_decoded_in_place(matrix.indices)
    matrix.check_format()
    same(matrix.toarray(), (frames * (frames > threshold)).reshape(12, -1).astype("u4"))


def test_missing_frames(gappy, frames):
    scan = h5frames.open(gappy)
    with pytest.raises(h5frames.MissingDataError, match="gappy.h5.*frame 4.*missing=") as raised:
        scan.read()
    copy = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(copy, OSError) and (copy.file, copy.frame) == (str(gappy), 4)
    same(scan.read(missing="skip"), frames[PRESENT])
    assert scan.frame_numbers(missing="skip").tolist() == PRESENT
    assert not scan.read(missing="fill")[4:6].any()
    assert scan.info["missing_frames"] == 2
    assert [(fault["start"], fault["stop"], fault["kind"]) for fault in scan.check()] == [(4, 6, "missing")]


@pytest.mark.parametrize(
    "options, error, words",
    [
        ({"frames": 12}, IndexError, "12 is out of range"),
        ({"frames": [-13]}, IndexError, "-13 is out of range"),
        ({"frames": range(13)}, IndexError, "out of range"),
        ({"frames": [True]}, IndexError, "12 frames"),
        ({"frames": [0.5]}, TypeError, "integers"),
        ({"roi": np.s_[:21, :]}, IndexError, "rows"),
        ({"roi": np.s_[20, :]}, IndexError, "rows"),
        ({"roi": np.s_[:2]}, ValueError, "rows and columns"),
        ({"roi": np.s_[:2, :2], "size": 2}, ValueError, "together"),
        ({"center": (1, 1)}, ValueError, "needs a size"),
        ({"center": (1.5, 1), "size": 2}, TypeError, "center takes integers"),
        ({"center": "beam", "size": 2}, ValueError, "no beam centre"),
        ({"size": -1}, ValueError, "size"),
        ({"bin": 7}, ValueError, "binned by 7"),
        ({"shard": (3, 3)}, ValueError, "no shard"),
        ({"dtype": "i1"}, ValueError, "int8"),
        ({"invalid": "one"}, ValueError, "zero or nan"),
        ({"markers": "maybe"}, ValueError, "markers"),
        ({"mask": np.ones((2, 2))}, ValueError, "shape"),
        ({"centre": (1, 1)}, TypeError, "centre"),
    ],
)
def test_wrong_options(scan, options, error, words):
    with pytest.raises(error, match=words):
        scan.read(**options)


def test_errors_on_opening(fixtures, path):
    with pytest.raises(FileNotFoundError, match="^absent.h5: ") as raised:
        h5frames.open("absent.h5")
    assert raised.value.errno == errno.ENOENT
    with pytest.raises(KeyError, match="/nothing"):
        h5frames.open(path, "/nothing")
    with pytest.raises(h5frames.DataError, match="text.h5"):
        h5frames.open(fixtures / "hostile/text.h5")
    with pytest.raises(h5frames.DataError, match="frame_pixels"):
        h5frames.open(path, limit={"frame_pixels": 10})
    with pytest.raises(ValueError, match="dataset="):
        h5frames.open(fixtures / "facilities/ambiguous.nxs")
    with pytest.raises(ValueError, match="no file"):
        h5frames.open([])


def test_allow(path, frames, tmp_path):
    with h5py.File(tmp_path / "link.h5", "w") as file:
        file["data"] = h5py.ExternalLink(path, "entry/data/data")
    with pytest.raises(PermissionError, match="allow"):
        h5frames.open(tmp_path / "link.h5", "data")
    same(h5frames.open(tmp_path / "link.h5", "data", allow=path.parent)[:], frames)


def test_progress(scan, capsys):
    calls = []
    scan.sum(progress=lambda *call: calls.append(call))
    assert calls == sorted(calls) and calls[-1] == (12, 12)
    assert capsys.readouterr().err == ""
    scan.read(progress=True)
    bar = capsys.readouterr().err
    assert "12/12 frames" in bar and bar.count("\n") == 1


def test_import_is_light():
    code = "import sys, h5frames; assert not {'scipy', 'dask', 'h5py'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_option_of_the_library_is_a_keyword():
    keywords = h5frames.Options.__annotations__.keys() | inspect.signature(h5frames.open).parameters.keys()
    assert {spec["name"] for spec in h5frames._h5frames.options()} <= keywords


def test_the_spellings_of_the_command_line_work(scan):
    same(
        scan.read(size="4,6", markers="yes", shard="1/2"), scan.read(size=(4, 6), markers=True, shard=(1, 2))
    )
