"""`File` beside h5py."""

import io
from pathlib import Path

import h5frames
import h5py
import numpy as np
import pytest
from helpers import same

COMPOUND = np.dtype([("n", "i2"), ("at", [("x", "f4"), ("y", "f8")]), ("tag", "S3"), ("on", "?")])
VALUES = {
    "scalar": 2.5,
    "flags": np.array([True, False]),
    "flag": True,
    "complex": np.array([[1 + 2j]], "c8"),
    "half": np.arange(3, dtype="f2"),
    "nothing": np.zeros((0, 3)),
    "text": "Ångström",
    "texts": np.array([["a", "bc"]], h5py.string_dtype()),
    "fixed": np.bytes_("abc"),
    "fixeds": np.array([b"a", b"bcd"]),
}


@pytest.fixture(scope="module", params=["earliest", "latest"])
def files(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("file")
    with h5py.File(folder / "other.h5", "w") as file:
        file["far/away"] = [1, 2]
    with h5py.File(folder / "file.h5", "w", libver=request.param) as file:
        group = file.create_group("a/b")
        for name, value in VALUES.items():
            group[name] = group.attrs[name] = value
        group["half"].attrs["units"] = "m"
        file["table"] = np.array([(1, (2, 3), b"ab", True), (4, (5, 6), b"c", False)], COMPOUND)
        file["big"] = np.arange(300, dtype=">i4")
        file["type"] = np.dtype("u2")
        file.create_dataset("packed", data=np.eye(6), maxshape=(None, 6), compression="gzip", shuffle=True)
        file["soft"], file["dangling"] = h5py.SoftLink("/a/b"), h5py.SoftLink("/nowhere")
        file["external"] = h5py.ExternalLink("other.h5", "/far/away")
        file["lost"] = h5py.ExternalLink("absent.h5", "/x")
    with h5frames.File(folder / "file.h5") as ours, h5py.File(folder / "file.h5") as theirs:
        yield ours, theirs


@pytest.mark.parametrize("name", VALUES)
def test_values(files, name):
    ours, theirs = (file["a/b"] for file in files)
    for get in (lambda g: g[name][()], lambda g: g[name][...], lambda g: g.attrs[name]):
        assert type(get(ours)) is type(get(theirs))
        same(get(ours), get(theirs))
    assert (ours[name].shape, ours[name].dtype) == (theirs[name].shape, theirs[name].dtype)


@pytest.mark.parametrize(
    "idiom",
    [
        lambda f: (list(f), len(f), list(f["a/b"].keys()), f.filename, f.mode, f.name),
        lambda f: [
            key in f for key in ("a", "/a/b/text", "a/c", "big/x", "dangling", "lost", "/", ".", "a/", "")
        ],
        lambda f: [(name, type(value).__name__) for name, value in f.items()],
        lambda f: [f.get("dangling"), f.get("lost", 1), f.get("x/y", 2), f.get("x", getlink=True)],
        lambda f: [type(f.get(name, getlink=True)).__name__ for name in f],
        lambda f: (f.get("soft", getlink=True).path, f.get("external", getlink=True).filename),
        lambda f: (
            f["a"]["b"]["/big"].name,
            f["a/b/half"].parent.name,
            f["soft"] == f["a/b"],
            f["a"].file == f,
        ),
        lambda f: (f["external"].name, Path(f["external"].file.filename).name, f["external"][:].tolist()),
        lambda f: (names := [], f.visit(names.append), f["a"].visit(names.append)),
        lambda f: f.visititems(lambda name, node: name if "units" in node.attrs else None),
        lambda f: (sorted(f["a/b"].attrs), dict(f["a/b/half"].attrs), f.attrs.get("x"), "x" in f.attrs),
        lambda f: [getattr(f["packed"], name) for name in ("maxshape", "chunks", "compression", "shuffle")],
        lambda f: [getattr(f["big"], name) for name in ("chunks", "compression", "fletcher32", "is_virtual")],
        lambda f: (f["a/b/text"].asstr()[()], f["a/b/fixeds"].asstr()[:].tolist(), f["type"].dtype),
        lambda f: (f["big"][7:200:9].tolist(), f["big"].astype("f4")[3:5].dtype, list(f["big"])[-1]),
        lambda f: (f["table"].dtype, f["table"][:].tolist(), f["table"][1].tolist(), f["table"]["n", 1]),
        lambda f: (f["table"]["on", "n"].tolist(), f["table"].fields("at")[:1].tolist()),
        lambda f: (out := np.zeros(5), f["big"].read_direct(out, np.s_[4:7], np.s_[1:4]), out.tolist())[2],
    ],
)
def test_idioms(files, idiom):
    assert idiom(files[0]) == idiom(files[1])


def test_errors(files):
    file = files[0]
    for name in "absent", "dangling", "lost":
        with pytest.raises(KeyError):
            file[name]
    with pytest.raises(KeyError, match="no attribute x"):
        file.attrs["x"]
    with pytest.raises(ValueError, match="uint8"):
        file["big"].astype("u1")[:]
    with pytest.raises(TypeError):
        len(file["a/b/scalar"])
    with pytest.raises(ValueError, match="only reads"):
        h5frames.File(file.filename, "a")
    with pytest.raises(FileNotFoundError):
        h5frames.File("absent.h5")


def test_an_unreadable_type_is_named(fixtures):
    with pytest.raises(h5frames.DataError, match="others_new.h5::/uint128.*wider than 64 bits"):
        h5frames.File(fixtures / "types/others_new.h5")["uint128"][:]


def test_closing(path, frames):
    with h5frames.File(io.BytesIO(path.read_bytes())) as file:
        data = file["entry/data/data"]
        values = data[:]
        assert repr(data) == "<h5frames.Dataset '/entry/data/data': shape (12, 20, 24), type 'uint16'>"
    assert not file and "closed" in repr(data)
    same(values, frames)
    with pytest.raises(ValueError, match="closed"):
        data[0]


@pytest.mark.parametrize(
    "source, dest",
    [
        (2, 1),
        (np.s_[1:4], None),
        (np.s_[3:0:-1], ...),
        ([4, 1], np.s_[1:]),
        (np.s_[:2], np.s_[::2]),
        (np.s_[:2], [2, 0]),
        (5, None),
        ((1, 5, 15), (0, 0, 0)),
    ],
)
def test_read_direct(path, frames, source, dest):
    out, expected = np.zeros((2, 3, 20, 24), "f4")
    h5frames.File(path)["entry/data/data"].read_direct(out, source, dest)
    expected[... if dest is None else dest] = frames[source]
    same(out, expected)
