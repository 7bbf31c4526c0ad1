"""Times every way of reading beside h5py, on a grid of chunk shapes and codecs, at two sizes.

It checks each answer against NumPy's, and prints the worst and the median gain of each way. Where h5py hands the
frames to NumPy, both their times count. `--all` prints every cell.
"""

import argparse
import io
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import h5frames
import h5py
import numpy as np
from numpy.typing import NDArray
from scans import CODECS, Scan

Array = NDArray[Any]

SIDE = 256
SIZES = (128, 512)
# None stands for all the frames.
CHUNKS: dict[str, tuple[int | None, int, int]] = {
    "frames": (1, SIDE, SIDE),
    "deep": (32, SIDE, SIDE),
    "tiles": (1, 32, 32),
    "cubes": (32, 32, 32),
    "sinograms": (None, 1, SIDE),
    "columns": (None, SIDE, 1),
    "series": (None, 8, 8),
}
GRID_CODECS = ("none", "gzip", "lzf", "zstd", "bslz4", "blosc")
UNCHUNKED = ("contiguous", "interleaved", "stacked")
WINDOW = np.s_[:, 96:160, 80:144]
RINGS = np.arange(0, 130, 10)
# A timing is repeated until this many seconds are spent, but at most so many times. Only a long one is
# taken just once.
ENOUGH_SECONDS, MOST_REPEATS, LONG_SECONDS = 0.02, 5, 0.25


def write(path: Path, frames: Array, layout: str, codec: str) -> None:
    with h5py.File(path, "w", libver="latest") as file:
        if layout in CHUNKS:
            chunks = tuple(side or len(frames) for side in CHUNKS[layout])
            file.create_dataset("d", data=frames, chunks=chunks, **CODECS[codec])
        elif layout == "contiguous":
            file["d"] = frames
        else:
            # A mapping for every few interleaved frames, or for each row of all the frames.
            step = len(frames) // 4
            interleaved: list[Any] = [np.s_[first::step] for first in range(step)]
            parts: list[Any] = (
                interleaved if layout == "interleaved" else [np.s_[:, row] for row in range(SIDE)]
            )
            virtual = h5py.VirtualLayout(frames.shape, frames.dtype)
            for number, part in enumerate(parts):
                source = file.create_dataset(f"parts/{number}", data=frames[part])
                virtual[part] = h5py.VirtualSource(".", source.name, source.shape)
            file.create_virtual_dataset("d", virtual)


@dataclass(frozen=True)
class Way:
    """`ours` gets the file's path. `theirs` gets h5py's dataset, or NumPy's array for the right answer."""

    name: str
    ours: Callable[[Path], Any]
    theirs: Callable[[Any], Any]
    # What NumPy must still do with h5py's result.
    finish: Callable[[Any], Any] = np.asarray
    # Makes our result comparable, and is not timed.
    as_array: Callable[[Any], Any] = np.asarray


def stack(path: Path) -> h5frames.FrameStack:
    return h5frames.open(path, dataset="d")


def dataset(path: Path) -> Any:
    return h5frames.File(path)["d"]


def by_h5py(path: Path) -> Any:
    return h5py.File(path)["d"]


def opening(opened: Callable[[Path], Any], access: Callable[[Any], Any], path: Path) -> Any:
    return access(opened(path))


def whole(frames: Any) -> Any:
    return frames[...]


def loop(frames: Any, count: int) -> list[int]:
    return [frames[i][100, 100] for i in range(count)]


def ring_sums(frames: Array) -> Array:
    ring = np.digitize(np.hypot(*(np.indices((SIDE, SIDE)) - SIDE // 2)), RINGS)
    weights = (ring.reshape(-1, 1) == np.arange(1, len(RINGS))).astype("f4")
    return np.asarray(frames.reshape(len(frames), -1).astype("f4") @ weights)


def statistics_of(frames: Array) -> Array:
    """Works out the columns of `stats`, and returns the totals."""
    by_row, by_column = frames.sum(2), frames.sum(1)
    _ = frames.max((1, 2)), np.count_nonzero(frames, (1, 2)), by_row @ range(SIDE), by_column @ range(SIDE)
    totals: Array = by_row.sum(1)
    return totals


def ways(count: int, looped: int, binary: str) -> Iterator[Way]:
    picks = np.random.default_rng(0).permutation(count)[: count // 4]
    in_order = np.argsort(np.argsort(picks))
    dark = np.full((SIDE, SIDE), 0.5, "f4")

    def piped(path: Path) -> bytes:
        return subprocess.run(
            [binary, "read", f"{path}::/d", "-o", "-"], capture_output=True, check=True
        ).stdout

    def to_nothing(path: Path) -> Path:
        subprocess.run([binary, "read", f"{path}::/d", "-o", "-"], stdout=subprocess.DEVNULL, check=True)
        return path

    for name, opened in [("Stack", stack), ("Dataset", dataset)]:
        for title, access in [
            ("everything", whole),
            ("a window", lambda d: d[WINDOW]),
            ("a sinogram", lambda d: d[:, 100]),
            ("every third pixel", lambda d: d[::3, ::3, ::3]),
            ("a loop over frames", lambda d: loop(d, looped)),
        ]:
            yield Way(f"{name}: {title}", partial(opening, opened, access), access)
        yield Way(
            f"{name}: random frames",
            partial(opening, opened, lambda d: d[picks]),
            lambda d: d[np.sort(picks)],
            lambda frames: frames[in_order],
        )
    yield Way(
        "Batches",
        lambda path: [batch[0, 100, 100] for batch in stack(path).batches(16)],
        lambda d: [d[first : first + 16][0, 100, 100] for first in range(0, count, 16)],
    )
    yield Way("Sum", lambda path: stack(path).sum(), whole, lambda frames: frames.sum(0))
    yield Way("Variance", lambda path: stack(path).sum(op="var"), whole, lambda frames: frames.var(0))
    yield Way("Stats", lambda path: stack(path).stats()["total"], whole, statistics_of)
    yield Way("Check", lambda path: len(stack(path).check()), whole, lambda _: 0)
    yield Way("Rings", lambda path: stack(path).project(rings=RINGS, center=(128, 128)), whole, ring_sums)
    yield Way(
        "Dark frame",
        lambda path: stack(path).read(dark=dark),
        lambda d: d.astype("f4")[...],
        lambda f: f - dark,
    )
    yield Way(
        "Bins",
        lambda path: stack(path).read(bin=4),
        whole,
        lambda frames: frames.reshape(count, SIDE // 4, 4, SIDE // 4, 4).sum((2, 4)),
    )
    yield Way(
        "Sparse",
        lambda path: stack(path).sparse(threshold=5),
        whole,
        lambda frames: np.where(frames > 5, frames, 0).sum((1, 2)),
        lambda matrix: matrix.sum(1),
    )
    yield Way("Command line", to_nothing, whole, as_array=lambda path: np.load(io.BytesIO(piped(path))))


def best(action: Callable[[], Any]) -> tuple[float, Any]:
    times: list[float] = []
    while (
        len(times) < MOST_REPEATS
        and sum(times) < ENOUGH_SECONDS
        or len(times) == 1
        and times[0] < LONG_SECONDS
    ):
        result = None
        start = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - start)
    return min(times), result


class Size:
    """The frames of one size, and the right answers for them."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.answers: dict[tuple[str, int], Any] = {}

    @cached_property
    def frames(self) -> Array:
        return np.resize(Scan("disk", (SIDE, SIDE), "u2", 128).images(), (self.count, SIDE, SIDE))

    def race(self, path: Path, layout: str, names: list[str], binary: str) -> dict[str, tuple[float, float]]:
        """Our seconds and h5py's for each way."""
        # h5py decodes every chunk for each frame where the chunks hold all the frames.
        looped = 3 if CHUNKS.get(layout, [1])[0] is None else 64
        theirs: dict[object, float] = {}
        seconds = {}
        for way in ways(self.count, looped, binary):
            if names and not any(name in way.name for name in names):
                continue
            if (way.name, looped) not in self.answers:
                self.answers[way.name, looped] = best(partial(way.finish, way.theirs(self.frames)))
            own, result = best(partial(way.ours, path))
            numpy_seconds, expected = self.answers[way.name, looped]
            got = way.as_array(result)
            if not (np.array_equal(got, expected) or np.allclose(got, expected, rtol=1e-9)):
                raise SystemExit(f"{way.name} is wrong on {path.name}")
            key = getattr(way.theirs, "__code__", None)
            if key not in theirs:
                theirs[key] = best(partial(opening, by_h5py, way.theirs, path))[0]
            if way.name == "Command line":
                # Nor does h5py pay for starting Python.
                own -= best(partial(subprocess.run, [binary, "--version"], stdout=subprocess.DEVNULL))[0]
            seconds[way.name] = own, theirs[key] + numpy_seconds
        return seconds


@dataclass(frozen=True)
class Cell:
    storage: str
    # Our seconds and h5py's, at each size.
    seconds: tuple[tuple[float, float], ...]

    @property
    def gain(self) -> float:
        return min(theirs / own for own, theirs in self.seconds)

    @property
    def growth(self) -> float:
        return self.seconds[-1][0] / self.seconds[0][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layouts", nargs="+", default=[*CHUNKS, *UNCHUNKED])
    parser.add_argument("--codecs", nargs="+", default=GRID_CODECS)
    parser.add_argument("--ways", nargs="+", default=[], help="parts of their names")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()) / "h5frames-grid")
    parser.add_argument("--binary", default="target/release/h5frames")
    parser.add_argument("--all", action="store_true")
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)
    sizes = [Size(count) for count in SIZES]
    cells: dict[str, list[Cell]] = {}
    for layout in options.layouts:
        for codec in options.codecs if layout in CHUNKS else ["none"]:
            races = []
            for size in sizes:
                path = options.data / f"{layout}-{codec}-{size.count}.h5"
                if not path.exists():
                    write(unfinished := path.with_suffix(".part"), size.frames, layout, codec)
                    unfinished.rename(path)
                races.append(size.race(path, layout, options.ways, options.binary))
            for name in races[0]:
                cell = Cell(f"{layout}, {codec}", tuple(race[name] for race in races))
                cells.setdefault(name, []).append(cell)
                if options.all:
                    times = "  ".join(
                        f"{own * 1e3:.1f}/{theirs * 1e3:.1f} ms" for own, theirs in cell.seconds
                    )
                    print(f"{cell.gain:6.1f}x  {cell.storage:18}{name:30}{times}", flush=True)
    print(
        f"| Way | Median gain | Worst gain | Where | Most time for {SIZES[-1] // SIZES[0]} times the frames |"
    )
    print("|---|--:|--:|---|--:|")
    for name, row in cells.items():
        worst = min(row, key=lambda cell: cell.gain)
        median, growth = statistics.median(cell.gain for cell in row), max(cell.growth for cell in row)
        print(f"| {name} | {median:.1f}x | {worst.gain:.1f}x | {worst.storage} | {growth:.1f}x |")


if __name__ == "__main__":
    main()
