"""Datasets, with h5py's read-only idioms."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _h5frames
from ._arguments import Array
from ._layout import Dimension, VirtualSource, chunk_slices, space
from ._node import Node
from ._types import assemble
from ._view import View, dtype_of

_DEFLATE, _SHUFFLE, _FLETCHER32, _SZIP, _NBIT, _SCALE_OFFSET = range(1, 7)


class Dataset(Node[_h5frames.Dataset]):
    """An array in a file. It takes any NumPy index, the names of a compound's fields, or a `RegionReference`.

    Numbers come in the native byte order. As in h5py, strings come as bytes unless read through `asstr`.
    """

    @property
    def shape(self) -> Any:
        """A tuple, or None if it is `Empty`."""
        return tuple(self._native.shape) if self._native.has_value else None

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self._native)

    @property
    def ndim(self) -> int:
        return len(self.shape or ())

    @property
    def size(self) -> Any:
        """The number of its values, or None if it is `Empty`."""
        return math.prod(self.shape) if self._native.has_value else None

    @property
    def nbytes(self) -> int:
        return math.prod(self._native.shape) * self.dtype.itemsize

    @property
    def maxshape(self) -> tuple[int | None, ...] | None:
        """How long each axis may grow; None is unlimited."""
        return tuple(self._native.max_shape) if self._native.has_value else None

    @property
    def fillvalue(self) -> Any:
        """The value that stands wherever nothing was written."""
        return assemble(self._native.fill_value(), self.dtype, ())[()]

    @property
    def dims(self) -> tuple[Dimension, ...]:
        """The label and the scales of each axis."""
        return tuple(
            Dimension(label, [(scale.scale_name() or "", Dataset(scale, self._handles)) for scale in scales])
            for label, scales in self._native.dimensions()[: self.ndim]
        )

    @property
    def is_scale(self) -> bool:
        return self._native.scale_name() is not None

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
    def compression_opts(self) -> int | None:
        """The level of gzip."""
        levels = (values[0] for number, _, values in self._native.filters if number == _DEFLATE and values)
        return next(levels, None)

    @property
    def shuffle(self) -> bool:
        return any(number == _SHUFFLE for number, _, _ in self._native.filters)

    @property
    def fletcher32(self) -> bool:
        return any(number == _FLETCHER32 for number, _, _ in self._native.filters)

    def astype(self, dtype: DTypeLike) -> View:
        """A view that converts while it decodes. A number that does not fit is an error."""
        return View(self, dtype=np.dtype(dtype))

    def asstr(self, encoding: str | None = None, errors: str = "strict") -> View:
        """A view that reads strings as `str`. Unless told otherwise, it takes them for UTF-8, of which ASCII is part."""
        if self._native.datatype.kind not in ("fixed string", "variable string"):
            raise TypeError(f"{self.name} holds {self._native.datatype}, not strings")
        return View(self, decoding=(encoding or "utf-8", errors))

    def fields(self, names: str | Sequence[str]) -> View:
        """A view of one field of a compound, or of several."""
        return View(self, fields=names)

    def read_direct(self, dest: Array, source_sel: Any = None, dest_sel: Any = None) -> None:
        """Does `dest[dest_sel] = self.astype(dest.dtype)[source_sel]`, with no copy if that is contiguous."""
        view = self.astype(dest.dtype)
        source_sel, dest_sel = (... if key is None else key for key in (source_sel, dest_sel))
        part = dest[dest_sel]
        if not (np.may_share_memory(part, dest) and view._read_into(source_sel, part)):
            dest[dest_sel] = view[source_sel]

    def iter_chunks(self, sel: Any = None) -> Iterator[tuple[slice, ...]]:
        """The slices that select each chunk, or the part of it that lies in `sel`."""
        if self.chunks is None:
            raise TypeError(f"{self.name} has no chunks")
        return chunk_slices(self.shape, self.chunks, sel)

    def virtual_sources(self) -> list[VirtualSource]:
        """Its mappings, with their names as they are stored."""
        if not self.is_virtual:
            raise RuntimeError(f"{self.name} is not a virtual dataset")
        whole = [(0, length) for length in self.shape]
        return [
            VirtualSource(space(whole if target is None else target), file, path, space(source))
            for target, file, path, source in self._native.virtual_sources()
        ]

    @cached_property
    def _number_dtype(self) -> np.dtype[Any] | None:
        """Its type, if it holds plain numbers."""
        is_numeric = self._native.has_value and self._native.datatype.number and self.dtype.kind in "iufc"
        return self.dtype if is_numeric else None

    def __getitem__(self, key: Any) -> Any:
        if self._number_dtype is not None:
            values = self._native.read_basic(key, self._number_dtype)
            if values is not None:
                return values
        items = key if isinstance(key, tuple) else (key,)
        if names := [item for item in items if isinstance(item, str)]:
            rest = tuple(item for item in items if not isinstance(item, str))
            return self.fields(names[0] if len(names) == 1 else names)[rest]
        return View(self)[key]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return View(self).__array__(dtype, copy)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar or empty dataset has no length")
        return self._native.shape[0]

    def len(self) -> int:
        return len(self)

    def __iter__(self) -> Iterator[Any]:
        return iter(View(self))

    def _ipython_key_completions_(self) -> list[str]:
        return [name for name, _ in self._native.datatype.fields or ()]

    def __repr__(self) -> str:
        state = f"shape {self.shape}, type {str(self._native.datatype)!r}" if self else "closed"
        return f"<h5frames.Dataset {self.name!r}: {state}>"
