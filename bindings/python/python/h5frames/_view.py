"""Reading a dataset through a NumPy index."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from . import _h5frames, _indexing
from ._arguments import Array, bytes_of, refuse_view
from ._errors import DataError
from ._node import Node
from ._types import Empty, RegionReference, assemble, decoded, numpy_dtype, without_axes

# The most to read in vain so that a chunk is decoded only once.
_MOST_BYTES = 2**26
# Reading this much in vain costs about as much as starting another read.
_GAP_BYTES = 2**18
# Shorter rows than this are quicker for NumPy to pick out of a stretch than to read one by one.
_PICKED_ROW_BYTES = 2**8

# The start, the step and the count along each axis.
Spans = list[tuple[int, int, int]]


class View:
    """A dataset as it is read: in another type, as text, or only some fields."""

    def __init__(
        self,
        dataset: Node[_h5frames.Dataset],
        dtype: np.dtype[Any] | None = None,
        decoding: tuple[str, str] | None = None,
        fields: str | Sequence[str] | None = None,
    ) -> None:
        self._dataset = dataset
        self._decoding = decoding
        self._field = fields if isinstance(fields, str) else None
        self.shape: Any = tuple(dataset._native.shape) if dataset._native.has_value else None
        if decoding:
            dtype = np.dtype(object)
        elif fields is not None and not isinstance(fields, str):
            dtype = np.dtype([(name, dtype_of(dataset._native.field(name))) for name in fields])
        self._is_converted = dtype is not None
        self.dtype = dtype_of(self._native) if dtype is None else dtype

    @property
    def _native(self) -> _h5frames.Dataset:
        native = self._dataset._native
        return native if self._field is None else native.field(self._field)

    def __getitem__(self, key: Any) -> Any:
        items = key if isinstance(key, tuple) else (key,)
        if self.shape is None:
            if any(item is not Ellipsis for item in items):
                raise ValueError("an empty dataset cannot be sliced")
            return Empty(self.dtype)
        if len(items) == 1 and isinstance(items[0], RegionReference):
            return self._region(items[0]._native)
        plan = _indexing.plan(key, self.shape)
        # The axes of an array type come last, and the index does not reach them.
        _, item_axes = without_axes(self.dtype)
        rest = (*plan.rest, *[slice(None)] * len(item_axes))
        if plan.axes and isinstance(plan.axes[0], np.ndarray):
            return self._gather(plan.axes[0], cast(list[range], plan.axes[1:]))[rest]
        return self._block(cast(list[range], plan.axes))[rest]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        refuse_view(copy)
        if self.shape is None:
            raise TypeError("an empty dataset has no values to make an array of")
        return np.asarray(self[...], dtype)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar or empty dataset has no length")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        length = len(self)
        step = self._stretch(math.prod(self.shape[1:]))
        for start in range(0, length, step):
            yield from self[start : start + step]

    def _stretch(self, values_per_index: int) -> int:
        """How many first indices are cheaper to read together than apart."""
        row = max(values_per_index * self.dtype.itemsize, 1)
        depth = (self._native.chunk_shape or (1,))[0]
        return max(1, _GAP_BYTES // row, min(depth, _MOST_BYTES // row))

    def _gather(self, indices: _indexing.Indices, others: list[range]) -> Array:
        out = np.empty((len(indices), *map(len, others)), self.dtype)
        if self._decodes_into(out) and not _backwards(others) and out[:1].nbytes >= _PICKED_ROW_BYTES:
            self._native.read_picked_into(
                indices.astype(np.uint64), _spans(others), out.dtype.name, bytes_of(out)
            )
            return out
        order = np.argsort(indices, kind="stable")
        stretches = indices[order] // self._stretch(math.prod(map(len, others)))
        for positions in np.split(order, np.flatnonzero(np.diff(stretches)) + 1):
            cover = _indexing.covering(indices[positions])
            out[positions] = self._block([cover, *others])[(indices[positions] - cover.start) // cover.step]
        return out

    def _block(self, axes: list[range]) -> Array:
        if self._decoding:
            block = decoded(_read(self._native, _spans(axes)), *self._decoding)
        elif self._is_converted:
            block = _read_as(self._native, _spans(axes), self.dtype)
        else:
            block = _read(self._native, _spans(axes))
        return np.flip(block, backwards) if (backwards := _backwards(axes)) else block

    def _region(self, reference: _h5frames.Reference) -> Array:
        native = self._native
        values = assemble(native.read_region(reference), dtype_of(native), native.region_shape(reference))
        if self._decoding:
            return decoded(values, *self._decoding)
        return _converted(values, self.dtype) if self._is_converted else values

    def _decodes_into(self, out: Array) -> bool:
        return bool(self._native.datatype.number) and out.dtype.kind in "iufc" and out.dtype.isnative

    def _read_into(self, key: Any, out: Array) -> bool:
        """Decodes straight into `out`, if that needs no broadcasting or rearranging."""
        plan = _indexing.plan(key, self.shape)
        axes = [axis for axis in plan.axes if isinstance(axis, range)]
        if any(isinstance(item, np.ndarray) for item in (*plan.axes, *plan.rest)) or _backwards(axes):
            return False
        shape = np.broadcast_to(0, tuple(map(len, axes)))[plan.rest].shape
        if not (self._decodes_into(out) and out.flags.carray and out.shape == shape):
            return False
        self._native.read_into(_spans(axes), out.dtype.name, bytes_of(out))
        return True


def _spans(axes: list[range]) -> Spans:
    """The start, step and count of each, in ascending order."""
    ascending = (axis if axis.step > 0 else axis[::-1] for axis in axes)
    return [(axis.start if axis else 0, axis.step if len(axis) > 1 else 1, len(axis)) for axis in ascending]


def _backwards(axes: list[range]) -> tuple[int, ...]:
    return tuple(number for number, axis in enumerate(axes) if axis.step < 0)


def dtype_of(native: _h5frames.Dataset) -> np.dtype[Any]:
    try:
        return numpy_dtype(native.datatype)
    except DataError as error:
        raise DataError(f"{native.node.filename}::{native.node.path}: {error}") from None


def _read(native: _h5frames.Dataset, spans: Spans) -> Array:
    """Reads values in their own type."""
    dtype = dtype_of(native)
    if native.datatype.number and not dtype.names:
        return _read_numbers(native, spans, dtype)
    if native.packed_size != dtype.itemsize:
        return assemble(native.read(spans), dtype, _shape(spans))
    out = np.empty(_shape(spans), dtype)
    native.read_packed_into(spans, bytes_of(out))
    return out


def _read_as(native: _h5frames.Dataset, spans: Spans, dtype: np.dtype[Any]) -> Array:
    """Reads values in another type, which may have only some of a compound's fields."""
    if native.datatype.number and not dtype.names:
        return _read_numbers(native, spans, dtype)
    if native.datatype.kind == "compound" and dtype.names:
        fields = {name: _read_as(native.field(name), spans, dtype[name]) for name in dtype.names}
        out = np.empty(_shape(spans), dtype)
        for name, values in fields.items():
            out[name] = values
        return out
    values = _read(native, spans)
    if dtype.kind in "TU" and native.datatype.kind.endswith("string"):
        values = decoded(values, "utf-8", "strict")
    return _converted(values, dtype)


