"""How a stack was opened, so that another process can open it again."""

import functools
import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol, TypeAlias

from . import _h5frames
from ._arguments import Path, absolute, whole
from ._errors import DataError

Missing: TypeAlias = Literal["error", "skip", "fill"]
Io: TypeAlias = Literal["auto", "mmap", "read"]


class Readable(Protocol):
    def seek(self, offset: int, /) -> object: ...
    def read(self) -> bytes: ...


def contents(file: Readable) -> bytes:
    file.seek(0)
    data = file.read()
    if not isinstance(data, bytes):
        raise TypeError("a file object must be opened in binary mode")
    return data


def names(paths: Path | Iterable[Path] | None) -> tuple[str, ...]:
    if isinstance(paths, str | bytes | os.PathLike):
        return (os.fsdecode(paths),)
    return () if paths is None else tuple(map(os.fsdecode, paths))


@dataclass(frozen=True)
class Access:
    """The library's `OpenOptions`."""

    datasets: tuple[str, ...]
    channel: str | None
    missing: str
    allow: tuple[str, ...]
    threads: int
    io: str
    limits: tuple[tuple[str, int], ...]

    @classmethod
    def of(
        cls,
        missing: Missing,
        allow: Path | Iterable[Path] | None,
        threads: int | None,
        io: Io,
        limit: Mapping[str, int] | None,
        dataset: str | Iterable[str] | None = None,
        channel: str | int | None = None,
    ) -> "Access":
        return cls(
            datasets=names(dataset),
            channel=None if channel is None else str(channel),
            missing=missing,
            allow=tuple(map(absolute, names(allow))),
            threads=0 if threads is None else whole("threads", threads),
            io=io,
            limits=tuple((name, whole(name, value)) for name, value in (limit or {}).items()),
        )


@dataclass(frozen=True)
class Recipe:
    """Each absolute file with the path after its `::`, or the bytes of one file; and what was found there."""

    sources: tuple[tuple[str, str | None], ...] | bytes = field(compare=False)
    access: Access = field(compare=False)
    shape: tuple[int, int, int] = field(compare=False)
    dtype: str = field(compare=False)
    # Tells one call of `open` from another, between which the files may have been rewritten.
    identity: bytes = field(default_factory=lambda: os.urandom(16))


def _joined(sources: Iterable[tuple[str, str | None]]) -> list[str]:
    return [file if path is None else f"{file}::{path}" for file, path in sources]


class Opened:
    """A native stack that pickles as its recipe, and is opened again where that is necessary.

    Unpickling opens nothing, since an exception at that point would hang a `multiprocessing.Pool`.
    """

    def __init__(self, recipe: Recipe, stack: _h5frames.Stack | None = None) -> None:
        self.recipe = recipe
        self._stacks = {} if stack is None else {_generation: stack}

    @classmethod
    def of(cls, source: tuple[str, ...] | bytes, access: Access) -> "Opened":
        if isinstance(source, bytes):
            stack = _h5frames.open_stack(source, access)
            return cls(Recipe(source, access, stack.shape, stack.dtype), stack)
        sources = _h5frames.expand(source)
        stack = _h5frames.open_stack(_joined(sources), access)
        pinned = tuple((absolute(file), path) for file, path in sources)
        return cls(Recipe(pinned, access, stack.shape, stack.dtype), stack)

    @property
    def stack(self) -> _h5frames.Stack:
        if _generation not in self._stacks:
            with _lock:
                self._stacks[_generation] = _reopen(self.recipe, _generation)
        return self._stacks[_generation]

    def __reduce__(self) -> tuple[type["Opened"], tuple[Recipe]]:
        return Opened, (self.recipe,)


@functools.lru_cache(maxsize=8)
def _reopen(recipe: Recipe, generation: int) -> _h5frames.Stack:
    """Cached, so that a worker that is sent a stack with each task opens it once."""
    sources = recipe.sources
    stack = _h5frames.open_stack(sources if isinstance(sources, bytes) else _joined(sources), recipe.access)
    if (stack.shape, stack.dtype) != (recipe.shape, recipe.dtype):
        raise DataError(
            f"{describe(recipe)}: the stack is {stack.shape} {stack.dtype}, "
            f"but it was {recipe.shape} {recipe.dtype} when it was opened"
        )
    return stack


def describe(recipe: Recipe) -> str:
    if isinstance(recipe.sources, bytes):
        return "in memory"
    more = len(recipe.sources) - 1
    return repr(_joined(recipe.sources[:1])[0]) + (f" and {more} more" if more else "")


# Counts the forks that came while another thread was reading. The stacks from before one may hold locks that
# nobody will release, so they are left alone.
_generation = 0
_lock = threading.Lock()


def _after_fork() -> None:
    global _generation, _lock
    _generation += _h5frames.is_busy()
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
