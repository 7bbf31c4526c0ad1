"""A scan as one stack of frames."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _h5frames, _numpy_functions
from ._arguments import Array, Path, Settings, bytes_of, check_output, names, refuse_view, whole
from ._batches import Batch, Batches
from ._follow import batches_to_come
from ._indexing import Indices
from ._options import Options, settings_of
from ._picture import Png
from ._progress import Report, finish, reporter
from ._recipe import Opened, describe
from ._records import Checkup, Geometry, Info
from ._settings import Frames, frame_list, settings
from ._stack_index import read_index
from ._weights import Weighting, given_norm, given_weights

if TYPE_CHECKING:
    import dask.array
    import scipy.sparse


# About how many bytes of frames are held at a time while the whole stack is gone through.
_RUN_BYTES = 2**23


class FrameStack:
    """A scan's frames as a read-only array of (frames, rows, columns). `h5frames.open` makes one.

    It takes any NumPy index, and decodes only what that needs. The methods take the keywords that
    `h5frames.Options` describes. Threads can share it, forked children can use it, and it pickles as the
    absolute names of its files. It needs no closing.
    """

    def __init__(self, opened: Opened, scan_shape: tuple[int, ...] | None = None) -> None:
        self._opened = opened
        self._scan_shape = scan_shape

    @property
    def shape(self) -> tuple[int, ...]:
        """(frames, rows, columns), or (*scan_shape, rows, columns). Missing frames count unless they are skipped."""
        frames, rows, columns = self._opened.recipe.shape
        if self._scan_shape is not None:
            return (*self._scan_shape, rows, columns)
        return frames if self._present is None else len(self._present), rows, columns

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type that holds the pixels of every source without loss."""
        return np.dtype(self._opened.recipe.dtype)

    @property
    def size(self) -> int:
        """The number of pixels in all the frames."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size of all the frames once decoded."""
        return self.size * self.dtype.itemsize

    @property
    def scan_shapes(self) -> list[tuple[int, ...]]:
        """For each source, the leading axes that were flattened into its frames."""
        return [tuple(shape) for shape in self._opened.stack.scan_shapes()]

    @cached_property
    def mask(self) -> NDArray[np.bool_] | None:
        """True where the file's masks make a pixel invalid in every frame; None if it has none.

        It is read-only, since a change would not reach the reads: give those further pixels as `mask=`. Take a
        `.copy()` for a library that demands a writeable array, as pyFAI does.
        """
        return _frozen(self._opened.stack.mask())

    @cached_property
    def pixel_mask(self) -> NDArray[np.uint32] | None:
        """The same masks as the flags of a NeXus `pixel_mask`; None if it has none. Read-only."""
        return _frozen(self._opened.stack.pixel_mask())

    @cached_property
    def geometry(self) -> Geometry:
        """The beam centre, distance, wavelength and pixel size that the first source states."""
        return Geometry(**self._opened.stack.geometry())

    @cached_property
    def info(self) -> Info:
        """What `h5frames info --json` prints. This opens every file, but decodes no frame."""
        return self._opened.stack.info()

    def read(
        self, *, out: Array | None = None, valid_out: Array | None = None, **options: Unpack[Options]
    ) -> Array:
        """Reads frames as an array of (frames, rows, columns), or of (frames, n) with `pixels`.

        Args:
            out: A C-contiguous array of the result's shape to decode into. Its type is the default `dtype`.
            valid_out: A boolean array of that shape, which is set to whether each pixel is valid.
        """
        if isinstance(out, np.ndarray) and options.get("dtype") is None:
            options["dtype"] = out.dtype
        with self._select(options) as selection:
            shape = tuple(selection.array_shape())
            if out is None and valid_out is None:
                return selection.read().reshape(shape)
            out = np.empty(shape, selection.dtype) if out is None else out
            check_output("out", out, shape, selection.dtype)
            if valid_out is not None:
                check_output("valid_out", valid_out, shape, bool)
            selection.read_into(bytes_of(out), None if valid_out is None else bytes_of(valid_out))
            return out

    def sum(
        self,
        *,
        op: Literal["sum", "mean", "max", "var"] = "sum",
        valid_out: Array | None = None,
        **options: Unpack[Options],
    ) -> Array:
        """Makes one image of the frames, leaving invalid pixels out.

        Args:
            op: Sums of integers are exact, in 64 bits. The mean and the variance are over the frames in
                which a pixel is valid, and NaN if there are none.
            valid_out: A boolean image, which is set to whether each pixel is valid in any frame.
        """
        with self._select(options) as selection:
            if valid_out is None:
                return selection.reduce(op)
            check_output("valid_out", valid_out, selection.shape()[1:], bool)
            image, valid_out[...] = selection.reduce_with_validity(op)
            return image

    def stats(
        self, *, with_: str | Iterable[str] | None = None, **options: Unpack[Options]
    ) -> dict[str, Array]:
        """Measures the valid pixels of each frame.

        Returns the columns frame, total, max, nonzero, invalid, com_row and com_col, as `pandas.DataFrame`
        takes them, or each in the `scan_shape`. The centre of mass is in the stored frame's coordinates.

        Args:
            with_: Datasets of per-frame values, "/path" or "FILE::/path", to add as columns of those names.
                One with several values for each frame gives the columns "name[0]", "name[1]" and so on.
        """
        sources = names(with_)
        if for_urls := self._opened.recipe.settings_to_fetch(sources):
            # These datasets are opened as the stack's own files are, so the stack itself needs the store.
            fetching = FrameStack(self._opened.again_with(for_urls), self._scan_shape)
            return fetching.stats(with_=sources, **options)
        with self._select(options) as selection:
            frame_axes = selection.frame_axes()
            extras = {}
            for source in sources:
                name = _h5frames.without_secrets(source)
                columns = selection.per_frame(source).T
                for i, column in enumerate(columns):
                    extras[name if len(columns) == 1 else f"{name}[{i}]"] = column
            stats = selection.stats()
        if clashes := stats.keys() & extras.keys():
            raise ValueError(f"there is a column {min(clashes)!r} already; start the path with a slash")
        return {name: column.reshape(frame_axes) for name, column in (stats | extras).items()}

    @overload
    def project(
        self,
        weights: Any = None,
        *,
        rings: ArrayLike | str | None = None,
        op: Literal["sum", "mean"] = "sum",
        norm: ArrayLike | Path | None = None,
        lazy: Literal[False] = False,
        **options: Unpack[Options],
    ) -> Array: ...

    @overload
    def project(
        self,
        weights: Any = None,
        *,
        rings: ArrayLike | str | None = None,
        op: Literal["sum", "mean"] = "sum",
        norm: ArrayLike | Path | None = None,
        lazy: Literal[True],
        **options: Unpack[Options],
    ) -> dask.array.Array: ...

    def project(
        self,
        weights: Any = None,
        *,
        rings: ArrayLike | str | None = None,
        op: Literal["sum", "mean"] = "sum",
        norm: ArrayLike | Path | None = None,
        lazy: bool = False,
        **options: Unpack[Options],
    ) -> Array | dask.array.Array:
        """Makes K weighted sums of the valid pixels of each frame, as an array of (frames, K).

        Sums of integers under labels, rings or booleans are exact, in 64 bits. Others are float64, and within
        a millionth of the sum of the terms' sizes. Only the rows and columns that have weights are decoded.

        Args:
            weights: In the stored frame's coordinates: an image of booleans or floats; an image of integer
                labels from 1, with 0 for none; an array of (K, rows, columns); a SciPy sparse matrix of
                (K, pixels), or pyFAI's (data, indices, indptr); or a file or URL that holds any of these.
            rings: Instead of weights, the edges of half-open rings in pixels, or "START:STOP:WIDTH". They lie
                about `center`, a whole pixel that is by default the middle of the frame.
            op: The mean divides by the sum of weight times `norm` over the valid pixels; NaN if that is 0.
            norm: An image, such as the solid angle. Default: 1.
            lazy: Gives a Dask array, with blocks as in `to_dask`.
        """
        center = options.pop("center", None)
        files = (name for name in (weights, norm) if isinstance(name, str))
        request = self._request(options) + self._opened.recipe.settings_to_fetch(files)
        if lazy and rings is not None and isinstance(center, str):
            # Each block would otherwise find a centre of its own.
            center = self.center(**(options | Options(center=center)))
        pixels = math.prod(self._opened.recipe.shape[1:])
        weighting = Weighting(given_weights(weights, rings, center, pixels), op, given_norm(norm))
        with self._running(request, options) as selection:
            if lazy:
                with _extra("dask"):
                    from ._dask import to_dask
                return to_dask(self._opened, request, selection, None, weighting)
            frame_axes = selection.frame_axes()
            sums = selection.project(weighting.projection(selection))
        return sums.reshape(*frame_axes, sums.shape[1])

    def sparse(
        self,
        *,
        threshold: float = 0,
        by_pixel: bool = False,
        memory: int | None = None,
        **options: Unpack[Options],
    ) -> scipy.sparse.csr_array[Any, tuple[int, int]] | scipy.sparse.csc_array[Any]:
        """Finds the valid values above a threshold, as a SciPy array of frames by pixels in row-major order.

        Unless `dtype` is given the values have at least 32 bits, so that SciPy's products do not wrap around.

        Args:
            by_pixel: Gives CSC, which holds each pixel's time series together, instead of CSR.
            memory: The MiB of unsorted entries that `by_pixel` holds before it uses temporary files.
        """
        with _extra("sparse"):
            import scipy.sparse

        memory = None if memory is None else whole("memory", memory)
        with self._select(options) as selection:
            (data, indices, indptr), shape = selection.sparse(threshold, bool(by_pixel), memory)
        kind = scipy.sparse.csc_array if by_pixel else scipy.sparse.csr_array
        matrix = kind((data, indices, indptr), shape=shape)
        matrix.has_canonical_format = True
        return matrix

    def preview(self, **options: Unpack[Options]) -> bytes:
        """Draws the summed frames on a log scale, with invalid pixels and any window marked, as a PNG.

        A notebook shows it.
        """
        with self._select(options) as selection:
            return Png(selection.preview())

    def check(
        self, *, frames: Frames | None = None, threads: int | None = None, progress: bool | Report = False
    ) -> Checkup:
        """Decodes the frames, and lists those that are missing or damaged. The list also knows the `blank` ones."""
        options = Options(frames=frames, missing="error", threads=threads, progress=progress)
        with self._select(options) as selection:
            found = selection.checkup()
        return Checkup(found["faults"], [range(run["start"], run["stop"]) for run in found["blank"]])

    def frame_numbers(self, **options: Unpack[Options]) -> NDArray[np.int64]:
        """The number in the stack of each frame that `read` gives; with `sum_frames`, of a group's first."""
        with self._select(options) as selection:
            return selection.frame_numbers().reshape(selection.frame_axes())

    def center(self, **options: Unpack[Options]) -> tuple[int, int] | None:
        """The pixel about which a window or rings would lie; None without a `center` or a `size`.

        `scan.center(center="auto")` finds the centre of mass.
        """
        if options.get("center") is not None and options.get("size") is None:
            options["size"] = 1
        with self._select(options) as selection:
            return selection.center()

    def batches(
        self,
        batch_size: int,
        *,
        shuffle: int | bool | None = None,
        sample: int | None = None,
        **options: Unpack[Options],
    ) -> Batches:
        """Iterates over the frames in arrays of `batch_size`, decoded ahead in bounded memory.

        The last batch may be shorter. Each has its `frame_numbers`.

        Args:
            shuffle: A seed for a random order that differs in each epoch, or True for any seed.
            sample: Takes only this many frames in each epoch, at random.
        """
        batch_size = whole("batch_size", batch_size, 1)
        sample = None if sample is None else whole("sample", sample)
        if shuffle is None or isinstance(shuffle, bool | np.bool_):
            is_random = shuffle or sample is not None
            seed = int(np.random.default_rng().integers(2**63)) if is_random else None
        else:
            seed = whole("shuffle", shuffle)
        with self._select(options) as selection:
            batches, frames = selection.batches(batch_size, seed, sample), selection.shape()[0]
        frames = frames if sample is None else min(frames, sample)
        return Batches(
            batches, frames, batch_size, reporter(options.get("progress")), options.get("pixels") is None
        )

    def follow(self, n: int, timeout: float | None = 10, **options: Unpack[Options]) -> Iterator[Batch]:
        """Iterates over the frames while the scan is written, in arrays of up to `n` as soon as there are any.

        Each frame comes once, in order, and only when it is whole. The batches end when the planned frames have
        come or the writer has closed the file.

        Args:
            timeout: They also end after this many seconds without a new frame, or never if it is None. If planned
                frames have not come by then, that is a `MissingDataError`.
        """
        recipe = self._opened.recipe
        return batches_to_come(
            recipe.names, recipe.settings, n, timeout, with_images(options), recipe.shape[1:]
        )

    def to_dask(self, *, block_size: int | str | None = None, **options: Unpack[Options]) -> dask.array.Array:
        """What `read` gives, as a lazy Dask array whose blocks of whole frames end between the files' chunks.

        Each block is decoded by one thread, unless `threads` is given. Workers open the files by the same
        absolute names. `center="auto"`, `missing="skip"`, `dark` and `flat` are worked out once, now.

        Args:
            block_size: About how large a block is, in bytes or as "64 MiB". Default: `array.chunk-size`.
        """
        with _extra("dask"):
            from ._dask import to_dask

        request = self._request(options)
        with self._running(request, options) as selection:
            return to_dask(self._opened, request, selection, block_size)

    def __getitem__(self, key: Any) -> Any:
        if self._scan_shape is None and self._present is None:
            values = self._opened.stack.read_basic(key, self.dtype)
            if values is not None:
                return values
        return read_index(key, self.shape, self.dtype, self._read_positions)

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Iterable[type],
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
    ) -> Any:
        if not all(issubclass(kind, FrameStack | np.ndarray) for kind in types):
            return NotImplemented
        return _numpy_functions.call(self, function, args, kwargs)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        refuse_view(copy)
        if dtype is not None and np.dtype(dtype) in (np.float32, np.float64) and self.dtype.kind in "iu":
            return self.read(dtype=dtype)
        # Other conversions are NumPy's own, which wrap where the library would refuse.
        return np.asarray(self.read(), dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        if self.ndim > 3:
            yield from (self[index] for index in range(len(self)))
        else:
            for run in self._runs():
                yield from run

    def __reduce__(self) -> tuple[type[FrameStack], tuple[Opened, tuple[int, ...] | None]]:
        return FrameStack, (self._opened, self._scan_shape)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Does nothing: the files are closed when the stack is no longer referred to."""

    def __repr__(self) -> str:
        *frame_axes, rows, columns = self.shape
        frames = " x ".join(map(str, frame_axes))
        source = describe(self._opened.recipe)
        return f"<h5frames.FrameStack {source}: {frames} frames of {rows} x {columns} {self.dtype}>"

    def _select(self, options: Options) -> AbstractContextManager[_h5frames.Selection]:
        return self._running(self._request(options), options)

    def _request(self, options: Options) -> Settings:
        """The options as settings, with what only the stack knows filled in."""
        options = with_images(options)
        if options.get("frames") is None:
            scan_shape = settings({"scan_shape": self._scan_shape})
            return (*settings_of(options, self._opened.recipe.shape), *scan_shape)
        chosen = options["frames"]
        if isinstance(chosen, np.ndarray | list) and np.asarray(chosen).dtype == bool:
            # A mask may also have one flag for each frame of the files.
            if np.shape(chosen) == self.shape[:-2]:
                positions = np.flatnonzero(chosen)
                options["frames"] = positions if self._present is None else self._present[positions]
            elif np.ndim(chosen) > 1:
                raise IndexError(
                    f"a mask of the shape {np.shape(chosen)} does not suit {self.shape[:-2]} frames"
                )
        return settings_of(options, self._opened.recipe.shape)

    @cached_property
    def _present(self) -> NDArray[np.int64] | None:
        """The numbers of the frames that are not skipped, or None if the stack skips none."""
        if self._opened.recipe.missing != "skip":
            return None
        return self._opened.stack.select((), None).frame_numbers()

    def _read_positions(self, positions: range | Indices, options: dict[str, Any]) -> Array:
        frames = positions if self._present is None else self._present[np.asarray(positions)]
        # The array's shape is settled, so a frame that has gone missing since cannot be left out.
        missing = None if self._present is None else "error"
        numbers = frame_list(frames, self._opened.recipe.shape[0])
        request = (("frames", numbers), *settings({"missing": missing, **options}))
        return self._opened.stack.select(request, None).read()

    def _runs(self) -> Iterator[Array]:
        """All the frames, a few at a time."""
        frame_bytes = math.prod(self.shape[-2:]) * self.dtype.itemsize
        return map(np.asarray, self.batches(max(1, _RUN_BYTES // frame_bytes)))

    @contextmanager
    def _running(self, request: Settings, options: Options) -> Iterator[_h5frames.Selection]:
        report = reporter(options.get("progress"))
        try:
            yield self._opened.stack.select(request, report)
        finally:
            finish(report)


def with_images(options: Options) -> Options:
    """A copy in which a stack of darks or flats has become its mean."""
    options = options.copy()
    for name in ("dark", "flat"):
        if isinstance(frames := options.get(name), FrameStack):
            options[name] = frames.sum(op="mean")
    return options


def _frozen(array: Array | None) -> Array | None:
    if array is not None:
        array.flags.writeable = False
    return array


@contextmanager
def _extra(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        error.add_note(f"This needs the optional dependencies of h5frames[{name}].")
        raise