def _read_numbers(native: _h5frames.Dataset, spans: Spans, dtype: np.dtype[Any]) -> Array:
    out = np.empty(_shape(spans), dtype.name if dtype.kind in "iufc" else native.datatype.number)
    native.read_into(spans, out.dtype.name, bytes_of(out))
    # A view keeps the names of an enumeration, which a conversion to an equal type may drop.
    return out.view(dtype) if out.dtype == dtype else out.astype(dtype)


def _converted(values: Array, dtype: np.dtype[Any]) -> Array:
    """Converts values that are in memory already. As while decoding, a number that does not fit is an error."""
    dtype, _ = without_axes(dtype)
    if dtype.names and values.dtype.names:
        out = np.empty(values.shape, dtype)
        for name in dtype.names:
            out[name] = _converted(values[name], dtype[name])
        return out
    if dtype.kind in "iufc" and values.dtype.kind not in "biufc":
        raise ValueError(f"values of the type {values.dtype} are not numbers")
    with np.errstate(invalid="ignore", over="ignore"):
        converted = values.astype(dtype, copy=False)
    if dtype.kind in "iu":
        fits = np.array_equal(converted, np.trunc(values) if values.dtype.kind == "f" else values)
    else:
        fits = dtype.kind not in "fc" or np.array_equal(np.isfinite(converted), np.isfinite(values))
    if not fits:
        raise ValueError(f"a value does not fit in {dtype}")
    return converted


def _shape(spans: Spans) -> tuple[int, ...]:
    return tuple(count for _, _, count in spans)
