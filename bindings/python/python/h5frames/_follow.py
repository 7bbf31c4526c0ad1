"""Iterating over the frames of a scan that is being written."""

import operator
import warnings
from collections.abc import Iterator

from . import _h5frames
from ._batches import Batch, batch_of
from ._options import Options, settings_of
from ._progress import Report, finish, reporter
from ._recipe import Recipe


def batches_to_come(recipe: Recipe, most: int, timeout: float | None, options: Options) -> Iterator[Batch]:
    """Checks the arguments now, and waits for frames only when they are asked for."""
    if timeout is not None and not timeout >= 0:
        raise ValueError(f"timeout must be None or at least 0, not {timeout!r}")
    if isinstance(frames := options.get("frames"), slice):
        options["frames"] = _unclamped(frames, recipe.shape[0])
    settings = recipe.settings + settings_of(options, recipe.shape)
    follower = _h5frames.Follower(recipe.names, settings, float("inf") if timeout is None else timeout)
    return _batches(follower, most, reporter(options.get("progress")), options.get("pixels") is None)


def _unclamped(frames: slice, count: int) -> str:
    """A slice that may reach beyond the frames that there are now. Negative bounds count from the last of those."""
    bounds = (None if bound is None else operator.index(bound) for bound in (frames.start, frames.stop))
    start, stop = ("" if bound is None else max(0, bound + count) if bound < 0 else bound for bound in bounds)
    return f"{start}:{stop}:{'' if frames.step is None else frames.step}"


def _batches(
    follower: _h5frames.Follower, most: int, report: Report | None, has_rows: bool
) -> Iterator[Batch]:
    count = 0
    try:
        while found := follower.next(most):
            frames, frame_numbers = found
            count += len(frames)
            if report:
                report(count, count)
            yield batch_of(frames if has_rows else frames[:, 0], frame_numbers)
    finally:
        finish(report)
    if notice := follower.notice():
        warnings.warn(notice, RuntimeWarning, stacklevel=2)
