"""Splits a NumPy index into what must be read, and the index that NumPy then applies to that."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import Array

Indices = NDArray[np.intp]


@dataclass
class Plan:
    """`array[key]` equals `array[np.ix_(*axes)][rest]`.

    Only the first axis may be a list. Along the others, a list becomes the range that covers it.
    """

    axes: list[range | Indices]
    rest: tuple[Any, ...]


@dataclass
class Split:
    """An index, axis by axis. An integer is a range of one, which `rest` then drops."""

    axes: list[range | Indices]
    # The index for the block that is read. An array's entry waits until it is known what is read for it.
    rest: list[Any]
    # For each axis that has an array, where its entry is in `rest`.
    places: dict[int, int]

    def stays_in_place(self, listed: list[int]) -> bool:
        """Whether NumPy puts the axis that these axes' arrays give where they stand, as it would for a slice."""
        own = [self.places[axis] for axis in listed]
        # Beside an array, an integer counts as one too.
        advanced = [
            place
            for place, item in enumerate(self.rest)
            if place in self.places.values() or isinstance(item, int | np.ndarray)
        ]
        has_other_arrays = len(own) < len(self.places) or any(
            isinstance(item, np.ndarray) for item in self.rest
        )
        is_adjacent = advanced[-1] - advanced[0] == len(advanced) - 1
        return not has_other_arrays and (is_adjacent or own == [0])


def split(key: Any, shape: tuple[int, ...]) -> Split:
    items = [_item(item) for item in (key if isinstance(key, tuple) else (key,))]
    used = sum(map(_axes_used, items))
    if used > len(shape):
        raise IndexError(f"too many indices: there are {len(shape)} axes, but {used} were indexed")
    if sum(item is Ellipsis for item in items) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    axes: list[range | Indices] = []
    rest: list[Any] = []
    places = {}
    for item in items:
        axis = len(axes)
        if item is Ellipsis:
            axes += map(range, shape[axis : axis + len(shape) - used])
            rest.append(item)
        elif _axes_used(item) == 0:
            rest.append(item)
        elif isinstance(item, slice):
            axes.append(range(shape[axis])[item])
            rest.append(slice(None))
        elif isinstance(item, int):
            _check_bounds(item, item, axis, shape)
            axes.append(range(item % shape[axis], item % shape[axis] + 1))
            rest.append(0)
        else:
            for indices in _index_arrays(item, axis, shape):
                places[len(axes)] = len(rest)
                axes.append(indices)
                rest.append(None)
    axes += map(range, shape[len(axes) :])
    return Split(axes, rest, places)


def plan(key: Any, shape: tuple[int, ...]) -> Plan:
    index = split(key, shape)
    for axis, place in index.places.items():
        indices = np.asarray(index.axes[axis])
        if axis > 0:
            cover = covering(indices)
            index.axes[axis] = cover
            index.rest[place] = (indices - cover.start) // cover.step
        elif indices.ndim == 1 and index.stays_in_place([0]):
            # The list is read in its own order, so that NumPy need not copy the result.
            index.rest[place] = slice(None)
        else:
            distinct = np.unique(indices)
            index.axes[axis] = distinct
            index.rest[place] = np.searchsorted(distinct, indices)
    return Plan(index.axes, tuple(index.rest))


def covering(indices: Indices) -> range:
    """The shortest range that holds them all."""
    if not indices.size:
        return range(0)
    first = int(indices.min())
    return range(first, int(indices.max()) + 1, int(np.gcd.reduce(indices - first, axis=None)) or 1)


def _item(item: Any) -> Any:
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return int(item)
    array = np.asarray(item)
    if array.dtype.kind in "biu":
        return array
    if array.size == 0 and not isinstance(item, np.ndarray):
        return array.astype(np.intp)
    try:
        return operator.index(item)
    except TypeError:
        raise IndexError(
            "only integers, slices, an ellipsis, None, and integer or boolean arrays are valid indices"
        ) from None


def _axes_used(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    return item.ndim if isinstance(item, np.ndarray) and item.dtype == bool else 1


def _index_arrays(item: Array, axis: int, shape: tuple[int, ...]) -> tuple[Indices, ...]:
    if item.dtype == bool:
        if item.shape != (lengths := shape[axis : axis + item.ndim]):
            raise IndexError(f"a boolean index of the shape {item.shape} does not match {lengths}")
        return item.nonzero()
    if item.size:
        _check_bounds(int(item.min()), int(item.max()), axis, shape)
    indices = item.astype(np.intp)
    return (np.where(indices < 0, indices + shape[axis], indices),)


def _check_bounds(lowest: int, highest: int, axis: int, shape: tuple[int, ...]) -> None:
    for index in lowest, highest:
        if not -shape[axis] <= index < shape[axis]:
            raise IndexError(f"index {index} is out of bounds for axis {axis} with size {shape[axis]}")
