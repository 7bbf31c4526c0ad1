"""The same work done with the usual libraries, on every core."""

import mmap
import os
import subprocess
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import bitshuffle
import h5py
import lz4.block
import numpy as np
from numpy.typing import NDArray
from scans import DATA, Scan

CORES = len(os.sched_getaffinity(0))
FRAMES_AT_A_TIME = 4
Window = tuple[slice, slice]
Fill = Callable[[Any, Window, NDArray[Any]], None]


def by_hyperslab(dataset: Any, window: Window, out: NDArray[Any]) -> None:
    dataset.read_direct(out, (slice(None), *window))


def by_chunk(scan: Scan) -> Fill:
    """Takes each raw chunk and decodes it with its codec's own C library."""

    def unpack(chunk: bytes) -> NDArray[Any]:
        if scan.codec == "bslz4":
            packed = np.frombuffer(chunk, "u1", offset=12)
            return np.asarray(bitshuffle.decompress_lz4(packed, scan.shape, np.dtype(scan.stored)))
        if scan.codec == "gzip":
            return np.frombuffer(zlib.decompress(chunk), scan.stored).reshape(scan.shape)
        raw, at, total = bytearray(), 12, int.from_bytes(chunk[:8])
        while len(raw) < total:
            end, size = at + 4 + int.from_bytes(chunk[at : at + 4]), min(8192, total - len(raw))
            raw += (
                chunk[at + 4 : end]
                if end - at - 4 == size
                else lz4.block.decompress(chunk[at + 4 : end], size)
            )
            at = end
        return np.frombuffer(raw, scan.stored).reshape(scan.shape)

    def fill(dataset: Any, window: Window, out: NDArray[Any]) -> None:
        for i in range(len(out)):
            out[i] = unpack(dataset.id.read_direct_chunk((i, 0, 0))[1])[window]

    return fill


def read(scan: Scan, master: Path, size: int | None, dtype: str, fill: Fill, forks: bool) -> NDArray[Any]:
    """Each worker takes a share of the data files."""
    window = scan.window(size)
    shape = (scan.frames, *(side.stop - side.start for side in window))
    if forks:
        out = np.ndarray(shape, dtype, mmap.mmap(-1, int(np.prod(shape)) * np.dtype(dtype).itemsize))
    else:
        out = np.empty(shape, dtype)
    shares = list(zip(scan.data_files(master), np.split(out, scan.files), strict=True))

    def work(worker: int) -> None:
        for path, part in shares[worker::CORES]:
            with h5py.File(path) as file:
                fill(file[DATA], window, part)

    if forks:
        in_forks(work)
    else:
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(work, range(CORES)))
    return out


def reduce(scan: Scan, master: Path, digest: Callable[[NDArray[Any]], Any]) -> None:
    """Each worker hands the frames of its data files to `digest`, a few at a time."""

    def work(worker: int) -> None:
        frames = np.empty((FRAMES_AT_A_TIME, *scan.shape), scan.stored)
        for path in scan.data_files(master)[worker::CORES]:
            with h5py.File(path) as file:
                for first in range(0, scan.frames // scan.files, FRAMES_AT_A_TIME):
                    file[DATA].read_direct(frames, np.s_[first : first + FRAMES_AT_A_TIME])
                    digest(frames)

    in_forks(work)


def in_forks(work: Callable[[int], None]) -> None:
    for worker in range(CORES):
        if os.fork() == 0:
            try:
                work(worker)
                os._exit(0)
            finally:
                os._exit(1)
    if sum(os.wait()[1] for _ in range(CORES)):
        raise RuntimeError("a forked peer failed")


def rust_hdf5(scan: Scan, master: Path, size: int | None, dtype: str) -> float:
    """The seconds that the peer itself measured, which leave out starting it."""
    rows, columns = scan.window(size)
    window = [rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start]
    files = "".join(f"{path}\t{DATA}\t{scan.frames // scan.files}\n" for path in scan.data_files(master))
    command = ["target/peer/release/peer", str(CORES), *map(str, window), scan.stored, dtype]
    return float(subprocess.run(command, input=files, stdout=subprocess.PIPE, text=True, check=True).stdout)
