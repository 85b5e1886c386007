"""An array in a kernel is a NumPy array of scalar values, so its shape costs nothing at run time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxbandit.engines.kernel.graph import Graph, Value, checked

Values = Any
"""An object array of `Value`, or a `Lazy` in its place. NumPy's types cannot say what indexing one gives."""
Arrays = list[Values]
Shape = tuple[int, ...]


def array_of(values: Any, shape: Sequence[int] | None = None) -> Values:
    array = np.array(values, dtype=object)
    return array if shape is None else array.reshape(shape)


def constants(graph: Graph, numbers: Any, dtype: np.dtype) -> Values:
    graph.spend(np.size(numbers))
    array = np.asarray(numbers).astype(checked(dtype))
    return array_of([graph.constant(number, dtype) for number in array.flat], array.shape)


def each(function: Callable[..., Value], *arrays: Values) -> Values:
    """Applies a function of scalars to arrays, which broadcast."""
    for array in arrays:
        if hasattr(array, "elementwise"):
            return array.elementwise(function, arrays)
    together = np.broadcast(*arrays)
    return array_of([function(*scalars) for scalars in together], together.shape)


def rows(array: Values, axes: Sequence[int]) -> list[list[Value]]:
    """A list of the values along `axes`, for each place on the other axes."""
    moved: Values = np.moveaxis(array, axes, range(array.ndim - len(axes), array.ndim))
    return [list(moved[(*place, ...)].flat) for place in np.ndindex(moved.shape[: array.ndim - len(axes)])]


def from_rows(lists: Sequence[Sequence[Value]], shape: Sequence[int], axis: int) -> Values:
    """The inverse of `rows` for one axis."""
    others = [size for place, size in enumerate(shape) if place != axis]
    return np.moveaxis(array_of(lists, (*others, shape[axis])), -1, axis)


def flatten(arrays: Sequence[Values]) -> list[Value]:
    return [value for array in arrays for value in array.flat]


def unflatten(values: Sequence[Value], like: Sequence[Any]) -> list[Values]:
    """Into arrays with the shapes of `like`."""
    remaining = iter(values)
    return [array_of([next(remaining) for _ in range(array.size)], array.shape) for array in like]
