"""Datasets, groups and files that are open already, as the sources of a stack."""

from collections.abc import Iterable
from typing import Any

from ._h5frames import is_url
from ._node import Node


def named(source: Any) -> Any:
    """Replaces each object of h5frames or h5py with its "FILE::/path". Anything else stays as it is."""
    if _is_object(source):
        return _name(source)
    if isinstance(source, Iterable) and not isinstance(source, str | bytes) and not hasattr(source, "read"):
        return [_name(one) if _is_object(one) else one for one in source]
    return source


def _is_object(source: Any) -> bool:
    return hasattr(type(source), "attrs") and hasattr(type(source), "file")


def _name(source: Any) -> str:
    if not source:
        raise ValueError("the object's file is closed")
    file = source.file
    if is_url(str(file.filename)):
        # The name that an object shows has lost its credentials and its query.
        raise ValueError('the object is behind a URL; pass "URL::/path", with any storage_options')
    if isinstance(source, Node):
        has_name = source._handles.has_name
    else:
        has_name = file.driver != "fileobj" and file.driver != "core" and source.name is not None
    if not has_name:
        raise ValueError(
            "the object is not in a file on disk; pass the binary file object, and its path as dataset"
        )
    if file.mode != "r":
        file.flush()
    return str(file.filename) if source.name == "/" else f"{file.filename}::{source.name}"
