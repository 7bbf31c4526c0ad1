"""The keywords that choose and prepare frames."""

from collections.abc import Callable
from typing import Literal, TypeAlias, TypedDict

from numpy.typing import ArrayLike, DTypeLike

from ._arguments import Path, Settings
from ._settings import Frames, settings

Missing: TypeAlias = Literal["error", "skip", "fill"]
Io: TypeAlias = Literal["auto", "mmap", "read"]
Bounds: TypeAlias = int | slice | range | tuple[int, int]


class Options(TypedDict, total=False):
    """The keywords of `read`, `sum`, `stats`, `project`, `sparse`, `preview`, `batches`, `follow` and `to_dask`.

    Coordinates are 0-based, (row, column), half-open and those of the stored frame. None stands for the
    default, and the command line's spelling of a value works too.

    Frames and pixels:
        frames: A slice, which is clamped; or a number, range, list, boolean mask or "0:100:2,500,9:".
            "projections", "darks" and "flats" follow what the file says.
        shard: (k, n) keeps part k, from 0, of n contiguous and near-equal parts of those frames.
        missing: Whether missing frames are an "error", or to "skip" or "fill" them.
        roi: A rectangle inside the frame: `np.s_[5:60, 70:75]` or ((5, 60), (70, 75)). `np.s_[5, :]` is one
            row, which keeps its axis.
        size: A window of n or (rows, columns) that starts at `center - size // 2`; 0 outside the frame.
        center: (row, column), "beam", or "auto" for the centre of mass. Default: the middle of the frame.
        pixels: An array or a file, as for `mask`. `read`, `batches` and `to_dask` then give (frames, n): the
            pixels where it is not zero, in row-major order.

    Preparation, in this order:
        dark, flat: `(frames - dark) / (flat - dark)` as float32; either may stand alone. Each is an image; an
            array, stack or source of frames, whose mean is taken; or "auto" for the scan's own.
        bin, sum_frames: Exact sums of the valid ones of n x n pixels, and of n consecutive frames.
        transpose, flip_ud, flip_lr, sqrt, fftshift: As NumPy's functions, on each frame.
        dtype: The type of the result. A value that does not fit is an error.
        cache: A folder that keeps the prepared frames for as long as the sources are unchanged.

    Invalid pixels:
        invalid: "zero" or "nan" overwrites them.
        mask: An array, .npy or .tif file or "FILE::/path" that is not zero for further invalid pixels.
            It has the shape of a frame, or one such plane for each frame of the stack.
        invert_mask: In that mask, 1 means good.
        no_file_mask: Ignores the file's masks.
        markers: Whether type maxima and negative values are invalid. Default: as `info["markers"]` says.
        keep_overloads: Values above the detector's `saturation_value` stay valid.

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
    pixels: ArrayLike | Path | None
    dark: ArrayLike | Path | None
    flat: ArrayLike | Path | None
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
    keep_overloads: bool
    threads: int | None
    progress: bool | Callable[[int, int], object] | None


def settings_of(options: Options, shape: tuple[int, ...]) -> Settings:
    if unknown := options.keys() - Options.__optional_keys__:
        known = ", ".join(Options.__annotations__)
        hint = "; `numpy.sum` and its kin take an axis" if "axis" in unknown else ""
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}; the options are {known}{hint}")
    return settings({name: value for name, value in options.items() if name != "progress"}, shape)
