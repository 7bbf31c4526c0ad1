"""h5py's NumPy types for HDF5's, and the values that NumPy has no type for."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _h5frames
from ._arguments import Array
from ._errors import DataError


class Empty:
    """The value of a dataset or attribute that has a type but no shape."""

    shape = None
    size = None

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = np.dtype(dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Empty) and self.dtype == other.dtype

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __repr__(self) -> str:
        return f"Empty(dtype={self.dtype!r})"


class Reference:
    """A pointer to an object, which `file[reference]` opens. A null one is false."""

    __slots__ = ("_native",)

    def __init__(self, native: _h5frames.Reference | None = None) -> None:
        self._native = _h5frames.Reference() if native is None else native

    @property
    def attribute_name(self) -> str | None:
        """The object's attribute that it points to, if it points to one."""
        return self._native.attribute_name

    def __bool__(self) -> bool:
        return not self._native.is_null

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and self._native == other._native

    def __hash__(self) -> int:
        return hash(self._native)

    def __repr__(self) -> str:
        return f"<h5frames.{type(self).__name__}{'' if self else ' (null)'}>"


class RegionReference(Reference):
    """A pointer to part of a dataset, which `file[reference][reference]` reads."""

    __slots__ = ()


def numpy_dtype(datatype: _h5frames.Datatype) -> np.dtype[Any]:
    """The type that h5py gives, with the metadata that its `check_*_dtype` functions look for."""
    match datatype.kind, datatype.item:
        case "number", _:
            return np.dtype(datatype.number)
        case "complex half", _:
            # NumPy has no such type.
            return np.dtype([("r", "f2"), ("i", "f2")])
        case "enumeration", _:
            return _with_metadata(datatype.number, enum=datatype.labels)
        case "boolean", _:
            return np.dtype(bool)
        case "fixed string", _:
            return _with_metadata(f"S{datatype.size}", h5py_encoding="utf-8" if datatype.is_utf8 else "ascii")
        case "variable string", _:
            return _with_metadata(object, vlen=str if datatype.is_utf8 else bytes)
        case "opaque", _ if datatype.tagged_type:
            return _with_metadata(datatype.tagged_type, h5py_opaque=True)
        case "opaque", _:
            return np.dtype(f"V{datatype.size}")
        case "compound", _:
            fields = datatype.fields
            formats = [numpy_dtype(field) for _, field in fields]
            return np.dtype({"names": [name for name, _ in fields], "formats": formats})
        case "array", _h5frames.Datatype() as item:
            return np.dtype((numpy_dtype(item), tuple(datatype.shape)))
        case "sequence", _h5frames.Datatype() as item:
            return _with_metadata(object, vlen=numpy_dtype(item))
        case "reference", _:
            return _with_metadata(object, ref=Reference)
        case "region reference", _:
            return _with_metadata(object, ref=RegionReference)
    raise DataError(f"{datatype} values are not read")


def _with_metadata(dtype: Any, **metadata: Any) -> np.dtype[Any]:
    described: np.dtype[Any] = np.dtype(dtype, metadata=metadata)
    return described


def without_axes(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """What lies inside an array type, and the axes that it adds to an array's own."""
    axes: tuple[int, ...] = ()
    while dtype.subdtype:
        axes += dtype.shape
        dtype = dtype.base
    return dtype, axes


def assemble(parts: Any, dtype: np.dtype[Any], shape: Sequence[int]) -> Array:
    """Makes an array of the parts that the native module has read.

    Those are a list of parts for a compound, the ends and the parts of all the items for sequences, a list for
    references, the padded bytes for anything else of a fixed size, and an array of bytes objects for other strings.
    """
    dtype, axes = without_axes(dtype)
    shape = (*shape, *axes)
    metadata: Mapping[str, Any] = dtype.metadata or {}
    if dtype.names:
        if isinstance(parts, np.ndarray):
            # Complex half floats have been widened on the way.
            parts = parts.real.astype("f2"), parts.imag.astype("f2")
        records = np.zeros(shape, dtype)
        for name, field in zip(dtype.names, parts, strict=True):
            records[name] = assemble(field, dtype[name], shape)
        return records
    if isinstance(item_dtype := metadata.get("vlen"), np.dtype):
        ends, item_parts = parts
        items = assemble(item_parts, item_dtype, [ends[-1] if ends else 0])
        objects: Any = (items[start:end] for start, end in zip([0, *ends], ends, strict=False))
    elif reference_class := metadata.get("ref"):
        objects = ((RegionReference if native.is_region else reference_class)(native) for native in parts)
    else:
        values: Array = parts.view(dtype).reshape(shape)
        return values
    return np.fromiter(objects, object, math.prod(shape)).view(dtype).reshape(shape)


def decoded(strings: Array, encoding: str, errors: str, dtype: DTypeLike = object) -> Array:
    """An array of bytes as one of `str` objects."""
    texts = [string.decode(encoding, errors) for string in strings.flat]
    return np.array(texts, dtype).reshape(strings.shape)
