"""A scan as one stack of frames."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _h5frames, _indexing
from ._arguments import Array, Path, Settings, bytes_of, check_output, names, refuse_view, whole
from ._batches import Batches
from ._options import Io, Missing, Options, settings_of
from ._progress import Report, finish, reporter
from ._recipe import Opened, Readable, contents, describe
from ._records import Checkup, Geometry, Info
from ._settings import Frames, frame_list, range_text, settings

if TYPE_CHECKING:
    import dask.array
    import scipy.sparse


def open(
    source: Path | Iterable[Path] | Readable,
    dataset: str | Iterable[str] | None = None,
    *,
    channel: str | int | None = None,
    missing: Missing = "error",
    allow: Path | Iterable[Path] | None = None,
    threads: int | None = None,
    io: Io = "auto",
    limit: Mapping[str, int] | None = None,
) -> "FrameStack":
    """Opens the frames of a scan.

    Args:
        source: "FILE" or "FILE::/path", or several, which are joined in order. Either half may be a pattern,
            which expands in natural order. A binary file object is read into memory.
        dataset: A dataset, a group to search in or a pattern: one for all the files, several for one file,
            or one for each. Without it the frames are found.
        channel: A name or an index, where the frames have a channel axis.
        missing: Whether reading a missing frame is an "error", or to "skip" or "fill" it.
        allow: Folders that links and virtual sources may lead into, beyond their file's own.
        threads: Default: the cores that this process may use.
        io: Memory maps ("mmap") or positional reads ("read"); "auto" reads, since a map can end the process.
        limit: Changes to the bounds on what a file may demand, such as {"frame_pixels": 10**9}.
    """
    keywords = {
        "dataset": dataset,
        "channel": channel,
        "missing": missing,
        "allow": allow,
        "threads": threads,
        "io": io,
        "limit": limit,
    }
    if hasattr(source, "read"):
        return FrameStack(Opened.of(contents(cast(Readable, source)), settings(keywords)))
    return FrameStack(Opened.of(names(source), settings(keywords)))


class FrameStack:
    """A scan's frames as a read-only array of (frames, rows, columns). `h5frames.open` makes one.

    It takes any NumPy index, and decodes only what that needs. The methods take the keywords that
    `h5frames.Options` describes. Threads can share it, forked children can use it, and it pickles as the
    absolute names of its files. It needs no closing.
    """

    ndim = 3

    def __init__(self, opened: Opened) -> None:
        self._opened = opened

    @property
    def shape(self) -> tuple[int, int, int]:
        """(frames, rows, columns). The frames include the missing ones."""
        return self._opened.recipe.shape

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
        """True where the file's `pixel_mask` makes a pixel invalid; None if it has no mask. Read-only."""
        return _frozen(self._opened.stack.mask())

    @cached_property
    def pixel_mask(self) -> NDArray[np.uint32] | None:
        """The file's `pixel_mask` with all its flags; None if it has none. Read-only."""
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
        """Reads frames as an array of (frames, rows, columns).

        Args:
            out: A C-contiguous array of the result's shape to decode into. Its type is the default `dtype`.
            valid_out: A boolean array of that shape, which is set to whether each pixel is valid.
        """
        if isinstance(out, np.ndarray) and options.get("dtype") is None:
            options["dtype"] = out.dtype
        with self._select(options) as selection:
            if out is None and valid_out is None:
                return selection.read()
            shape = selection.shape()
            out = np.empty(shape, selection.dtype) if out is None else out
            check_output("out", out, shape, selection.dtype)
            if valid_out is not None:
                check_output("valid_out", valid_out, shape, bool)
            selection.read_into(bytes_of(out), None if valid_out is None else bytes_of(valid_out))
            return out

    def sum(
        self,
        *,
        op: Literal["sum", "mean", "max"] = "sum",
        valid_out: Array | None = None,
        **options: Unpack[Options],
    ) -> Array:
        """Makes one image of the frames, leaving invalid pixels out.

        Args:
            op: Sums of integers are exact, in 64 bits. The mean is over the frames in which a pixel is
                valid, and NaN if there are none.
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
        takes them. The centre of mass is in the stored frame's coordinates.

        Args:
            with_: Datasets of per-frame values, "/path" or "FILE::/path", to add as columns of those names.
                One with several values for each frame gives the columns "name[0]", "name[1]" and so on.
        """
        with self._select(options) as selection:
            extras = {}
            for name in names(with_):
                columns = selection.per_frame(name).T
                for i, column in enumerate(columns):
                    extras[name if len(columns) == 1 else f"{name}[{i}]"] = column
            stats = selection.stats()
        if clashes := stats.keys() & extras.keys():
            raise ValueError(f"there is a column {min(clashes)!r} already; start the path with a slash")
        return stats | extras

    def sparse(
        self,
        *,
        threshold: float = 0,
        by_pixel: bool = False,
        memory: int | None = None,
        **options: Unpack[Options],
    ) -> "scipy.sparse.csr_array[Any, tuple[int, int]] | scipy.sparse.csc_array[Any]":
        """Finds the valid values above a threshold, as a SciPy array of frames by pixels in row-major order.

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
        """Draws the summed frames on a log scale, with invalid pixels and any window marked, as a PNG."""
        with self._select(options) as selection:
            return selection.preview()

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
            return selection.frame_numbers()

    def center(self, **options: Unpack[Options]) -> tuple[int, int] | None:
        """The pixel about which `read` places its window; None without a `size`."""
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
        return Batches(batches, frames, batch_size, reporter(options.get("progress")))

    def to_dask(
        self, *, block_size: int | str | None = None, **options: Unpack[Options]
    ) -> "dask.array.Array":
        """What `read` gives, as a lazy Dask array whose blocks of whole frames end between the files' chunks.

        Each block is decoded by one thread, unless `threads` is given. Workers open the files by the same
        absolute names. `center="auto"` and `missing="skip"` are worked out once, now.

        Args:
            block_size: About how large a block is, in bytes or as "64 MiB". Default: `array.chunk-size`.
        """
        with _extra("dask"):
            from ._dask import to_dask

        request = settings_of(options, self.shape)
        with self._running(request, options) as selection:
            return to_dask(self._opened, request, selection, block_size)

    def __getitem__(self, key: Any) -> Any:
        plan = _indexing.plan(key, self.shape)
        frames, (rows, columns) = plan.axes[0], cast(list[range], plan.axes[1:])
        keywords = {
            "missing": None if plan.keeps_first or self._opened.recipe.missing != "skip" else "error",
            "roi": f"{range_text(rows)},{range_text(columns)}",
            "flip_ud": rows.step < 0,
            "flip_lr": columns.step < 0,
        }
        selection = self._opened.stack.select(
            (("frames", frame_list(frames, len(self))), *settings(keywords)), None
        )
        block = selection.read() if rows and columns else np.empty(selection.shape(), self.dtype)
        return block[plan.rest]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        refuse_view(copy)
        if dtype is not None and np.dtype(dtype) in (np.float32, np.float64) and self.dtype.kind in "iu":
            return self.read(dtype=dtype)
        # Other conversions are NumPy's own, which wrap where the library would refuse.
        return np.asarray(self.read(), dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        for batch in self.batches(max(1, 2**23 * len(self) // max(self.nbytes, 1))):
            yield from np.asarray(batch)

    def __reduce__(self) -> tuple[type["FrameStack"], tuple[Opened]]:
        return FrameStack, (self._opened,)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Does nothing: the files are closed when the stack is no longer referred to."""

    def __repr__(self) -> str:
        frames, rows, columns = self.shape
        source = describe(self._opened.recipe)
        return f"<h5frames.FrameStack {source}: {frames} frames of {rows} x {columns} {self.dtype}>"

    def _select(self, options: Options) -> AbstractContextManager[_h5frames.Selection]:
        return self._running(settings_of(options, self.shape), options)

    @contextmanager
    def _running(self, request: Settings, options: Options) -> Iterator[_h5frames.Selection]:
        report = reporter(options.get("progress"))
        try:
            yield self._opened.stack.select(request, report)
        finally:
            finish(report)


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
