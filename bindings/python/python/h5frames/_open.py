"""The two ways to a scan: opening it as it is, and following it as it is written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Unpack, cast

from . import _objects
from ._arguments import Path, names
from ._batches import Batch
from ._file_object import Readable, source_of
from ._follow import batches_to_come
from ._options import Io, Missing, Options
from ._recipe import Opened, located, url_settings
from ._settings import settings
from ._stack import FrameStack, with_images

if TYPE_CHECKING:
    from ._node import Node


def open(
    source: Path | Node[Any] | Iterable[Path | Node[Any]] | Readable,
    dataset: str | Iterable[str] | None = None,
    *,
    channel: str | int | None = None,
    axes: str | None = None,
    scan_shape: Iterable[int] | str | None = None,
    missing: Missing = "error",
    allow: Path | Iterable[Path] | None = None,
    threads: int | None = None,
    io: Io = "auto",
    limit: Mapping[str, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> FrameStack:
    """Opens the frames of a scan.

    Args:
        source: "FILE" or "FILE::/path", or several, which are joined in order. Either half may be a pattern,
            which expands in natural order. FILE may be any URL that fsspec knows. A binary file object is
            read in ranges. A dataset, group or file of h5frames or h5py stands for its name.
        dataset: A dataset, a group to search in or a pattern: one for all the files, several for one file,
            or one for each. Without it the frames are found.
        channel: A name or an index, where the frames have a channel axis.
        axes: A letter for each axis of the datasets, such as "fcyx": f frame, c channel, m module, y row and
            x column. Modules are stacked along the rows. Default: as `info["axes"]` says.
        scan_shape: The axes along which the frames were taken, such as (256, 256), or "file" for the dataset's
            own. They replace the frame axis of the stack, and of any result for the whole of it.
        missing: Whether reading a missing frame is an "error", or to "skip" or "fill" it.
        allow: Folders that links and virtual sources may lead into, beyond their file's own.
        threads: Default: the cores that this process may use.
        io: Memory maps ("mmap") or positional reads ("read"); "auto" reads, since a map can end the process.
        limit: Changes to the bounds on what a file may demand, such as {"frame_pixels": 10**9}.
        storage_options: What fsspec needs for the URLs, such as credentials.
    """
    keywords = {
        "dataset": dataset,
        "channel": channel,
        "axes": axes,
        "missing": missing,
        "allow": allow,
        "threads": threads,
        "io": io,
        "limit": limit,
    }
    if hasattr(source, "read"):
        file = source_of(cast(Readable, source))
        opened = Opened.of(file, url_settings((), storage_options) + settings(keywords))
    else:
        sources = tuple(map(located, names(_objects.named(source))))
        opened = Opened.of(sources, url_settings(sources, storage_options) + settings(keywords))
    if scan_shape is None:
        return FrameStack(opened)
    whole_scan = opened.stack.select(settings({"scan_shape": scan_shape}), None)
    return FrameStack(opened, tuple(whole_scan.frame_axes()))


def follow(
    source: Path | Iterable[Path],
    n: int,
    timeout: float | None = 10,
    *,
    dataset: str | Iterable[str] | None = None,
    channel: str | int | None = None,
    axes: str | None = None,
    allow: Path | Iterable[Path] | None = None,
    limit: Mapping[str, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> Iterator[Batch]:
    """Iterates over the frames of a scan while it is written, in arrays of up to `n` as soon as there are any.

    This is `open(source).follow(n)` for files that need not exist yet, or may be half written. Each array has its
    `frame_numbers`.

    Args:
        timeout: The batches end with the scan, or after this many seconds without a new frame. None waits for ever.
        source, dataset, channel, axes, allow, limit, storage_options: As for `h5frames.open`.
        options: As for `FrameStack.read`; `h5frames.Options` describes them.
    """
    sources = tuple(map(located, names(source)))
    keywords = {"dataset": dataset, "channel": channel, "axes": axes, "allow": allow, "limit": limit}
    opening = url_settings(sources, storage_options) + settings(keywords)
    return batches_to_come(sources, opening, n, timeout, with_images(options))
