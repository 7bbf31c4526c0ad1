"""NumPy's reductions of a stack, a few frames at a time so that any scan fits in memory."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from ._arguments import Array

_EXTREMES: dict[Callable[..., Any], np.ufunc] = {
    np.max: np.maximum,
    np.amax: np.maximum,
    np.min: np.minimum,
    np.amin: np.minimum,
}
_STREAMED_ARGUMENTS = {"a", "axis", "dtype", "keepdims", "ddof"}


class Stack(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def _runs(self) -> Iterator[Array]: ...


def call(stack: Stack, function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
    """Gives what `function` gives for the stack's array."""
    if function in (np.sum, np.mean, np.var, np.std, *_EXTREMES):
        arguments = inspect.signature(function).bind(*args, **kwargs).arguments
        arguments = {name: value for name, value in arguments.items() if value is not None}
        if arguments.get("a") is stack:
            is_streamed = arguments.keys() <= _STREAMED_ARGUMENTS and stack.dtype.kind != "c"
            del arguments["a"]
            if is_streamed and 0 not in stack.shape:
                return _reduce(stack, function, **arguments)
            # `np.sum` would call the stack's own `sum`, which is another thing.
            return function(np.asarray(stack), **arguments)
    # This is what NumPy does for an object that has no say in its functions.
    return np.empty(0).__array_function__(function, (np.ndarray,), args, kwargs)


def _reduce(
    stack: Stack,
    function: Callable[..., Any],
    axis: Any = None,
    keepdims: bool = False,
    **arguments: Any,
) -> Any:
    shape = stack.shape
    # NumPy checks the axes, and the lengths that are left tell which they are.
    probe = np.zeros((0,) * len(shape)).sum(axis, keepdims=True)
    axes = tuple(number for number, length in enumerate(probe.shape) if length == 1)
    ddof = arguments.pop("ddof", 0)
    dtype = function(np.zeros(1, stack.dtype), **arguments).dtype
    count = math.prod(shape[axis] for axis in axes)

    if function in _EXTREMES:
        result = _fold(stack._runs(), shape, axes, _EXTREMES[function], dtype)
    elif function is np.sum:
        result = _fold(stack._runs(), shape, axes, np.add, np.float64 if dtype.kind == "f" else dtype)
    else:
        result = _fold(stack._runs(), shape, axes, np.add, np.float64) / count
    if function in (np.var, np.std):
        squares = _fold(_squared_distances(stack, result), shape, axes, np.add, np.float64)
        variance = squares / max(count - ddof, 0)
        result = np.sqrt(variance) if function is np.std else variance
    result = result.astype(dtype, copy=False)
    return result if keepdims else result.squeeze(axes)[()]


def _fold(
    runs: Iterable[Array], shape: tuple[int, ...], axes: tuple[int, ...], operation: np.ufunc, dtype: Any
) -> Array:
    """Reduces runs of frames along some axes of the whole stack, which keep the length 1."""
    result_shape = tuple(1 if axis in axes else length for axis, length in enumerate(shape))
    pixel_axes = tuple(axis - len(shape) for axis in axes if axis >= len(shape) - 2)
    if math.prod(result_shape[:-2]) > 1:
        parts = [operation.reduce(run, pixel_axes, dtype, keepdims=True) for run in runs]
        by_frame = np.concatenate(parts).reshape(shape[:-2] + result_shape[-2:])
        return np.asarray(operation.reduce(by_frame, axes, dtype, keepdims=True))
    run_results = (operation.reduce(run, (0, *pixel_axes), dtype, keepdims=True) for run in runs)
    result: Array = next(run_results)
    for part in run_results:
        operation(result, part, out=result)
    return result.reshape(result_shape)


def _squared_distances(stack: Stack, means: Array) -> Iterator[Array]:
    scan_shape = stack.shape[:-2]
    means = np.broadcast_to(means, scan_shape + means.shape[-2:])
    first = 0
    for run in stack._runs():
        positions = np.unravel_index(np.arange(first, first + len(run)), scan_shape)
        first += len(run)
        yield np.square(run - means[positions])
