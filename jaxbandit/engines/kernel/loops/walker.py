"""Walks a jaxpr, and keeps its long arrays lazy. The short ones are written out, as in any kernel."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from jaxbandit.engines.kernel import control, primitives, prng
from jaxbandit.engines.kernel.arrays import Arrays, Shape, Values, array_of, each
from jaxbandit.engines.kernel.graph import I32, Buffer, Graph, Value, checked, where
from jaxbandit.engines.kernel.loops import indexing, reductions, serial, state
from jaxbandit.engines.kernel.loops.element_loops import element_loops
from jaxbandit.engines.kernel.loops.graph import Index, LoopGraph, is_long
from jaxbandit.engines.kernel.loops.lazy import Lazy
from jaxbandit.engines.kernel.primitives import Rule, Site
from jaxbandit.engines.kernel.walker import Walker, as_list

_ON_LAZY_ARRAYS = {**indexing.RULES, **reductions.RULES, **serial.RULES}
_ON_ANY_ARRAYS = {**primitives.ELEMENTWISE, **control.RULES, **prng.RULES}


def new_walker(most_work: int, with_loops: bool, amendments: Mapping[str, Rule] | None = None) -> Walker:
    """On an empty graph of the kind that it needs."""
    return LoopWalker(LoopGraph(most_work), amendments) if with_loops else Walker(Graph(most_work), amendments)


class LoopWalker(Walker):
    graph: LoopGraph

    def constants(self, numbers: Any, dtype: np.dtype) -> Values:
        if not is_long(np.shape(numbers)):
            return super().constants(numbers, dtype)
        graph, array = self.graph, np.asarray(numbers).astype(checked(dtype))
        if array.tobytes() == array.flat[0].tobytes() * array.size:
            return Lazy(graph, array.shape, lambda index: graph.constant(array.flat[0], dtype))
        if dtype.kind in "iu" and np.array_equal(array.ravel(), np.arange(array.size)):
            return Lazy(graph, array.shape, lambda index: graph.position(array.shape, index).cast(dtype))
        return Lazy.in_memory(graph, array.shape, Buffer("", dtype, array.tobytes()), dtype)

    def loop(self, going: Callable[[Arrays], Value], advance: Callable[[Arrays], Arrays], start: Arrays) -> Arrays:
        return state.loop(self.graph, going, advance, start)

    def row(self, array: Values, index: Value) -> Values:
        starts = [index, *[index.like(0)] * (array.ndim - 1)]
        row = indexing.window(Lazy.of(self.graph, array), starts, (1, *array.shape[1:]))
        return row.reshape(array.shape[1:]).settled()

    def with_row(self, array: Values, row: Values, index: Value) -> Values:
        update = Lazy.of(self.graph, row).reshape((1, *row.shape))
        return indexing.update_window(
            Lazy.of(self.graph, array), update, [index, *[index.like(0)] * row.ndim]
        ).settled()

    def load(self, buffer: Buffer, shape: Shape, start: Value | int = 0) -> Values:
        if not is_long(shape):
            return super().load(buffer, shape, start)
        return Lazy(self.graph, shape, lambda index: self.graph.load(buffer, self.graph.position(shape, index) + start))

    def load_own(self, buffer: Buffer, shape: Shape) -> Values:
        if not is_long(shape):
            return super().load_own(buffer, shape)
        return Lazy(self.graph, shape, lambda index: self.graph.load(buffer, self._own_position(shape, index)))

    def store_own(self, buffer: Buffer, array: Values) -> None:
        if isinstance(array, Lazy):
            position = self._own_position(array.shape, self.graph.index(array.shape))
            self.graph.export(buffer, array.shape, position, array.element)
        else:
            super().store_own(buffer, array)

    def store(self, wanted: Value, buffer: Buffer, start: Value, stride: Value, vector: Values) -> None:
        if isinstance(vector, Lazy):
            position, extent = start + self.graph.across * stride, where(wanted, start.like(vector.size), 0)
            self.graph.export(buffer, vector.shape, position, where(wanted, vector.element, 0), extent)
        else:
            super().store(wanted, buffer, start, stride, vector)

    def _own_position(self, shape: Shape, index: Index) -> Value:
        return self.graph.position(shape, index) * self.graph.apply("lanes", I32) + self.graph.apply("lane", I32)

    def _rule(self, name: str, site: Site, operands: Arrays) -> Rule | None:
        if own := {"cond": _cond, "optimization_barrier": _barrier, "scan": _scan, "while": self._while}.get(name):
            return own
        shapes = [getattr(each.aval, "shape", ()) for each in (*site.equation.invars, *site.equation.outvars)]
        if not any(map(is_long, shapes)):
            return super()._rule(name, site, operands)
        return partial(self._lazily, _ON_LAZY_ARRAYS[name]) if name in _ON_LAZY_ARRAYS else _ON_ANY_ARRAYS.get(name)

    def _lazily(self, rule: Rule, site: Site, *operands: Values) -> Any:
        results = as_list(rule(site, *(Lazy.of(self.graph, operand) for operand in operands)))
        results = [result.settled() if isinstance(result, Lazy) else result for result in results]
        return results if site.equation.primitive.multiple_results else results[0]

    def _while(self, site: Site, *operands: Values) -> Any:
        if (results := element_loops(self.graph, site, list(operands))) is not None:
            return results
        end = site["cond_nconsts"] + site["body_nconsts"]
        return control.RULES["while"](site, *_barrier(site, *operands[:end]), *operands[end:])


def _barrier(site: Site, *operands: Values) -> Arrays:
    return [operand.computed_once if isinstance(operand, Lazy) else operand for operand in operands]


def _scan(site: Site, *operands: Values) -> Any:
    return control.RULES["scan"](site, *_barrier(site, *operands))


def _cond(site: Site, selector: Values, *operands: Values) -> Any:
    """A choice among the results of all branches, of which the plan works out only the chosen."""
    if selector.item().op == "constant":
        return control.RULES["cond"](site, selector, *operands)
    index = selector.item()
    # JAX has made a number of the boolean, and the plan must see that it is the one that other choices read.
    if index.op == "select" and index.args[1:] == (index.like(1), index.like(0)) and len(site["branches"]) == 2:
        selector = array_of(index.args[0])
    outcomes = [site.walker.run(branch, operands) for branch in site["branches"]]
    return [each(primitives.choose, selector, *choices) for choices in zip(*outcomes, strict=True)]
