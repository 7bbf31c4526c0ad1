"""How a stack was opened, so that another process can open it again."""

import functools
import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from . import _h5frames
from ._arguments import Settings, absolute
from ._errors import DataError
from ._store import Store


def located(name: str) -> str:
    """Makes a path of a `file://` URL, so that its links are confined as any on disk are."""
    return name.removeprefix("file://") if name.startswith("file:///") else name


def url_settings(names: Iterable[str], storage_options: Mapping[str, Any] | None) -> Settings:
    """The setting that has URLs fetched. fsspec is imported only if there may be any."""
    if not storage_options and not any(map(_h5frames.is_url, names)):
        return ()
    from ._urls import Urls

    return (("store", Urls(storage_options)),)


@dataclass(frozen=True)
class Recipe:
    """Each absolute file or URL with the path after its `::`, or one file without a name; and what was found there."""

    sources: tuple[tuple[str, str | None], ...] | bytes | Store = field(compare=False, repr=False)
    settings: Settings = field(compare=False, repr=False)
    shape: tuple[int, int, int] = field(compare=False)
    dtype: str = field(compare=False)
    # The sources as they were given, with their patterns.
    names: tuple[str, ...] = field(default=(), compare=False, repr=False)
    # Tells one call of `open` from another, between which the files may have been rewritten.
    identity: bytes = field(default_factory=lambda: os.urandom(16))

    @property
    def missing(self) -> object:
        return dict(self.settings).get("missing")

    def settings_to_fetch(self, names: Iterable[str]) -> Settings:
        """What the settings lack to fetch any URLs among the names. A scan on disk is opened without a store."""
        return () if "store" in dict(self.settings) else url_settings(names, None)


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
    def of(cls, source: tuple[str, ...] | bytes | Store, settings: Settings) -> "Opened":
        if not isinstance(source, tuple):
            stack = _h5frames.open_stack(source, settings)
            return cls(Recipe(source, settings, stack.shape, stack.dtype), stack)
        sources = _h5frames.expand(source, settings)
        stack = _h5frames.open_stack(_joined(sources), settings)
        pinned = tuple((absolute(file), path) for file, path in sources)
        return cls(Recipe(pinned, settings, stack.shape, stack.dtype, tuple(map(absolute, source))), stack)

    @property
    def stack(self) -> _h5frames.Stack:
        if _generation not in self._stacks:
            with _lock:
                self._stacks[_generation] = _reopen(self.recipe, _generation)
        return self._stacks[_generation]

    def again_with(self, settings: Settings) -> "Opened":
        """Opens the same sources with further settings."""
        recipe = replace(self.recipe, settings=self.recipe.settings + settings)
        return Opened(recipe, _open_unchanged(recipe))

    def __reduce__(self) -> tuple[type["Opened"], tuple[Recipe]]:
        return Opened, (self.recipe,)


@functools.lru_cache(maxsize=8)
def _reopen(recipe: Recipe, generation: int) -> _h5frames.Stack:
    """Cached, so that a worker that is sent a stack with each task opens it once."""
    return _open_unchanged(recipe)


def _open_unchanged(recipe: Recipe) -> _h5frames.Stack:
    """Opens the sources, and fails unless they still have the recipe's shape and type."""
    sources = recipe.sources
    stack = _h5frames.open_stack(_joined(sources) if isinstance(sources, tuple) else sources, recipe.settings)
    if (stack.shape, stack.dtype) != (recipe.shape, recipe.dtype):
        raise DataError(
            f"{describe(recipe)}: the stack is {stack.shape} {stack.dtype}, "
            f"but it was {recipe.shape} {recipe.dtype} when it was opened"
        )
    return stack


def describe(recipe: Recipe) -> str:
    if not isinstance(recipe.sources, tuple):
        return "in memory" if isinstance(recipe.sources, bytes) else "in a file object"
    more = len(recipe.sources) - 1
    return repr(_h5frames.without_secrets(_joined(recipe.sources[:1])[0])) + (
        f" and {more} more" if more else ""
    )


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
