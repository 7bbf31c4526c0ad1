"""Times h5frames beside its peers and prints Markdown tables. Start it through benches/run."""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import chart
import h5frames
import h5py
import numpy as np
import peers
import scans
from scans import DATA, EIGER_1M, EIGER_4M, EIGER_16M, Scan

Action = Callable[[], Any]
Rows = Iterator[list[str]]

ONE_M = Scan("speckle", EIGER_1M, "u4", 1000)
FOUR_M = Scan("speckle", EIGER_4M, "u4", 400)
SIXTEEN_M = Scan("rings", EIGER_16M, "u2", 24)
SMALL = Scan("speckle", (514, 514), "u4", 200)
READS = [
    ("256² of an Eiger 4M", FOUR_M, 256, "float32"),
    ("512² of an Eiger 4M", FOUR_M, 512, "float32"),
    ("256² of an Eiger 1M", ONE_M, 256, "float32"),
    ("256² of an Eiger 1M, plain LZ4", replace(ONE_M, frames=400, codec="lz4"), 256, "float32"),
    ("256² of 514², gzip, a file each", replace(SMALL, frames=500, codec="gzip", files=500), 256, "float32"),
    ("Whole Eiger 16M frames", SIXTEEN_M, None, "uint16"),
    ("Whole 192² frames (4D-STEM)", Scan("disk", (192, 192), "u2", 16384), None, "uint16"),
]


def timed(action: Action) -> float:
    """The seconds that an action takes, unless it returns its own."""
    start = time.perf_counter()
    result = action()
    return result if isinstance(result, float) else time.perf_counter() - start


def ms(seconds: float) -> str:
    return f"{seconds * 1e3:.0f}" if seconds >= 0.01 else f"{seconds * 1e3:.2g}"


def ours(scan: Scan, master: Path, size: int | None, dtype: str, **opening: Any) -> Any:
    window: dict[str, Any] = {"size": size, "center": scan.beam} if size else {}
    return h5frames.open(master, **opening).read(dtype=dtype, **window)


def opened(master: Path, work: Callable[[Any], Any]) -> Any:
    return work(h5frames.open(master))


def command(*words: object, simd: str = "") -> None:
    """Runs the binary, by default into nothing."""
    line = ["target/release/h5frames", *map(str, words)]
    quiet = subprocess.DEVNULL
    subprocess.run(line, stdout=quiet, stderr=quiet, check=True, env={**os.environ, "H5FRAMES_SIMD": simd})


def peak_mib(*words: object) -> str:
    """A child's peak starts from its parent's, so GNU time stands between them."""
    line = ["/usr/bin/env", "time", "-f", "%M", "target/release/h5frames", *map(str, words)]
    report = subprocess.run(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True).stderr
    return str(int(report.split()[-1]) >> 10)


def windowed(scan: Scan, size: int | None) -> list[str]:
    return ["--size", str(size), "--center", "{},{}".format(*scan.beam)] if size else []


