"""Every type, and h5py's idioms for references, scales and mappings, beside h5py."""

import io
import os
import subprocess

import h5frames
import h5py
import numpy as np
import pytest

FILES = ["types/structured_old.h5", "types/structured_new.h5", "types/others_old.h5"]
FILES += ["writers/cells.mat", "writers/climate.nc"]


def plain(value, file):
    """A value from either library as Python's own types, which say what NumPy's were."""
    if isinstance(value, h5py.Empty | h5frames.Empty):
        return "empty", value.dtype.kind
    if isinstance(value, h5py.RegionReference | h5frames.RegionReference):
        return "region", bool(value) and plain(np.ravel(file[value][value]), file)
    if isinstance(value, h5py.Reference | h5frames.Reference):
        return "reference", bool(value) and file[value].name
    if isinstance(value, np.ndarray):
        # h5py leaves the metadata off the objects inside a sequence.
        dtype = "O" if value.dtype.kind == "O" else described(value.dtype)
        return dtype, value.shape, [plain(item, file) for item in value.flat]
    if isinstance(value, np.void) and value.dtype.names:
        return {name: plain(value[name], file) for name in value.dtype.names}
    return type(value), repr(value)


def described(dtype):
    """A type without its byte order and padding, and with what h5py's checks make of it."""
    if dtype.names:
        return [(name, described(dtype[name])) for name in dtype.names]
    if dtype.subdtype:
        return described(dtype.base), dtype.shape
    checks = h5py.check_enum_dtype, h5py.check_string_dtype, h5py.check_opaque_dtype
    reference = h5py.check_ref_dtype(dtype)
    return dtype.str[1:], [check(dtype) for check in checks], reference and reference.__name__


@pytest.fixture
def pair(fixtures):
    return lambda name: (h5frames.File(fixtures / name), h5py.File(fixtures / name))


@pytest.mark.parametrize("name", FILES)
def test_every_value_and_type(pair, name):
    ours, theirs = pair(name)
    paths = ["/"]
    theirs.visit(paths.append)
    for path in set(paths) - {"uint128"}:
        own, other = ours[path], theirs[path]
        assert list(own.attrs) == sorted(other.attrs)
        for key, value in own.attrs.items():
            assert plain(value, ours) == plain(other.attrs[key], theirs), (path, key)
        if isinstance(other, h5py.Dataset):
            assert (own.shape, described(own.dtype)) == (other.shape, described(other.dtype)), path
            # h5py cannot read a fill value of variable length from a file that it may not write to.
            if path == "unwritten":
                continue
            keys = [(), ..., -1, slice(None, None, 2), [0], (..., slice(1))] if other.shape else [(), ...]
            for key in keys:
                assert plain(own[key], ours) == plain(other[key], theirs), (path, key)


@pytest.mark.parametrize(
    "name, idiom",
    [
        (
            "writers/climate.nc",
            lambda f: [(d.label, len(d), d.keys(), d[0].name) for d in f["temperature"].dims],
        ),
        ("writers/climate.nc", lambda f: f["temperature"].dims[0]["time"][:].tolist()),
        ("writers/climate.nc", lambda f: (f["time"].is_scale, f["name"].is_scale, len(f["time"].dims[0]))),
        ("writers/climate.nc", lambda f: (f["temperature"].fillvalue, f["temperature"].compression_opts)),
        ("writers/cells.mat", lambda f: f[f["cells"][0, 0]][:].tolist()),
        ("types/structured_new.h5", lambda f: (f["unwritten"].fillvalue, f["image"].fillvalue)),
        ("types/structured_new.h5", lambda f: list(f["image"].iter_chunks())),
        ("types/structured_new.h5", lambda f: list(f["image"].iter_chunks(np.s_[1:3, 3:5]))),
        ("types/structured_new.h5", lambda f: [f["image"][region].shape for region in f["regions"][:5]]),
        ("types/structured_new.h5", lambda f: (b"group/inner" in f, f[b"image"].name, b"blob" in f.attrs)),
        ("types/structured_new.h5", lambda f: {name: f["latin"][name][()] for name in f["latin"]}),
        ("types/structured_new.h5", lambda f: f["odd_fixed"].asstr("latin-1")[:].tolist()),
        ("types/structured_new.h5", lambda f: [getattr(f["empty"], a) for a in ("size", "ndim", "maxshape")]),
        ("types/structured_new.h5", lambda f: f["peaks"]["name", "energy"].tolist()),
        ("types/structured_new.h5", lambda f: f["peaks"]["covariance", 1:].tolist()),
        ("types/structured_new.h5", lambda f: (f["type"].name, f.get("type", getclass=True).__name__)),
        ("types/gathered.h5", lambda f: [(s.file_name, s.dset_name) for s in f["words"].virtual_sources()]),
        ("types/gathered.h5", lambda f: [s.vspace.get_select_bounds() for s in f["words"].virtual_sources()]),
    ],
)
def test_idioms(pair, name, idiom):
    ours, theirs = pair(name)
    assert idiom(ours) == idiom(theirs)


