"""The keywords that choose and prepare frames, and their translation for the library."""

import operator
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _h5frames
from ._arguments import Array, Path, absolute, dtype_name, whole
from ._recipe import Missing, Recipe

Frames: TypeAlias = int | slice | range | str | Sequence[int] | Array
Bounds: TypeAlias = slice | range | tuple[int, int]


class Options(TypedDict, total=False):
    """The keywords of `read`, `sum`, `stats`, `sparse`, `preview`, `batches` and `to_dask`.

    Coordinates are 0-based, (row, column), half-open and those of the stored frame. None stands for the
    default, and the command line's spelling of a value works too.

    Frames and pixels:
        frames: A slice, which is clamped; or a number, range, list, boolean mask or "0:100:2,500,9:".
        shard: (k, n) keeps part k, from 0, of n contiguous and near-equal parts of those frames.
        missing: Whether missing frames are an "error", or to "skip" or "fill" them.
        roi: A rectangle inside the frame: `np.s_[5:60, 70:75]` or ((5, 60), (70, 75)).
        size: A window of n or (rows, columns) that starts at `center - size // 2`; 0 outside the frame.
        center: (row, column), "beam", or "auto" for the centre of mass. Default: the middle of the frame.

    Preparation, in this order:
        bin, sum_frames: Exact sums of the valid ones of n x n pixels, and of n consecutive frames.
        transpose, flip_ud, flip_lr, sqrt, fftshift: As NumPy's functions, on each frame.
        dtype: The type of the result. A value that does not fit is an error.
        cache: A folder that keeps the prepared frames for as long as the sources are unchanged.

    Invalid pixels:
        invalid: "zero" or "nan" overwrites them.
        mask: An array, .npy or .tif file or "FILE::/path" that is not zero for further invalid pixels.
        invert_mask: In that mask, 1 means good.
        no_file_mask: Ignores the file's `pixel_mask`.
        markers: Whether type maxima and negative values are invalid. Default: as `info["markers"]` says.

    Running:
        threads: Default: what was given to `open`.
        progress: True draws a bar on standard error. A function is called with (frames done, total).
    """

    frames: Frames | None
    shard: tuple[int, int] | str | None
    missing: Missing | None
    roi: tuple[Bounds, Bounds] | str | None
    size: int | tuple[int, int] | str | None
    center: tuple[int, int] | str | None
    bin: int | None
    sum_frames: int | None
    transpose: bool
    flip_ud: bool
    flip_lr: bool
    sqrt: bool
    fftshift: bool
    dtype: DTypeLike | None
    cache: Path | None
    invalid: Literal["keep", "zero", "nan"] | None
    mask: ArrayLike | Path | None
    invert_mask: bool
    no_file_mask: bool
    markers: bool | Literal["on", "off"] | None
    threads: int | None
    progress: bool | Callable[[int, int], object] | None


@dataclass(frozen=True, eq=False)
class Request:
    """Options in the one form that the native module takes. It refers to no relative path."""

    frames: str | NDArray[np.uint64] = ":"
    shard: tuple[int, int] = (0, 1)
    missing: str | None = None
    roi: tuple[str, str] | None = None
    size: tuple[int, int] | None = None
    center: str | None = None
    bin: int = 1
    sum_frames: int = 1
    transpose: bool = False
    flip_ud: bool = False
    flip_lr: bool = False
    sqrt: bool = False
    fftshift: bool = False
    dtype: str | None = None
    cache: str | None = None
    invalid: str = "keep"
    mask: NDArray[np.bool_] | None = None
    file_mask: bool = True
    markers: bool | None = None
    threads: int | None = None


def request(recipe: Recipe, options: Options) -> Request:
    if unknown := options.keys() - Options.__optional_keys__:
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}; the options are {known}")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if "roi" in given and "size" in given:
        raise ValueError("roi and size cannot be used together")
    if "center" in given and "size" not in given:
        raise ValueError("center needs a size")
    if given.get("invert_mask") and "mask" not in given:
        raise ValueError("invert_mask needs a mask")
    fields: dict[str, Any] = {}
    for name, value in given.items():
        match name:
            case "frames":
                fields[name] = frame_list(value, recipe.shape[0])
            case "shard":
                fields[name] = _pair(name, value, "/")
            case "roi":
                fields[name] = _rectangle(value, recipe.shape[1:])
            case "size":
                is_square = value.isdigit() if isinstance(value, str) else np.ndim(value) == 0
                fields[name] = _pair(name, (value, value) if is_square else value, "x")
            case "center":
                fields[name] = value if isinstance(value, str) else "{},{}".format(*_pair(name, value, ","))
            case "bin" | "sum_frames":
                fields[name] = whole(name, value, 1)
            case "threads":
                fields[name] = whole(name, value)
            case "transpose" | "flip_ud" | "flip_lr" | "sqrt" | "fftshift":
                fields[name] = bool(value)
            case "missing" | "invalid":
                fields[name] = str(value)
            case "dtype":
                fields[name] = dtype_name(value)
            case "cache":
                fields[name] = absolute(value)
            case "mask":
                fields[name] = _mask(value, recipe) != bool(given.get("invert_mask"))
            case "no_file_mask":
                fields["file_mask"] = not value
            case "markers":
                if value not in (True, False, "on", "off"):
                    raise ValueError(f"markers is True, False, 'on' or 'off', not {value!r}")
                fields[name] = value in (True, "on")
    return Request(**fields)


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


def _pair(name: str, value: Any, separator: str) -> tuple[int, int]:
    try:
        parts = value.split(separator) if isinstance(value, str) else value
        first, second = (int(part) if isinstance(part, str) else part for part in parts)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be two integers, not {value!r}") from None
    return whole(name, first), whole(name, second)


def _rectangle(roi: Any, shape: tuple[int, ...]) -> tuple[str, ...]:
    def text(bounds: Any, length: int) -> str:
        if isinstance(bounds, str):
            return bounds
        if not isinstance(bounds, slice | range):
            bounds = slice(*_pair("each half of roi", bounds, ":"))
        ends = (None if end is None else operator.index(end) for end in (bounds.start, bounds.stop))
        start, stop = ("" if end is None else end + length if -length <= end < 0 else end for end in ends)
        return f"{start}:{stop}:{'' if bounds.step is None else bounds.step}"

    halves = roi.split(",") if isinstance(roi, str) else roi
    if not isinstance(halves, tuple | list | np.ndarray) or len(halves) != 2:
        raise ValueError(f"roi must be rows and columns, such as np.s_[5:60, 70:75], not {roi!r}")
    return tuple(map(text, halves, shape))


def _mask(mask: Any, recipe: Recipe) -> NDArray[np.bool_]:
    if isinstance(mask, str | os.PathLike):
        return _h5frames.read_mask(os.fsdecode(mask), recipe.access)
    flags = np.asarray(mask, dtype=bool)
    if flags.ndim != 2:
        raise ValueError(f"the mask has the shape {flags.shape}, but the frames have {recipe.shape[1:]}")
    return flags
