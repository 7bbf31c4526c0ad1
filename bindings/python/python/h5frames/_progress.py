"""The progress bar."""

import sys
import time
from collections.abc import Callable
from typing import TypeAlias

Report: TypeAlias = Callable[[int, int], object]

_WIDTH = 30


class Bar:
    """One line on standard error for each pass over the frames. A carriage return redraws it."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._drawn = -float("inf")
        self._done = 0
        self._line = ""

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        if done < self._done:
            self.close()
            self._start = self._drawn
        self._done = done
        if done < total and now - self._drawn < 0.05:
            return
        self._drawn = now
        rate = done / max(now - self._start, 1e-9)
        line = (
            f"[{'#' * (_WIDTH * done // max(total, 1)):{_WIDTH}}] {done}/{total} frames, {rate:.0f} frames/s"
        )
        if 0 < done < total:
            line += f", {(total - done) / rate:.0f} s left"
        print("\r" + line.ljust(len(self._line)), end="", file=sys.stderr, flush=True)
        self._line = line

    def close(self) -> None:
        if self._line:
            print(file=sys.stderr, flush=True)
        self._line = ""


def reporter(progress: bool | Report | None) -> Report | None:
    if callable(progress):
        return progress
    return Bar() if progress else None


def finish(report: Report | None) -> None:
    if isinstance(report, Bar):
        report.close()
