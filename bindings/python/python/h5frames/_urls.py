"""Fetching ranges of URLs through fsspec."""

import asyncio
import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from ._h5frames import Answer
from ._store import Action, in_background, lock_of

try:
    import fsspec
    import fsspec.asyn
except ImportError as error:
    error.add_note("URLs need the optional dependencies of h5frames[remote].")
    raise

# How many seconds a server may stay silent, unless the options have a `timeout`.
SILENCE = 30
# aiohttp stops and restarts reading whenever it holds more than this, which costs time.
BUFFER_BYTES = 4 << 20
HEADERS = ("content-range", "content-encoding", "etag", "last-modified")
# The first of these that a file system reports tells one edition of a file from another.
VERSION_KEYS = (
    "ETag",
    "etag",
    "generation",
    "sha",
    "mtime",
    "LastModified",
    "last_modified",
    "modify",
    "created",
)
# The link of a chain that names the file. The colons of an IPv6 address do not end it.
FILE_LINK = re.compile(r"(?P<host>[\w+-]+://(?:[^/]*\])?(?:(?!::)[^/])*)(?:(?!::).)*")

# A forked child must never collect its parent's file systems, since that would close the parent's connections.
_kept: dict[int, Any] = {}


@dataclass
class Connections:
    """The file systems of one process."""

    # Each is known by its URL without the path, and has the lock that its calls need.
    systems: dict[str, tuple[Any, AbstractContextManager[Any]]] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)
    web: Any = None


class Urls:
    """The store for every URL. It pickles as its `storage_options`."""

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        self._options = dict(options or {})
        self._by_process: dict[int, Connections] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Urls, (self._options,)

    def start(self, action: Action, url: str, offset: int, length: int, answer: Answer) -> None:
        if action != "list" and url.startswith(("http://", "https://")):
            asyncio.run_coroutine_threadsafe(self._get(url, offset, length, answer), fsspec.asyn.get_loop())
        else:
            in_background(lambda: self._call(action, url, offset, length, answer))

    def _connections(self) -> Connections:
        return self._by_process.get(os.getpid()) or self._by_process.setdefault(os.getpid(), Connections())

    async def _get(self, url: str, offset: int, length: int, answer: Answer) -> None:
        """Uses the session of fsspec's HTTP file system, whose own methods hide the status and the headers."""
        try:
            connections = self._connections()
            if connections.web is None:
                connections.web = _keep(fsspec.core.url_to_fs("http://", **self._options)[0])
            web = connections.web
            session = await web.set_session()
            # A signature holds only for the very text that was signed.
            address = web.encode_url(url) if "?" not in url else _verbatim(url, web)
            async with session.get(address, **_request_options(web, offset, length)) as response:
                body: list[bytes] = []
                received = 0
                while response.ok and received <= length and (piece := await response.content.readany()):
                    body.append(piece)
                    received += len(piece)
                headers = {
                    name: ascii(response.headers[name])[1:-1] for name in HEADERS if name in response.headers
                }
            answer.http(response.status, headers, body)
        except Exception as error:  # noqa: BLE001
            self._fail(answer, error)

    def _call(self, action: Action, url: str, offset: int, length: int, answer: Answer) -> None:
        try:
            system, lock, path = self._locate(url)
            with lock:
                if action == "read":
                    answer.data(bytes(system.cat_file(path, start=offset, end=offset + length)), None)
                    return
                system.invalidate_cache(path)
                if action == "describe":
                    answer.data(b"", _state(system.info(path)))
                else:
                    answer.names(_names(system.ls(path, detail=False), path))
        except Exception as error:  # noqa: BLE001
            self._fail(answer, error)

    def _locate(self, url: str) -> tuple[Any, AbstractContextManager[Any], str]:
        """The file system of a URL, the lock that its calls need, and the path in it."""
        link = FILE_LINK.search(url)
        if link is None:
            raise ValueError("this is not a URL")
        key = url[: link.end("host")] + url[link.end() :]
        connections = self._connections()
        with connections.lock:
            if key not in connections.systems:
                system = _keep(fsspec.core.url_to_fs(url, **self._options)[0])
                is_thread_safe = issubclass(type(system), fsspec.asyn.AsyncFileSystem)
                connections.systems[key] = system, nullcontext() if is_thread_safe else lock_of(system)
            system, lock = connections.systems[key]
        return system, lock, system._strip_protocol(link[0])

    def _fail(self, answer: Answer, error: BaseException) -> None:
        # fsspec's HTTP file system reports any failure as a missing file, with the truth as its cause.
        cause = error.__cause__
        if isinstance(error, FileNotFoundError) and cause and _is_network_failure(cause):
            error = cause
        message = f"{type(error).__name__}: {error}".removesuffix(": ")
        for secret in _secrets(self._options):
            message = message.replace(secret, "...")
        status = getattr(error, "status", None)
        if isinstance(error, FileNotFoundError) or status == 404:
            answer.fail("missing", "there is no such file")
        elif isinstance(error, PermissionError) or status in (401, 403):
            answer.fail("denied", message)
        elif isinstance(
            error, ImportError | TypeError | ValueError | NotImplementedError | IsADirectoryError
        ):
            answer.fail("final", message)
        else:
            answer.fail("passing", message)


def _keep(system: Any) -> Any:
    if system.cachable:
        _kept[id(system)] = system
    return system


def _verbatim(url: str, web: Any) -> Any:
    """Leaves a URL as it is, unless it has characters that still need encoding."""
    import yarl

    return yarl.URL(url, encoded=True) if re.fullmatch(r"[!-~]+", url) else web.encode_url(url)


def _request_options(web: Any, offset: int, length: int) -> dict[str, Any]:
    import aiohttp

    options = {"read_bufsize": BUFFER_BYTES, **web.kwargs}
    if "timeout" not in web.client_kwargs:
        options.setdefault("timeout", aiohttp.ClientTimeout(sock_connect=SILENCE, sock_read=SILENCE))
    wanted = {"Range": f"bytes={offset}-{offset + length - 1}", "Accept-Encoding": "identity"}
    return options | {"headers": {**options.get("headers", {}), **wanted}, "raise_for_status": False}


def _state(info: Mapping[str, Any]) -> tuple[int, str | None]:
    if info.get("type") == "directory":
        raise IsADirectoryError("this is a folder, not a file")
    if info.get("size") is None:
        raise ValueError("the size of the file is unknown")
    return info["size"], next((str(info[key]) for key in VERSION_KEYS if info.get(key)), None)


def _names(paths: list[str], folder: str) -> list[str]:
    names = [path.rstrip("/").rpartition("/")[2] for path in paths]
    is_web = folder.startswith(("http://", "https://"))
    return [unquote(name) for name in names] if is_web else names


def _is_network_failure(error: BaseException) -> bool:
    return type(error).__module__.startswith("aiohttp") or isinstance(error, TimeoutError | ConnectionError)


def _secrets(options: Mapping[str, Any]) -> Iterator[str]:
    """Any text among the options may be a secret, except an address."""
    for value in options.values():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif isinstance(value, str) and len(value) > 3 and "://" not in value:
            yield value
