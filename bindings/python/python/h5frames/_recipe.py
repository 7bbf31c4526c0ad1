"""How a stack was opened, so that another process can open it again."""

import functools
import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from . import _h5frames
from ._arguments import Settings, absolute
from ._errors import DataError


class Readable(Protocol):
    def seek(self, offset: int, /) -> object: ...
    def read(self) -> bytes: ...


def contents(file: Readable) -> bytes:
    file.seek(0)
    data = file.read()
    if not isinstance(data, bytes):
        raise TypeError("a file object must be opened in binary mode")
    return data


@dataclass(frozen=True)
class Recipe:
    """Each absolute file with the path after its `::`, or the bytes of one file; and what was found there."""

    sources: tuple[tuple[str, str | None], ...] | bytes = field(compare=False)
    settings: Settings = field(compare=False)
    shape: tuple[int, int, int] = field(compare=False)
    dtype: str = field(compare=False)
    # Tells one call of `open` from another, between which the files may have been rewritten.
    identity: bytes = field(default_factory=lambda: os.urandom(16))

    @property
    def missing(self) -> object:
        return dict(self.settings).get("missing")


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
    def of(cls, source: tuple[str, ...] | bytes, settings: Settings) -> "Opened":
        if isinstance(source, bytes):
            stack = _h5frames.open_stack(source, settings)
            return cls(Recipe(source, settings, stack.shape, stack.dtype), stack)
        sources = _h5frames.expand(source)
        stack = _h5frames.open_stack(_joined(sources), settings)
        pinned = tuple((absolute(file), path) for file, path in sources)
        return cls(Recipe(pinned, settings, stack.shape, stack.dtype), stack)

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
    stack = _h5frames.open_stack(sources if isinstance(sources, bytes) else _joined(sources), recipe.settings)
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
