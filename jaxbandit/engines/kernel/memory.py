"""Pytrees of arrays as a kernel's buffers, seen from its graph and from the host. A buffer is named by its path."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import jax
import numpy as np
from numpy.typing import NDArray

from jaxbandit.engines.kernel.arrays import Shape, Values
from jaxbandit.engines.kernel.graph import Buffer, Graph
from jaxbandit.engines.kernel.walker import Walker


class Memory(Protocol):
    """One worker's buffers for a kernel, on the kernel's device. Each is flat."""

    def write(self, name: str, array: Any) -> None: ...

    def reserve(self, name: str, size: int) -> None:
        """Room for `size` elements, with any content."""

    def read(self, name: str, size: int) -> NDArray[Any]:
        """The first `size` elements. A launch may change them, unless the buffer is written or reserved first."""

    def launch(self, lanes: int) -> None:
        """Runs the kernel to its end."""


def _named(name: str, tree: Any) -> Iterator[tuple[str, Any]]:
    return ((name + jax.tree_util.keystr(path), leaf) for path, leaf in jax.tree.leaves_with_path(tree))


def _like(tree: Any, leaves: list[Any]) -> Any:
    return jax.tree.unflatten(jax.tree.structure(tree), leaves)


def _load(graph: Graph, name: str, like: Any, load: Callable[[Buffer, Shape], Values]) -> Any:
    return _like(like, [load(graph.buffer(path, leaf.dtype), leaf.shape) for path, leaf in _named(name, like)])


def load_shared(walker: Walker, name: str, like: Any) -> Any:
    """Values that are the same in all lanes."""
    return _load(walker.graph, name, like, walker.load)


def load_own(walker: Walker, name: str, like: Any) -> Any:
    """A lane's own values. `like` has one lane's shapes, and each buffer has the lanes as one more, last axis."""
    return _load(walker.graph, name, like, walker.load_own)


def store_own(walker: Walker, name: str, tree: Any) -> None:
    """Into the buffers that `load_own` made under this name."""
    buffers = {buffer.name: buffer for buffer in walker.graph.buffers}
    for path, array in _named(name, tree):
        walker.store_own(buffers[path], array)


def write(memory: Memory, name: str, tree: Any) -> None:
    for path, array in _named(name, tree):
        memory.write(path, array)


def read_own(memory: Memory, name: str, like: Any, lanes: int) -> Any:
    arrays = (
        memory.read(path, math.prod(leaf.shape) * lanes).reshape(*leaf.shape, lanes)
        for path, leaf in _named(name, like)
    )
    return _like(like, [np.array(array) for array in arrays])