def test_a_pandas_table(pair):
    """Its booleans are bit fields, which h5py cannot read."""
    ours, _ = pair("writers/runs.h5")
    assert ours["runs/table"][:].tolist() == [(0, b"Si", 0.5, 1), (1, b"LaB6", 1, 0), (2, b"CeO2", 2, 1)]
    assert dict(ours["runs"].attrs)["pandas_type"] == b"frame_table"


def test_strings_come_through_a_virtual_dataset(pair):
    ours, _ = pair("types/gathered.h5")
    assert ours["words"].asstr()[:].tolist() == ["none", "here", "one", "one", "none", ""]
    assert ours["words"].astype("U4")[1] == "here"
    assert ours["peaks"][1, 0]["counts"].tolist() == [5, 6, 7]


@pytest.mark.parametrize("order", "<>")
def test_sequences_of_either_byte_order(tmp_path, order):
    """h5py forgets to swap the bytes of a big-endian one."""
    with h5py.File(tmp_path / "ragged.h5", "w") as file:
        file.create_dataset("x", (1,), h5py.vlen_dtype(order + "u2"))[0] = [1, 2]
    assert h5frames.File(tmp_path / "ragged.h5")["x"][0].tolist() == [1, 2]


def test_oddities_read_as_in_h5py(tmp_path):
    half = np.dtype([("r", "f2"), ("i", "f2")])
    with h5py.File(path := tmp_path / "odd.h5", "w") as file:
        file["half"] = np.array([(1.5, -2)], half)
        file["halves"] = np.array([(7, (1.5, -2))], [("n", "u1"), ("z", half)])
        file.create_dataset("never", (4,), "f4", chunks=(2,), fillvalue=4, fill_time="never")[0] = 1
        roomy = file.create_dataset("roomy", (2,), "u1", compression="gzip")
        roomy.id.write_direct_chunk((0,), b"abcd", filter_mask=2**32 - 1)
    ours, theirs = h5frames.File(path), h5py.File(path)
    for name in theirs:
        assert plain(ours[name][:], ours) == plain(theirs[name][:], theirs), name
    assert ours["never"].fillvalue == 4


def test_hard_links_are_equal(tmp_path):
    with h5py.File(path := tmp_path / "links.h5", "w") as file:
        file["a"], file["other"] = 1, 1
        file["b"] = file["a"]
    file = h5frames.File(path, swmr=True, locking=False, libver="latest")
    assert file["a"] == file["b"] != file["other"]
    assert len({file["a"], file["b"], h5frames.File(os.path.relpath(path))["a"]}) == 1
    first, second = (h5frames.File(io.BytesIO(path.read_bytes())) for _ in range(2))
    assert first["a"] == first["b"] != second["a"]


def test_a_tag_cannot_make_objects_of_bytes(tmp_path):
    with h5py.File(tmp_path / "tag.h5", "w") as file:
        datatype = h5py.h5t.create(h5py.h5t.OPAQUE, 8)
        datatype.set_tag(b"NUMPY:|O")
        h5py.h5d.create(file.id, b"x", datatype, h5py.h5s.create_simple((2,)))
    assert h5frames.File(tmp_path / "tag.h5")["x"][:].dtype == "V8"


