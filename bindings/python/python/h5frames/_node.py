"""What groups and datasets share: a name, a file, attributes, and the NumPy types of their values."""

import posixpath
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from . import _h5frames
from ._errors import DataError

if TYPE_CHECKING:
    from ._file import File, Group

Native = TypeVar("Native", _h5frames.Group, _h5frames.Dataset)


class Handles:
    """The native objects that came from one `File`, so that closing it releases them all."""

    def __init__(self, is_in_memory: bool) -> None:
        self.is_in_memory = is_in_memory
        self.is_closed = False
        self.natives: dict[int, Any] = {}


class Node(Generic[Native]):
    def __init__(self, native: Native, handles: Handles) -> None:
        self._handles = handles
        self._place: tuple[str, str] = native.filename, native.path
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
    def file(self) -> "File":
        """The file that holds it."""
        from ._file import File

        file = File.__new__(File)
        Node.__init__(file, self._native.root(), self._handles)
        return file

    @property
    def parent(self) -> "Group":
        """The group that holds it."""
        parent: Group = self.file[posixpath.dirname(self.name)]
        return parent

    @property
    def attrs(self) -> "Attributes":
        """Its attributes, as a mapping."""
        return Attributes(self)

    def __bool__(self) -> bool:
        return not self._handles.is_closed

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._place == other._place

    def __hash__(self) -> int:
        return hash(self._place)

    def __reduce__(self) -> Any:
        raise TypeError(f"a {type(self).__name__} cannot be pickled; the stack from h5frames.open can")


class Attributes(Mapping[str, Any]):
    """As in h5py, variable-length strings are `str`, and fixed-length ones are `numpy.bytes_`."""

    def __init__(self, owner: Node[Any]) -> None:
        self._owner = owner

    def __getitem__(self, name: str) -> Any:
        attribute = self._owner._native.attribute(name)
        if attribute is None:
            raise KeyError("{}::{}: there is no attribute {}".format(*self._owner._place, name))
        if not attribute.datatype.is_string:
            values = attribute.read()
            return (values != 0 if attribute.datatype.is_boolean else values)[()]
        strings, dtype = attribute.read_strings(), numpy_dtype(attribute.datatype)
        if dtype.kind == "S":
            strings = [string.encode() for string in strings]
        return np.array(strings, dtype).reshape(attribute.shape)[()]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._owner._native.attribute(name) is not None

    def __iter__(self) -> Iterator[str]:
        return (attribute.name for attribute in self._owner._native.attributes())

    def __len__(self) -> int:
        return len(self._owner._native.attributes())

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        return f"<attributes of {self._owner!r}>"


def numpy_dtype(datatype: _h5frames.Datatype) -> np.dtype[Any]:
    if datatype.number:
        return np.dtype(bool if datatype.is_boolean else datatype.number)
    if datatype.is_string:
        return np.dtype(object if str(datatype) == "string" else f"S{datatype.size}")
    if datatype.fields:
        return np.dtype([(name, numpy_dtype(field)) for name, field in datatype.fields])
    raise DataError(f"values of the type {datatype} cannot be read")
