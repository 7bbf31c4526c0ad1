"""Follows h5py writers in other processes: compares every frame, and measures the delay and the idle cost.

usage: python benches/follow.py [FRAMES]
"""

import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5frames
import h5py
import hdf5plugin
import numpy as np
from numpy.typing import NDArray

SHAPE = (16, 24)
PER_FILE = 50
# A writer yields after each flush, with the number of frames that it has written.
Writer = Callable[[Path, int], Iterator[int]]


def frames_of(numbers: Any) -> NDArray[np.uint32]:
    """Frames that differ in every pixel, and have no zero."""
    pixels = np.arange(np.prod(SHAPE), dtype="u4").reshape(SHAPE)
    return (np.asarray(numbers, "u4")[..., None, None] * np.uint32(2654435761) + pixels) % 1000 + 1  # type: ignore[no-any-return]


def swmr(depth: int, rows: int = SHAPE[0], is_sized: bool = False, **filters: Any) -> Writer:
    def write(folder: Path, count: int) -> Iterator[int]:
        with h5py.File(folder / "scan_0.h5", "w", libver="latest") as file:
            shape = (count if is_sized else 0, *SHAPE)
            chunks = (depth, rows, SHAPE[1])
            data = file.create_dataset("data", shape, "u4", maxshape=(None, *SHAPE), chunks=chunks, **filters)
            file.swmr_mode = True
            yield 0
            for number in range(count):
                data.resize(max(len(data), number + 1), 0)
                data[number] = frames_of(number)
                data.flush()
                yield number + 1

    return write


def files(folder: Path, count: int) -> Iterator[int]:
    for index, first in enumerate(range(0, count, PER_FILE)):
        end = min(count, first + PER_FILE)
        with h5py.File(folder / f"scan_{index}.h5", "w") as file:
            file.create_dataset("data", data=frames_of(range(first, end)), compression="gzip")
        yield end


LAYOUTS: dict[str, Writer] = {
    "a chunk for each frame": swmr(1, **hdf5plugin.Bitshuffle()),
    "chunks of 8": swmr(8, **hdf5plugin.Bitshuffle()),
    "raw chunks of 8, sized in advance": swmr(8, is_sized=True),
    "gzip tiles of 4, sized in advance": swmr(4, rows=8, is_sized=True, compression="gzip"),
    "a pattern of files": files,
}


def follow(name: str, count: int, pause: float, idle: float = 0) -> tuple[list[float], float]:
    """Gives the delay of each flush's last frame, and the share of a core that the follower took."""
    context = multiprocessing.get_context("fork")
    flushed = context.Array("d", count + 1, lock=False)
    has_begun = context.Event()

    def write(folder: Path) -> None:
        for written in LAYOUTS[name](folder, count):
            flushed[written] = time.monotonic()
            has_begun.set()
            time.sleep(pause + idle)

    with tempfile.TemporaryDirectory() as folder:
        writer = context.Process(target=write, args=(Path(folder),))
        writer.start()
        has_begun.wait()
        came = np.zeros(count + 1)
        done = 0
        start, start_cpu = time.monotonic(), time.process_time()
        for batch in h5frames.follow(f"{folder}/scan_*.h5", 256, timeout=30, frames=slice(0, count)):
            numbers = range(done, done + len(batch))
            if list(batch.frame_numbers) != list(numbers) or not np.array_equal(batch, frames_of(numbers)):
                sys.exit(f"{name}: the batch from frame {done} is wrong")
            came[done + 1 : numbers.stop + 1] = time.monotonic()
            done = numbers.stop
        share = (time.process_time() - start_cpu) / (time.monotonic() - start)
        writer.join()
    if done != count:
        sys.exit(f"{name}: only {done} of {count} frames came")
    return [came[k] - flushed[k] for k in range(1, count + 1) if flushed[k]], share


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
    for name, writer in LAYOUTS.items():
        per_flush = PER_FILE if writer is files else 1
        soak = np.array(follow(name, count, 0)[0]) * 1e3
        paced = np.array(follow(name, 30 * per_flush, 0.05)[0]) * 1e3
        idle = follow(name, per_flush + (per_flush > 1), 0, idle=2)[1]
        print(
            f"{name}: {count} frames right; delay {np.median(paced):.0f} ms, at most {paced.max():.0f}; "
            f"at full rate {np.median(soak[: len(soak) // 10]):.0f} ms at first and "
            f"{np.median(soak[-len(soak) // 10 :]):.0f} at last; idle {idle:.2%} of a core",
            flush=True,
        )


if __name__ == "__main__":
    main()
