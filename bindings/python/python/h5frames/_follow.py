"""Iterating over the frames of a scan that is being written."""

import operator
import warnings
from collections.abc import Iterator

from . import _h5frames
from ._arguments import Settings, whole
from ._batches import Batch, batch_of
from ._options import Options, settings_of
from ._progress import Report, finish, reporter


def batches_to_come(
    names: tuple[str, ...],
    opening: Settings,
    n: int,
    timeout: float | None,
    options: Options,
    frame_shape: tuple[int, int] = (0, 0),
) -> Iterator[Batch]:
    """Checks the arguments now, and waits for frames only when they are asked for.

    An index cannot count from the end of an axis whose length is unknown, so such an axis has the length 0 here.
    """
    most = whole("n", n, 1)
    if timeout is not None and not timeout >= 0:
        raise ValueError(f"timeout must be None or at least 0, not {timeout!r}")
    if isinstance(frames := options.get("frames"), slice):
        options["frames"] = _unclamped(frames)
    settings = opening + settings_of(options, (0, *frame_shape))
    follower = _h5frames.Follower(names, settings, float("inf") if timeout is None else timeout)
    return _batches(follower, most, reporter(options.get("progress")), options.get("pixels") is None)


def _unclamped(frames: slice) -> str:
    """A slice as text, which may reach beyond the frames that there are now."""
    parts = [
        None if part is None else operator.index(part) for part in (frames.start, frames.stop, frames.step)
    ]
    if any(part is not None and part < 0 for part in parts):
        raise ValueError(
            "frames are followed in order, and cannot be counted from an end that is still to come"
        )
    return ":".join("" if part is None else str(part) for part in parts)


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
