"""Simulated scans, written once and kept in a folder."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import numpy as np
from numpy.typing import NDArray

DATA = "entry/data/data"
EIGER_1M, EIGER_4M, EIGER_16M = (1062, 1028), (2162, 2068), (4362, 4148)
CODECS: dict[str, dict[str, Any]] = {
    "bslz4": dict(hdf5plugin.Bitshuffle()),
    "lz4": dict(hdf5plugin.LZ4(nbytes=8192)),
    "zstd": dict(hdf5plugin.Zstd()),
    "blosc": dict(hdf5plugin.Blosc()),
    "gzip": {"compression": "gzip"},
    "shuffle-gzip": {"compression": "gzip", "shuffle": True},
    "lzf": {"compression": "lzf"},
    "none": {},
}


@dataclass(frozen=True)
class Scan:
    """Frames of one scene, spread evenly over the data files of a Dectris master."""

    scene: str
    shape: tuple[int, int]
    stored: str
    frames: int
    codec: str = "bslz4"
    files: int = 2
    chunks: tuple[int, int, int] | None = None  # None is one chunk for each frame; zeros are no chunks

    @property
    def beam(self) -> tuple[int, int]:
        return int(0.46 * self.shape[0]), int(0.55 * self.shape[1])

    def window(self, size: int | None) -> tuple[slice, slice]:
        if size is None:
            return slice(0, self.shape[0]), slice(0, self.shape[1])
        top, left = (at - size // 2 for at in self.beam)
        return slice(top, top + size), slice(left, left + size)

    def gaps(self) -> NDArray[np.bool_]:
        rows, columns = np.indices(self.shape, sparse=True)
        between: NDArray[np.bool_] = (rows % 550 >= 512) | (columns % 1040 >= 1028)
        return between

    def images(self) -> NDArray[Any]:
        """Enough distinct frames that no cache or branch predictor learns them."""
        rng = np.random.default_rng(2027)
        rows, columns = np.indices(self.shape, sparse=True)
        radius = np.hypot(rows - self.beam[0], columns - self.beam[1])
        mean = {
            "speckle": 0.003 + 3e4 / (1 + (radius / 9) ** 3.6),
            "rings": 0.15 + 0.5 * np.cos(radius / 170) ** 8,
            "disk": np.where(radius < self.shape[0] / 5, 2.5, 0.04),
            "dark": np.full(self.shape, 0.002),
        }[self.scene]
        marker = np.iinfo(self.stored).max
        count = min(self.frames, max(4, min(256, 50_000_000 // radius.size)))
        images = np.empty((count, *self.shape), self.stored)
        for image in images:
            grain = rng.exponential(1, self.shape) if self.scene == "speckle" else 1
            image[...] = np.minimum(rng.poisson(mean * grain), marker - 1)
        images[:, self.gaps()] = marker
        return images

    def data_files(self, master: Path) -> list[Path]:
        return [master.with_name(f"scan_data_{number:06}.h5") for number in range(1, self.files + 1)]

    def made(self, root: Path) -> Path:
        name = "-".join(map(str, (self.scene, *self.shape, self.stored, self.frames, self.codec, self.files)))
        return made(root / f"{name}-{'x'.join(map(str, self.chunks or [1]))}" / "scan_master.h5", self.write)

    def write(self, master: Path) -> None:
        images, per_file = self.images(), self.frames // self.files
        storage = {"chunks": self.chunks or (1, *self.shape), **CODECS[self.codec]}
        storage = {} if self.chunks == (0, 0, 0) else storage
        with h5py.File("chunks", "w", driver="core", backing_store=False) as scratch:
            packed = scratch.create_dataset("d", data=images, chunks=(1, *self.shape), **CODECS[self.codec])
            chunks = [packed.id.read_direct_chunk((i, 0, 0)) for i in range(len(images))]
        with h5py.File(master, "w") as links:
            for number, path in enumerate(self.data_files(master)):
                first = number * per_file
                with h5py.File(path, "w") as file:
                    data = file.create_dataset(DATA, (per_file, *self.shape), self.stored, **storage)
                    data.attrs.update(image_nr_low=first + 1, image_nr_high=first + per_file)
                    if self.chunks:
                        data[...] = images[np.arange(first, first + per_file) % len(images)]
                    for i in range(0 if self.chunks else per_file):
                        mask, chunk = chunks[(first + i) % len(chunks)]
                        data.id.write_direct_chunk((i, 0, 0), chunk, mask)
                links[f"entry/data/data_{number + 1:06}"] = h5py.ExternalLink(path.name, DATA)
            specific = links.create_group("entry/instrument/detector/detectorSpecific")
            specific["nimages"], specific["ntrigger"] = self.frames, 1
            specific["pixel_mask"] = self.gaps().astype("u4")


def made(path: Path, write: Callable[[Path], None]) -> Path:
    done = path.with_name("done")
    if not done.exists():
        shutil.rmtree(path.parent, ignore_errors=True)
        path.parent.mkdir(parents=True)
        write(path)
        done.touch()
    return path


def write_mappings(path: Path) -> None:
    """A virtual dataset of 10,000 mappings, each to one frame of one of 100 files."""
    scan = Scan("disk", (96, 96), "u2", 10_000, files=100)
    scan.write(path.with_name("scan_master.h5"))
    layout = h5py.VirtualLayout((scan.frames, *scan.shape), scan.stored)
    for i, file in enumerate(scan.data_files(path)):
        source = h5py.VirtualSource(file.name, DATA, (100, *scan.shape))
        for j in range(100):
            layout[100 * i + j] = source[j]
    with h5py.File(path, "w", libver="v110") as file:
        file.create_virtual_dataset(DATA, layout)


def write_tables(path: Path) -> None:
    """A million rows in four ways: as NumPy has them, compressed, with a C struct's gaps, and with text."""
    random = np.random.default_rng(0)
    fields = [("time", "f8"), ("frame", "u4"), ("x", "f4"), ("y", "f4"), ("good", "?"), ("tag", "S6")]
    table = np.zeros(1_000_000, fields)
    table["time"] = np.arange(len(table)) / 3000
    table["frame"] = np.arange(len(table)) // 100
    table["x"], table["y"] = random.integers(0, 2000, (2, len(table))) / 4
    table["good"] = random.random(len(table)) < 0.9
    table["tag"] = random.choice([b"Si", b"LaB6", b"CeO2"], len(table))
    with h5py.File(path, "w") as file:
        file["plain"] = table
        file.create_dataset("gzip", data=table, chunks=(16384,), compression="gzip", shuffle=True)
        file["aligned"] = table.astype(np.dtype(fields, align=True))
        file["text"] = table.astype([*fields[:-1], ("tag", h5py.string_dtype())])


def write_objects(path: Path) -> None:
    """100,000 scalars in 1,000 groups."""
    with h5py.File(path, "w") as file:
        for i in range(1000):
            group = file.create_group(f"point_{i}")
            for j in range(100):
                group[f"value_{j}"] = j
