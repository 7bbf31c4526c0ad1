"""What groups, datasets and named types share: a name, a file and attributes."""

import os
import posixpath
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, TypeVar

from . import _h5frames
from ._types import Empty, assemble, decoded, numpy_dtype

Native = TypeVar("Native", _h5frames.Group, _h5frames.Dataset, _h5frames.NamedDatatype)


class Handles:
    """The native objects that came from one `File`, so that closing it releases them all."""

    def __init__(self, as_file: Callable[[_h5frames.Group, "Handles"], Any], has_name: bool) -> None:
        self.as_file = as_file
        self.has_name = has_name
        self.is_closed = False
        self.natives: dict[int, Any] = {}
        # File objects have no names that could tell them apart, and nor have URLs once their query is hidden.
        self._token = None if has_name else object()
        self._identities: dict[str, object] = {}

    def identity(self, filename: str) -> object:
        """What all the names of one file have in common."""
        if filename not in self._identities:
            self._identities[filename] = self._token, os.path.realpath(filename)
        return self._identities[filename]


class Node(Generic[Native]):
    """Two nodes are equal if they are one object, by whichever links they were reached."""

    def __init__(self, native: Native, handles: Handles) -> None:
        node = native.node
        self._handles = handles
        self._place: tuple[str, str] = node.filename, node.path
        self._identity: tuple[object, int] = handles.identity(self._place[0]), node.address
        handles.natives[id(self)] = native

    def __del__(self) -> None:
        if hasattr(self, "_handles"):
            self._handles.natives.pop(id(self), None)

    @property
    def _native(self) -> Native:
        native: Native | None = self._handles.natives.get(id(self))
        if native is None:
            raise ValueError(f"{self._place[0]!r} is closed")
        return native

    @property
    def name(self) -> str:
        """Its path in the file that holds it, after any soft or external links."""
        return self._place[1]

    @property
    def file(self) -> Any:
        """The `File` that holds it."""
        return self._handles.as_file(_h5frames.root_of(self._native.node), self._handles)

    @property
    def parent(self) -> Any:
        """The `Group` that holds it."""
        return self.file[posixpath.dirname(self.name)]

    @property
    def attrs(self) -> "Attributes":
        """Its attributes, as a mapping."""
        return Attributes(self)

    def __bool__(self) -> bool:
        return not self._handles.is_closed

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __reduce__(self) -> Any:
        raise TypeError(f"a {type(self).__name__} cannot be pickled; the stack from h5frames.open can")


class Attributes(Mapping[str, Any]):
    """As in h5py, variable-length strings are `str`, and fixed-length ones are `numpy.bytes_`."""

    def __init__(self, owner: Node[Any]) -> None:
        self._owner = owner

    @property
    def _node(self) -> _h5frames.Node:
        node: _h5frames.Node = self._owner._native.node
        return node

    def __getitem__(self, name: str | bytes) -> Any:
        attribute = self._node.attribute(stored_name(name))
        if attribute is None:
            shown = name if isinstance(name, str) else repr(name)
            raise KeyError("{}::{}: there is no attribute {}".format(*self._owner._place, shown))
        if attribute.shape is None:
            return Empty(numpy_dtype(attribute.datatype))
        values = assemble(attribute.read(), numpy_dtype(attribute.datatype), attribute.shape)
        if values.dtype.metadata and isinstance(values.dtype.metadata.get("vlen"), type):
            # Bytes that are not UTF-8 become surrogates, from which encoding gets them back.
            values = decoded(values, "utf-8", "surrogateescape", values.dtype)
        return values[()]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str | bytes) and self._node.attribute(stored_name(name)) is not None

    def __iter__(self) -> Iterator[str]:
        return (listed_name(attribute.name) for attribute in self._node.attributes())

    def __len__(self) -> int:
        return len(self._node.attributes())

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        return f"<attributes of {self._owner!r}>"


def stored_name(name: str | bytes) -> bytes:
    if not isinstance(name, str | bytes):
        raise TypeError(f"a name must be str or bytes, not {type(name).__name__}")
    return bytes(name) if isinstance(name, bytes) else name.encode("utf-8", "surrogateescape")


def listed_name(stored: bytes) -> Any:
    """As in h5py, a name that is not UTF-8 stays bytes."""
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored
