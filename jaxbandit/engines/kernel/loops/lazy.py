"""A long array, as the expression for its element at any index."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from jaxbandit.engines.kernel.arrays import Shape, Values, array_of
from jaxbandit.engines.kernel.graph import FIXED, I32, Buffer, Value
from jaxbandit.engines.kernel.indexing import pick
from jaxbandit.engines.kernel.loops.expressions import is_costly
from jaxbandit.engines.kernel.loops.graph import Index, LoopGraph, is_long


class Lazy:
    """`formula` is given an index, which is in range, and then the element of each of `operands` at that index."""

    def __init__(
        self, graph: LoopGraph, shape: Sequence[int], formula: Callable[..., Value], operands: Sequence["Lazy"] = ()
    ) -> None:
        self.graph = graph
        self.shape: Shape = tuple(shape)
        self.ndim = len(shape)
        self.size = math.prod(shape)
        self._formula = formula
        self._operands = operands
        self._scope = graph.scope
        self._known: dict[Index, Value] = {}

    @classmethod
    def in_memory(cls, graph: LoopGraph, shape: Shape, home: Value | Buffer, dtype: np.dtype) -> "Lazy":
        return cls(graph, shape, lambda index: graph.read(home, graph.position(shape, index), dtype))

    @classmethod
    def of(cls, graph: LoopGraph, array: Values) -> "Lazy":
        """Any array as a lazy one."""
        return array if isinstance(array, Lazy) else cls(graph, array.shape, lambda index: _picked(array, index))

    @property
    def element(self) -> Value:
        """The one that a sweep is at."""
        return self.at(self.graph.index(self.shape))

    def at(self, index: Index) -> Value:
        # A chain of elementwise operations can be too long for recursion.
        waiting = [self]
        while waiting:
            if index in waiting[-1]._known:
                waiting.pop()
            elif missing := [operand for operand in waiting[-1]._operands if index not in operand._known]:
                waiting.extend(missing)
            else:
                waiting.pop()._work_out(index)
        return self._known[index]

    @cached_property
    def kept(self) -> "Lazy":
        """For a reader that comes back to its elements, or takes them out of order. A costly array is stored for it."""

        def formula(index: Index) -> Value:
            if any(place.varies != FIXED for place in index) and self._is_costly:
                return self.stored.at(index)
            return self.at(index)

        return Lazy(self.graph, self.shape, formula)._beside(self)

    @property
    def computed_once(self) -> "Lazy":
        """The same for a reader in a loop, where even single elements would be worked out again and again."""
        return self.stored if self._is_costly else self

    @cached_property
    def stored(self) -> "Lazy":
        return Lazy.in_memory(self.graph, self.shape, self._table, self.element.dtype)._beside(self)

    def mapped(self, shape: Sequence[int], source: Callable[[Index], Sequence[Value]]) -> "Lazy":
        """The array whose element at each index is this one's at `source(index)`."""
        return Lazy(self.graph, shape, lambda index: self.kept.at(tuple(source(index))))

    def broadcast(self, shape: Sequence[int], axes: Sequence[int]) -> "Lazy":
        """`axes` are the places of its own axes in the new shape."""
        if self.size == math.prod(shape) and list(axes) == sorted(axes):
            return self.reshape(shape)
        zero = self.graph.constant(0, I32)
        own = list(zip(axes, self.shape, strict=True))
        return self.mapped(shape, lambda index: [index[axis] if size > 1 else zero for axis, size in own])

    def reshape(self, shape: Sequence[int]) -> "Lazy":
        graph, shape = self.graph, tuple(shape)
        if shape == self.shape:
            return self

        def same_axes(index: Index) -> Value:
            places = (place for place, size in zip(index, shape, strict=True) if size > 1)
            return self.at(tuple(next(places) if size > 1 else graph.constant(0, I32) for size in self.shape))

        def other_axes(index: Index) -> Value:
            position = graph.position(shape, index)
            if position.varies == FIXED or not is_long(self.shape) or self.element.varies == FIXED:
                return self.at(unravelled(position, self.shape))
            return graph.read(self._table, position, self.element.dtype)

        is_same = [size for size in shape if size > 1] == [size for size in self.shape if size > 1]
        return Lazy(graph, shape, same_axes if is_same else other_axes)

    def elementwise(self, function: Callable[..., Value], arrays: Sequence[Values]) -> Values:
        """As `each`."""
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        operands = [Lazy.of(self.graph, array) for array in arrays]
        stretched = [each.broadcast(shape, range(len(shape) - each.ndim, len(shape))) for each in operands]
        return Lazy(self.graph, shape, lambda index, *elements: function(*elements), stretched).settled()

    def settled(self) -> Values:
        """Written out, if it is short."""
        if is_long(self.shape):
            return self
        indices = [tuple(self.graph.constant(place, I32) for place in index) for index in np.ndindex(self.shape)]
        return array_of([*map(self.at, indices)], self.shape)

    @cached_property
    def _is_costly(self) -> bool:
        return is_long(self.shape) and is_costly(self.element)

    @cached_property
    def _table(self) -> Value:
        return self.graph.tabulate(self.shape, self.element)

    def _beside(self, other: "Lazy") -> "Lazy":
        """It may be made inside a loop, and read after that."""
        self._scope = other._scope
        return self

    def _work_out(self, index: Index) -> None:
        """Any loop in the formula goes to the outermost scope that it can."""
        graph = self.graph
        before = graph.scope, graph.varies
        graph.scope, graph.varies = self._scope, FIXED
        for place in index:
            graph.varies = max(graph.varies, place.varies)
            if place.scope.depth > graph.scope.depth:
                graph.scope = place.scope
        try:
            self._known[index] = self._formula(index, *(operand._known[index] for operand in self._operands))
        finally:
            graph.scope, graph.varies = before


def unravelled(position: Value, shape: Shape) -> Index:
    """The inverse of `LoopGraph.position`."""
    places = []
    for size in reversed(shape[1:]):
        places.append(position % size if size > 1 else position.like(0))
        position = position / size
    return (position, *reversed(places))[: len(shape)]


def _picked(array: Values, index: Index) -> Value:
    if not index:
        return array[()]
    if index[0].op == "constant" or len(array) == 1:
        return _picked(array[int(index[0].data) if len(array) > 1 else 0, ...], index[1:])
    return pick([_picked(array[row, ...], index[1:]) for row in range(len(array))], index[0])
