"""Datasets, with h5py's read-only idioms."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from . import _h5frames, _indexing
from ._arguments import Array, bytes_of, refuse_view
from ._errors import DataError
from ._node import Node, numpy_dtype

# The most to read in vain so that a chunk is decoded only once.
_MOST_BYTES = 2**26
# Reading this much in vain costs about as much as starting another read.
_GAP_BYTES = 2**18

_DEFLATE, _SHUFFLE, _FLETCHER32, _SZIP, _NBIT, _SCALE_OFFSET = range(1, 7)


class Dataset(Node[_h5frames.Dataset]):
    """An array in a file. It takes any NumPy index, and the names of a compound's fields.

    Numbers come in the native byte order. As in h5py, strings come as bytes unless read through `asstr`.
    """

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._native.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self._native.datatype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def maxshape(self) -> tuple[int | None, ...]:
        """How long each axis may grow; None is unlimited."""
        return tuple(self._native.max_shape)

    @property
    def chunks(self) -> tuple[int, ...] | None:
        """The shape of its chunks, if it has them."""
        shape = self._native.chunk_shape
        return None if shape is None else tuple(shape)

    @property
    def is_virtual(self) -> bool:
        return self._native.layout == "virtual"

    @property
    def filters(self) -> tuple[str, ...]:
        """The names of its filters, in the order in which the writer applied them."""
        return tuple(name for _, name, _ in self._native.filters)

    @property
    def compression(self) -> str | None:
        """The name of its compressing filter; deflate is "gzip", as in h5py."""
        for number, name, _ in self._native.filters:
            if number not in (_SHUFFLE, _FLETCHER32, _NBIT, _SCALE_OFFSET):
                return "gzip" if number == _DEFLATE else name
        return None

    @property
    def shuffle(self) -> bool:
        return any(number == _SHUFFLE for number, _, _ in self._native.filters)

    @property
    def fletcher32(self) -> bool:
        return any(number == _FLETCHER32 for number, _, _ in self._native.filters)

    def astype(self, dtype: DTypeLike) -> "View":
        """A view that converts while it decodes. A number that does not fit is an error."""
        return View(self, dtype=np.dtype(dtype))

    def asstr(self) -> "View":
        """A view that reads strings as `str`."""
        if not self._native.datatype.is_string:
            raise TypeError(f"{self.name} holds {self._native.datatype}, not strings")
        return View(self, as_text=True)

    def fields(self, names: str | Sequence[str]) -> "View":
        """A view of one field of a compound, or of several."""
        return View(self, fields=names)

    def read_direct(self, dest: Array, source_sel: Any = None, dest_sel: Any = None) -> None:
        """Does `dest[dest_sel] = self.astype(dest.dtype)[source_sel]`, with no copy if that is contiguous."""
        view = self.astype(dest.dtype)
        source_sel, dest_sel = (... if key is None else key for key in (source_sel, dest_sel))
        part = dest[dest_sel]
        if not (np.may_share_memory(part, dest) and view._read_into(source_sel, part)):
            dest[dest_sel] = view[source_sel]

    def __getitem__(self, key: Any) -> Any:
        items = key if isinstance(key, tuple) else (key,)
        if names := [item for item in items if isinstance(item, str)]:
            rest = tuple(item for item in items if not isinstance(item, str))
            return self.fields(names[0] if len(names) == 1 else names)[rest]
        return View(self)[key]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return View(self).__array__(dtype, copy)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar dataset has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(View(self))

    def _ipython_key_completions_(self) -> list[str]:
        return [name for name, _ in self._native.datatype.fields or ()]

    def __repr__(self) -> str:
        state = f"shape {self.shape}, type {str(self._native.datatype)!r}" if self else "closed"
        return f"<h5frames.Dataset {self.name!r}: {state}>"


class View:
    """A dataset as it is read: in another type, as text, or only some fields."""

    def __init__(
        self,
        dataset: Dataset,
        dtype: np.dtype[Any] | None = None,
        as_text: bool = False,
        fields: str | Sequence[str] | None = None,
    ) -> None:
        self._dataset, self._as_text = dataset, as_text
        self._field = fields if isinstance(fields, str) else None
        self.shape = dataset.shape
        if as_text:
            dtype = np.dtype(object)
        elif fields is not None and not isinstance(fields, str):
            dtype = np.dtype([(name, _dtype_of(dataset._native.field(name))) for name in fields])
        self.dtype = _dtype_of(self._native) if dtype is None else dtype

    @property
    def _native(self) -> _h5frames.Dataset:
        native = self._dataset._native
        return native if self._field is None else native.field(self._field)

    def __getitem__(self, key: Any) -> Any:
        plan = _indexing.plan(key, self.shape)
        if plan.axes and isinstance(plan.axes[0], np.ndarray):
            return self._gather(plan.axes[0], cast(list[range], plan.axes[1:]))[plan.rest]
        return self._block(cast(list[range], plan.axes))[plan.rest]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        refuse_view(copy)
        return np.asarray(self[...], dtype)

    def __len__(self) -> int:
        return len(self._dataset)

    def __iter__(self) -> Iterator[Any]:
        step = self._stretch(math.prod(self.shape[1:]))
        for start in range(0, len(self), step):
            yield from self[start : start + step]

    def _stretch(self, values_per_index: int) -> int:
        """How many first indices are cheaper to read together than apart."""
        row = max(values_per_index * self.dtype.itemsize, 1)
        depth = (self._dataset.chunks or (1,))[0]
        return max(1, _GAP_BYTES // row, min(depth, _MOST_BYTES // row))

    def _gather(self, indices: _indexing.Indices, others: list[range]) -> Array:
        out = np.empty((len(indices), *map(len, others)), self.dtype)
        order = np.argsort(indices, kind="stable")
        stretches = indices[order] // self._stretch(math.prod(out.shape[1:]))
        for positions in np.split(order, np.flatnonzero(np.diff(stretches)) + 1):
            cover = _indexing.covering(indices[positions])
            out[positions] = self._block([cover, *others])[(indices[positions] - cover.start) // cover.step]
        return out

    def _block(self, axes: list[range]) -> Array:
        block = _read(self._native, _spans(axes), self.dtype, self._as_text)
        return np.flip(block, backwards) if (backwards := _backwards(axes)) else block

    def _read_into(self, key: Any, out: Array) -> bool:
        """Decodes straight into `out`, if that needs no broadcasting or rearranging."""
        plan = _indexing.plan(key, self.shape)
        axes = [axis for axis in plan.axes if isinstance(axis, range)]
        if any(isinstance(item, np.ndarray) for item in (*plan.axes, *plan.rest)) or _backwards(axes):
            return False
        shape = np.broadcast_to(0, tuple(map(len, axes)))[plan.rest].shape
        is_numeric = self._native.datatype.number and out.dtype.kind in "iufc" and out.dtype.isnative
        if not (is_numeric and out.flags.carray and out.shape == shape):
            return False
        self._native.read_into(_spans(axes), out.dtype.name, bytes_of(out))
        return True


def _spans(axes: list[range]) -> list[tuple[int, int, int]]:
    """The start, step and count of each, in ascending order."""
    ascending = (axis if axis.step > 0 else axis[::-1] for axis in axes)
    return [(axis.start if axis else 0, axis.step if len(axis) > 1 else 1, len(axis)) for axis in ascending]


def _backwards(axes: list[range]) -> tuple[int, ...]:
    return tuple(number for number, axis in enumerate(axes) if axis.step < 0)


def _dtype_of(native: _h5frames.Dataset) -> np.dtype[Any]:
    try:
        return numpy_dtype(native.datatype)
    except DataError as error:
        raise DataError(f"{native.filename}::{native.path}: {error}") from None


def _read(
    native: _h5frames.Dataset, spans: list[tuple[int, int, int]], dtype: np.dtype[Any], as_text: bool = False
) -> Array:
    datatype, shape = native.datatype, tuple(count for _, _, count in spans)
    if datatype.is_string:
        strings = native.read_strings(spans)
        return np.array(strings if as_text else [string.encode() for string in strings], dtype).reshape(shape)
    if dtype.names:
        fields = {name: _read(native.field(name), spans, dtype[name]) for name in dtype.names}
        out = np.empty(shape, dtype)
        for name, values in fields.items():
            out[name] = values
        return out
    out = np.empty(shape, dtype.name if dtype.kind in "iufc" else datatype.number)
    native.read_into(spans, out.dtype.name, bytes_of(out))
    return out.astype(dtype, copy=False)
