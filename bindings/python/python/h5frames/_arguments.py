"""Checks and conversions for arguments that several functions take."""

import operator
import os
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._h5frames import is_url
from ._store import Store

Array: TypeAlias = NDArray[Any]
Path: TypeAlias = str | os.PathLike[str]
# Text as on the command line, frame numbers, the type, shape and bytes of an array, or what fetches URLs.
Setting: TypeAlias = str | NDArray[np.uint64] | tuple[str, tuple[int, ...], NDArray[np.uint8]] | Store
# Later settings replace earlier ones. They hold no relative path, so another process can use them.
Settings: TypeAlias = tuple[tuple[str, Setting], ...]


def whole(name: str, value: Any, least: int = 0) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not least <= number < 2**64:
        raise ValueError(f"{name} must be from {least} to 2**64 - 1, not {number}")
    return number


def absolute(path: Path | bytes) -> str:
    """Keeps any `..`, which `os.path.abspath` would resolve wrongly after a symbolic link."""
    name = os.fsdecode(path)
    return name if os.path.isabs(name) or is_url(name) else os.path.join(os.getcwd(), name)


def names(paths: Path | Iterable[Path] | None) -> tuple[str, ...]:
    if isinstance(paths, str | bytes | os.PathLike):
        return (os.fsdecode(paths),)
    return () if paths is None else tuple(map(os.fsdecode, paths))


def dtype_name(dtype: DTypeLike) -> str:
    dtype = np.dtype(dtype)
    if not dtype.isnative:
        raise ValueError(f"the output must have the native byte order, not that of {dtype.str}")
    return dtype.name


def check_output(name: str, array: Array, shape: tuple[int, ...], dtype: DTypeLike) -> None:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"{name} must be a NumPy array, not {type(array).__name__}")
    if array.shape != shape:
        raise ValueError(f"{name} has the shape {array.shape}, but the selection has {shape}")
    if array.dtype != dtype:
        raise ValueError(f"{name} holds {array.dtype}, but the selection gives {np.dtype(dtype)}")
    if not (array.flags.c_contiguous and array.flags.writeable):
        raise ValueError(f"{name} must be writeable and C-contiguous")


def bytes_of(array: Array) -> NDArray[np.uint8]:
    """A flat view of a C-contiguous array."""
    return np.asarray(array).reshape(-1).view(np.uint8)


def refuse_view(copy: bool | None) -> None:
    """For `__array__`, as NumPy's protocol demands."""
    if copy is False:
        raise ValueError("the values must be read from the file, so copy=False is not possible")
