"""A selection as a Dask array."""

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
from ._settings import settings


@dataclass(frozen=True)
class Reader:
    """What all the blocks share. It has a key of its own, so that a worker is sent it only once."""

    opened: Opened
    request: Settings
    token: str

    def __dask_tokenize__(self) -> str:
        return self.token


def read_block(reader: Reader, frames: str) -> Array:
    return reader.opened.stack.select((*reader.request, ("frames", frames)), None).read()


def to_dask(
    opened: Opened, request: Settings, selection: _h5frames.Selection, block_size: int | str | None
) -> dask.array.Array:
    size = dask.config.get("array.chunk-size") if block_size is None else block_size
    size = dask.utils.parse_bytes(size) if isinstance(size, str) else whole("block_size", size, 1)
    blocks = selection.blocks(size) or [(0, "0:0")]
    # The shard, the skipped frames and the centre are settled here, for all the blocks alike.
    given = dict(request)
    settled = {
        "shard": (0, 1),
        "missing": "error" if given.get("missing", opened.recipe.missing) == "skip" else None,
        "center": selection.center(),
        "threads": None if "threads" in given else 1,
    }
    request = (*(setting for setting in request if setting[0] != "frames"), *settings(settled))
    # A name from the recipe would let a cluster answer with the blocks of data files since rewritten.
    token = uuid.uuid4().hex
    name, shared = f"h5frames-{token}", f"h5frames-open-{token}"
    graph: dict[Any, Any] = {shared: Reader(opened, request, token)}
    graph |= {(name, i, 0, 0): (read_block, shared, frames) for i, (_, frames) in enumerate(blocks)}
    _, rows, columns = selection.shape()
    chunks = tuple(count for count, _ in blocks), (rows,), (columns,)
    meta = np.empty((0, 0, 0), selection.dtype)
    return dask.array.Array(graph, name, chunks, meta=meta)  # type: ignore[no-untyped-call]
