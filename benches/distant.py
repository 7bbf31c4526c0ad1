"""Times reads of cold, distant storage beside h5py in 2 and in 16 processes.

usage: python benches/distant.py FOLDER [MOUNT]

The scans are written to FOLDER, and served from there over HTTP with a delay. MOUNT is the same folder as a network
file system shows it, which is then timed instead.
"""

import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import fsspec.implementations.http
import h5frames
import h5py
from scans import DATA, EIGER_4M, Scan

FORK = multiprocessing.get_context("fork")
ROUND_TRIP = 0.02
BYTES_PER_SECOND = 100e6
READS = [
    ("256² of 400 Eiger 4M frames", Scan("speckle", EIGER_4M, "u4", 400, files=16), 256),
    ("16,384 whole 192² frames", Scan("disk", (192, 192), "u2", 16384, files=16), None),
]


class Delayed(BaseHTTPRequestHandler):
    """Serves the files beneath the working folder, with a round trip and a speed for each request."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path = Path(*Path(self.path).parts[-2:])
        size = path.stat().st_size
        first, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")
        wanted = range(int(first), min(size, int(last or size) + 1))
        has_body = self.command == "GET"
        time.sleep(ROUND_TRIP + has_body * len(wanted) / BYTES_PER_SECOND)
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Content-Range", f"bytes {wanted.start}-{wanted[-1]}/{size}")
        self.send_header("Content-Length", str(len(wanted)))
        self.end_headers()
        if has_body:
            with path.open("rb") as file:
                self.connection.sendfile(file, wanted.start, len(wanted))

    do_HEAD = do_GET

    def log_message(self, *arguments: Any) -> None:
        """Keeps the table clean."""


@contextmanager
def served() -> Iterator[str]:
    ThreadingHTTPServer.request_queue_size = 256
    with ThreadingHTTPServer(("127.0.0.1", 0), Delayed) as server:
        process = FORK.Process(target=server.serve_forever)
        process.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            process.kill()


def with_h5frames(folder: str, scan: Scan, size: int | None) -> None:
    h5frames.open(f"{folder}/scan_master.h5").read(size=size, center=scan.beam if size else None)


def with_h5py(folder: str, scan: Scan, size: int | None, worker: int, workers: int) -> None:
    for path in scan.data_files(Path("scan_master.h5"))[worker::workers]:
        source: Any = f"{folder}/{path}"
        if folder.startswith("http"):
            source = fsspec.open(source, cache_type="blockcache", block_size=4 << 20).open()
        with h5py.File(source) as file:
            file[DATA][:, *scan.window(size)]


def cold(folder: str, actions: list[Callable[[], None]]) -> float:
    """The seconds that some actions take side by side, in new processes and with nothing in the page cache."""
    for path in Path(folder).glob("*.h5"):
        with path.open() as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    processes = [FORK.Process(target=action) for action in actions]
    start = time.perf_counter()
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    if any(process.exitcode for process in processes):
        sys.exit("a reader failed")
    return time.perf_counter() - start


def main() -> None:
    root = Path(sys.argv[1]).absolute()
    names = [scan.made(root).parent.name for _, scan, _ in READS]
    os.chdir(root)
    print("| Read | h5frames | h5py, 2 processes | h5py, 16 processes | Gain |\n|---|--:|--:|--:|--:|")
    with served() as url:
        for name, (title, scan, size) in zip(names, READS, strict=True):
            folder = f"{sys.argv[2] if len(sys.argv) > 2 else url}/{name}"
            teams: list[list[Callable[[], None]]] = [[partial(with_h5frames, folder, scan, size)]]
            teams += [[partial(with_h5py, folder, scan, size, k, n) for k in range(n)] for n in (2, 16)]
            times = [min(cold(folder, team) for _ in range(2)) for team in teams]
            figures = " | ".join(f"{seconds * 1e3:.0f}" for seconds in times)
            print(f"| {title} | {figures} | {min(times[1:]) / times[0]:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
