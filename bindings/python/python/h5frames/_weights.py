"""The arguments of `project`, as the native module takes them."""

import os
import threading
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _h5frames
from ._arguments import absolute
from ._settings import array_setting, settings

# The type, which booleans do not have, the shape and the bytes of an array.
ArrayParts: TypeAlias = tuple[str | None, tuple[int, ...], NDArray[np.uint8]]


@dataclass
class Weighting:
    """Weights that are laid out when they are first needed in each process. It pickles without the layout."""

    weights: dict[str, Any]
    op: str
    norm: str | ArrayParts | None
    _projection: _h5frames.Projection | None = field(default=None, init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def projection(self, selection: _h5frames.Selection) -> _h5frames.Projection:
        with self._lock:
            if self._projection is None:
                self._projection = selection.projection(self.weights, self.op, self.norm)
            return self._projection

    def __reduce__(self) -> tuple[type["Weighting"], tuple[Any, ...]]:
        return Weighting, (self.weights, self.op, self.norm)


def given_weights(weights: Any, rings: Any, center: Any, pixels: int) -> dict[str, Any]:
    """One of the forms of `GivenWeights` in `projection.rs`. A frame has so many `pixels`."""
    if (weights is None) == (rings is None):
        raise TypeError("project takes either weights or rings")
    if rings is not None:
        return {"rings": _edges(rings), "center": dict(settings({"center": center})).get("center")}
    if center is not None:
        raise ValueError("only rings have a center; weights are in the stored frame's coordinates")
    if isinstance(weights, str | bytes | os.PathLike):
        return {"file": absolute(weights)}
    if hasattr(weights, "tocsr"):
        if len(weights.shape) != 2:
            raise ValueError(f"the matrix has the shape {weights.shape}, but needs (K, {pixels})")
        matrix = weights.tocsr()
        return _matrix(matrix.shape, matrix.data, matrix.indices, matrix.indptr)
    # This is how pyFAI keeps a matrix.
    if isinstance(weights, tuple) and len(weights) == 3 and all(np.ndim(part) == 1 for part in weights):
        return _matrix((max(len(weights[2]) - 1, 0), pixels), *weights)
    return {"array": _parts("weights", weights)}


def given_norm(norm: Any) -> str | ArrayParts | None:
    if norm is None:
        return None
    return absolute(norm) if isinstance(norm, str | bytes | os.PathLike) else _parts("norm", norm)


def _matrix(shape: tuple[int, ...], *arrays: Any) -> dict[str, Any]:
    return {"shape": shape, "csr": [_parts("weights", array) for array in arrays]}


def _edges(rings: Any) -> str:
    if isinstance(rings, str):
        return rings
    if np.ndim(rings) != 1:
        raise TypeError(f'rings must be their edges, such as [0, 40, 90] or "0:900:20", not {rings!r}')
    return ",".join(repr(float(edge)) for edge in rings)


def _parts(name: str, value: Any) -> ArrayParts:
    # A masked array's hidden values would otherwise count.
    array = np.asarray(np.ma.filled(value, 0))
    dtype, shape, data = array_setting(name, array)
    return None if array.dtype == bool else dtype, shape, data
