"""Iterating over a scan in batches."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _h5frames
from ._arguments import Array, whole
from ._progress import Report, finish


class Batch(np.ndarray[Any, np.dtype[Any]]):
    """An array of frames, or of their chosen pixels, whose `frame_numbers` are those of its frames in the stack.

    It is yours to keep or change: its memory is reused only when it and all its views are gone. Indexing and
    arithmetic give plain arrays.
    """

    frame_numbers: NDArray[np.int64]

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        if array is self:
            return self
        return np.asarray(array)[()] if array.ndim == 0 else np.asarray(array)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if not hasattr(self, "frame_numbers"):
            return np.asarray(self).__reduce_ex__(protocol)
        return batch_of, (np.asarray(self), self.frame_numbers)


def batch_of(frames: Array, frame_numbers: NDArray[np.int64]) -> Batch:
    batch = frames.view(Batch)
    batch.frame_numbers = frame_numbers
    return batch


class Batches:
    """An iterator over one epoch of `Batch`es, which decodes up to two ahead. See `FrameStack.batches`.

    After an exception it goes on with the next batch, unless `retry` is called. A batch that Ctrl-C
    interrupted comes again. `len` is the number of batches in an epoch.
    """

    def __init__(
        self, native: _h5frames.Batches, frames: int, size: int, report: Report | None, has_rows: bool
    ) -> None:
        self._has_rows = has_rows
        self._native, self._frames, self._size, self._report = native, frames, size, report
        self._len = native.left
        self._epoch = 0
        self._process = os.getpid()

    @property
    def epoch(self) -> int:
        """The number of this epoch, from 0."""
        return self._epoch

    def set_epoch(self, epoch: int) -> Self:
        """Starts that epoch. With the seed, it decides the order and the sample."""
        self._own().set_epoch(whole("epoch", epoch))
        self._epoch = epoch
        return self

    def restart(self) -> Self:
        """Starts the next epoch."""
        return self.set_epoch(self._epoch + 1)

    def retry(self) -> None:
        """Makes the last batch the next one again, to try it once more after an exception."""
        self._own().retry()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        found = self._own().next()
        if found is None:
            finish(self._report)
            raise StopIteration
        if self._report:
            self._report(min((self._len - self._native.left) * self._size, self._frames), self._frames)
        frames, frame_numbers = found
        return batch_of(frames if self._has_rows else frames[:, 0], frame_numbers)

    def __len__(self) -> int:
        return self._len

    def __repr__(self) -> str:
        return f"<h5frames.Batches: epoch {self._epoch}, {self._native.left} of {self._len} left>"

    def _own(self) -> _h5frames.Batches:
        if os.getpid() != self._process:
            raise RuntimeError("the threads that decode batches do not survive a fork; call batches() here")
        return self._native
