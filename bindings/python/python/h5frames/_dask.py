"""A selection as a Dask array."""

import itertools
import math
import uuid
from dataclasses import dataclass
from typing import Any

import dask.array
import dask.config
import dask.utils
import numpy as np

from . import _h5frames
from ._arguments import Array, Settings, whole
from ._recipe import Opened
from ._settings import array_setting, settings
from ._weights import Weighting


@dataclass(frozen=True)
class Reader:
    """What all the blocks share. It has a key of its own, so that a worker is sent it only once."""

    opened: Opened
    request: Settings
    # The dark image and the divisor, which may each have taken a pass over many frames.
    correction: tuple[Array | None, Array | None] | None
    # With this, the blocks hold weighted sums instead of frames.
    weighting: Weighting | None
    token: str

    def __dask_tokenize__(self) -> str:
        return self.token


def read_block(reader: Reader, frames: str, shape: tuple[int, ...]) -> Array:
    selection = reader.opened.stack.select((*reader.request, ("frames", frames)), None)
    if reader.correction is not None:
        dark, divisor = (
            None if image is None else array_setting("dark", image) for image in reader.correction
        )
        selection = selection.reusing(dark, divisor)
    if reader.weighting is not None:
        return selection.project(reader.weighting.projection(selection)).reshape(shape)
    return selection.read().reshape(shape)


def to_dask(
    opened: Opened,
    request: Settings,
    selection: _h5frames.Selection,
    block_size: int | str | None,
    weighting: Weighting | None = None,
) -> dask.array.Array:
    size = dask.config.get("array.chunk-size") if block_size is None else block_size
    size = dask.utils.parse_bytes(size) if isinstance(size, str) else whole("block_size", size, 1)
    frame_axes = selection.frame_axes()
    if weighting is None:
        frame_shape = selection.array_shape()[len(frame_axes) :]
        dtype = selection.dtype
    else:
        projection = weighting.projection(selection)
        frame_shape = [projection.outputs]
        dtype = selection.projected_dtype(projection)
    chunks = (*_frame_chunks(frame_axes, selection.blocks(size)), *((length,) for length in frame_shape))
    # The shard, the skipped frames and the centre are settled here, for all the blocks alike.
    given = dict(request)
    settled = {
        "shard": (0, 1),
        "missing": "error" if given.get("missing", opened.recipe.missing) == "skip" else None,
        "center": selection.center(),
        "threads": None if "threads" in given else 1,
    }
    request = (
        *(setting for setting in request if setting[0] not in ("frames", "scan_shape")),
        *settings(settled),
    )
    # A name from the recipe would let a cluster answer with the blocks of data files since rewritten.
    token = uuid.uuid4().hex
    name, shared = f"h5frames-{token}", f"h5frames-open-{token}"
    graph: dict[Any, Any] = {shared: Reader(opened, request, selection.correction(), weighting, token)}
    first = 0
    for block in itertools.product(*map(enumerate, chunks)):
        index, shape = zip(*block, strict=True)
        count = math.prod(shape[: len(frame_axes)])
        graph[name, *index] = (read_block, shared, selection.frames_at(first, first + count), shape)
        first += count
    meta = np.empty((0,) * len(chunks), dtype)
    return dask.array.Array(graph, name, chunks, meta=meta)  # type: ignore[no-untyped-call]


def _frame_chunks(frame_axes: list[int], blocks: list[tuple[int, str]]) -> list[tuple[int, ...]]:
    """The lengths of the blocks along each frame axis. The frames of a block always follow each other."""
    counts = tuple(count for count, _ in blocks) or (math.prod(frame_axes),)
    if len(frame_axes) == 1:
        return [counts]
    chunks: list[tuple[int, ...]] = []
    room = max(counts)
    for length in reversed(frame_axes):
        step = max(1, min(room, length))
        chunks.insert(0, tuple(min(step, length - start) for start in range(0, length, step)) or (0,))
        room //= max(length, 1)
    return chunks
