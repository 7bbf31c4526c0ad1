"""The exception that stands for each kind of error in the library."""

import errno as codes


class DataError(OSError):
    """A file is damaged, has changed, passes a limit, or uses a feature that cannot be read.

    `file` and `frame` say where, if that is known.
    """

    __module__ = "h5frames"
    file: str | None = None
    frame: int | None = None


class MissingDataError(DataError):
    """Frames or values were never written, or their file is absent."""

    __module__ = "h5frames"


_CLASSES: dict[str, type[Exception]] = {
    "Io": OSError,
    "FileNotFound": FileNotFoundError,
    "Forbidden": PermissionError,
    "ObjectNotFound": KeyError,
    "OutOfRange": IndexError,
    "Request": ValueError,
    "Missing": MissingDataError,
}


def exception(kind: str, message: str, errno: int | None, file: str | None, frame: int | None) -> Exception:
    """Called by the native module. `kind` names an `ErrorKind`."""
    if kind == "Io" and errno is not None:
        error: Exception = type(OSError(errno, message))(message)
    else:
        error = _CLASSES.get(kind, DataError)(message)
    if isinstance(error, OSError):
        # Setting `strerror` or `filename` as well would replace the message.
        error.errno = codes.ENOENT if kind == "FileNotFound" else errno
    if isinstance(error, DataError):
        error.file, error.frame = file, frame
    return error
