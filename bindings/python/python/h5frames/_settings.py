"""Keyword arguments as the settings of the library's request, which parses and checks them."""

import operator
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _h5frames
from ._arguments import Array, Setting, Settings, absolute, bytes_of, dtype_name, names

Frames: TypeAlias = int | slice | range | str | Sequence[int] | Array

_SPECS = {spec["name"]: spec for spec in _h5frames.options()}


def settings(keywords: Mapping[str, Any], shape: tuple[int, ...] = ()) -> Settings:
    """Translates the keywords that are not None. `shape` is the stack's, for indices that count from its end."""
    translated: list[tuple[str, Setting]] = []
    for name, value in keywords.items():
        if value is None:
            continue
        if isinstance(value, Mapping):
            value = [f"{key}={_text(name, item)}" for key, item in value.items()]
        values = names(value) if _SPECS[name]["is_list"] else [value]
        translated += [(name, _setting(name, one, shape)) for one in values]
    return tuple(translated)


def _setting(name: str, value: Any, shape: tuple[int, ...]) -> Setting:
    spec = _SPECS[name]
    if name in ("dark", "flat") and isinstance(value, str) and value == "auto":
        return value
    if spec["is_path"] and isinstance(value, str | bytes | os.PathLike):
        return absolute(value)
    if spec["is_array"]:
        return array_setting(name, value)
    if spec["is_switch"] and not isinstance(value, str):
        return _text(name, bool(value))
    match name:
        case "frames":
            return frame_list(value, shape[0])
        case "roi":
            return _rectangle(value, shape[-2:])
        case "dtype":
            return dtype_name(value)
    return _text(name, value)


def _text(name: str, value: Any) -> str:
    """A string, a boolean, an integer or several integers as the command line spells them."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "on" if value else "off"
    try:
        return ",".join(str(operator.index(item)) for item in (value if np.ndim(value) else [value]))
    except TypeError:
        raise TypeError(f"{name} takes integers or a string, not {value!r}") from None


def array_setting(name: str, value: Any) -> tuple[str, tuple[int, ...], NDArray[np.uint8]]:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers or booleans, not {array.dtype}")
    array = array.astype(array.dtype.newbyteorder("="), order="C", copy=False)
    return "uint8" if array.dtype == bool else array.dtype.name, array.shape, bytes_of(array)


def range_text(indices: range) -> str:
    """The same indices in ascending order."""
    indices = indices if indices.step > 0 else indices[::-1]
    return f"{indices[0]}:{indices[-1] + 1}:{indices.step if len(indices) > 1 else 1}" if indices else "0:0"


def frame_list(frames: Frames, count: int) -> str | NDArray[np.uint64]:
    if isinstance(frames, str):
        return frames
    if isinstance(frames, slice):
        frames = range(count)[frames]
    if isinstance(frames, range) and frames.step > 0 and frames.start >= 0:
        return range_text(frames)
    numbers = np.atleast_1d(frames)
    if numbers.dtype == bool:
        if numbers.shape != (count,):
            raise IndexError(f"a mask of the shape {numbers.shape} does not suit {count} frames")
        numbers = np.flatnonzero(numbers)
    if numbers.ndim > 1 or (numbers.size and numbers.dtype.kind not in "iu"):
        raise TypeError("frames must be a slice, a range, a string, or integers or booleans along one axis")
    if numbers.size and numbers.min() < 0:
        if numbers.min() < -count:
            raise IndexError(f"frame {numbers.min()} is out of range: there are {count}")
        numbers = numbers.astype(np.int64)
        numbers[numbers < 0] += count
    return numbers.astype(np.uint64)


def _rectangle(roi: Any, shape: tuple[int, ...]) -> str:
    def text(bounds: Any, length: int) -> str:
        if isinstance(bounds, str):
            return bounds
        if isinstance(bounds, int | np.integer) and not isinstance(bounds, bool):
            # The stop of the last index would be 0, which stands for the start of the axis.
            bounds = slice(bounds, int(bounds) + 1 or None)
        if not isinstance(bounds, slice | range):
            if np.shape(bounds) != (2,):
                raise ValueError(
                    f"each half of roi must be a slice, an integer or two integers, not {bounds!r}"
                )
            bounds = slice(*bounds)
        ends = (None if end is None else operator.index(end) for end in (bounds.start, bounds.stop))
        start, stop = ("" if end is None else end + length if -length <= end < 0 else end for end in ends)
        return f"{start}:{stop}:{'' if bounds.step is None else bounds.step}"

    if isinstance(roi, str):
        return roi
    if not isinstance(roi, tuple | list | np.ndarray) or len(roi) != 2:
        raise ValueError(f"roi must be rows and columns, such as np.s_[5:60, 70:75], not {roi!r}")
    return ",".join(map(text, roi, shape))
