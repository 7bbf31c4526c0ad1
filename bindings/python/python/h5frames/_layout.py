"""What a dataset says of its axes and its sources, in h5py's forms."""

import itertools
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class Dimension:
    """One axis of a dataset. It holds the axis's scales, by number or by name."""

    def __init__(self, label: str, scales: Sequence[tuple[str, Any]]) -> None:
        self.label = label
        self._scales = scales

    def items(self) -> list[tuple[str, Any]]:
        """The name and the dataset of each scale."""
        return list(self._scales)

    def keys(self) -> list[str]:
        return [name for name, _ in self._scales]

    def values(self) -> list[Any]:
        return [scale for _, scale in self._scales]

    def __getitem__(self, key: int | str) -> Any:
        return dict(reversed(self._scales))[key] if isinstance(key, str) else self.values()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self._scales)

    def __repr__(self) -> str:
        return f"<h5frames dimension {self.label!r} with the scales {self.keys()}>"


@dataclass(frozen=True)
class Space:
    """One side of a virtual mapping."""

    bounds: tuple[slice, ...] | None
    """The smallest box that holds the selection; None for all of a source, whose shape the mapping lacks."""

    def get_select_bounds(self) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
        """The first and the last corner of that box."""
        if self.bounds is None:
            return None
        return tuple(axis.start for axis in self.bounds), tuple(axis.stop - 1 for axis in self.bounds)


class VirtualSource(NamedTuple):
    """One mapping of a virtual dataset."""

    vspace: Space
    file_name: str
    dset_name: str
    src_space: Space


def space(bounds: Sequence[tuple[int, int]] | None) -> Space:
    return Space(None if bounds is None else tuple(slice(*axis) for axis in bounds))


def chunk_slices(shape: Sequence[int], chunks: Sequence[int], selection: Any) -> Iterator[tuple[slice, ...]]:
    """The part of each chunk that lies in a selection of one slice or index for each axis."""
    if selection is None:
        selection = [slice(None)] * len(shape)
    elif not isinstance(selection, tuple | list):
        selection = [selection]
    if len(selection) != len(shape):
        raise ValueError(f"the selection must have {len(shape)} axes, not {len(selection)}")
    return itertools.product(*map(_cut, selection, shape, chunks))


def _cut(item: Any, length: int, chunk: int) -> list[slice]:
    if not isinstance(item, slice):
        item = slice(operator.index(item), operator.index(item) + 1)
    start = item.start or 0
    stop = length if item.stop is None else item.stop
    if not 0 <= start <= stop <= length:
        raise ValueError(f"{start}:{stop} does not lie in an axis of length {length}")
    if start == stop:
        return []
    firsts = range(start - start % chunk, stop, chunk)
    return [slice(max(first, start), min(first + chunk, stop), 1) for first in firsts]