@pytest.mark.parametrize("aligned", [False, True])
def test_a_long_table(tmp_path, aligned):
    """It spans several units of work, and is read both where it lies and by repacking."""
    fields = [("flag", "?"), ("x", "f8"), ("tag", "S3"), ("pairs", [("a", "u1"), ("b", "i4")], (2,))]
    table = np.zeros(100_000, np.dtype(fields, align=aligned))
    numbers = np.arange(len(table))
    table["flag"], table["x"], table["tag"] = numbers % 3 == 0, numbers / 7, numbers % 1000
    table["pairs"]["b"] = numbers[:, None] * [1, -1]
    with h5py.File(tmp_path / "table.h5", "w") as file:
        file.create_dataset("table", data=table, chunks=(7000,))
    dataset = h5frames.File(tmp_path / "table.h5")["table"]
    for key in np.s_[:], np.s_[::-3], [99_999, 5]:
        np.testing.assert_array_equal(dataset[key], table.astype(fields)[key], strict=True)


def test_conversions_refuse_what_does_not_fit(pair):
    file, _ = pair("types/structured_new.h5")
    assert file["vectors"].astype("f4")[1].tolist() == [4, 5, 6]
    with pytest.raises(ValueError, match="does not fit"):
        file["peaks"].astype([("position", [("column", "u1")])])[:]
    with pytest.raises(ValueError, match="not numbers"):
        file["ragged"].astype("i4")[:]


@pytest.mark.skipif("H5FRAMES" not in os.environ, reason="H5FRAMES must name the binary")
def test_numpy_loads_what_dump_writes(tmp_path):
    fields = [("µ'\n", ">i2"), ("at", [("x", "f4", (2, 3))]), ("tag", "S3"), ("on", "?")]
    table = np.array([(1, (np.eye(2, 3),), b"\xb5", True), (-2, (0,), b"abc", False)], fields)
    dates = np.array(["2020-02-29"], "M8[s]")
    cases = {
        "table": (table, table.astype(table.dtype.newbyteorder("="))),
        "named": (
            np.array([("é",), ("abc",)], [("s", h5py.string_dtype())]),
            np.array([("é",), ("abc",)], [("s", "U3")]),
        ),
        "latin": (np.array([b"5 \xb5m"]), np.array([b"5 \xb5m"])),
        "dates": (dates.astype(h5py.opaque_dtype(dates.dtype)), dates),
        "none": (table[:0], table[:0].astype(table.dtype.newbyteorder("="))),
    }
    with h5py.File(tmp_path / "in.h5", "w") as file:
        for name, (stored, _) in cases.items():
            file[name] = stored
    for name, (_, expected) in cases.items():
        line = [os.environ["H5FRAMES"], "dump", tmp_path / "in.h5", name, "-o", "-"]
        written = subprocess.run(line, check=True, capture_output=True).stdout
        np.testing.assert_array_equal(np.load(io.BytesIO(written)), expected, strict=True)


@pytest.mark.parametrize("base", ["u1", "i4", ">i2"])
def test_booleans_of_any_width(tmp_path, base):
    stored = np.array([1, 1, 0, 1, 0, 0, 1, 1], base)
    datatype = h5py.h5t.enum_create(h5py.h5t.py_create(stored.dtype))
    datatype.enum_insert(b"FALSE", 0)
    datatype.enum_insert(b"TRUE", 1)
    with h5py.File(tmp_path / "t.h5", "w") as file:
        dataset = h5py.h5d.create(file.id, b"d", datatype, h5py.h5s.create_simple(stored.shape))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, stored, datatype)
    dataset = h5frames.File(tmp_path / "t.h5")["d"]
    for key in np.s_[:], np.s_[1::2], 3, [4, 1]:
        np.testing.assert_array_equal(dataset[key], stored[key] == 1, strict=True)
