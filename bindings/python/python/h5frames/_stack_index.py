"""Reads what a NumPy index asks of a stack, and no other frames or pixels."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from . import _indexing
from ._arguments import Array
from ._indexing import Indices
from ._settings import range_text

# Takes the positions of some frames, counted along all the frame axes, and further options.
Read = Callable[[range | Indices, dict[str, Any]], Array]


def read_index(key: Any, shape: tuple[int, ...], dtype: np.dtype[Any], read: Read) -> Any:
    index = _indexing.split(key, shape)
    frame_axes = range(len(shape) - 2)
    pixel_axes = range(len(shape) - 2, len(shape))
    lengths = [len(axis) if isinstance(axis, range) else 1 for axis in index.axes]
    frames = _coordinates(index, frame_axes, shape, lengths, takes_any_order=True)
    pixels = _coordinates(index, pixel_axes, shape, lengths, takes_any_order=False)
    if 0 in lengths:
        return np.empty(lengths, dtype)[tuple(index.rest)]

    if len(frames) == 1 and isinstance(frames[0], range):
        positions: range | Indices = frames[0]
    else:
        positions = np.ravel_multi_index(_grid(frames), shape[:-2]).reshape(-1)
    if all(isinstance(axis, range) for axis in pixels):
        rows, columns = cast(list[range], pixels)
        rectangle = f"{range_text(rows)},{range_text(columns)}"
        options = {"roi": rectangle, "flip_ud": rows.step < 0, "flip_lr": columns.step < 0}
        block = read(positions, options).reshape(lengths)
    else:
        mask = np.zeros(shape[-2:], bool)
        mask[_grid(pixels)] = True
        block = read(positions, {"pixels": mask}).reshape(lengths)
        # A mask gives its pixels in ascending order.
        for number, axis in zip(pixel_axes, pixels, strict=True):
            if isinstance(axis, range) and axis.step < 0:
                block = np.flip(block, number)
    return block[tuple(index.rest)]


def _coordinates(
    index: _indexing.Split, axes: range, shape: tuple[int, ...], lengths: list[int], takes_any_order: bool
) -> list[range | Indices]:
    """What to read along some axes. This brings `index.rest` and the block's `lengths` into line with it.

    Arrays on several of the axes name points together. Those points are read along the last such axis, and the
    block has the length 1 along the others.
    """
    coordinates = [index.axes[axis] for axis in axes]
    listed = [axis for axis in axes if isinstance(index.axes[axis], np.ndarray)]
    if not listed:
        return coordinates
    listed_shape = [shape[axis] for axis in listed]
    try:
        points = np.asarray(np.ravel_multi_index([index.axes[axis] for axis in listed], listed_shape))
    except ValueError as error:
        raise IndexError(f"the index arrays do not go together: {error}") from None

    for axis in listed:
        index.rest[index.places[axis]] = 0
    last = index.places[listed[-1]]
    is_readable = points.ndim == 1 and (takes_any_order or bool((np.diff(points) > 0).all()))
    if is_readable and index.stays_in_place(listed):
        # NumPy need not copy the block.
        distinct = points
        index.rest[last] = slice(None)
    else:
        distinct = np.unique(points)
        index.rest[last] = np.searchsorted(distinct, points)
    lengths[listed[-1]] = len(distinct)

    along_last = [-1 if axis == listed[-1] else 1 for axis in axes]
    for axis, indices in zip(listed, np.unravel_index(distinct, listed_shape), strict=True):
        coordinates[axis - axes.start] = indices.reshape(along_last)
    return coordinates


def _grid(coordinates: list[range | Indices]) -> tuple[Indices, ...]:
    """Turns each range into an array along its own axis, so that all broadcast together."""
    arrays = []
    for number, axis in enumerate(coordinates):
        if isinstance(axis, range):
            along_own = [-1 if other == number else 1 for other in range(len(coordinates))]
            axis = np.arange(axis.start, axis.stop, axis.step).reshape(along_own)
        arrays.append(axis)
    return tuple(arrays)
