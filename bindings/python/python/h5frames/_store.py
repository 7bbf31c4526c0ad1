"""What the native module asks of Python when it needs bytes from a URL or a file object."""

import atexit
import os
import threading
import weakref
from collections.abc import Callable
from typing import Literal, Protocol, TypeAlias

from ._h5frames import Answer, stop_fetching

# "read" asks for a range, "describe" for a file's size and version, and "list" for the names in a folder.
Action: TypeAlias = Literal["read", "describe", "list"]


class Store(Protocol):
    def start(self, action: Action, url: str, offset: int, length: int, answer: Answer) -> None:
        """Starts one attempt, whose outcome goes to `answer`. It must not wait for a server.

        The library retries, checks that the file stays the same, and gives up at Ctrl-C.
        """


def in_background(work: Callable[[], None]) -> None:
    """A pool of `concurrent.futures` would keep the interpreter from exiting while a server hangs."""
    threading.Thread(target=work, name="h5frames-fetch", daemon=True).start()


_locks: "weakref.WeakValueDictionary[tuple[int, int], threading.Lock]" = weakref.WeakValueDictionary()


def lock_of(shared: object) -> threading.Lock:
    """One lock for all the stacks of this process that use an object. The caller keeps both alive."""
    return _locks.setdefault((os.getpid(), id(shared)), threading.Lock())


atexit.register(stop_fetching)
