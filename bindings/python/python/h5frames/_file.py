"""Files and groups, with h5py's read-only idioms."""

from __future__ import annotations

import os
from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping, ValuesView
from dataclasses import dataclass
from typing import Any, Self, TypeVar, cast

import numpy as np

from . import _h5frames
from ._arguments import Path
from ._dataset import Dataset
from ._file_object import Readable, source_of
from ._node import Handles, Node, listed_name, stored_name
from ._options import Io, Missing
from ._recipe import located, url_settings
from ._settings import settings
from ._types import Reference, numpy_dtype

T = TypeVar("T")


@dataclass(frozen=True)
class HardLink:
    """A link that holds its object."""


@dataclass(frozen=True)
class SoftLink:
    """A link to a path in the same file."""

    path: str


@dataclass(frozen=True)
class ExternalLink:
    """A link to a path in another file."""

    filename: str
    path: str


class Datatype(Node[_h5frames.NamedDatatype]):
    """A type that is stored under a name."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self._native.datatype)

    def __repr__(self) -> str:
        return f"<h5frames.Datatype {str(self._native.datatype) if self else 'closed'!r}>"


class Group(Node[_h5frames.Group], Mapping[str, Any]):
    """A mapping from names, in sorted order, to `Group`s and `Dataset`s. A key may be a path or a `Reference`."""

    def __getitem__(self, key: str | bytes | Reference) -> Any:
        try:
            if isinstance(key, Reference):
                return self._wrap(self._native.dereference(key._native))
            return self._wrap(self._native.get(stored_name(key)))
        except FileNotFoundError as error:
            raise KeyError(str(error)) from error

    def get(self, path: Any, default: Any = None, getclass: bool = False, getlink: bool = False) -> Any:
        """The object at a path or, with `getlink`, its `HardLink`, `SoftLink` or `ExternalLink`.

        With `getclass`, it gives the class of that instead.
        """
        try:
            found = self._link(stored_name(path)) if getlink else self[path]
        except KeyError:
            return default
        return type(found) if getclass else found

    def __contains__(self, path: object) -> bool:
        """Whether there is such a link, even one that leads nowhere."""
        return isinstance(path, str | bytes) and self.get(path, getlink=True) is not None

    def __reversed__(self) -> Iterator[str]:
        return reversed(list(self))

    def __iter__(self) -> Iterator[str]:
        return map(listed_name, self._native.names())

    def __len__(self) -> int:
        return len(self._native.names())

    def values(self) -> ValuesView[Any]:
        """As in h5py, a link that leads nowhere gives None."""
        return {name: self.get(name) for name in self}.values()

    def items(self) -> ItemsView[str, Any]:
        """As in h5py, a link that leads nowhere gives None."""
        return {name: self.get(name) for name in self}.items()

    def visit(self, function: Callable[[str], T | None]) -> T | None:
        """Calls `function(name)` as `visititems` does."""
        return self.visititems(lambda name, _: function(name))

    def visititems(self, function: Callable[[str, Any], T | None]) -> T | None:
        """Calls `function(name, object)` for everything beneath, until it returns something but None.

        Soft and external links are left out, and each group is entered once.
        """
        prefix = self.name.rstrip("/") + "/"
        for path, native in self._native.walk():
            if (result := function(path.removeprefix(prefix), self._wrap(native))) is not None:
                return result
        return None

    def __repr__(self) -> str:
        return f"<h5frames.Group {self.name!r} ({f'{len(self)} members' if self else 'closed'})>"

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def _wrap(self, native: _h5frames.Group | _h5frames.Dataset | _h5frames.NamedDatatype) -> Any:
        if isinstance(native, _h5frames.Group):
            return Group(native, self._handles)
        if isinstance(native, _h5frames.Dataset):
            return Dataset(native, self._handles)
        return Datatype(native, self._handles)

    def _link(self, path: bytes) -> HardLink | SoftLink | ExternalLink:
        folder, slash, name = path.rstrip(b"/").rpartition(b"/")
        holder = self[folder + slash]
        if path and name in (b"", b".") and isinstance(holder, Group):
            return HardLink()
        link = holder._native.link(name) if isinstance(holder, Group) else None
        if link is None:
            raise KeyError(path)
        file, target = link
        if target is None:
            return HardLink()
        return SoftLink(target) if file is None else ExternalLink(file, target)


class File(Group):
    """An HDF5 file, opened for reading. It is never locked.

    Args:
        name: A path, a URL, or a binary file object, which is read in ranges.
        mode: Only "r".
        missing: Whether an absent virtual source is an "error", or reads as the "fill" value.
        allow, threads, io, limit, storage_options: As for `h5frames.open`.
        swmr, locking, libver, rdcc_nbytes, rdcc_nslots, rdcc_w0: Accepted from scripts for h5py. None is needed,
            since a file that a writer has open reads like any other, nothing is locked, and the cache of chunks
            sizes itself.
    """

    mode = "r"

    def __init__(
        self,
        name: Path | Readable,
        mode: str = "r",
        *,
        missing: Missing = "error",
        allow: Path | Iterable[Path] | None = None,
        threads: int | None = None,
        io: Io = "auto",
        limit: Mapping[str, int] | None = None,
        storage_options: Mapping[str, Any] | None = None,
        swmr: bool = False,
        locking: bool | str | None = None,
        libver: str | tuple[str, str] | None = None,
        rdcc_nbytes: int | None = None,
        rdcc_nslots: int | None = None,
        rdcc_w0: float | None = None,
    ) -> None:
        if mode != "r":
            raise ValueError(f"h5frames only reads, so the mode must be 'r', not {mode!r}")
        source = source_of(cast(Readable, name)) if hasattr(name, "read") else located(os.fsdecode(name))
        for_urls = url_settings([source] if isinstance(source, str) else [], storage_options)
        keywords = {"missing": missing, "allow": allow, "threads": threads, "io": io, "limit": limit}
        has_name = isinstance(source, str) and _h5frames.without_secrets(source) == source
        super().__init__(
            _h5frames.open_file(source, for_urls + settings(keywords)),
            Handles(File._of_root, has_name=has_name),
        )

    @classmethod
    def _of_root(cls, root: _h5frames.Group, handles: Handles) -> Self:
        file = cls.__new__(cls)
        Group.__init__(file, root, handles)
        return file

    @property
    def filename(self) -> str:
        """The name that it was opened by, or that a link led to."""
        return self._place[0]

    def close(self) -> None:
        """Releases the file, and every group, dataset and linked file that came from it."""
        self._handles.is_closed = True
        self._handles.natives.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<h5frames.File {self.filename!r}{'' if self else ' (closed)'}>"
