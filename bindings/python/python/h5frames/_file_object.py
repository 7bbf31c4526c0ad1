"""Reading a caller's file object in ranges."""

import io
import os
import pickle
import stat
import tempfile
import weakref
from typing import Any, Protocol

from ._h5frames import Answer
from ._store import Action, in_background, lock_of


class Readable(Protocol):
    def seek(self, offset: int, whence: int = ..., /) -> object: ...
    def tell(self) -> int: ...
    def read(self, size: int = ..., /) -> bytes: ...


def source_of(file: Readable) -> "bytes | DiskFile | FileObject":
    """The best way to read a file object. A subclass may change the bytes, so only exact types are bypassed."""
    if not isinstance(file.read(0), bytes):
        raise TypeError("a file object must be opened in binary mode")
    if type(file) is io.BytesIO:
        # This shares the memory, and copies nothing.
        return file.getvalue()
    inner: Any = file.file if isinstance(file, tempfile._TemporaryFileWrapper) else file
    raw = inner.raw if type(inner) in (io.BufferedReader, io.BufferedRandom) else inner
    if type(raw) is io.FileIO and hasattr(os, "pread") and stat.S_ISREG(os.fstat(raw.fileno()).st_mode):
        inner.flush()
        return DiskFile(raw.fileno())
    return FileObject(file)


class DiskFile:
    """A real file. It has a descriptor of its own and reads by position, so closing and forking do it no harm."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = os.dup(descriptor)
        weakref.finalize(self, os.close, self._descriptor)
        self._first_state = self._state()

    def start(self, action: Action, url: str, offset: int, length: int, answer: Answer) -> None:
        answer.data(os.pread(self._descriptor, length, offset), self._state())

    def _state(self) -> tuple[int, str]:
        status = os.fstat(self._descriptor)
        return status.st_size, str(status.st_mtime_ns)

    def __reduce__(self) -> tuple[Any, ...]:
        """It pickles as its contents, since it may have no name that another process could open."""
        piece = 1 << 30
        size = self._first_state[0]
        contents = b"".join(os.pread(self._descriptor, piece, start) for start in range(0, size, piece))
        if self._state() != self._first_state:
            raise OSError("the file has changed since it was opened")
        return bytes, (contents,)


class FileObject:
    """Any other file object. It has one position, so it serves one request at a time."""

    def __init__(self, file: Readable) -> None:
        self._file = file
        self._process = os.getpid()
        self._lock = lock_of(file)
        with self._lock:
            file.seek(0, os.SEEK_END)
            self._size = file.tell()

    def start(self, action: Action, url: str, offset: int, length: int, answer: Answer) -> None:
        def serve() -> None:
            try:
                answer.data(self._read(offset, length), (self._size, None))
            except Exception as error:  # noqa: BLE001
                answer.fail("final", f"the file object failed: {type(error).__name__}: {error}")

        self._follow_fork()
        in_background(serve)

    def _read(self, offset: int, length: int) -> bytes:
        with self._lock:
            if self._is_from_fsspec() and getattr(self._file, "closed", False):
                self._file = _reopened(self._file)
            self._file.seek(offset)
            data = bytes(self._file.read(length))
            if self._file.tell() != offset + len(data):
                raise OSError("something else moved its position during a read")
            return data

    def _is_from_fsspec(self) -> bool:
        """Such a file opens itself again when it is unpickled."""
        return any(kind.__name__ == "AbstractBufferedFile" for kind in type(self._file).__mro__)

    def _follow_fork(self) -> None:
        """A position or a connection that two processes share would give each the other's bytes."""
        if self._process == os.getpid():
            return
        if self._is_from_fsspec():
            self._file = _reopened(self._file)
        elif not isinstance(self._file, io.BytesIO):
            raise OSError("this file object cannot be shared with a forked process; open it in that process")
        self._lock = lock_of(self._file)
        self._process = os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        self._follow_fork()
        if self._is_from_fsspec():
            return FileObject, (self._file,)
        contents = bytearray()
        while piece := self._read(len(contents), self._size - len(contents)):
            contents += piece
        return bytes, (bytes(contents),)


def _reopened(file: Readable) -> Readable:
    """The same file of fsspec's, on a file system of the present process."""
    reopened: Readable = pickle.loads(pickle.dumps(file))
    return reopened