class Report:
    def __init__(self, root: Path, repeat: int) -> None:
        self.root, self.repeat = root, repeat
        self.gains: list[tuple[str, float]] = []

    def best(self, *actions: Action) -> list[float]:
        """The actions take turns, so that a change in the machine's speed touches them all."""
        rounds = [[timed(action) for action in actions] for _ in range(self.repeat)]
        return [min(times) for times in zip(*rounds, strict=True)]

    def reads(self) -> Rows:
        yield ["Read", "Frames", "h5frames", "h5py", "Raw chunks", "rust-hdf5", "Gain"]
        for title, scan, size, dtype in READS:
            job = (scan, scan.made(self.root), size, dtype)
            libhdf5 = partial(peers.read, *job, peers.by_hyperslab, True)
            raw = [partial(peers.read, *job, peers.by_chunk(scan), forks) for forks in (True, False)]
            np.testing.assert_equal(np.array_equal(ours(*job), libhdf5()), True, title)
            own, *others = self.best(partial(ours, *job), libhdf5, *raw, partial(peers.rust_hdf5, *job))
            self.gains.append((title, min(others) / own))
            times = [own, others[0], min(others[1:3]), others[3]]
            yield [title, str(scan.frames), *map(ms, times), f"{min(others) / own:.1f}x"]

    def versus(self, title: str, own: Action, theirs: Action) -> list[str]:
        result, expected = own(), theirs()
        if isinstance(result, np.ndarray):
            np.testing.assert_equal(np.array_equal(result, expected), True, title)
        mine, peer = self.best(own, theirs)
        return [title, ms(mine), ms(peer), f"{peer / mine:.1f}x"]

    def access(self) -> Rows:
        yield ["Access", "h5frames", "h5py", "Gain"]
        many = replace(SMALL, frames=2000, files=1000).made(self.root)
        yield self.versus(
            "Open a master of 1,000 files, read one frame",
            lambda: h5frames.open(many)[1001],
            lambda: h5py.File(many)["entry/data/data_000501"][1],
        )
        master, window = FOUR_M.made(self.root), FOUR_M.window(256)
        stack, dataset = h5frames.open(master), h5py.File(master)["entry/data/data_000001"]
        slider = iter(np.repeat(np.arange(0, 200, 3), 2).tolist())
        yield self.versus(
            "256² of one 4M frame, from an open scan",
            lambda: stack[next(slider), *window],
            lambda: dataset[next(slider), *window],
        )
        picks = np.sort(np.random.default_rng(0).choice(200, 64, replace=False)).tolist()
        yield self.versus(
            "256² of 64 random 4M frames", lambda: stack[picks, *window], lambda: dataset[picks, *window]
        )
        master = SIXTEEN_M.made(self.root)
        stack, dataset = h5frames.open(master), h5py.File(master)["entry/data/data_000001"]
        yield self.versus("One whole 16M frame", lambda: stack[3], lambda: dataset[3])
        virtual = scans.made(self.root / "mappings" / "virtual.h5", scans.write_mappings)
        yield self.versus(
            "All of a virtual dataset of 10,000 mappings",
            lambda: h5frames.open(virtual).read(),
            lambda: h5py.File(virtual)[DATA][()],
        )
        objects = scans.made(self.root / "objects" / "objects.h5", scans.write_objects)
        yield self.versus(
            "`ls` of 100,000 objects",
            lambda: command("ls", objects),
            lambda: h5py.File(objects).visititems(lambda _name, _object: None),
        )

    def tables(self) -> Rows:
        yield ["A table of a million rows", "h5frames", "h5py", "Gain"]
        path = scans.made(self.root / "tables" / "tables.h5", scans.write_tables)

        def read(library: Any, name: str) -> Any:
            with library.File(path) as file:
                return file[name][:]

        for title, name in [
            ("With a string of variable length", "text"),
            ("Shuffle and gzip", "gzip"),
            ("Contiguous", "plain"),
            ("Contiguous, with gaps between the fields", "aligned"),
        ]:
            yield self.versus(title, partial(read, h5frames, name), partial(read, h5py, name))

    def reductions(self) -> Rows:
        yield ["Whole Eiger 4M frames, 200 of them", "h5frames", "h5py and NumPy", "Gain"]
        reductions: list[tuple[str, str, Callable[[Any], Any], Callable[[Any], Any]]] = [
            ("`sum` of rings", "rings", lambda scan: scan.sum(), partial(np.sum, axis=0, dtype="u4")),
            (
                "`sparse` of dark frames",
                "dark",
                lambda scan: scan.sparse(),
                lambda frames: np.flatnonzero(frames > 0),
            ),
        ]
        for title, scene, own, theirs in reductions:
            scan = Scan(scene, EIGER_4M, "u2", 200)
            master = scan.made(self.root)
            times = self.best(partial(opened, master, own), partial(peers.reduce, scan, master, theirs))
            yield [title, *map(ms, times), f"{times[1] / times[0]:.1f}x"]

    def storage(self) -> Rows:
        yield ["Storage", "h5frames", "h5py", "Gain"]
        for title, scan, size, io in [
            (
                "A million 16² frames, a chunk each",
                Scan("disk", (16, 16), "u2", 1_000_000, "none"),
                None,
                "auto",
            ),
            ("256², chunks of 50 frames", replace(SMALL, chunks=(50, 514, 514)), 256, "auto"),
            ("256², gzip tiles of 25×65×65", replace(SMALL, codec="gzip", chunks=(25, 65, 65)), 256, "auto"),
            ("256², contiguous", replace(SMALL, codec="none", chunks=(0, 0, 0)), 256, "auto"),
            ("Whole frames, contiguous", replace(SMALL, codec="none", chunks=(0, 0, 0)), None, "auto"),
            ("256², zstd", replace(SMALL, codec="zstd"), 256, "auto"),
            ("256², Blosc", replace(SMALL, codec="blosc"), 256, "auto"),
            ("256², shuffle and gzip", replace(SMALL, codec="shuffle-gzip"), 256, "auto"),
            ("256² of an Eiger 4M, `--io read`", FOUR_M, 256, "read"),
        ]:
            job = (scan, scan.made(self.root), size, scan.stored)
            yield self.versus(
                title, partial(ours, *job, io=io), partial(peers.read, *job, peers.by_hyperslab, True)
            )
        job = (FOUR_M, FOUR_M.made(self.root), 256, "float32")

        def cold(action: Action) -> float:
            for path in job[1].parent.glob("*.h5"):
                with path.open() as file:
                    os.fsync(file.fileno())
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            return timed(action)

        libhdf5 = partial(peers.read, *job, peers.by_hyperslab, True)
        yield self.versus(
            "256² of an Eiger 4M, cold page cache", partial(cold, partial(ours, *job)), partial(cold, libhdf5)
        )

    def preparation(self) -> Rows:
        yield ["Command, on 256² of 1,000 Eiger 1M frames", "Time", "Plain read", "Cost"]
        master, window = ONE_M.made(self.root), windowed(ONE_M, 256)
        with tempfile.TemporaryDirectory(dir=self.root) as folder:
            for words, plain in [
                ("read --invalid zero -o -", "-"),
                ("read --bin 2 -o -", "-"),
                ("read --flip-ud --flip-lr -o -", "-"),
                ("read --transpose -o -", "-"),
                ("read --bin 2 --transpose --sqrt --fftshift -o -", "-"),
                ("sum -o -", "-"),
                ("stats", "-"),
                ("sparse --threshold 10 -o -", "-"),
                ("read -o OUT.tif", "OUT.npy"),
                ("read -o OUT.raw", "OUT.npy"),
            ]:
                verb, *options = (word.replace("OUT", f"{folder}/out") for word in words.split())
                baseline = partial(
                    command, "read", master, *window, "-o", plain.replace("OUT", f"{folder}/out")
                )
                own, base = self.best(partial(command, verb, master, *window, *options), baseline)
                yield [f"`{words}`", ms(own), ms(base), f"{own / base:.2f}x"]
        own, base = self.best(*(partial(command, verb, master, "-o", "-") for verb in ("preview", "read")))
        yield ["`preview -o -`, whole frames", ms(own), ms(base), f"{own / base:.2f}x"]
        rings = partial(command, "project", master, "--rings", "0:800:2", "-o", "-")
        own, base = self.best(rings, partial(command, "read", master, "-o", "-"))
        yield ["`project --rings 0:800:2 -o -`, whole frames", ms(own), ms(base), f"{own / base:.2f}x"]

    def scaling(self) -> Rows:
        yield ["Command-line read", "As it is", "One thread", "Portable"]
        for title, scan, size, dtype in READS:
            read = partial(
                command, "read", scan.made(self.root), *windowed(scan, size), "--dtype", dtype, "-o", "-"
            )
            others = partial(read, "--threads", 1), partial(read, simd="portable")
            yield [title, *map(ms, self.best(read, *others))]

    def growth(self) -> Rows:
        yield [
            "Whole Eiger 1M frames",
            "200 frames",
            "Peak MiB",
            "2,000 frames",
            "Peak MiB",
            "With 64 threads",
        ]
        masters = [replace(ONE_M, frames=frames).made(self.root) for frames in (200, 2000)]
        for words in ("read -o -", "sum -o -", "stats", "sparse -o -", "sparse --by-pixel -o -"):
            row = [f"`{words}`"]
            for master in masters:
                seconds = self.best(partial(command, *words.split(), master))[0]
                row += [ms(seconds), peak_mib(*words.split(), master)]
            row.append(peak_mib(*words.split(), masters[-1], "--threads", 64))
            yield row


def main() -> None:
    sections = ["reads", "reductions", "access", "tables", "storage", "preparation", "scaling", "growth"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    parser.add_argument("--data", type=Path, default=Path("target/bench-data"), help="about 5 GB")
    parser.add_argument("--repeat", type=int, default=5, choices=range(1, 21), metavar="N")
    parser.add_argument("--chart", type=Path, help="draws the gains of the reads as SVG")
    options = parser.parse_args()
    report = Report(options.data, options.repeat)
    print(f"Milliseconds on {peers.CORES} cores; h5py {h5py.__version__}, HDF5 {h5py.version.hdf5_version}")
    for section in options.sections or sections:
        rows = getattr(report, section)()
        header = next(rows)
        print(f"\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)
    if options.chart:
        options.chart.write_text(chart.bars(report.gains), encoding="utf-8")


if __name__ == "__main__":
    main()
